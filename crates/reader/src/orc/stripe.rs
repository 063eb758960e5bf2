//! Fetching the streams of one stripe, and decoding them into batches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, StripeFooter, column_encoding};
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use super::FileScan;
use super::column::{Budget, Column};
use super::compression::{ByteStream, Compression};
use super::encodings::{Integers, Runs, Sign, Version};
use super::footer::Stripe;
use super::schema::Node;
use super::timestamp::Clock;
use crate::read::Batches;
use crate::read::plain::{BATCH_BYTES, shape};

const DATA_STREAMS: [Kind; 5] = [Kind::Present, Kind::Data, Kind::Length, Kind::DictionaryData, Kind::Secondary];

/// A stream's column and kind.
type StreamKey = (usize, Kind);

/// The fetched streams of a stripe, and how they are encoded.
pub(super) struct Streams {
    stored: HashMap<StreamKey, Bytes>,
    footer: StripeFooter,
    compression: Compression,
    is_from_java: bool,
}

pub(super) async fn load(file: Arc<FileScan>, stripe: Stripe) -> Result<Batches> {
    let (stored, compression, rows) = (&file.plan.stored, file.compression, stripe.rows());
    let mut streams = Streams {
        stored: HashMap::new(),
        footer: StripeFooter::default(),
        compression,
        is_from_java: file.is_from_java,
    };
    if !file.root.children.is_empty() {
        let footer = stored.read(stripe.footer).await?;
        streams.footer = file.plan.job.cpu.run(move || compression.message(footer, "a stripe's footer")).await?;
        let (keys, ranges) = locate(&streams.footer, stripe.streams, &file.is_read)?;
        streams.stored = keys.into_iter().zip(stored.read_ranges(&ranges).await?).collect();
    }
    let most_rows = file.plan.job.batch_size;
    Ok(Box::new(StripeDecoder { file, streams: Some(streams), columns: Vec::new(), unread: rows, most_rows }))
}

/// The streams that hold the values of the columns to read, and where they lie.
fn locate(footer: &StripeFooter, mut rest: Range<u64>, is_read: &[bool]) -> Result<(Vec<StreamKey>, Vec<Range<u64>>)> {
    let (mut keys, mut ranges) = (Vec::new(), Vec::new());
    for stream in &footer.streams {
        let end = rest.start.checked_add(stream.length()).filter(|end| *end <= rest.end);
        let end = end.ok_or_else(|| Error::corrupt("a stripe's streams are longer than the stripe"))?;
        let column = stream.column() as usize;
        if let Ok(kind) = Kind::try_from(stream.kind.unwrap_or_default())
            && DATA_STREAMS.contains(&kind)
            && is_read.get(column) == Some(&true)
            && end > rest.start
        {
            keys.push((column, kind));
            ranges.push(rest.start..end);
        }
        rest.start = end;
    }
    Ok((keys, ranges))
}

impl Streams {
    pub(super) fn has(&self, node: &Node, kind: Kind) -> bool {
        self.stored.contains_key(&(node.number, kind))
    }

    /// A stream that is left out is an empty one.
    pub(super) fn bytes(&self, node: &Node, kind: Kind) -> ByteStream {
        self.compression.stream(self.stored.get(&(node.number, kind)).cloned().unwrap_or_default())
    }

    pub(super) fn integers(&self, node: &Node, kind: Kind, sign: Sign) -> Result<Runs<Integers>> {
        let version = match self.encoding(node)?.0 {
            column_encoding::Kind::Direct | column_encoding::Kind::Dictionary => Version::One,
            column_encoding::Kind::DirectV2 | column_encoding::Kind::DictionaryV2 => Version::Two,
        };
        Ok(Runs::new(self.bytes(node, kind), Integers::new(sign, version)))
    }

    /// How many values the column's dictionary has, if it has one.
    pub(super) fn dictionary_size(&self, node: &Node) -> Result<Option<usize>> {
        let (kind, encoding) = self.encoding(node)?;
        let has_one = matches!(kind, column_encoding::Kind::Dictionary | column_encoding::Kind::DictionaryV2);
        Ok(has_one.then(|| encoding.dictionary_size() as usize))
    }

    fn encoding(&self, node: &Node) -> Result<(column_encoding::Kind, &ColumnEncoding)> {
        let encoding = self.footer.columns.get(node.number);
        let known = encoding.and_then(|encoding| Some((encoding.kind.unwrap_or_default().try_into().ok()?, encoding)));
        known.ok_or_else(|| Error::corrupt("a stripe gives it no known encoding"))
    }

    /// The clock by which timestamps with no zone were written.
    pub(super) fn clock(&self) -> Result<Clock> {
        Clock::in_zone(self.footer.writer_timezone(), self.is_from_java)
    }
}

struct StripeDecoder {
    file: Arc<FileScan>,
    /// They become the columns when the first batch is asked for, on a thread that is meant for such work.
    streams: Option<Streams>,
    columns: Vec<Column>,
    unread: u64,
    /// How many rows the next batch is tried with.
    most_rows: usize,
}

impl StripeDecoder {
    fn next_batch(&mut self) -> Result<RecordBatch> {
        if let Some(streams) = self.streams.take() {
            let columns = self.file.root.children.iter().map(|node| Column::new(node, &streams));
            self.columns = columns.collect::<Result<_>>()?;
        }
        let mut rows = self.unread.min(self.most_rows as u64) as usize;
        while !self.fits(rows, if rows > 1 { BATCH_BYTES } else { MAX_BLOCK_BYTES })? {
            if rows == 1 {
                return Err(shape::row_too_large());
            }
            rows /= 2;
        }
        self.most_rows = rows.saturating_mul(2).min(self.file.plan.job.batch_size);
        self.unread -= rows as u64;
        shape::batch(Column::read_all(&mut self.columns, rows, None)?, rows)
    }

    fn fits(&mut self, rows: usize, bytes: usize) -> Result<bool> {
        Column::all_fit(&mut self.columns, rows, rows, &mut Budget::new(bytes))
    }
}

impl Iterator for StripeDecoder {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.unread > 0).then(|| self.next_batch())
    }
}
