//! The read path of the formats that are decoded row after row, with nothing skipped inside a part: Avro and ORC.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, future};
use sastrugi_arrow::internal::{ConformById, Leaf};
use sastrugi_spec::{Error, Result};

use super::{Batches, FileJob, Piece, Pieces, StoredFile};
use crate::metrics::Counter;

/// An open Avro or ORC file.
pub(crate) trait PlainFile: Send {
    fn stored(&self) -> Arc<StoredFile>;

    /// All of the file's columns, with the ids that it gives them.
    fn fields(&self) -> &Fields;

    /// Every part of the file that starts in `job.byte_range`, in order. Its batches hold at least `leaves`.
    ///
    /// It checks the file's row count with [`FileJob::check_row_count`].
    fn parts(self: Box<Self>, leaves: Vec<Leaf>, job: Arc<FileJob>) -> Result<BoxStream<'static, Result<Part>>>;
}

/// A stripe, or a run of blocks.
pub(crate) struct Part {
    pub(crate) positions: Range<u64>,
    pub(crate) bytes: u64,
    /// Gives all of the part's rows, in the columns and types of the file.
    pub(crate) load: BoxFuture<'static, Result<Batches>>,
}

struct Plan {
    job: Arc<FileJob>,
    tested: ConformById,
    returned: ConformById,
}

pub(super) fn pieces(file: Box<dyn PlainFile>, job: FileJob) -> Result<Pieces> {
    let (tested, returned) = (job.bind(file.fields(), &job.tested)?, job.bind(file.fields(), &job.projection)?);
    let mut leaves: Vec<Leaf> = returned.leaves().iter().chain(tested.leaves()).cloned().collect();
    leaves.sort_by_key(|leaf| leaf.index);
    leaves.dedup_by_key(|leaf| leaf.index);

    let (plan, stored) = (Arc::new(Plan { job: Arc::new(job), tested, returned }), file.stored());
    stored.limit_to(&plan.job.byte_range);
    let pieces = file.parts(leaves, plan.job.clone())?.try_filter_map(move |part| {
        let needed = plan.job.may_return(part.positions.clone());
        stored.count(if needed { Counter::RowGroupsRead } else { Counter::RowGroupsSkipped }, 1);
        future::ok(needed.then(|| piece(part, plan.clone())))
    });
    Ok(pieces.boxed())
}

fn piece(part: Part, plan: Arc<Plan>) -> Piece {
    let certain_rows = plan.job.certain_rows(&plan.job.filter, part.positions.clone());
    let load = async move {
        let (mut stored, mut unread) = (part.load.await?, part.positions);
        let mut next = move || {
            while let Some(batch) = stored.next().transpose()? {
                let first = unread.start;
                unread.start = first.saturating_add(batch.num_rows() as u64);
                let kept = plan.select(&batch, first)?;
                if kept.num_rows() > 0 {
                    return Ok(Some(kept));
                }
            }
            if unread.start == unread.end {
                Ok(None)
            } else {
                Err(Error::corrupt("it holds another number of rows than it declares"))
            }
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())) as Batches)
    };
    Piece { bytes: part.bytes, certain_rows, load: load.boxed() }
}

impl Plan {
    fn select(&self, stored: &RecordBatch, first_position: u64) -> Result<RecordBatch> {
        let job = &self.job;
        let mut rows = [job.live_rows(first_position, stored.num_rows())];
        if job.tests_rows(&job.filter) {
            let passed = job.test(&job.filter, &job.conform(&self.tested, stored, &rows)?)?;
            rows[0].intersect(passed);
        }
        let batch = job.conform(&self.returned, stored, &rows)?;
        match rows[0].mask() {
            Some(mask) => filter_record_batch(&batch, &BooleanArray::from(mask.clone())).map_err(Error::corrupt),
            None => Ok(batch),
        }
    }
}
