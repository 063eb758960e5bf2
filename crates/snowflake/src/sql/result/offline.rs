//! Decoding one chunk without a server, for tests and fuzzing.

use arrow_array::RecordBatch;
use bytes::Bytes;
use sastrugi_spec::{Error, Result};

use super::{Decoder, Decoding, Payload, RowType};

/// Decodes rows in JSON, given the `rowtype` of their reply. `other_time_types` asks for microseconds and offsets.
pub fn decode_json_chunk(row_type: &str, chunk: &[u8], other_time_types: bool) -> Result<Vec<RecordBatch>> {
    decoder(row_type, other_time_types)?.decode(Payload::JsonChunk(Bytes::copy_from_slice(chunk)))
}

/// As [`decode_json_chunk`], for an Arrow stream.
pub fn decode_arrow_chunk(row_type: &str, chunk: &[u8], other_time_types: bool) -> Result<Vec<RecordBatch>> {
    decoder(row_type, other_time_types)?.decode(Payload::Arrow(Bytes::copy_from_slice(chunk)))
}

fn decoder(row_type: &str, other_time_types: bool) -> Result<Decoder> {
    let columns: Vec<RowType> = serde_json::from_str(row_type).map_err(Error::corrupt)?;
    Ok(Decoder::new(&columns, Decoding { microseconds: other_time_types, offsets: other_time_types }))
}
