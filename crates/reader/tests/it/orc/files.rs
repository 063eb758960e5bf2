//! ORC files, from `orc-rust`'s writer or put together stream by stream.

use arrow_array::RecordBatch;
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{
    self, ColumnEncoding, ColumnStatistics, Footer, Metadata, PostScript, StringPair, StripeFooter, StripeInformation,
    StripeStatistics, column_encoding,
};
use prost::Message;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Error, FileFormat, FormatVersion, Schema};

use crate::fixture::Fixture;

pub(super) async fn table(schema: Schema, bytes: Vec<u8>, rows: usize) -> (Fixture, DataFile) {
    let mut fixture = Fixture::with(schema, FormatVersion::V3, "").await;
    let file = fixture.add(fixture.file(FileFormat::Orc, bytes, rows).await).await;
    (fixture, file)
}

/// A stripe for each batch, with no ids.
pub(super) fn written(stripes: &[RecordBatch], compression: Option<CompressionType>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut builder = ArrowWriterBuilder::new(&mut bytes, stripes[0].schema());
    if let Some(compression) = compression {
        builder = builder.with_compression(compression).with_compression_block_size(1000);
    }
    let mut writer = builder.try_build().unwrap();
    for stripe in stripes {
        writer.write(stripe).unwrap();
        writer.flush_stripe().unwrap();
    }
    writer.close().unwrap();
    bytes
}

/// Changes the footer and the postscript of an uncompressed file.
pub(super) fn patched(bytes: &[u8], patch: impl FnOnce(&mut Footer, &mut PostScript)) -> Vec<u8> {
    let (length, rest) = bytes.split_last().unwrap();
    let (rest, postscript) = rest.split_at(rest.len() - usize::from(*length));
    let mut postscript = PostScript::decode(postscript).unwrap();
    let (rest, footer) = rest.split_at(rest.len() - postscript.footer_length() as usize);
    let mut footer = Footer::decode(footer).unwrap();
    patch(&mut footer, &mut postscript);
    with_tail(rest.to_vec(), &footer, postscript)
}

fn with_tail(mut bytes: Vec<u8>, footer: &Footer, postscript: PostScript) -> Vec<u8> {
    let postscript = PostScript { footer_length: Some(footer.encoded_len() as u64), ..postscript };
    bytes.extend(footer.encode_to_vec());
    bytes.extend(postscript.encode_to_vec());
    bytes.push(postscript.encoded_len() as u8);
    bytes
}

pub(super) fn with_ids(bytes: &[u8], ids: &[i32]) -> Vec<u8> {
    patched(bytes, |footer, _| {
        footer.types[1..].iter_mut().zip(ids).for_each(|(ty, id)| ty.attributes = id_attribute(*id))
    })
}

fn id_attribute(id: i32) -> Vec<StringPair> {
    Vec::from_iter((id != 0).then(|| StringPair { key: Some("iceberg.id".into()), value: Some(id.to_string()) }))
}

/// A column of one stripe.
#[derive(Clone, Default)]
pub(super) struct Column {
    name: String,
    ty: proto::Type,
    encoding: ColumnEncoding,
    streams: Vec<(Stream, Vec<u8>)>,
    stats: ColumnStatistics,
    children: Vec<Column>,
}

/// An id of 0 leaves the id out.
pub(super) fn column(id: i32, name: &str, kind: Kind) -> Column {
    let ty = proto::Type { kind: Some(kind.into()), attributes: id_attribute(id), ..Default::default() };
    Column { name: name.into(), ty, ..Default::default() }
}

impl Column {
    pub(super) fn stream(mut self, kind: Stream, bytes: impl Into<Vec<u8>>) -> Self {
        self.streams.push((kind, bytes.into()));
        self
    }

    /// From text such as `101`.
    pub(super) fn present(self, bits: &str) -> Self {
        let byte = |bits: &[u8]| bits.iter().enumerate().map(|(index, bit)| (bit - b'0') << (7 - index)).sum::<u8>();
        self.stream(Stream::Present, bits.as_bytes().chunks(8).flat_map(|bits| [0xff, byte(bits)]).collect::<Vec<_>>())
    }

    pub(super) fn signed(self, kind: Stream, values: &[i64]) -> Self {
        self.unsigned(kind, &values.iter().map(|value| (value << 1) ^ (value >> 63)).collect::<Vec<_>>())
    }

    /// In the first version of the encoding, with a run for each value.
    pub(super) fn unsigned(self, kind: Stream, values: &[i64]) -> Self {
        let runs = values.iter().flat_map(|value| [vec![0xff], varint(value.cast_unsigned().into())].concat());
        self.stream(kind, runs.collect::<Vec<_>>())
    }

    pub(super) fn longs(self, values: &[i64]) -> Self {
        self.signed(Stream::Data, values)
    }

