//! Running work beside its consumer, within bounds, and stopping it when the consumer goes away.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::{Workers, contain_panic};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{JoinError, JoinHandle};
use tracing::Instrument;

/// How many files are opened at once. Opening waits on storage, not on a core, so this does not follow the cores.
pub(crate) const OPEN_AHEAD: usize = 32;

/// Where decoding runs.
#[derive(Clone, Debug)]
pub(crate) enum Cpu {
    /// In whoever polls, for engines that bring their own threads.
    Inline,
    /// Off the runtime's I/O threads, on a bounded number of threads.
    Pool(Workers),
}

impl Cpu {
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        match self {
            Self::Inline => contain_panic(work),
            Self::Pool(workers) => workers.run(work).await,
        }
    }
}

/// Work that has been handed to the runtime. Dropping it stops the work.
pub(crate) struct Spawned<T>(JoinHandle<Result<T>>);

pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Spawned<T> {
    Spawned(tokio::spawn(work.in_current_span()))
}

pub(crate) fn interrupted(error: JoinError) -> Error {
    Error::new(ErrorKind::Unavailable, "the scan was interrupted").with_source(error)
}

impl<T> Future for Spawned<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.poll_unpin(context).map(|joined| joined.map_err(interrupted)?)
    }
}

impl<T> Drop for Spawned<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A job's share of the budget of [`run_ahead`]. It is given back when dropped.
pub(crate) type Share = Option<OwnedSemaphorePermit>;

/// Runs jobs ahead of the consumer and yields their results in order. Each job comes with the bytes that it will hold.
///
/// Jobs in flight hold at most `bytes_per_thread` for each thread, except that however large they are, each thread
/// has one to work on and one more is being fetched.
pub(crate) fn run_ahead<T, F>(
    jobs: impl Stream<Item = Result<(u64, F)>> + Send,
    threads: usize,
    bytes_per_thread: u32,
) -> impl Stream<Item = Result<(T, Share)>> + Send
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let largest_share = bytes_per_thread / 1024;
    let budget = Arc::new(Semaphore::new((threads + 1) * largest_share as usize));
    let started = jobs.and_then(move |(bytes, job)| {
        let share = budget.clone().acquire_many_owned((bytes / 1024).clamp(1, largest_share.into()) as u32);
        async move {
            let share = share.await.ok();
            Ok(spawn(async move { Ok((job.await?, share)) }))
        }
    });
    started.try_buffered(OPEN_AHEAD + threads)
}

/// Ends a stream after its first error, and stops the work behind it at once.
pub(crate) fn until_error<T>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
) -> impl Stream<Item = Result<T>> + Send {
    futures::stream::unfold(Some(items.boxed()), async |items| {
        let mut items = items?;
        let item = items.next().await?;
        let rest = item.is_ok().then_some(items);
        Some((item, rest))
    })
    .fuse()
}
