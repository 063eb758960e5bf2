//! Rows of one partition, on their way to its lane.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sastrugi_spec::Partition;

pub(super) struct Piece {
    pub(super) partition: Partition,
    pub(super) rows: Rows,
}

pub(super) enum Rows {
    /// Dropping these frees their memory.
    Own(RecordBatch),
    /// Too few to be worth arrays of their own. The memory is freed with the last piece of the batch.
    Shared(Arc<RecordBatch>, Range<usize>),
}

impl Rows {
    pub(super) fn into_batch(self) -> RecordBatch {
        match self {
            Self::Own(batch) => batch,
            Self::Shared(batch, range) => batch.slice(range.start, range.len()),
        }
    }
}
