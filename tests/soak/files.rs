//! What an async task does with files, readers and writers.

use std::io::{self, Seek, SeekFrom};
use std::pin::pin;
use std::task::Poll;

use futures::poll;
use offlane::JoinError;
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite, AsyncWriteExt};
use tokio::task::yield_now;

use crate::bridges::{check_refusal, options};
use crate::random::Random;
use crate::rounds::Round;

/// Writes a file, drops it and reads it back. The pool may end at any step.
pub async fn operate(round: &Round, random: &mut Random) {
    let (target, mut accepted) = (NamedTempFile::new().unwrap(), Vec::new());
    if let Err(error) = write_and_read(round, random, &target, &mut accepted).await {
        check_refusal(round, &error.downcast::<JoinError>().unwrap());
    }
    // Bytes that never arrive are a stall, which the watchdog reports.
    while target.as_file().metadata().unwrap().len() < accepted.len() as u64 {
        yield_now().await;
    }
    assert!(std::fs::read(&target).unwrap() == accepted, "the file has other bytes");
}

async fn write_and_read(
    round: &Round,
    random: &mut Random,
    target: &NamedTempFile,
    accepted: &mut Vec<u8>,
) -> io::Result<()> {
    let job = options(round, random);
    let fs = job.clone().fs();
    match random.below(3) {
        0 => write(&mut fs.create(target).await?, random, accepted).await?,
        1 => write(&mut fs.from_std(target.reopen()?), random, accepted).await?,
        _ => {
            let mut writer = job.clone().writer(target.reopen()?);
            write(&mut writer, random, accepted).await?;
            if random.one_in(2) {
                return Ok(());
            }
            assert_eq!(writer.into_inner().await?.stream_position()?, accepted.len() as u64);
        }
    }
    assert_eq!(fs.metadata(target).await?.len(), accepted.len() as u64);
    if random.one_in(2) {
        read(fs.open(target).await?, random, accepted).await
    } else {
        read(job.reader(target.reopen()?), random, accepted).await
    }
}

async fn write(
    writer: &mut (impl AsyncWrite + Unpin),
    random: &mut Random,
    accepted: &mut Vec<u8>,
) -> io::Result<()> {
    for _ in 0..random.below(16) {
        let bytes: Vec<u8> = (0..=random.below(4096)).map(|_| random.below(256) as u8).collect();
        if let Some(length) = perhaps_cancel(random, writer.write(&bytes)).await? {
            accepted.extend(&bytes[..length]);
        }
        if random.one_in(8) {
            perhaps_cancel(random, writer.flush()).await?;
        }
    }
    Ok(())
}

async fn read(
    mut reader: impl AsyncRead + AsyncSeek + Unpin,
    random: &mut Random,
    expected: &[u8],
) -> io::Result<()> {
    let mut position = 0;
    for _ in 0..random.below(16) {
        if random.one_in(8) {
            position = random.below(expected.len() + 1);
            assert_eq!(reader.seek(SeekFrom::Start(position as u64)).await?, position as u64);
        }
        let mut buffer = vec![0; 1 + random.below(4096)];
        if let Some(length) = perhaps_cancel(random, reader.read(&mut buffer)).await? {
            assert!(length > 0 || position == expected.len(), "an early end of the file");
            assert!(expected[position..].starts_with(&buffer[..length]), "other bytes were read");
            position += length;
        }
    }
    Ok(())
}

/// Now and then polls `call` only once. Gives `None` if that was not enough.
async fn perhaps_cancel<T>(
    random: &mut Random,
    call: impl Future<Output = io::Result<T>>,
) -> io::Result<Option<T>> {
    if !random.one_in(4) {
        return call.await.map(Some);
    }
    match poll!(pin!(call)) {
        Poll::Ready(result) => result.map(Some),
        Poll::Pending => Ok(None),
    }
}
