use std::io::{self, Cursor, Read, SeekFrom};

use offlane::ErrorKind;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use crate::fixtures::{cancel, fill, narrow, narrow_pool, pattern, pool_error, wait_until_idle};
use crate::support::{Gate, terminate, watchdog_async};

struct ReadWith<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for ReadWith<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}

#[test]
fn fifty_copies_at_once_finish_on_one_thread_and_no_queue() {
    watchdog_async(async {
        let (pool, data) = (narrow().max_waiters(1).build().unwrap(), pattern(200_000));
        let copies = (0..50).map(|number| {
            let mut reader = pool.reader(Cursor::new(data[number..].to_vec()));
            let mut writer = pool.writer(Vec::new());
            tokio::spawn(async move {
                tokio::io::copy(&mut reader, &mut writer).await.unwrap();
                writer.into_inner().await.unwrap()
            })
        });
        for (number, copy) in copies.collect::<Vec<_>>().into_iter().enumerate() {
            assert!(copy.await.unwrap() == data[number..]);
        }
        wait_until_idle(&pool);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.largest_threads), (stats.submitted, 1), "{stats}");
    });
}

#[test]
fn a_cancelled_read_keeps_its_bytes_for_reads_seeks_and_into_inner() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut reader = pool.reader(Cursor::new(*b"0123456789"));
        let busy = fill(&pool);
        cancel(reader.read(&mut [0; 6])).await;
        drop(busy);
        assert_eq!(reader.read_u8().await.unwrap(), b'0');
        assert_eq!(reader.seek(SeekFrom::Current(2)).await.unwrap(), 3);

        let busy = fill(&pool);
        cancel(reader.read(&mut [0; 4])).await;
        drop(busy);
        assert_eq!(reader.read_u8().await.unwrap(), b'3');
        reader.seek(SeekFrom::Current(i64::MIN)).await.unwrap_err();
        let (cursor, taken) = reader.into_inner().await.unwrap();
        assert_eq!((cursor.position(), &*taken), (7, &b"456"[..]));
    });
}

#[test]
fn a_read_does_not_give_the_error_of_a_cancelled_seek() {
    watchdog_async(async {
        let pool = narrow_pool();
        let (mut reader, busy) = (pool.reader(Cursor::new(*b"text")), fill(&pool));
        cancel(reader.seek(SeekFrom::Current(-1))).await;
        drop(busy);
        assert_eq!(reader.read_u8().await.unwrap(), b't');
    });
}

#[test]
fn an_error_passes_through_and_an_interruption_is_retried() {
    watchdog_async(async {
        let mut kinds = [io::ErrorKind::TimedOut, io::ErrorKind::Interrupted].into_iter();
        let source = ReadWith(move |_: &mut [u8]| kinds.next().map_or(Ok(1), |k| Err(k.into())));
        let mut reader = narrow_pool().reader(source);
        assert_eq!(reader.read(&mut [0]).await.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(reader.read(&mut [0]).await.unwrap(), 1);
    });
}

#[test]
fn one_read_moves_a_bounded_number_of_bytes() {
    watchdog_async(async {
        let mut reader = narrow_pool().reader(io::repeat(1));
        assert_eq!(reader.read(&mut vec![0; 8 << 20]).await.unwrap(), 1 << 20);
        assert_eq!(reader.read(&mut []).await.unwrap(), 0);
    });
}

#[test]
fn a_panic_is_an_error_for_good() {
    watchdog_async(async {
        let mut reader = narrow_pool().reader(ReadWith(|_: &mut [u8]| panic!("boom")));
        assert_eq!(pool_error(reader.read(&mut [0]).await), ErrorKind::Panicked);
        assert!(reader.read(&mut [0]).await.unwrap_err().to_string().contains("panicked"));
        assert!(reader.into_inner().await.is_err());
    });
}

#[test]
fn a_shutdown_is_an_error_and_leaves_the_reader_to_take_back() {
    watchdog_async(async {
        let pool = narrow_pool();
        let (mut reader, _busy) = (pool.reader(&b"kept"[..]), fill(&pool));
        cancel(reader.read_u8()).await;
        pool.shutdown_now();
        for _ in 0..2 {
            assert_eq!(pool_error(reader.read_u8().await), ErrorKind::ShutDown);
        }
        assert_eq!(reader.into_inner().await.unwrap(), (&b"kept"[..], vec![]));
    });
}

#[test]
fn a_reader_that_heeds_its_token_does_not_end_silently() {
    watchdog_async(async {
        let (pool, gate) = (narrow_pool(), Gate::new());
        let in_job = gate.clone();
        let mut reader = pool.reader(ReadWith(move |_: &mut [u8]| {
            in_job.wait();
            Ok(usize::from(!offlane::CancellationToken::current().is_cancelled()))
        }));
        cancel(reader.read_u8()).await;
        gate.wait_for_arrivals(1);
        pool.shutdown_now();
        gate.open();
        assert_eq!(pool_error(reader.read(&mut [0]).await), ErrorKind::ShutDown);
    });
}
