//! Arrow IPC streams, read with a schema that is more lenient than their own.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::fb_to_schema;
use arrow_ipc::reader::read_record_batch;
use arrow_schema::{DataType, Fields, Schema};
use sastrugi_spec::{Error, Result};

use super::ipc_checks::{check_batch, check_schema};

const CONTINUATION: [u8; 4] = [0xff; 4];

/// The batches of a stream. No bytes at all count as a stream with none.
pub(super) fn read_stream(mut rest: Buffer) -> Result<Vec<RecordBatch>> {
    let (mut schema, mut batches) = (None, Vec::new());
    while !rest.is_empty() {
        if rest.starts_with(&CONTINUATION) {
            rest.advance(CONTINUATION.len());
        }
        let length = take(&mut rest, 4)?.iter().rev().fold(0, |length, byte| length << 8 | i64::from(*byte));
        if length == 0 {
            break;
        }
        let header = take(&mut rest, length)?;
        let message = arrow_ipc::root_as_message(&header).map_err(Error::corrupt)?;
        let body = take(&mut rest, message.bodyLength())?;
        match (message.header_as_schema(), message.header_as_record_batch(), &schema) {
            (Some(sent), ..) => {
                check_schema(sent, header.len())?;
                schema = Some(Arc::new(Schema::new(nullable(fb_to_schema(sent).fields()))));
            }
            (_, Some(batch), Some(schema)) => {
                check_batch(batch, schema.fields(), header.len(), body.len())?;
                let batch =
                    read_record_batch(&body, batch, Arc::clone(schema), &HashMap::new(), None, &message.version());
                batches.push(batch.map_err(Error::corrupt)?);
            }
            _ => return Err(Error::corrupt("it has an Arrow message that no result has")),
        }
    }
    Ok(batches)
}

fn take(rest: &mut Buffer, length: i64) -> Result<Buffer> {
    let length = usize::try_from(length).ok().filter(|length| *length <= rest.len());
    let length = length.ok_or_else(|| Error::corrupt("it ends in the middle of an Arrow message"))?;
    let taken = rest.slice_with_length(0, length);
    rest.advance(length);
    Ok(taken)
}

/// fakesnow puts a timestamp's NULL into parts that it declares not nullable, which Arrow's own readers refuse.
fn nullable(fields: &Fields) -> Fields {
    let lenient = fields.iter().map(|field| {
        let field = field.as_ref().clone().with_nullable(true);
        match field.data_type().clone() {
            DataType::Struct(parts) => field.with_data_type(DataType::Struct(nullable(&parts))),
            _ => field,
        }
    });
    lenient.collect()
}
