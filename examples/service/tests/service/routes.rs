//! What each route does when there is room.

use std::fs;
use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::json;

use crate::harness::Service;

#[test]
fn a_user_logs_in_with_the_right_password_only() {
    let service = Service::start();
    assert_eq!(service.sign_up("ada", "right").reply().status, 201);
    let stored: String = service
        .database()
        .query_row("SELECT password_hash FROM users", [], |row| row.get(0))
        .unwrap();
    assert!(stored.starts_with("$argon2id$"), "{stored}");

    assert_eq!(service.sign_up("ada", "wrong").reply().summary(), (409, "that name is taken\n"));
    assert_eq!(service.log_in("ada", "right").reply().status, 204);
    for (name, password) in [("ada", "wrong"), ("nobody", "right")] {
        let reply = service.log_in(name, password).reply();
        assert_eq!(reply.summary(), (401, "wrong name or password\n"));
    }
}

#[test]
fn a_bad_sign_up_costs_no_hash() {
    let service = Service::start();
    assert_eq!(service.sign_up("", "password").reply().status, 400);
    assert_eq!(service.sign_up("ada", "").reply().status, 400);
    assert_eq!(service.send("POST", "/users", "{").reply().status, 400);
    assert_eq!(service.stats("hash")["submitted"], 0);
}

#[test]
fn a_note_reads_back() {
    let service = Service::start();
    let added = service.add_note("it's naïve").reply();
    assert_eq!((added.status, added.json()), (201, json!({"id": 1})));
    assert_eq!(service.get("/notes/1").summary(), (200, "it's naïve"));
    assert_eq!(service.get("/notes/2").summary(), (404, "no such note\n"));
    assert_eq!(service.get("/notes/first").status, 400);
}

#[test]
fn a_database_error_is_logged_and_not_shown() {
    let service = Service::start();
    service.database().execute_batch("DROP TABLE notes").unwrap();
    let reply = service.add_note("lost").reply();
    assert_eq!((reply.summary(), reply.header("retry-after")), ((500, "internal error\n"), None));
    service.wait_for_log("no such table: notes");
}

#[test]
fn a_file_is_stored_as_gzip_and_comes_back_the_same() {
    let service = Service::start();
    let large: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    for contents in [large, Vec::new()] {
        let reply = service.send("PUT", "/files/table.bin", &contents).reply();
        let on_disk = fs::read(service.path("data/files/table.bin.gz")).unwrap();
        assert_eq!(
            reply.json(),
            json!({"bytes": contents.len(), "compressed_bytes": on_disk.len()})
        );
        assert!(on_disk.len() < 2000);

        let mut unpacked = Vec::new();
        GzDecoder::new(&on_disk[..]).read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == contents);
        assert!(service.get("/files/table.bin").body == contents);
    }
    assert_eq!(fs::read_dir(service.path("data/files")).unwrap().count(), 1);
    assert_eq!(service.get("/files/other").summary(), (404, "no such file\n"));
}

#[test]
fn only_plain_file_names_are_taken() {
    let service = Service::start();
    let absolute = service.path("outside").to_str().unwrap().replace('/', "%2F");
    for name in ["..", "..%2Foutside", "a%2Fb", ".hidden", "a%00b", &absolute, &"a".repeat(101)] {
        for method in ["PUT", "GET"] {
            let reply = service.send(method, &format!("/files/{name}"), "").reply();
            assert_eq!(reply.status, 400, "{method} {name}");
        }
    }
    assert_eq!(service.stats("compress")["submitted"], 0);
    assert_eq!(service.send("PUT", &format!("/files/{}", "a".repeat(100)), "").reply().status, 200);
}
