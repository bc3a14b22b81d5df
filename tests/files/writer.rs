use std::io::{self, Cursor, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use offlane::ErrorKind;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::fixtures::{cancel, fill, narrow_pool, pattern, pool_error};
use crate::support::{Gate, runtime, terminate, wait_until, watchdog, watchdog_async};

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    space: usize,
    writes: usize,
    flushes: usize,
}

/// Takes bytes until it is full. Clones share the contents.
#[derive(Clone)]
struct Disk(Arc<Mutex<Contents>>);

impl Disk {
    fn new(space: usize) -> Self {
        Self(Arc::new(Mutex::new(Contents { space, ..Contents::default() })))
    }

    fn look<T>(&self, at: impl FnOnce(&mut Contents) -> T) -> T {
        at(&mut self.0.lock().unwrap())
    }

    fn bytes(&self) -> Vec<u8> {
        self.look(|disk| disk.bytes.clone())
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.look(|disk| match bytes.len().min(disk.space - disk.bytes.len()) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            length => {
                disk.writes += 1;
                Write::write(&mut disk.bytes, &bytes[..length])
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.look(|disk| disk.flushes += 1);
        Ok(())
    }
}

struct WriteWith<F>(F);

impl<F: FnMut(&[u8]) -> io::Result<usize>> Write for WriteWith<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn each_write_reaches_the_writer_alone_and_a_cancelled_one_does_not() {
    watchdog_async(async {
        let (pool, disk, data) = (narrow_pool(), Disk::new(usize::MAX), pattern(3 << 20));
        let (mut writer, busy) = (pool.writer(disk.clone()), fill(&pool));
        assert_eq!(writer.write(&data).await.unwrap(), 2 << 20);
        cancel(writer.write(b"cancelled")).await;
        drop(busy);
        for byte in &data[2 << 20..][..100] {
            writer.write_u8(*byte).await.unwrap();
        }
        writer.flush().await.unwrap();
        assert!(disk.bytes() == data[..(2 << 20) + 100]);
        assert_eq!(disk.look(|disk| (disk.writes, disk.flushes)), (101, 1));
    });
}

#[test]
fn bytes_arrive_with_no_flush_and_no_poll() {
    watchdog_async(async {
        let (disk, data) = (Disk::new(usize::MAX), pattern(1 << 20));
        let mut writer = narrow_pool().writer(disk.clone());
        for chunk in data.chunks(100) {
            writer.write_all(chunk).await.unwrap();
        }
        wait_until("all is written", || disk.look(|disk| disk.bytes.len()) == data.len());
        assert!(disk.bytes() == data);
    });
}

#[test]
fn a_failed_write_fails_every_flush_until_a_later_write() {
    watchdog_async(async {
        let disk = Disk::new(4);
        let mut writer = narrow_pool().writer(disk.clone());
        writer.write_all(b"0123456789").await.unwrap();
        assert_eq!(writer.write(b"x").await.unwrap_err().kind(), io::ErrorKind::StorageFull);
        disk.look(|disk| disk.space = 100);
        for _ in 0..2 {
            assert_eq!(writer.flush().await.unwrap_err().kind(), io::ErrorKind::StorageFull);
        }
        writer.write_all(b"!").await.unwrap();
        writer.shutdown().await.unwrap();
        assert_eq!(disk.bytes(), b"0123!");
    });
}

#[test]
fn a_seek_clears_only_a_failure_that_was_reported() {
    watchdog_async(async {
        let mut writer = narrow_pool().writer(Cursor::new([0; 2]));
        writer.write_all(b"too long").await.unwrap();
        writer.rewind().await.unwrap();
        writer.flush().await.unwrap_err();
        writer.rewind().await.unwrap();
        writer.flush().await.unwrap();
        writer.write_all(b"too long").await.unwrap();
        writer.into_inner().await.unwrap_err();
    });
}

#[test]
fn a_write_does_not_give_the_error_of_a_cancelled_seek() {
    watchdog_async(async {
        let pool = narrow_pool();
        let (mut writer, busy) = (pool.writer(Cursor::new(Vec::new())), fill(&pool));
        cancel(writer.seek(SeekFrom::Current(-1))).await;
        drop(busy);
        writer.write_all(b"text").await.unwrap();
        assert_eq!(writer.into_inner().await.unwrap().into_inner(), b"text");
    });
}

#[test]
fn a_dropped_writer_leaves_failed_bytes_unwritten() {
    watchdog(|| {
        let disk = Disk::new(2);
        runtime().block_on(async {
            let mut writer = narrow_pool().writer(disk.clone());
            writer.write_all(b"late").await.unwrap();
            writer.flush().await.unwrap_err();
            disk.look(|disk| disk.space = 4);
        });
        assert_eq!(disk.bytes(), b"la");
    });
}

#[test]
fn dropping_the_runtime_waits_for_a_destructor_that_writes() {
    watchdog(|| {
        let (disk, gate) = (Disk::new(usize::MAX), Gate::new());
        let (mut inner, in_job) = (disk.clone(), gate.clone());
        let slow = io::BufWriter::new(WriteWith(move |bytes: &[u8]| {
            in_job.wait();
            inner.write(bytes)
        }));
        let runtime = runtime();
        runtime.block_on(async { narrow_pool().writer(slow).write_all(b"kept").await.unwrap() });
        gate.wait_for_arrivals(1);
        std::thread::spawn(move || {
            // Gives a runtime that does not wait the time to show it.
            std::thread::sleep(std::time::Duration::from_millis(50));
            gate.open();
        });
        drop(runtime);
        assert_eq!(disk.bytes(), b"kept");
    });
}

#[test]
fn a_seek_comes_after_the_writes_before_it() {
    watchdog_async(async {
        let mut writer = narrow_pool().writer(Cursor::new(Vec::new()));
        writer.write_all(b"hello world").await.unwrap();
        assert_eq!(writer.seek(SeekFrom::Current(-5)).await.unwrap(), 6);
        writer.write_all(b"W").await.unwrap();
        assert_eq!(writer.stream_position().await.unwrap(), 7);
        assert_eq!(writer.into_inner().await.unwrap().into_inner(), b"hello World");
    });
}

#[test]
fn a_cancelled_flush_does_not_count_for_later_writes() {
    watchdog_async(async {
        let (pool, disk) = (narrow_pool(), Disk::new(usize::MAX));
        let (mut writer, busy) = (pool.writer(disk.clone()), fill(&pool));
        cancel(writer.flush()).await;
        drop(busy);
        writer.write_all(b"later").await.unwrap();
        writer.flush().await.unwrap();
        assert_eq!((disk.bytes(), disk.look(|disk| disk.flushes)), (b"later".to_vec(), 2));
    });
}

#[test]
fn a_writer_that_takes_nothing_is_an_error() {
    watchdog_async(async {
        let mut writer = narrow_pool().writer(WriteWith(|_: &[u8]| Ok(0)));
        writer.write_all(b"x").await.unwrap();
        assert_eq!(writer.flush().await.unwrap_err().kind(), io::ErrorKind::WriteZero);
    });
}

#[test]
fn a_panic_is_an_error_for_good() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut writer = pool.writer(WriteWith(|_: &[u8]| panic!("boom")));
        writer.write_all(b"x").await.unwrap();
        assert!(writer.flush().await.unwrap_err().to_string().contains("boom"));
        assert!(writer.flush().await.unwrap_err().to_string().contains("panicked"));
        assert!(writer.write(b"x").await.unwrap_err().to_string().contains("panicked"));
        assert!(writer.into_inner().await.is_err());
        assert_eq!(terminate(&pool).panicked, 1);
    });
}

