//! What a query engine needs of the reader, beyond its public steps.

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_spec::{Result, Schema, SnapshotId};

use crate::parallel::{self, Cpu, spawn};
use crate::pipeline::PREFETCH_BYTES;
use crate::plan::ColumnRanges;
use crate::read::{Piece, WantedRows};
use crate::rewriting::TaskRows;
use crate::{Scan, TaskReader, TaskStream};

/// Few, since an engine reads many streams at once, and may narrow a task until it is taken.
const OPEN_AHEAD: usize = 4;

/// The snapshot that a scan reads, the table's columns in it, and the same followed by the metadata columns.
pub fn scan_version(scan: &Scan) -> Result<(Option<SnapshotId>, Schema, Schema)> {
    let bound = scan.bind()?;
    Ok((bound.snapshot_id(), bound.table_columns().clone(), bound.all_columns().clone()))
}

/// Like [`Scan::plan`], and gathers the ranges of the columns that are selected or filtered on.
pub async fn plan_with_ranges(scan: Scan) -> Result<(TaskStream, ColumnRanges)> {
    let (bound, ranges) = scan.bind()?.with_ranges();
    Ok((scan.plan_bound(bound).await?, ranges))
}

/// Reads tasks one after another, decoding in whoever polls, while the next files and pieces are being fetched.
pub fn read_ahead(
    reader: &TaskReader,
    tasks: impl Stream<Item = Result<TaskRows>> + Send + 'static,
) -> BoxStream<'static, Result<RecordBatch>> {
    let reader = reader.clone();
    let open = move |(task, wanted): TaskRows| spawn(reader.open(task, wanted.map(WantedRows::from_iter), Cpu::Inline));
    let opened = tasks.map_ok(open).try_buffered(OPEN_AHEAD);
    let loads = opened.try_flatten().map_ok(|piece: Piece| (piece.bytes, piece.load));
    let decode = |(batches, share)| stream::iter(batches).map(move |batch| (&share, batch).1);
    parallel::until_error(parallel::run_ahead(loads, 1, PREFETCH_BYTES).map_ok(decode).try_flatten()).boxed()
}
