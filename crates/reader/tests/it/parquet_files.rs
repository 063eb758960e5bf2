//! The many ways in which Parquet can store one table's values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, DictionaryArray, Int32Array, LargeStringArray, ListArray, StringArray,
    Time32MillisecondArray, TimestampMillisecondArray, TimestampNanosecondArray, UInt32Array,
};
use futures::TryStreamExt;
use parquet::basic::Encoding;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int96, Int96Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet_variant_compute::{ShreddedSchemaBuilder, VariantArray, json_to_variant, shred_variant};
use sastrugi_spec::{ErrorKind, Field, FileFormat, FormatVersion, ListType, Schema, Type, Value};
use sastrugi_testkit::assert_error;

use crate::fixture::*;
use crate::row;

/// A file of one required column, declared in Parquet's own notation.
fn one_column<T: DataType>(declaration: &str, values: &[T::T]) -> Vec<u8> {
    one_column_with::<T>(declaration, values, WriterProperties::default())
}

fn one_column_with<T: DataType>(declaration: &str, values: &[T::T], properties: WriterProperties) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ required {declaration}; }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), properties.into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

fn int96(julian_day: u32, nanos: u64) -> Int96 {
    Int96::from(vec![nanos as u32, (nanos >> 32) as u32, julian_day])
}

#[tokio::test]
async fn int96_is_read_as_nanoseconds_only_as_far_as_they_reach() {
    let (last_day, last_nano) = (2_440_588 + 106_751, 85_636_854_775_807);
    for has_dictionary in [false, true] {
        let mut fixture = Fixture::with(schema("at timestamp_ns"), FormatVersion::V3, "").await;
        let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary).build();
        let file = |nanos| one_column_with::<Int96Type>("int96 at = 1", &[int96(last_day, nanos)], properties.clone());
        fixture.add(fixture.file(FileFormat::Parquet, file(last_nano), 1).await).await;
        assert_eq!(rows(fixture.scan()).await, [row![(Value::TimestampNs(i64::MAX))]]);
        fixture.add(fixture.file(FileFormat::Parquet, file(last_nano + 1), 1).await).await;
        assert_error(fixture.scan().collect().await, ErrorKind::CorruptFile, "at has a time outside the years");
    }
}

#[tokio::test]
async fn a_footer_with_a_negative_null_count_is_read_without_its_statistics() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let marked = Statistics::int64(Some(0), Some(2), None, Some((1 << 27) - 1), false);
    let bytes = parquet_bytes(&batch(&fixture.schema(), &numbered(0..3)), layout(9, 9));
    let mut bytes = with_chunks(bytes, |chunk| chunk.set_statistics(marked.clone()));
    // The lowest bit of the count's first byte is its sign.
    let count = bytes.windows(4).position(|it| it == [0xfe, 0xff, 0xff, 0x7f]).unwrap();
    bytes[count] |= 1;
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 3).await).await;
    assert_eq!(ids(fixture.scan().filter("id > 0")).await, [1, 2]);
}

#[tokio::test]
async fn int96_reaches_the_year_9999() {
    let mut fixture = Fixture::new(schema("at timestamptz")).await;
    let bytes =
        one_column::<Int96Type>("int96 at = 1", &[int96(5_373_484, 86_399_999_999_000), int96(1_721_426, 1000)]);
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 2).await).await;
    let expected = ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00.000001"]
        .map(|text| row![(Value::parse(text, &Type::Timestamptz).unwrap())]);
    assert_eq!(rows(fixture.scan()).await, expected);
    assert_eq!(rows(fixture.scan().filter("at > '9000-01-01'")).await, expected[..1]);
}

#[tokio::test]
async fn other_time_units_are_converted_in_values_and_in_statistics() {
    let mut fixture = Fixture::new(schema("ms timestamp, ns timestamptz, t time")).await;
    let stored = raw_batch(vec![
        (1, "ms", Arc::new(TimestampMillisecondArray::from(vec![253_402_300_799_999]).with_timezone("+02:00"))),
        (2, "ns", Arc::new(TimestampNanosecondArray::from(vec![-1]))),
        (3, "t", Arc::new(Time32MillisecondArray::from(vec![1500]))),
    ]);
    fixture.add(fixture.parquet(&stored, WriterProperties::builder().set_bloom_filter_enabled(true)).await).await;
    let filter = "ms = '9999-12-31 23:59:59.999' AND ns = '1969-12-31 23:59:59.999999' AND t = '00:00:01.5'";
    let expected =
        row![(Value::Timestamp(253_402_300_799_999_000)), (Value::Timestamptz(-1)), (Value::Time(1_500_000))];
    assert_eq!(rows(fixture.scan().filter(filter)).await, [expected]);
    assert_eq!(read(fixture.scan().filter("ms < '9999-01-01'")).await.1.row_groups_skipped(), 1);
}

