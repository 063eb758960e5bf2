//! From the chunks of a result, in JSON or in Snowflake's use of Arrow, to batches of one schema.

mod arrow;
mod column;
mod decoder;
mod ipc;
mod ipc_checks;
mod json;
mod nested;
mod number;
pub(super) mod offline;
mod time;

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;
use serde_json::value::RawValue;

pub(super) use self::column::{Decoding, RowType};
pub(super) use self::decoder::Decoder;
pub(super) use self::number::decimal_text;

/// How many chunks are being fetched or decoded at once.
const CHUNKS_AHEAD: usize = 4;

/// A finished statement's result, whichever transport brought it.
#[derive(Default)]
pub(super) struct ResultSet {
    pub(super) query_id: Option<String>,
    pub(super) columns: Vec<RowType>,
    pub(super) total: Option<u64>,
    /// The rows that came in the reply itself.
    pub(super) first: Option<Payload>,
    pub(super) chunks: Vec<Chunk>,
}

pub(super) struct Chunk {
    pub(super) rows: Option<u64>,
    pub(super) fetch: BoxFuture<'static, Result<Payload>>,
}

/// Some rows, not yet decoded. Any of the bytes may be gzipped.
pub(super) enum Payload {
    /// `[[…],[…]]`
    JsonRows(Box<RawValue>),
    /// `[…],[…]`
    JsonChunk(Bytes),
    /// `{"data":[[…],[…]]}`
    JsonPartition(Bytes),
    /// An IPC stream.
    Arrow(Bytes),
    /// An IPC stream in base64, or nothing.
    ArrowBase64(String),
}

impl ResultSet {
    pub(super) fn into_batches(self, decoder: Decoder) -> BoxStream<'static, Result<RecordBatch>> {
        let (decoder, total) = (Arc::new(decoder), self.total);
        let first = self.first.map(|payload| Chunk { rows: None, fetch: ready(Ok(payload)).boxed() });
        let chunks = stream::iter(Vec::from_iter(first.into_iter().chain(self.chunks).enumerate()));
        let decoded = chunks.map(move |(index, chunk)| read_chunk(index, chunk, Arc::clone(&decoder)));

        let counted =
            stream::try_unfold((decoded.buffered(CHUNKS_AHEAD).boxed(), 0), move |(mut decoded, seen)| async move {
                let Some(batches) = decoded.try_next().await? else { return expect_rows(total, seen).map(|()| None) };
                let seen = seen + row_count(&batches);
                Ok(Some((stream::iter(batches).map(Ok), (decoded, seen))))
            });
        let job = format!("cannot read the result of query {}", self.query_id.as_deref().unwrap_or("(no id)"));
        counted.try_flatten().map_err(move |error: Error| error.context(&job)).fuse().boxed()
    }
}

async fn read_chunk(index: usize, chunk: Chunk, decoder: Arc<Decoder>) -> Result<Vec<RecordBatch>> {
    let reading = async {
        let payload = chunk.fetch.await?;
        let batches = compute(move || decoder.decode(payload)).await?;
        expect_rows(chunk.rows, row_count(&batches)).map(|()| batches)
    };
    reading.await.map_err(|error| error.context(format_args!("chunk {index}")))
}

fn row_count(batches: &[RecordBatch]) -> u64 {
    batches.iter().map(|batch| batch.num_rows() as u64).sum()
}

/// A cut between two rows or two batches leaves valid data, so only the count can tell.
fn expect_rows(promised: Option<u64>, found: u64) -> Result<()> {
    match promised {
        Some(rows) if rows != found => {
            Err(Error::corrupt(format_args!("it has {found} rows where {rows} were promised")))
        }
        _ => Ok(()),
    }
}