    pub(super) fn lengths(self, values: &[i64]) -> Self {
        self.unsigned(Stream::Length, values)
    }

    pub(super) fn strings(self, values: &[impl AsRef<[u8]>]) -> Self {
        self.bytes_in(Stream::Data, values)
    }

    fn bytes_in(self, kind: Stream, values: &[impl AsRef<[u8]>]) -> Self {
        let values: Vec<&[u8]> = values.iter().map(AsRef::as_ref).collect();
        self.lengths(&values.iter().map(|value| value.len() as i64).collect::<Vec<_>>()).stream(kind, values.concat())
    }

    pub(super) fn dictionary(mut self, values: &[&str], indexes: &[i64]) -> Self {
        self.encoding.set_kind(column_encoding::Kind::Dictionary);
        self.encoding.dictionary_size = Some(values.len() as u32);
        self.bytes_in(Stream::DictionaryData, values).unsigned(Stream::Data, indexes)
    }

    /// Each value is its digits and its own scale.
    pub(super) fn decimals(mut self, precision: u32, scale: u32, values: &[(i128, i64)]) -> Self {
        (self.ty.precision, self.ty.scale) = (Some(precision), Some(scale));
        let digits = values.iter().flat_map(|(digits, _)| varint(((digits << 1) ^ (digits >> 127)).cast_unsigned()));
        self.stream(Stream::Data, digits.collect::<Vec<_>>())
            .signed(Stream::Secondary, &values.iter().map(|(_, scale)| *scale).collect::<Vec<_>>())
    }

    pub(super) fn in_second_version(mut self) -> Self {
        self.encoding.set_kind(column_encoding::Kind::DirectV2);
        self
    }

    pub(super) fn stats(self, stats: ColumnStatistics) -> Self {
        Self { stats, ..self }
    }

    pub(super) fn of(self, children: impl Into<Vec<Column>>) -> Self {
        Self { children: children.into(), ..self }
    }

    fn flatten(&self, all: &mut Vec<Column>) {
        let own = all.len();
        all.push(self.clone());
        for child in &self.children {
            let number = all.len() as u32;
            all[own].ty.subtypes.push(number);
            all[own].ty.field_names.extend((self.ty.kind() == Kind::Struct).then(|| child.name.clone()));
            child.flatten(all);
        }
    }
}

fn varint(mut value: u128) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

/// An uncompressed file from the Java writer in `zone`. Each stripe is its number of rows and its columns.
pub(super) fn assembled(zone: &str, stripes: Vec<(usize, Vec<Column>)>) -> Vec<u8> {
    let (mut bytes, mut footer, mut metadata) = (b"ORC".to_vec(), Footer::default(), Metadata::default());
    for (rows, columns) in stripes {
        let (mut all, offset) = (Vec::new(), bytes.len());
        column(0, "", Kind::Struct).of(columns).flatten(&mut all);
        let mut stripe = StripeFooter { writer_timezone: Some(zone.into()), ..Default::default() };
        for (column, number) in all.iter().zip(0..) {
            stripe.columns.push(column.encoding.clone());
            for (kind, stream) in &column.streams {
                let length = Some(stream.len() as u64);
                stripe.streams.push(proto::Stream { kind: Some((*kind).into()), column: Some(number), length });
                bytes.extend(stream);
            }
        }
        footer.stripes.push(StripeInformation {
            offset: Some(offset as u64),
            data_length: Some((bytes.len() - offset) as u64),
            footer_length: Some(stripe.encoded_len() as u64),
            number_of_rows: Some(rows as u64),
            ..Default::default()
        });
        bytes.extend(stripe.encode_to_vec());
        footer.types = all.iter().map(|column| column.ty.clone()).collect();
        metadata
            .stripe_stats
            .push(StripeStatistics { col_stats: all.into_iter().map(|column| column.stats).collect() });
    }
    bytes.extend(metadata.encode_to_vec());
    let postscript = PostScript {
        metadata_length: Some(metadata.encoded_len() as u64),
        version: vec![0, 12],
        writer_version: Some(9),
        magic: Some("ORC".into()),
        ..Default::default()
    };
    with_tail(bytes, &footer, postscript)
}

/// A table of one file of one stripe, in UTC.
pub(super) async fn table_of(schema: Schema, rows: usize, columns: impl Into<Vec<Column>>) -> Fixture {
    table(schema, assembled("UTC", vec![(rows, columns.into())]), rows).await.0
}

/// The error of a full scan, which must name the file and must not come from a panic.
pub(super) async fn failure(fixture: &Fixture) -> Error {
    let error = fixture.scan().collect().await.unwrap_err();
    assert!(error.file().is_some_and(|file| file.ends_with(".orc")), "{error}");
    assert!(!error.to_string().contains("it cannot be decoded:"), "{error}");
    error
}