#[tokio::test]
async fn a_decimal_may_be_stored_in_bytes_of_varying_length() {
    let mut fixture = Fixture::new(schema("d decimal(20,2)")).await;
    let bytes = one_column::<ByteArrayType>(
        "binary d (DECIMAL(9,2)) = 1",
        &[ByteArray::from(vec![0xff]), ByteArray::from(vec![0, 0x80, 0])],
    );
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 2).await).await;
    let expected = [-1, 32_768].map(|unscaled| row![(Value::Decimal { unscaled, scale: 2 })]);
    assert_eq!(rows(fixture.scan().filter("d IN (-0.01, 327.68)")).await, expected);
    assert_eq!(read(fixture.scan().filter("d > 327.68")).await.1.row_groups_skipped(), 1);
}

#[tokio::test]
async fn the_arrow_types_that_a_writer_recorded_do_not_change_ours() {
    let mut fixture = Fixture::new(schema("large string, coded string, bare string, unsigned long")).await;
    let stored = raw_batch(vec![
        (1, "large", Arc::new(LargeStringArray::from(vec!["a", "b"]))),
        (2, "coded", Arc::new(DictionaryArray::<Int32Type>::from_iter(["c", "c"]))),
        (3, "bare", Arc::new(BinaryArray::from_iter_values(["d", "é"]))),
        (4, "unsigned", Arc::new(UInt32Array::from(vec![1, u32::MAX]))),
    ]);
    fixture.add(fixture.parquet(&stored, WriterProperties::builder()).await).await;
    assert_eq!(rows(fixture.scan().filter("unsigned > 2 AND bare > 'z'")).await, [row!["b", "c", "é", (u32::MAX)]]);
}

#[tokio::test]
async fn lists_that_span_pages_are_skipped_row_by_row() {
    let list = Type::List(ListType::new(Field::optional(3, "", Type::Int)));
    let mut fixture =
        Fixture::new(Schema::new([Field::optional(1, "id", Type::Long), Field::optional(2, "list", list)]).unwrap())
            .await;
    let elements = |id: i64| {
        (id % 11 != 0).then(|| (0..id as i32 % 7).map(|n| (n != 2).then_some(n + id as i32)).collect::<Vec<_>>())
    };
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..6000).map(elements));
    let stored = raw_batch(vec![
        (1, "id", Arc::new(arrow_array::Int64Array::from_iter_values(0..6000))),
        (2, "list", Arc::new(lists)),
    ]);
    let wanted = [5, 6, 300, 2999, 3000, 4400, 5999];
    let expected = wanted.map(|id| {
        vec![
            Some(id.into()),
            elements(id).map(|list| Value::List(list.into_iter().map(|n| n.map(Value::from)).collect())),
        ]
    });
    for (version, indexed) in [
        (WriterVersion::PARQUET_1_0, true),
        (WriterVersion::PARQUET_1_0, false),
        (WriterVersion::PARQUET_2_0, true),
        (WriterVersion::PARQUET_2_0, false),
    ] {
        let statistics = if indexed { EnabledStatistics::Page } else { EnabledStatistics::None };
        let properties = layout(9000, 17)
            .set_writer_version(version)
            .set_statistics_enabled(statistics)
            .set_offset_index_disabled(!indexed);
        let file = fixture.add(fixture.parquet(&stored, properties).await).await;
        let filter =
            sastrugi_spec::expr::col("id").is_in(wanted).and(sastrugi_spec::expr::col("_file").eq(file.path()));
        assert_eq!(rows(fixture.scan().filter(filter)).await, expected);
    }
}

#[tokio::test]
async fn evenly_spaced_integers_across_their_whole_range_can_be_skipped() {
    let mut fixture = Fixture::new(schema("id long, n int")).await;
    let spread = |id: i64| (i64::from(i32::MIN) + id * (1 << 23)) as i32;
    let rows_stored: Vec<Row> = (0..512).map(|id| row![id, (spread(id))]).collect();
    let stored = batch(&fixture.schema(), &rows_stored);
    fixture
        .add(
            fixture
                .parquet(
                    &stored,
                    layout(512, 512).set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BINARY_PACKED),
                )
                .await,
        )
        .await;
    assert_eq!(rows(fixture.scan().filter("id = 500")).await, [row![500i64, (spread(500))]]);
}

