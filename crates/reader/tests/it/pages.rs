//! Parquet pages that the `parquet` crate's writer would never make.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use sastrugi_arrow::StringLayout;
use sastrugi_spec::{ErrorKind, Field, FieldId, FileFormat, Schema, StructType, Type, Value};
use sastrugi_testkit::assert_error;

use crate::fixture::*;
use crate::row;

/// A file of one row group and one column, such as `optional int64 c`, whose chunk is these pages.
pub(crate) fn file_of(column: &str, rows: usize, codec: Compression, pages: Vec<CompressedPage>) -> Vec<u8> {
    let id = if column.ends_with('}') { "" } else { "= 1;" };
    let root = Arc::new(parse_message_type(&format!("message m {{ {column} {id} }}")).unwrap());
    let encodings = pages.iter().map(CompressedPage::encoding).collect();
    let mut chunk = TrackedWrite::new(Vec::new());
    let mut writer = SerializedPageWriter::new(&mut chunk);
    for page in pages {
        writer.write_page(page).unwrap();
    }
    let chunk = Bytes::from(chunk.into_inner().unwrap());
    let metadata = ColumnChunkMetaData::builder(SchemaDescriptor::new(root.clone()).column(0))
        .set_compression(codec)
        .set_encodings(encodings)
        .set_num_values(rows as i64)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(chunk.len() as i64);
    let described = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: rows as u64,
        metadata: metadata.build().unwrap(),
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    let mut file = SerializedFileWriter::new(Vec::new(), root, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    group.append_column(&chunk, described).unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

/// A table of one column `c` of type `ty`, which has a file of these uncompressed pages.
pub(crate) async fn table_of(ty: &str, column: &str, rows: usize, pages: Vec<Page>) -> Fixture {
    let pages = pages.into_iter().map(|page| CompressedPage::new(page.clone(), page.buffer().len())).collect();
    let mut fixture = Fixture::new(schema(&format!("c {ty}"))).await;
    let file = fixture.file(FileFormat::Parquet, file_of(column, rows, Compression::UNCOMPRESSED, pages), rows).await;
    fixture.add(file).await;
    fixture
}

pub(crate) fn data_page(num_values: u32, encoding: Encoding, levels: Encoding, body: Vec<u8>) -> Page {
    let (def_level_encoding, rep_level_encoding) = (levels, levels);
    Page::DataPage { buf: body.into(), num_values, encoding, def_level_encoding, rep_level_encoding, statistics: None }
}

pub(crate) fn dictionary_page(num_values: u32, body: Vec<u8>) -> Page {
    Page::DictionaryPage { buf: body.into(), num_values, encoding: Encoding::PLAIN, is_sorted: false }
}

pub(crate) fn longs(values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    values.into_iter().flat_map(i64::to_le_bytes).collect()
}

/// The specification packs these levels from the high bit down, unlike everything else.
#[tokio::test]
async fn bit_packed_levels_start_at_the_high_bit() {
    #[allow(deprecated)]
    let page = |rows, levels: &[u8], values| {
        data_page(rows, Encoding::PLAIN, Encoding::BIT_PACKED, [levels.to_vec(), longs(values)].concat())
    };
    let pages = vec![page(10, &[0b1101_0000, 0b0100_0000], 1..5), page(3, &[0b0110_0000], 5..7)];
    let mut fixture = table_of("long", "optional int64 c", 13, pages).await;
    let expected = [1, 2, 0, 3, 0, 0, 0, 0, 0, 4, 0, 5, 6].map(|it: i64| vec![(it > 0).then(|| Value::from(it))]);
    assert_eq!(rows(fixture.scan().batch_size(4)).await, expected);
    assert_eq!(rows(fixture.scan().filter("c > 2")).await, numbered(3..7));

    // Booleans go to the general decoder, and the levels in a struct have two bits.
    #[allow(deprecated)]
    let of = |body: &[u8]| vec![data_page(3, Encoding::PLAIN, Encoding::BIT_PACKED, body.to_vec())];
    fixture = table_of("boolean", "optional boolean c", 3, of(&[0b1100_0000, 0b01])).await;
    assert_eq!(rows(fixture.scan()).await, [Some(true), Some(false), None].map(|it| vec![it.map(Value::from)]));
    let inner = Type::Struct(StructType::new([Field::optional(2, "b", Type::Boolean)]));
    fixture = Fixture::new(Schema::new([Field::optional(1, "c", inner)]).unwrap()).await;
    let pages = of(&[0b1001_0000, 0b1]).into_iter().map(|page| CompressedPage::new(page, 2)).collect();
    let bytes = file_of("optional group c = 1 { optional boolean b = 2; }", 3, Compression::UNCOMPRESSED, pages);
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 3).await).await;
    let holding = |b: Option<bool>| Some(Value::Struct(vec![(FieldId(2), b.map(Value::from))]));
    assert_eq!(rows(fixture.scan()).await, [[holding(Some(true))], [holding(None)], [None]]);

    fixture = table_of("long", "optional int64 c", 10, vec![page(10, &[0xff], 0..0)]).await;
    assert_error(fixture.scan().collect().await, ErrorKind::CorruptFile, "fewer values than its header says");
}

#[tokio::test]
async fn a_second_dictionary_is_refused_whatever_the_type_the_layout_and_the_batch_size() {
    // One key of one bit, which is 0.
    let keys = || data_page(1, Encoding::RLE_DICTIONARY, Encoding::RLE, vec![1, 2, 0]);
    let text = |letter| [vec![20, 0, 0, 0], vec![letter; 20]].concat();
    for (ty, column, [first, second]) in [
        ("long", "required int64 c", [longs([1]), longs([2])]),
        ("string", "required binary c (STRING)", [text(b'a'), text(b'b')]),
        ("fixed[2]", "required fixed_len_byte_array(2) c", [vec![1, 1], vec![2, 2]]),
    ] {
        let pages = vec![dictionary_page(1, first), keys(), dictionary_page(1, second), keys()];
        let fixture = table_of(ty, column, 2, pages).await;
        for strings in [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary] {
            for batch_size in [1, 2] {
                let error = fixture.scan().strings(strings).batch_size(batch_size).collect().await.unwrap_err();
                assert!(format!("{error:#}").contains("second dictionary"), "{ty}, {strings:?}: {error:#}");
            }
        }
    }
}

#[tokio::test]
async fn pages_must_hold_just_the_rows_of_their_row_group() {
    let page = |values: std::ops::Range<i64>| {
        data_page((values.end - values.start) as u32, Encoding::PLAIN, Encoding::RLE, longs(values))
    };
    let table = |rows| table_of("long", "required int64 c", rows, vec![page(0..2), page(2..5)]);
    assert_eq!(rows(table(5).await.scan().filter("c = 4")).await, [row![4i64]]);
    assert_error(table(4).await.scan().collect().await, ErrorKind::CorruptFile, "more rows than the footer says");
    assert_error(table(6).await.scan().collect().await, ErrorKind::CorruptFile, "fewer rows than the footer says");
}
