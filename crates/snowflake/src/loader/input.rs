//! The rows of a load.

use std::fmt;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use sastrugi_spec::{Error, Result};

/// Rows to load: a batch, several, or a [stream](Self::stream). All batches must have the same column names.
pub struct Input(pub(super) BoxStream<'static, Result<RecordBatch>>);

impl Input {
    /// Rows that are encoded and uploaded as they come. An error in the stream fails the load.
    ///
    /// The stream must not wait for another call on the same loader, which would be waiting for this load.
    pub fn stream<E>(batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'static) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let ours = |error: E| match error.into().downcast::<Error>() {
            Ok(error) => *error,
            Err(error) => Error::invalid("the input failed").with_source(error),
        };
        Self(batches.map(move |batch| batch.map_err(ours)).fuse().boxed())
    }
}

impl From<Vec<RecordBatch>> for Input {
    fn from(batches: Vec<RecordBatch>) -> Self {
        Self(stream::iter(batches).map(Ok).boxed())
    }
}

impl<const N: usize> From<[RecordBatch; N]> for Input {
    fn from(batches: [RecordBatch; N]) -> Self {
        Vec::from(batches).into()
    }
}

impl From<RecordBatch> for Input {
    fn from(batch: RecordBatch) -> Self {
        vec![batch].into()
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").finish_non_exhaustive()
    }
}
