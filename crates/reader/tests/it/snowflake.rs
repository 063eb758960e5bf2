//! Files with the traits that Snowflake's are reported to have. All of them are built here; Snowflake wrote none.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Float32Array, Int16Array, Int32Array, Int64Array};
use bytes::Bytes;
use futures::TryStreamExt;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use sastrugi_reader::TaskReader;
use sastrugi_spec::{FieldId, FileFormat, FormatVersion, Value};

use crate::fixture::*;
use crate::row;

fn longs(values: &[Option<i64>]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

#[tokio::test]
async fn files_in_another_column_order_with_lineage_columns_mix_with_files_in_schema_order() {
    let mut fixture = Fixture::with(schema("ID long, QTY long, PRICE long"), FormatVersion::V3, "").await;
    fixture.add_rows(&[row![1i64, 10i64, 100i64]]).await;
    let rewritten = raw_batch(vec![
        (3, "PRICE", longs(&[Some(200), Some(300)])),
        (FieldId::ROW_ID.0, "METADATA$RL_ROW_ID", longs(&[Some(77), None])),
        (1, "ID", longs(&[Some(2), Some(3)])),
        (FieldId::LAST_UPDATED_SEQUENCE_NUMBER.0, "METADATA$RL_LAST_UPDATED_SEQUENCE_NUMBER", longs(&[Some(1), None])),
        (2, "QTY", longs(&[Some(20), Some(30)])),
    ]);
    fixture.add(fixture.parquet(&rewritten, WriterProperties::builder()).await).await;

    assert_eq!(
        rows(fixture.scan()).await,
        [row![1i64, 10i64, 100i64], row![2i64, 20i64, 200i64], row![3i64, 30i64, 300i64]]
    );
    let lineage = fixture.scan().select(["ID", "_row_id", "_last_updated_sequence_number"]).filter("QTY >= 20");
    assert_eq!(rows(lineage).await, [row![2i64, 77i64, 1i64], row![3i64, 2i64, 2i64]]);
}

#[tokio::test]
async fn numbers_narrowed_differently_in_each_file_read_and_prune_as_the_tables_types() {
    let mut fixture = Fixture::new(schema("n long, d decimal(38,0), x double")).await;
    let decimal = |value: i128, precision| {
        Arc::new(Decimal128Array::from(vec![value]).with_precision_and_scale(precision, 0).unwrap()) as ArrayRef
    };
    let files: [(ArrayRef, i128, u8); 4] = [
        (Arc::new(Int16Array::from(vec![-42])), -42, 2),
        (Arc::new(Int32Array::from(vec![1_000_000])), 1_000_000, 7),
        (decimal(5_000_000_000, 10), 5_000_000_000, 10),
        (longs(&[Some(i64::MAX)]), i64::MAX.into(), 25),
    ];
    for (n, value, precision) in files.clone() {
        let stored = raw_batch(vec![
            (1, "N", n),
            (2, "D", decimal(value, precision)),
            (3, "X", Arc::new(Float32Array::from(vec![0.5]))),
        ]);
        fixture.add(fixture.parquet(&stored, WriterProperties::builder()).await).await;
    }
    for (_, value, _) in files {
        for column in ["n", "d"] {
            let (rows, metrics) = read(fixture.scan().filter(format!("{column} = {value}"))).await;
            assert_eq!(rows, [row![(value as i64), (Value::Decimal { unscaled: value, scale: 0 }), 0.5]]);
            assert_eq!(metrics.row_groups_skipped(), 3);
        }
    }
}

/// The same file, with a footer in which one column has no page index.
fn without_page_index(mut file: Vec<u8>, column: usize) -> Vec<u8> {
    let mut footer = ParquetMetaDataReader::new().parse_and_finish(&Bytes::from(file.clone())).unwrap().into_builder();
    let mut groups = footer.take_row_groups();
    for chunk in groups.iter_mut().map(|group| &mut group.columns_mut()[column]) {
        let unindexed = chunk.clone().into_builder().set_offset_index_offset(None).set_offset_index_length(None);
        *chunk = unindexed.set_column_index_offset(None).set_column_index_length(None).build().unwrap();
    }
    ParquetMetaDataWriter::new(&mut file, &footer.set_row_groups(groups).build()).finish().unwrap();
    file
}

#[tokio::test]
async fn an_offset_index_is_optional_for_each_column_and_used_where_it_is_there() {
    let columns = schema("id long, note string");
    let stored = batch(&columns, &(0..5000i64).map(|id| row![id, (format!("{id:04}"))]).collect::<Vec<_>>());
    let indexed = parquet_bytes(&stored, layout(5000, 100));
    let unindexed = parquet_bytes(
        &stored,
        layout(5000, 100).set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true),
    );
    for (bytes, skipped) in
        [(unindexed, 0), (without_page_index(indexed.clone(), 0), 0), (without_page_index(indexed, 1), 4900)]
    {
        let mut fixture = Fixture::new(columns.clone()).await;
        let file = fixture.add(fixture.file(FileFormat::Parquet, bytes, 5000).await).await;
        fixture.add(fixture.position_deletes(&[(&file, 4321)]).await).await;
        let (rows, metrics) = read(fixture.scan().filter("id BETWEEN 4320 AND 4322")).await;
        assert_eq!(rows, [row![4320i64, "4320"], row![4322i64, "4322"]]);
        assert_eq!(metrics.rows_skipped_by_page_index(), skipped);
    }
}

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// `DELTA_BINARY_PACKED`, in blocks of four miniblocks of `miniblock` values. No Rust writer makes them this wide.
fn delta_binary_packed(values: &[i64], miniblock: usize) -> Vec<u8> {
    let zigzag = |value: i64| ((value << 1) ^ (value >> 63)) as u64;
    let mut out = Vec::new();
    for number in [4 * miniblock as u64, 4, values.len() as u64, zigzag(values[0])] {
        varint(number, &mut out);
    }
    let deltas: Vec<i64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    for block in deltas.chunks(4 * miniblock) {
        let least = *block.iter().min().unwrap();
        varint(zigzag(least), &mut out);
        let mut widths = [0u8; 4];
        let mut packed = Vec::new();
        for (deltas, width) in block.chunks(miniblock).zip(&mut widths) {
            let bits = deltas.iter().map(|delta| 64 - (delta - least).leading_zeros() as usize).max().unwrap();
            let mut bytes = vec![0u8; miniblock * bits / 8];
            for at in 0..deltas.len() * bits {
                bytes[at / 8] |= (((deltas[at / bits] - least) >> (at % bits)) as u8 & 1) << (at % 8);
            }
            *width = bits as u8;
            packed.extend(bytes);
        }
        out.extend(widths.into_iter().chain(packed));
    }
    out
}

