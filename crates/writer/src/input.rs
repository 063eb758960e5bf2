//! What callers bring: streams of batches, and closures that may fail.

use arrow_array::RecordBatch;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;

use crate::tasks::CORES;

/// What a caller's stream or closure may fail with.
pub(crate) type AnyError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn failure_of(what: &str, error: AnyError) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(other) => Error::invalid(format_args!("{what} failed")).with_source(other),
    }
}

pub(crate) fn with_our_errors<'a, E: Into<AnyError>>(
    batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a,
) -> BoxStream<'a, Result<RecordBatch>> {
    batches.map_err(|error| failure_of("the input", error.into())).boxed()
}

/// Works on the batches on every core, in order. `work` is told how many rows came before, so that it can name a row.
pub(crate) fn compute_each<'a, T: Send + 'static>(
    batches: BoxStream<'a, Result<RecordBatch>>,
    work: impl FnOnce(RecordBatch, u64) -> Result<T> + Clone + Send + 'static,
) -> BoxStream<'a, Result<T>> {
    let mut rows_seen = 0;
    let working = batches.map_ok(move |batch| {
        let (work, rows_before) = (work.clone(), rows_seen);
        rows_seen += batch.num_rows() as u64;
        compute(move || work(batch, rows_before))
    });
    working.try_buffered(*CORES).boxed()
}
