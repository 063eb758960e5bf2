//! Reading many tasks at once.
//!
//! Three stages run side by side, each with its own bound: files are opened, their pieces are fetched, and the pieces
//! are decoded. Pieces take their turn at each stage in the order of the plan, so none can starve one before it.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt, future};
use sastrugi_spec::{Result, ScanTask};
use sastrugi_storage::internal::Workers;
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::metrics::Counter;
use crate::parallel::{self, Cpu, OPEN_AHEAD, Share, spawn};
use crate::read::{Batches, Piece, Pieces};
use crate::{ScanMetrics, TaskReader, TaskStream};

/// The stored bytes that may be fetched ahead, for each thread.
pub(crate) const PREFETCH_BYTES: u32 = 8 << 20;
/// The decoded batches that may wait for the consumer, for each thread.
const WAITING_BATCHES: usize = 4;
/// In order, a piece's batches wait until all earlier pieces are done, so it needs more room to be of any use.
const WAITING_BATCHES_IN_ORDER: usize = 16;

/// The batches of a scan or of one task. It ends after its first error, and dropping it stops the work.
#[must_use = "a stream does nothing unless it is polled"]
pub struct BatchStream {
    schema: SchemaRef,
    metrics: ScanMetrics,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl BatchStream {
    pub(crate) fn new(
        schema: SchemaRef,
        metrics: ScanMetrics,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, metrics, batches: parallel::until_error(batches).boxed() }
    }

    /// The schema that every batch has.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A live view of the work done so far.
    pub fn metrics(&self) -> ScanMetrics {
        self.metrics.clone()
    }
}

impl Stream for BatchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = self.batches.poll_next_unpin(context);
        if let Poll::Ready(Some(Ok(batch))) = &next {
            self.metrics.add(Counter::RowsReturned, batch.num_rows() as u64);
        }
        next
    }
}

impl fmt::Debug for BatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchStream").field("schema", &self.schema).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Any,
    Planned,
}

type Sender = mpsc::Sender<Result<RecordBatch>>;
type Receiver = mpsc::Receiver<Result<RecordBatch>>;

/// Reads the tasks on `threads` threads, and returns at most `limit` rows.
pub(crate) fn read(
    reader: &TaskReader,
    tasks: impl Stream<Item = Result<ScanTask>> + Send + 'static,
    threads: usize,
    order: Order,
    limit: Option<u64>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let (reader, cpu) = (reader.clone(), Cpu::Pool(Workers::new(threads)));
    let opener = cpu.clone();
    let opened = tasks.map_ok(move |task| spawn(reader.open(task, None, opener.clone())));
    read_opened(opened, cpu, threads, order, limit)
}

/// Like [`read`], for files that are being opened.
pub(crate) fn read_opened(
    opened: impl Stream<Item = Result<impl Future<Output = Result<Pieces>> + Send + 'static>> + Send + 'static,
    cpu: Cpu,
    threads: usize,
    order: Order,
    limit: Option<u64>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let pieces = opened.try_buffered(OPEN_AHEAD.max(threads)).try_flatten();
    let pieces = until_enough(pieces, limit, |piece: &Piece| piece.certain_rows);
    let fetched = parallel::run_ahead(pieces.map_ok(|piece| (piece.bytes, piece.load)), threads, PREFETCH_BYTES);

    let (queues, queued) = mpsc::channel(threads + 1);
    let driver = spawn(drive(fetched.boxed(), cpu, threads, order, queues));
    // A queue also closes when its task is cancelled, so only the driver's result says that the scan is complete.
    let outcome = stream::once(driver).try_filter_map(|()| future::ok(None));
    let batches = received(queued).flat_map(received).chain(outcome).boxed();
    match limit {
        Some(limit) => first_rows(batches, limit).boxed(),
        None => batches,
    }
}