#[tokio::test]
async fn batches_shrink_so_that_large_values_cannot_overflow_their_offsets() {
    let mut fixture = Fixture::new(schema("text string")).await;
    let values: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(300_000)]));
    let stored = raw_batch(vec![(1, "text", Arc::new(DictionaryArray::new(Int32Array::from(vec![0; 300]), values)))]);
    fixture.add(fixture.parquet(&stored, WriterProperties::builder()).await).await;
    let sizes: Vec<usize> =
        fixture.scan().stream().await.unwrap().map_ok(|batch| batch.num_rows()).try_collect().await.unwrap();
    assert_eq!(sizes, [111, 111, 78]);
}

#[tokio::test]
async fn a_partly_shredded_variant_is_put_together_again() {
    let mut fixture = Fixture::with(schema("v variant"), FormatVersion::V3, "").await;
    let json: ArrayRef =
        Arc::new(StringArray::from(vec![Some(r#"{"a":"x","b":[true]}"#), Some(r#"{"a":1.5}"#), Some("null"), None]));
    let whole = json_to_variant(&json).unwrap();
    let shredding = ShreddedSchemaBuilder::new().with_path("a", &arrow_schema::DataType::Utf8).unwrap().build();
    let shredded = shred_variant(&whole, &shredding).unwrap();
    fixture.add(fixture.parquet(&raw_batch(vec![(1, "v", shredded.into())]), WriterProperties::builder()).await).await;

    let read = fixture.scan().collect().await.unwrap().remove(0);
    assert_eq!(read.schema().field(0).extension_type_name(), Some("arrow.parquet.variant"));
    assert_eq!(read.column(0).as_struct().column_names(), ["metadata", "value"]);
    assert!(VariantArray::try_new(read.column(0)).unwrap().iter().eq(whole.iter()));
    assert_eq!(fixture.scan().filter("v IS NULL").count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_footer_field_of_a_foreign_type_is_skipped() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let properties = layout(9, 9).set_statistics_enabled(EnabledStatistics::None).set_offset_index_disabled(true);
    let mut bytes = parquet_bytes(&batch(&fixture.schema(), &numbered([5])), properties.set_dictionary_enabled(false));
    // The column's metadata ends in its list of page encodings, field 13. Field 15 is then an i32, not a list.
    let encodings = [0x1c, 0x15, 0x00, 0x15, 0x00, 0x15, 0x02, 0x00];
    let end = bytes.windows(encodings.len()).rposition(|window| window == encodings).unwrap() + encodings.len();
    let foreign = [0x29, 0x1c, 0x18, 0x03, 0xff, 0xff, 0xff, 0x00];
    let next_header = bytes[end];
    let renumbered = if next_header == 0 { 0 } else { next_header - 0x20 };
    bytes.splice(end..=end, foreign.into_iter().chain([renumbered]));
    let length_at = bytes.len() - 8;
    let length = u32::from_le_bytes(bytes[length_at..length_at + 4].try_into().unwrap()) + foreign.len() as u32;
    bytes[length_at..length_at + 4].copy_from_slice(&length.to_le_bytes());
    assert!(
        parquet::file::metadata::ParquetMetaDataReader::new()
            .parse_and_finish(&bytes::Bytes::from(bytes.clone()))
            .is_err()
    );

    fixture.add(fixture.file(FileFormat::Parquet, bytes, 1).await).await;
    assert_eq!(ids(fixture.scan()).await, [5]);
}

#[tokio::test]
async fn dictionary_coded_strings_of_any_length_are_spelled_out() {
    let (longest_short, long) = ("é".repeat(16), "x".repeat(33));
    let choices = [
        [Some(""), Some("a"), Some(&longest_short[..])],
        [Some("a"), None, Some("😀")],
        [None; 3],
        [Some("b"), Some(""), Some(&long[..])],
    ];
    for values in choices {
        let mut fixture = Fixture::new(schema("id long, code string")).await;
        let stored: Vec<Row> =
            (0..3000usize).map(|id| vec![Some((id as i64).into()), values[id * id % 7 % 3].map(Value::from)]).collect();
        fixture.add(fixture.parquet(&batch(&fixture.schema(), &stored), layout(2000, 500)).await).await;
        assert!(rows(fixture.scan().batch_size(700)).await == stored);
        assert!(rows(fixture.scan().filter("id >= 1234")).await == stored[1234..]);
    }
}
