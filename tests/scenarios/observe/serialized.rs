//! Stats as JSON and TOML.

use std::time::Duration;

use offlane::Builder;

use crate::support::watchdog;

#[test]
fn stats_serialize_with_durations_in_seconds() {
    watchdog(|| {
        let pool = Builder::single().name("a\"b").unbounded_queue().build().unwrap();
        let nap = || std::thread::sleep(Duration::from_millis(2));
        pool.job().label("nap").submit(nap).blocking_join().unwrap();
        let stats = pool.stats();
        let json = serde_json::to_value(&stats).unwrap();
        assert_eq!((&json["name"], &json["completed"]), (&"a\"b".into(), &1.into()));
        assert_eq!(json["max_threads"], 1);
        assert!(json["queue_capacity"].is_null() && json["oldest_queued_age"].is_null());
        assert_eq!(json["run_time"]["max"], stats.run_time.max().as_secs_f64());
        assert_eq!(json["labels"][0]["total_run_time"], json["busy_time"]);
        assert!(toml::to_string(&stats).unwrap().contains("completed = 1"));
    });
}
