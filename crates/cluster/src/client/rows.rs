//! A statement's result.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use arrow_flight::FlightData;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder, FlightRecordBatchStream};
use arrow_flight::error::FlightError;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use sastrugi_spec::{Error, Result};
use tonic::Streaming;

/// The rows of a statement, as they arrive. They end when all have come, or with an error. Dropping them cancels the
/// query.
pub struct Rows {
    schema: SchemaRef,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Rows {
    pub(super) async fn read(
        messages: Streaming<FlightData>,
        explain: impl Fn(FlightError) -> Error + Send + 'static,
    ) -> Result<Self> {
        let mut decoder = FlightDataDecoder::new(messages.map_err(FlightError::from));
        let schema = match decoder.try_next().await.map(|message| message.map(|message| message.payload)) {
            Ok(Some(DecodedPayload::Schema(schema))) => schema,
            Ok(_) => return Err(explain(FlightError::protocol("the answer has no schema"))),
            Err(error) => return Err(explain(error)),
        };
        let batches = FlightRecordBatchStream::new(decoder).map_err(explain);
        let until_error = stream::try_unfold(batches, |mut batches| async move {
            Ok(batches.try_next().await?.map(|batch| (batch, batches)))
        });
        Ok(Self { schema, batches: until_error.fuse().boxed() })
    }

    /// The columns. A statement that gives no rows by its nature, such as `CREATE SCHEMA`, has none.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}
