//! `/metrics` and the dump.

use crate::harness::{Service, wait_for};

#[test]
fn metrics_show_which_pool_is_full() {
    let service = Service::start();
    let _held = service.occupy_hashing(2);
    assert_eq!(service.sign_up("late", "password").reply().status, 503);
    assert_eq!(service.add_note("note").reply().status, 201);

    let content_type = "text/plain; version=0.0.4; charset=utf-8";
    assert_eq!(service.get("/metrics").header("content-type"), Some(content_type));
    for line in [
        r#"offlane_running_jobs{pool="cpu",lane="hash"} 1"#,
        r#"offlane_queued_jobs{pool="cpu",lane="hash"} 2"#,
        r#"offlane_queue_capacity{pool="cpu",lane="hash"} 2"#,
        r#"offlane_jobs_submitted_total{pool="cpu",lane="hash"} 4"#,
        r#"offlane_jobs_finished_total{pool="cpu",lane="hash",outcome="rejected"} 1"#,
        r#"offlane_jobs_finished_total{pool="db",outcome="completed"} 2"#,
        r#"offlane_keys{pool="cpu",lane="hash"} 3"#,
        r#"offlane_threads{pool="cpu"} 1"#,
        r#"offlane_threads{pool="disk"} 0"#,
        "# TYPE offlane_queue_wait_seconds histogram",
        r#"offlane_queue_wait_seconds_count{pool="db"} 2"#,
        r#"offlane_run_time_seconds_bucket{pool="db",le="+Inf"} 2"#,
        r#"offlane_run_time_seconds_bucket{pool="cpu",lane="hash",le="0.25"} 0"#,
    ] {
        // A pool updates its metrics just after its stats.
        wait_for(line, || {
            service.get("/metrics").text().lines().any(|it| it == line).then_some(())
        });
    }
}

#[test]
fn the_dump_shows_who_holds_a_pool_and_who_is_next() {
    let service = Service::start();
    let _held = service.occupy_hashing(2);

    let reply = service.get("/debug/pools");
    let text = reply.text();
    assert!(text.contains("\n  queue       2 of 2: "), "{text}");
    assert!(text.contains("\npool \"db\": 0 running, 0 waiting\n"), "{text}");
    assert!(text.contains("\npool \"disk\": 0 running, 0 waiting\n"), "{text}");
    assert!(text.contains("\npool \"cpu\": 1 running, 0 waiting\n"), "{text}");

    let (_, jobs) =
        text.split_once("lane \"hash\" of pool \"cpu\": 1 running, 2 waiting\n").expect(text);
    let jobs: Vec<&str> = jobs.lines().take_while(|line| !line.is_empty()).collect();
    let [running, next, last, ref keys @ ..] = jobs[..] else { panic!("{text}") };
    assert!(running.contains("\"verify-password\" of lane \"hash\" running for"), "{text}");
    assert!(running.contains("on \"cpu-0\""), "{text}");
    let queued = "\"hash-password\" of lane \"hash\" queued for";
    assert!([next, last].iter().all(|job| job.contains(queued)), "{text}");
    assert_eq!(keys.iter().filter(|line| line.starts_with("  key of ")).count(), 3, "{text}");
    assert!(jobs.iter().all(|job| job.contains("src/users.rs:")), "{text}");
}