/// A file of one required column in one version 2 data page, with no statistics and no page index.
fn file_of_one_page(physical_type: &str, encoded: Vec<u8>, rows: u32) -> Vec<u8> {
    let size = encoded.len();
    let page = Page::DataPageV2 {
        buf: encoded.into(),
        num_values: rows,
        encoding: Encoding::DELTA_BINARY_PACKED,
        num_nulls: 0,
        num_rows: rows,
        def_levels_byte_len: 0,
        rep_levels_byte_len: 0,
        is_compressed: false,
        statistics: None,
    };
    let mut chunk = TrackedWrite::new(Vec::new());
    SerializedPageWriter::new(&mut chunk).write_page(CompressedPage::new(page, size)).unwrap();
    let chunk = Bytes::from(chunk.into_inner().unwrap());

    let schema = parse_message_type(&format!("message m {{ required {physical_type} N = 1; }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Default::default()).unwrap();
    let metadata = ColumnChunkMetaData::builder(writer.schema_descr().column(0))
        .set_encodings(vec![Encoding::DELTA_BINARY_PACKED])
        .set_num_values(rows.into())
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(chunk.len() as i64)
        .set_data_page_offset(0);
    // Statistics that show the values to lie close together, as 32-bit ones are otherwise not skipped.
    let narrow = parquet::file::statistics::Statistics::int32(Some(0), Some(1 << 24), None, Some(0), false);
    let metadata = if physical_type == "int32" { metadata.set_statistics(narrow) } else { metadata }.build().unwrap();
    let closed = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: rows.into(),
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    let mut group = writer.next_row_group().unwrap();
    group.append_column(&chunk, closed).unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[tokio::test]
async fn wide_delta_miniblocks_are_skipped_within_one_and_across_two() {
    let values: Vec<i64> = (0..3000).map(|row| row * 1000 + row * row % 997).collect();
    for (miniblock, physical_type) in [(256, "int32"), (256, "int64"), (512, "int32"), (512, "int64")] {
        let mut fixture = Fixture::with(schema("n long"), FormatVersion::V3, "").await;
        let bytes = file_of_one_page(physical_type, delta_binary_packed(&values, miniblock), 3000);
        let file = fixture.add(fixture.file(FileFormat::Parquet, bytes, 3000).await).await;
        assert_eq!(rows(fixture.scan()).await, numbered(values.clone()));

        let (within_one, across_two) = (10..240, miniblock as u64 * 2 - 100..miniblock as u64 * 2 + 100);
        let deleted: Vec<u64> = within_one.chain(across_two).collect();
        fixture.add(fixture.vectors(&[(&file, deleted.clone())]).await.remove(0)).await;
        let survivors = (0..3000).filter(|row| !deleted.contains(row)).map(|row| values[row as usize]);
        assert_eq!(rows(fixture.scan()).await, numbered(survivors));

        let task = fixture.scan().plan().await.unwrap().try_next().await.unwrap().unwrap();
        let last: Vec<_> = TaskReader::new(fixture.table.storage().clone())
            .read_rows(task, [2..3, 2999..3000])
            .try_collect()
            .await
            .unwrap();
        assert_eq!(rows_of(&last, &fixture.schema()), numbered([values[2], values[2999]]));
    }
}
