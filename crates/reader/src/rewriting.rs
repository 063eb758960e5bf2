//! What operations that rewrite or delete rows need of the reader.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sastrugi_spec::internal::TaskParts;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Error, Result, ScanTask};
use sastrugi_storage::internal::Workers;

use crate::parallel::{Cpu, spawn};
use crate::pipeline::{self, Order};
use crate::read::{Batches, Piece};
use crate::{Scan, TaskReader, TaskStream};

/// Like [`Scan::plan`], but each task has all of its file's deletes, even those that only concern rows outside the
/// filter. Such a task can be read with another filter.
pub async fn plan_with_all_deletes(scan: Scan) -> Result<TaskStream> {
    scan.plan_with_all_deletes().await
}

/// The positions that a task's position delete files and deletion vector delete from its file.
pub async fn deleted_positions(reader: &TaskReader, task: &ScanTask) -> Result<DeletionVector> {
    let mut parts: TaskParts = task.parts().clone();
    parts.deletes.retain(|group| group.equality_ids().is_empty());
    Ok(reader.load_deletes(&ScanTask::from_parts(parts), &Cpu::Pool(Workers::new(1))).await?.positions().clone())
}

/// A task, and the positions to read of it if not all.
pub type TaskRows = (ScanTask, Option<Vec<Range<u64>>>);

/// Reads tasks on `threads` threads. Batches come in order, each with the number of its task.
pub fn read_numbered(
    reader: &TaskReader,
    tasks: impl Iterator<Item = TaskRows> + Send + 'static,
    threads: usize,
) -> BoxStream<'static, Result<(usize, RecordBatch)>> {
    let (reader, cpu) = (reader.clone(), Cpu::Pool(Workers::new(threads)));
    let opener = cpu.clone();
    let opened = stream::iter(tasks.enumerate()).map(move |(number, (task, wanted))| {
        let pieces = reader.open(task, wanted.map(|wanted| wanted.into_iter().collect()), opener.clone());
        Ok(spawn(pieces.map_ok(move |pieces| pieces.map_ok(move |piece| numbered(piece, number)).boxed())))
    });
    let batches = pipeline::read_opened(opened, cpu, threads, Order::Planned, None);
    let split = batches.try_filter_map(|mut batch| {
        let numbers = batch.remove_column(batch.num_columns() - 1);
        let number = numbers.as_primitive::<UInt64Type>().values().first().copied();
        futures::future::ok(number.map(|number| (number as usize, batch)))
    });
    split.boxed()
}

/// The number travels through the pipeline as one more column.
fn numbered(piece: Piece, number: usize) -> Piece {
    let mark = move |batch: Result<RecordBatch>| {
        let (schema, mut columns, rows) = batch?.into_parts();
        let field = Arc::new(Field::new("", DataType::UInt64, false));
        columns.push(Arc::new(UInt64Array::from_value(number as u64, rows)));
        let fields: Vec<_> = schema.fields().iter().cloned().chain([field]).collect();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(Error::corrupt)
    };
    Piece { load: piece.load.map_ok(move |batches| Box::new(batches.map(mark)) as Batches).boxed(), ..piece }
}
