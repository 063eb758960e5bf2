//! One chunk's bytes to batches.

use std::borrow::Cow;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use base64::prelude::*;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use sastrugi_spec::internal::decompress_within;
use sastrugi_spec::limits::MAX_SNOWFLAKE_REPLY_BYTES;
use sastrugi_spec::{Error, Result};
use serde::Deserialize;

use super::column::{Decoding, Kind, RowType};
use super::{Payload, arrow, ipc, json};

pub(in crate::sql) struct Decoder {
    schema: SchemaRef,
    /// Each with its declared scale.
    kinds: Vec<(Kind, Option<i64>)>,
}

/// A wrapper, since serde borrows only a `Cow` that is a field by itself.
#[derive(Deserialize)]
struct Cell<'a>(#[serde(borrow)] Cow<'a, str>);

type JsonRows<'a> = Vec<Vec<Option<Cell<'a>>>>;

#[derive(Deserialize)]
struct Partition<'a> {
    #[serde(borrow)]
    data: JsonRows<'a>,
}

impl Decoder {
    pub(in crate::sql) fn new(columns: &[RowType], decoding: Decoding) -> Self {
        let kinds: Vec<_> = columns.iter().map(|column| (column.kind(decoding), column.scale)).collect();
        let fields: Vec<_> = columns.iter().zip(&kinds).map(|(column, (kind, _))| column.field(kind)).collect();
        Self { schema: Arc::new(Schema::new(fields)), kinds }
    }

    pub(in crate::sql) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(super) fn decode(&self, payload: Payload) -> Result<Vec<RecordBatch>> {
        let mut batches = match payload {
            Payload::JsonRows(rows) => vec![self.json(parse(rows.get().as_bytes())?)?],
            Payload::JsonChunk(bytes) => vec![self.json(parse(&[b"[", &*inflate(bytes)?, b"]"].concat())?)?],
            Payload::JsonPartition(bytes) => vec![self.json(parse::<Partition>(&inflate(bytes)?)?.data)?],
            Payload::Arrow(bytes) => self.arrow(inflate(bytes)?)?,
            Payload::ArrowBase64(text) => {
                self.arrow(BASE64_STANDARD.decode(text.trim()).map_err(Error::corrupt)?.into())?
            }
        };
        batches.retain(|batch| batch.num_rows() > 0);
        Ok(batches)
    }

    fn json(&self, rows: JsonRows) -> Result<RecordBatch> {
        rows.iter().try_for_each(|row| self.expect_width(row.len()))?;
        self.batch(rows.len(), |index, kind, _| {
            json::read(kind, rows.iter().map(|row| row[index].as_ref().map(|cell| &*cell.0)))
        })
    }

    fn arrow(&self, bytes: Bytes) -> Result<Vec<RecordBatch>> {
        let convert = |sent: &RecordBatch| {
            self.expect_width(sent.num_columns())?;
            self.batch(sent.num_rows(), |index, kind, declared_scale| {
                let scale = RowType::of(sent.schema_ref().field(index)).scale.or(declared_scale);
                arrow::read(kind, sent.column(index), scale)
            })
        };
        ipc::read_stream(bytes.into())?.iter().map(convert).collect()
    }

    fn batch(&self, rows: usize, read: impl Fn(usize, &Kind, Option<i64>) -> Result<ArrayRef>) -> Result<RecordBatch> {
        let columns = self.kinds.iter().enumerate().map(|(index, (kind, scale))| {
            read(index, kind, *scale).map_err(|error| error.with_field(self.schema.field(index).name()))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_>>()?, &options)
            .map_err(Error::corrupt)
    }

    fn expect_width(&self, found: usize) -> Result<()> {
        match self.kinds.len() {
            width if width == found => Ok(()),
            width => Err(Error::corrupt(format_args!("it has {found} columns where {width} were promised"))),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(Error::corrupt)
}

/// Storage does not always say that a chunk is gzipped.
fn inflate(bytes: Bytes) -> Result<Bytes> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    decompress_within(MAX_SNOWFLAKE_REPLY_BYTES, || Ok(MultiGzDecoder::new(&*bytes))).map(Bytes::from)
}
