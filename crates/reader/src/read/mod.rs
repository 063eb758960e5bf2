//! Reading: from one task to batches.

mod file;
mod job;
mod open;
#[cfg(any(feature = "avro", feature = "orc"))]
pub(crate) mod plain;
mod rows;

use std::ops::Range;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, TryFutureExt, TryStreamExt};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_spec::{Result, ScanTask};
use sastrugi_storage::Storage;
use tracing::Instrument;

pub(crate) use self::file::StoredFile;
pub(crate) use self::job::{FileJob, assemble};
pub(crate) use self::open::OpenFile;
pub(crate) use self::rows::{Rows, WantedRows, kept_positions};
use crate::deletes::{DeleteCache, Deletes};
use crate::metrics::Counter;
use crate::parallel::Cpu;
use crate::{BatchStream, ScanMetrics};

const DEFAULT_BATCH_SIZE: usize = 8192;

/// Turns tasks into batches, wherever they were planned.
///
/// It spawns nothing and decodes in whoever polls its streams, so an engine decides how many run at once, and on which
/// threads. Use one reader, or clones of it, for all the tasks of a scan: they then load each delete file once.
///
/// ```
/// use futures::TryStreamExt;
/// use sastrugi_reader::{TableScanExt, TaskReader};
/// use sastrugi_spec::ScanTask;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let tasks: Vec<ScanTask> = table.scan().plan().await?.try_collect().await?;
/// let sent = serde_json::to_string(&tasks[0])?;
///
/// let reader = TaskReader::new(table.storage().clone());
/// let batches: Vec<_> = reader.read_rows(serde_json::from_str(&sent)?, [0..1, 2..3]).try_collect().await?;
/// assert_eq!(batches[0].num_rows(), 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct TaskReader {
    storage: Storage,
    batch_size: usize,
    strings: StringLayout,
    metrics: ScanMetrics,
    deletes: DeleteCache,
}

/// Decodes a piece. It does no I/O.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A part of a file that can be read on its own: a row group, a stripe, or a run of blocks.
pub(crate) struct Piece {
    /// About how many stored bytes loading it holds.
    pub(crate) bytes: u64,
    /// It returns at least this many rows.
    pub(crate) certain_rows: u64,
    pub(crate) load: BoxFuture<'static, Result<Batches>>,
}

pub(crate) type Pieces = BoxStream<'static, Result<Piece>>;

impl TaskReader {
    /// A reader of the files in `storage`.
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            batch_size: DEFAULT_BATCH_SIZE,
            strings: StringLayout::default(),
            metrics: ScanMetrics::default(),
            deletes: DeleteCache::default(),
        }
    }

    /// Returns at most this many rows in a batch, and fewer where rows are very large. The default is 8,192.
    #[must_use]
    pub fn batch_size(self, rows: usize) -> Self {
        Self { batch_size: rows.max(1), ..self }
    }

    /// Returns strings in this layout. The default is plain `Utf8`.
    #[must_use]
    pub fn strings(self, layout: StringLayout) -> Self {
        // Loaded keys are of the old layout.
        Self { strings: layout, deletes: DeleteCache::default(), ..self }
    }

    /// A live view of the work that this reader and its clones have done.
    pub fn metrics(&self) -> &ScanMetrics {
        &self.metrics
    }

    /// The task's rows, in the file's order, with its deletes and its filter applied.
    pub fn read(&self, task: ScanTask) -> BatchStream {
        self.read_wanted(task, None)
    }

    /// Like [`read`](Self::read), for only the rows at these positions, as an outside index might list them.
    ///
    /// Positions count from the start of the file, as `_pos` does. The ranges may overlap and come in any order.
    pub fn read_rows(&self, task: ScanTask, positions: impl IntoIterator<Item = Range<u64>>) -> BatchStream {
        self.read_wanted(task, Some(positions.into_iter().collect()))
    }

    fn read_wanted(&self, task: ScanTask, wanted: Option<WantedRows>) -> BatchStream {
        let schema = to_arrow_schema(task.projection(), self.strings).into();
        BatchStream::new(
            schema,
            self.metrics.clone(),
            decode(self.open(task, wanted, Cpu::Inline).try_flatten_stream()),
        )
    }

    /// Opens the task's file and loads its deletes, side by side.
    pub(crate) fn open(
        &self,
        task: ScanTask,
        wanted: Option<WantedRows>,
        cpu: Cpu,
    ) -> BoxFuture<'static, Result<Pieces>> {
        let reader = self.clone();
        let span = tracing::debug_span!("file", path = task.path());
        let opening = async move {
            let file = reader.file(task.path(), task.file_size(), Role::Data);
            let deletes = reader.load_deletes(&task, &cpu);
            let (opened, deletes) = futures::try_join!(OpenFile::new(file, task.format()), deletes)?;
            reader.metrics.add(Counter::FilesRead, 1);
            opened.pieces(FileJob::for_task(&reader, &task, deletes, wanted, cpu)).await
        };
        opening.instrument(span).boxed()
    }

    pub(crate) async fn load_deletes(&self, task: &ScanTask, cpu: &Cpu) -> Result<Deletes> {
        Deletes::load(self, &self.deletes, task, cpu).await
    }

    pub(crate) fn file(&self, path: &str, recorded_size: u64, role: Role) -> StoredFile {
        StoredFile::new(self.storage.clone(), path, recorded_size, role, self.metrics.clone())
    }

    pub(crate) fn string_layout(&self) -> StringLayout {
        self.strings
    }

    pub(crate) fn with_storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    pub(crate) fn with_fresh_state(&self) -> Self {
        Self { metrics: ScanMetrics::default(), deletes: DeleteCache::default(), ..self.clone() }
    }
}

/// What a file is to the scan. Most metrics are of data files alone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Data,
    Deletes,
    /// A file that is read for what it holds, with nothing expected of it.
    Unlisted,
}

/// Loads and decodes pieces one after another, in whoever polls.
fn decode(pieces: impl Stream<Item = Result<Piece>>) -> impl Stream<Item = Result<RecordBatch>> {
    pieces.and_then(|piece| piece.load).map_ok(stream::iter).try_flatten()
}
