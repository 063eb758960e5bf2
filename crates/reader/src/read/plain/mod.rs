//! The read path of the formats that are decoded row after row, with nothing skipped inside a part: Avro and ORC.

pub(crate) mod shape;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Fields;
use arrow_select::filter::filter_record_batch;
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_arrow::internal::{ConformById, Leaf};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, Result};

use super::{Batches, FileJob, Piece, Rows, StoredFile, kept_positions};
use crate::metrics::Counter;

/// A batch ends once its decoded values take about this many bytes.
pub(crate) const BATCH_BYTES: usize = 32 << 20;

/// A stripe, or a run of blocks.
pub(crate) struct Part {
    pub(crate) positions: Range<u64>,
    pub(crate) bytes: u64,
    /// What is left of the job's filter for these rows.
    pub(crate) filter: BoundExpr,
    /// Gives all of the part's rows, in the columns of the file that hold the plan's leaves.
    pub(crate) load: BoxFuture<'static, Result<Batches>>,
}

/// How the parts of one file become the job's batches.
pub(crate) struct Plan {
    pub(crate) stored: StoredFile,
    pub(crate) job: FileJob,
    pub(crate) tested: ConformById,
    returned: ConformById,
    /// The leaves to decode, in the file's order.
    leaves: Vec<Leaf>,
}

impl Plan {
    /// `fields` are all of the file's columns, with the ids that it gives them.
    pub(crate) fn new(stored: StoredFile, fields: &Fields, job: FileJob) -> Result<Arc<Self>> {
        let job = job.falling_back_to_names();
        let (tested, returned) = (job.bind(fields, &job.tested)?, job.bind(fields, &job.projection)?);
        let mut leaves: Vec<Leaf> = returned.leaves().iter().chain(tested.leaves()).cloned().collect();
        leaves.sort_by_key(|leaf| (leaf.index, leaf.target.is_none()));
        leaves.dedup_by_key(|leaf| leaf.index);
        stored.limit_to(&job.byte_range);
        Ok(Arc::new(Self { stored, job, tested, returned, leaves }))
    }

    pub(crate) fn leaves(&self) -> shape::Leaves<'_> {
        shape::Leaves::new(&self.leaves)
    }

    /// The piece that reads a part, unless none of its rows can be returned.
    pub(crate) fn piece(self: &Arc<Self>, part: Part) -> Option<Piece> {
        if part.filter == BoundExpr::False || !self.job.may_return(part.positions.clone()) {
            self.stored.count(Counter::RowGroupsSkipped, 1);
            return None;
        }
        let (plan, certain_rows) = (self.clone(), self.job.certain_rows(&part.filter, part.positions.clone()));
        let load = async move {
            let (mut stored, mut unread) = (part.load.await?, part.positions);
            plan.stored.count(Counter::RowGroupsRead, 1);
            let mut next = move || {
                while let Some(batch) = stored.next().transpose()? {
                    let first = unread.start;
                    unread.start = first.saturating_add(batch.num_rows() as u64);
                    let kept = plan.select(&part.filter, &batch, first)?;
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
        Some(Piece { bytes: part.bytes, certain_rows, load: load.boxed() })
    }

    fn select(&self, filter: &BoundExpr, stored: &RecordBatch, first_position: u64) -> Result<RecordBatch> {
        let job = &self.job;
        let mut rows = job.live_rows(first_position, stored.num_rows());
        let positions = || kept_positions(&[Rows::all(first_position, stored.num_rows())]);
        if job.tests_rows(filter) {
            let passed = job.test(filter, &job.conform(&self.tested, stored, positions)?)?;
            rows.intersect(passed);
        }
        let batch = job.conform(&self.returned, stored, positions)?;
        match rows.mask() {
            Some(mask) => filter_record_batch(&batch, &BooleanArray::from(mask.clone())).map_err(Error::corrupt),
            None => Ok(batch),
        }
    }
}
