use std::panic::resume_unwind;

use offlane::Builder;

use crate::support::{Gate, terminate, watchdog};

#[test]
fn each_label_has_its_own_counts() {
    watchdog(|| {
        let pool = Builder::single().queue_capacity(2).build().unwrap();
        let gate = Gate::new();
        pool.job().label("zip").execute(gate.job()).unwrap();
        gate.wait_for_arrivals(1);
        pool.job().label("zip").execute(|| resume_unwind(Box::new(()))).unwrap();
        pool.job().label("hash").submit(|| ()).abort();
        pool.execute(|| ()).unwrap();
        pool.job().label(String::from("hash")).execute(|| ()).unwrap_err();

        let [hash, zip] = &pool.stats().labels[..] else { panic!("{}", pool.stats()) };
        assert_eq!((hash.label.as_deref(), hash.submitted, hash.not_run), (Some("hash"), 2, 2));
        assert_eq!((zip.label.as_deref(), zip.running, zip.waiting), (Some("zip"), 1, 1));

        gate.open();
        let stats = terminate(&pool);
        let zip = &stats.labels[1];
        assert_eq!((zip.running, zip.waiting, zip.completed, zip.panicked), (0, 0, 1, 1));
        assert!(!zip.total_run_time.is_zero() && zip.total_run_time <= stats.run_time.total());
        assert!(!zip.total_queue_wait.is_zero());
    });
}

#[test]
fn labels_past_the_cap_share_one_row_and_keep_their_text_in_dumps() {
    watchdog(|| {
        let pool = Builder::single().max_labels(2).build().unwrap();
        for user in (0..500).chain([1]) {
            pool.job().label(format!("user {user}")).submit(|| ()).blocking_join().unwrap();
        }
        let rows = pool.stats().labels;
        let rows: Vec<_> = rows.iter().map(|row| (row.label.as_deref(), row.completed)).collect();
        assert_eq!(rows, [(Some("user 0"), 1), (Some("user 1"), 2), (None, 498)]);

        let inner = pool.clone();
        let dump = pool.job().label("user 9").submit(move || inner.dump()).blocking_join().unwrap();
        assert_eq!(dump.running[0].label.as_deref(), Some("user 9"));
    });
}