#[test]
fn a_shutdown_refuses_new_bytes_and_loses_no_accepted_ones() {
    watchdog_async(async {
        let pool = narrow_pool();
        let (mut writer, _busy) = (pool.writer(Vec::new()), fill(&pool));
        writer.write_all(b"accepted").await.unwrap();
        pool.shutdown_now();
        assert_eq!(pool_error(writer.flush().await), ErrorKind::ShutDown);
        assert_eq!(pool_error(writer.write(b"refused").await), ErrorKind::ShutDown);
        assert_eq!(writer.into_inner().await.unwrap(), b"accepted");
    });
}

#[cfg(feature = "tracing")]
#[test]
fn bytes_that_nobody_is_left_to_hear_about_are_an_event() {
    watchdog(|| {
        let (log, pool) = (Disk::new(usize::MAX), narrow_pool());
        let to_log = log.clone();
        let subscriber = tracing_subscriber::fmt().with_writer(move || to_log.clone()).finish();
        let _default = tracing::subscriber::set_default(subscriber);
        runtime().block_on(async { pool.writer(Disk::new(1)).write_all(b"lost").await.unwrap() });
        let log = String::from_utf8(log.bytes()).unwrap();
        assert_eq!(log.matches("write_lost").count(), 1, "{log}");
        assert!(log.contains("bytes=3"), "{log}");
    });
}
