//! Users who flood, hang up, set a deadline or send large bodies.

use crate::harness::{Service, wait_for};
use crate::http::Pending;

/// One CPU thread, which `occupy_hashing` can hold, and no limit for a user but the default one.
const ONE_THREAD: &str = "
    db = { auto_shed = true }
    disk = {}
    [cpu]
    max_threads = 1
    lanes.hash = { queue_capacity = 8, auto_shed = true }
    lanes.compress = { max_bytes = '100 KiB', auto_shed = true }
";

#[test]
fn a_quiet_user_is_admitted_during_a_flood_and_goes_before_it() {
    let mut service = Service::start_with(ONE_THREAD);
    let _held = service.occupy_hashing(0);
    // Each of these would hold a thread for ever.
    let _flood: Vec<Pending> = (0..40).map(|_| service.log_in("slow", "password")).collect();
    wait_for("the refusals", || (service.stats("hash")["rejected"] == 36).then_some(()));
    let refusal = service.log_in("slow", "password").reply();
    assert_eq!(refusal.status, 503);
    assert!(refusal.text().contains("4 free places are kept for other keys"), "{}", refusal.text());

    let quiet = service.sign_up("ada", "password");
    service.wait_for_jobs("hash", 1, 5);
    assert!(
        service.get("/debug/pools").text().contains("\"verify-password\": 1 running, 4 queued")
    );
    service.reload(&ONE_THREAD.replace("max_threads = 1", "max_threads = 2"));
    assert_eq!(quiet.reply().status, 201);
}

#[test]
fn a_capped_flood_leaves_a_thread_to_the_other_users_and_the_other_lane() {
    let pools = ONE_THREAD.replace("max_threads = 1", "max_threads = 2");
    let service =
        Service::start_with(&pools.replace("hash = {", "hash = { max_running_per_key = 1,"));
    let _held = service.occupy_hashing(0);
    let _flood: Vec<Pending> = (0..40).map(|_| service.log_in("slow", "password")).collect();
    service.wait_for_jobs("hash", 1, 4);

    assert_eq!(service.sign_up("ada", "password").reply().status, 201);
    assert_eq!(service.log_in("ada", "password").reply().status, 204);
    assert_eq!(service.send("PUT", "/files/log", "text").reply().status, 200);
    assert_eq!(service.stats("cpu")["largest_threads"], 2);
}

#[test]
fn clients_that_hang_up_take_their_jobs_and_their_bytes_with_them() {
    let service = Service::start_with(ONE_THREAD);
    let _held = service.occupy_hashing(0);
    let sign_ups = ["ada", "bob", "eve"].map(|name| service.sign_up(name, "password"));
    let upload = |user: &str| service.send_with(&[("x-user", user)], "PUT", "/files/a", [0; 1000]);
    let uploads = ["ada", "bob", "bob"].map(upload);
    service.wait_for_jobs("hash", 1, 3);
    service.wait_for_jobs("compress", 0, 3);
    let of_compress = |keys: [&str; 4]| keys.map(|key| service.stats("compress")[key].clone());
    assert_eq!(of_compress(["bytes", "keys", "aborted", "completed"]), [3000, 2, 0, 0]);

    drop((sign_ups, uploads));
    service.wait_for_jobs("hash", 1, 0);
    service.wait_for_jobs("compress", 0, 0);
    assert_eq!(of_compress(["bytes", "keys", "aborted", "completed"]), [0, 0, 3, 0]);
    assert_eq!(service.stats("hash")["aborted"], 3);
}

#[test]
fn uploads_are_refused_by_their_bytes_while_the_queue_has_room() {
    let service = Service::start_with(ONE_THREAD);
    let _held = service.occupy_hashing(0);
    let _large = service.send("PUT", "/files/a", [0; 90 << 10]);
    service.wait_for_jobs("compress", 0, 1);

    let refusal = service.send("PUT", "/files/b", [0; 20 << 10]).reply();
    let full = "92160 of 102400 bytes held (max_bytes), and the job declares 20480";
    assert!(refusal.status == 503 && refusal.text().contains(full), "{}", refusal.text());
    let _small = service.send("PUT", "/files/c", [0; 10 << 10]);
    service.wait_for_jobs("compress", 0, 2);
}

#[test]
fn a_requests_deadline_ends_its_wait_and_one_that_has_passed_writes_nothing() {
    let service = Service::start_with(ONE_THREAD);
    let note =
        |limit: &str| service.send_with(&[("x-timeout-ms", limit)], "POST", "/notes", "text");
    assert_eq!(note("0").reply().status, 503);
    assert_eq!(note("4294967295").reply().json()["id"], 1);
    for bad in ["soon", "-1", "1.5", "", "4294967296", "é"] {
        let reply = note(bad).reply();
        assert!(reply.status == 400 && reply.text().contains("X-Timeout-Ms"), "{bad}");
    }

    let _held = service.occupy_hashing(0);
    let reply = service.send_with(&[("x-timeout-ms", "20")], "PUT", "/files/a", "text").reply();
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("1")));
    assert_eq!(service.stats("compress")["expired"], 1);
}