/// Numbers that add up to the number of rows in the tasks.
pub(crate) fn count(reader: &TaskReader, tasks: TaskStream, threads: usize) -> BoxStream<'static, Result<u64>> {
    let (known, counts) = futures::channel::mpsc::unbounded();
    let unknown = tasks.try_filter(move |task| {
        future::ready(task.exact_row_count().is_none_or(|rows| known.unbounded_send(Ok(rows)).is_err()))
    });
    let batches = read(reader, unknown, threads, Order::Any, None);
    stream::select(counts, batches.map_ok(|batch| batch.num_rows() as u64)).boxed()
}

/// Ends a stream once its items are sure to hold `limit` rows, without asking it for one more.
pub(crate) fn until_enough<T: Send + 'static>(
    items: impl Stream<Item = Result<T>> + Send + 'static,
    limit: Option<u64>,
    certain_rows: fn(&T) -> u64,
) -> BoxStream<'static, Result<T>> {
    let Some(limit) = limit else { return items.boxed() };
    let limited = stream::try_unfold((Some(items.boxed()), limit), move |(items, missing)| async move {
        let Some(mut items) = items.filter(|_| missing > 0) else { return Ok(None) };
        Ok(items.try_next().await?.map(|item| {
            let missing = missing.saturating_sub(certain_rows(&item));
            (item, ((missing > 0).then_some(items), missing))
        }))
    });
    limited.fuse().boxed()
}

fn first_rows(batches: BoxStream<'static, Result<RecordBatch>>, limit: u64) -> impl Stream<Item = Result<RecordBatch>> {
    let mut missing = limit;
    until_enough(batches, Some(limit), |batch| batch.num_rows() as u64).map_ok(move |batch| {
        let rows = missing.min(batch.num_rows() as u64);
        missing -= rows;
        batch.slice(0, rows as usize)
    })
}

fn received<T>(mut queue: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |context| queue.poll_recv(context))
}

/// Starts decoding each fetched piece when there is room, and tells the consumer which queues to drain.
async fn drive(
    mut fetched: BoxStream<'static, Result<(Batches, Share)>>,
    cpu: Cpu,
    threads: usize,
    order: Order,
    queues: mpsc::Sender<Receiver>,
) -> Result<()> {
    let mut decoders = JoinSet::new();
    let mut common: Option<Sender> = None;
    while let Some((batches, share)) = fetched.try_next().await? {
        // One more than the threads, so that a thread that finishes a piece finds the next one waiting.
        if decoders.len() > threads
            && let Some(finished) = decoders.join_next().await
        {
            finished.map_err(parallel::interrupted)?;
        }
        let sender = match &common {
            Some(sender) => sender.clone(),
            None => {
                let room = if order == Order::Any { WAITING_BATCHES * threads } else { WAITING_BATCHES_IN_ORDER };
                let (sender, receiver) = mpsc::channel(room);
                if queues.send(receiver).await.is_err() {
                    return Ok(());
                }
                common = (order == Order::Any).then(|| sender.clone());
                sender
            }
        };
        decoders.spawn(decode(batches, share, cpu.clone(), sender).in_current_span());
    }
    while let Some(finished) = decoders.join_next().await {
        finished.map_err(parallel::interrupted)?;
    }
    Ok(())
}

/// Decodes one piece into a queue. It holds a thread for as long as the queue has room, and never waits on one.
async fn decode(mut batches: Batches, _share: Share, cpu: Cpu, queue: Sender) {
    loop {
        let sender = queue.clone();
        let stalled = cpu.run(move || {
            while let Some(batch) = batches.next().transpose()? {
                match sender.try_send(Ok(batch)) {
                    Ok(()) => {}
                    Err(TrySendError::Full(batch)) => return Ok(Some((batches, batch))),
                    Err(TrySendError::Closed(_)) => break,
                }
            }
            Ok(None)
        });
        let (rest, unsent) = match stalled.await {
            Ok(None) => return,
            Ok(Some((rest, batch))) => (Some(rest), batch),
            Err(error) => (None, Err(error)),
        };
        match (queue.send(unsent).await, rest) {
            (Ok(()), Some(rest)) => batches = rest,
            _ => return,
        }
    }
}
