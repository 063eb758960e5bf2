//! What is inside the files.

use arrow_array::types::Int32Type;
use arrow_array::{Array, BinaryArray, ListArray, RecordBatch, StringArray, StructArray};
use arrow_schema::DataType;
use parquet::basic::{Compression, LogicalType, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, PageIndexPolicy, ParquetMetaDataReader};
use sastrugi_arrow::internal::{field_id, to_arrow_type, values_to_array};
use sastrugi_arrow::{StringLayout, value_at};
use sastrugi_spec::{Field, FieldId, ListType, MapType, Schema, StructType, Type, Value};
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;

/// Each type, two of its values in order, and how Parquet must store it.
pub(crate) const TYPES: [(&str, [&str; 2], Physical); 19] = [
    ("boolean", ["false", "true"], Physical::BOOLEAN),
    ("int", ["-2147483648", "7"], Physical::INT32),
    ("long", ["-1", "9223372036854775807"], Physical::INT64),
    ("float", ["-inf", "1.5"], Physical::FLOAT),
    ("double", ["-0.0", "1e300"], Physical::DOUBLE),
    ("decimal(1, 0)", ["-9", "9"], Physical::INT32),
    ("decimal(10, 2)", ["-99999999.99", "0.01"], Physical::INT64),
    ("decimal(19, 0)", ["-9999999999999999999", "1"], Physical::FIXED_LEN_BYTE_ARRAY),
    ("decimal(38, 38)", ["-0.99999999999999999999999999999999999999", "0.5"], Physical::FIXED_LEN_BYTE_ARRAY),
    ("date", ["1969-12-31", "9999-12-31"], Physical::INT32),
    ("time", ["00:00", "23:59:59.999999"], Physical::INT64),
    ("timestamp", ["1969-12-31T23:59:59.999999", "9999-01-01"], Physical::INT64),
    ("timestamptz", ["0001-01-01", "2024-02-29T12:00:00+01:00"], Physical::INT64),
    ("timestamp_ns", ["1969-12-31T23:59:59.999999999", "2262-01-01"], Physical::INT64),
    ("timestamptz_ns", ["1700-01-01", "2024-02-29T12:00:00.000000001Z"], Physical::INT64),
    ("string", ["", "größe 🧊"], Physical::BYTE_ARRAY),
    ("uuid", ["079c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"], FIXED),
    ("fixed[3]", ["7f0000", "800000"], FIXED),
    ("binary", ["00", "ff00"], Physical::BYTE_ARRAY),
];
const FIXED: Physical = Physical::FIXED_LEN_BYTE_ARRAY;

pub(crate) fn array_of(values: &[Option<Value>], ty: &Type) -> arrow_array::ArrayRef {
    let values: Vec<_> = values.iter().map(Option::as_ref).collect();
    values_to_array(&values, &to_arrow_type(ty, StringLayout::View)).unwrap()
}

pub(crate) fn values_of(array: &dyn Array, ty: &Type) -> Vec<Option<Value>> {
    (0..array.len()).map(|row| value_at(array, row, ty).unwrap()).collect()
}

#[tokio::test]
async fn every_primitive_has_its_physical_type_its_values_and_its_bounds() {
    for (name, texts, physical) in TYPES {
        let (table, ty) = (NewTable::of_type(name).create().await, name.parse().unwrap());
        let [low, high] = texts.map(|text| Value::parse(text, &ty).unwrap());
        let values = [Some(high.clone()), None, Some(low.clone())];
        let table = table.append([column(array_of(&values, &ty))]).await.unwrap();
        let file = entries(&table, head(&table)).await.remove(0).into_data_file();

        let stored = open(&table, &file).await.parquet_schema().column(0);
        assert_eq!((stored.physical_type(), stored.self_type().get_basic_info().id()), (physical, 1), "{name}");
        assert!(name != "decimal(19, 0)" || stored.type_length() == 9);
        assert!(name != "uuid" || stored.logical_type_ref() == Some(&LogicalType::Uuid));
        let rows = rows_of(&table, &file).await;
        assert_eq!(matches!(rows.column(0).data_type(), DataType::Timestamp(_, Some(_))), name.contains("tz"));
        assert_eq!(values_of(rows.column(0), &ty), values, "{name}");
        let metrics = file.metrics(FieldId(1));
        let bounds = [metrics.lower_bound(), metrics.upper_bound()].map(|bound| bound.unwrap().to_vec());
        assert_eq!(bounds, [low, high].map(|value| value.to_bytes().unwrap()), "{name}");
    }
}

#[tokio::test]
async fn nested_types_keep_their_ids_their_names_and_their_values() {
    let row = Type::Struct(StructType::new([Field::required(5, "x", Type::Long)]));
    let list = Type::List(ListType::new(Field::optional(4, "element", row)));
    let ty = Type::Map(MapType::new(2, Type::String, Field::optional(3, "value", list)));
    let table = NewTable::of([Field::optional(1, "c", ty.clone())]).create().await;
    let rows = Value::List(vec![None, Some(Value::Struct(vec![(FieldId(5), Some(Value::Long(8)))]))]);
    let entries = vec![("a".into(), Some(rows)), ("b".into(), None), ("c".into(), Some(Value::List(Vec::new())))];
    let values = [None, Some(Value::Map(entries)), Some(Value::Map(Vec::new()))];
    let file = write(&table, (0..3).map(|row| column(array_of(&values, &ty).slice(row, 1)))).await.remove(0);

    let leaves = open(&table, &file).await.parquet_schema().columns().to_vec();
    let leaves: Vec<_> = leaves.iter().map(|it| (it.path().string(), it.self_type().get_basic_info().id())).collect();
    assert_eq!(leaves, [("c.key_value.key".to_owned(), 2), ("c.key_value.value.list.element.x".to_owned(), 5)]);
    let rows = rows_of(&table, &file).await;
    assert_eq!((values_of(rows.column(0), &ty), field_id(rows.schema().field(0))), (values.to_vec(), Some(FieldId(1))));
}

#[tokio::test]
async fn variants_and_geometries_are_annotated_and_unknown_columns_left_out() {
    let only_unknown = Type::Struct(StructType::new([Field::optional(6, "u", Type::Unknown)]));
    let table = NewTable::of([
        Field::optional(1, "nothing", Type::Unknown),
        Field::optional(2, "v", Type::Variant),
        Field::optional(3, "shape", "geometry(EPSG:3857)".parse().unwrap()),
        Field::optional(4, "place", "geography".parse().unwrap()),
        Field::optional(5, "s", only_unknown),
    ]);
    let table = table.create().await;
    let DataType::Struct(halves) = to_arrow_type(&Type::Variant, StringLayout::Plain) else { panic!() };
    let bytes = [&[1, 0, 0][..], b"\x09hi"].map(|half| shared(BinaryArray::from_iter_values([half, &[]])));
    let variants = shared(StructArray::new(halves, bytes.into(), Some(vec![true, false].into())));
    let points = shared(BinaryArray::from_iter([None, crate::metrics::point(1, &[1.0, 2.0])]));
    let input = RecordBatch::try_from_iter([("v", variants), ("shape", points.clone()), ("place", points)]).unwrap();
    let file = write(&table, [input.clone()]).await.remove(0);

    let stored = open(&table, &file).await.parquet_schema().root_schema().get_fields().to_vec();
    let annotations: Vec<_> = stored.iter().map(|it| it.get_basic_info().logical_type_ref().cloned()).collect();
    let expected = [
        LogicalType::variant(Some(1)),
        LogicalType::geometry(Some("EPSG:3857".into())),
        LogicalType::geography(None, None),
    ];
    assert_eq!(annotations[..3], expected.map(Some));
    assert!(stored[0].get_fields().iter().all(|half| !half.get_basic_info().has_id()));
    assert_eq!(rows_of(&table, &file).await.columns()[..3], *input.columns());
    let variant = file.metrics(FieldId(2));
    assert_eq!((variant.value_count(), variant.null_count(), variant.lower_bound()), (Some(2), Some(1), None));
}

#[tokio::test]
async fn the_footer_has_the_iceberg_schema_and_no_arrow_one() {
    let table = NewTable::of_ids().create().await;
    let reader = open(&table, &write(&table, [ids([1])]).await[0]).await;
    let [entry] = reader.metadata().file_metadata().key_value_metadata().unwrap().as_slice() else { panic!() };
    let schema: Schema = serde_json::from_str(entry.value.as_ref().unwrap()).unwrap();
    assert_eq!((entry.key.as_str(), &schema), ("iceberg.schema", table.metadata().current_schema()));
}

#[tokio::test]
async fn huge_values_stay_out_of_parquets_own_statistics() {
    let table = NewTable::of_type("string").with("write.metadata.metrics.default", "full").create().await;
    let file = write(&table, [column(StringArray::from(vec!["é".repeat(500_000)]))]).await.remove(0);
    assert!(file.file_size() < 5000, "{}", file.file_size());
    let reader = open(&table, &file).await;
    let statistics = reader.metadata().row_group(0).column(0).statistics().unwrap();
    assert_eq!(statistics.max_bytes_opt().unwrap(), format!("{}ê", "é".repeat(63)).as_bytes());
    assert!(!statistics.max_is_exact() && !statistics.min_is_exact());
}

#[tokio::test]
async fn the_codec_is_zstd_unless_the_table_names_another() {
    for (codec, stored) in [
        ("", "ZSTD"),
        ("GZIP", "GZIP"),
        ("snappy", "SNAPPY"),
        ("lz4", "LZ4_RAW"),
        ("brotli", "BROTLI"),
        ("uncompressed", "UNCOMPRESSED"),
    ] {
        let table = NewTable::of_ids().with("write.parquet.compression-codec", codec).create().await;
        let file = write(&table, [ids(0..100)]).await.remove(0);
        let compression: Compression = open(&table, &file).await.metadata().row_group(0).column(0).compression();
        assert!(compression.to_string().starts_with(stored), "{compression}");
        assert_eq!(ids_in(&table, &file).await, (0..100).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn the_compression_level_is_applied() {
    let mut sizes = Vec::new();
    for level in [0, 9] {
        let table = NewTable::of_ids().with("write.parquet.compression-codec", "gzip");
        let table = table.with("write.parquet.compression-level", level).create().await;
        sizes.push(write(&table, [ids(0..2000)]).await[0].file_size());
    }
    assert!(sizes[0] > 2 * sizes[1], "{sizes:?}");
}

#[tokio::test]
async fn files_roll_on_their_encoded_size() {
    let table = NewTable::of_ids().with("write.target-file-size-bytes", 100_000).create().await;
    let rows: Vec<i64> = (0..100_000).map(noise).collect();
    let files = write(&table, [ids(rows.clone())]).await;
    let sizes: Vec<_> = files.iter().map(|file| file.file_size()).collect();
    assert!(
        sizes.len() > 5 && sizes[..sizes.len() - 1].iter().all(|size| (90_000..130_000).contains(size)),
        "{sizes:?}"
    );
    let mut read = Vec::new();
    for file in &files {
        read.extend(ids_in(&table, file).await);
    }
    assert_eq!(read, rows);

    // Eight times the target in memory, and next to nothing once encoded.
    assert_eq!(write(&table, [ids(vec![7; 100_000])]).await.len(), 1);
}

#[tokio::test]
async fn row_groups_and_pages_follow_the_table_and_split_offsets_point_at_the_groups() {
    let table = NewTable::of_ids().with("write.parquet.row-group-size-bytes", 40_000);
    let table = table.with("write.parquet.page-row-limit", 500).create().await;
    let file = write(&table, [ids((0..20_000).map(noise))]).await.remove(0);
    let bytes = table.storage().read(file.path()).await.unwrap();
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Required);
    let footer = reader.parse_and_finish(&bytes).unwrap();

    let starts: Vec<_> = footer.row_groups().iter().map(|group| group.column(0).byte_range().0 as i64).collect();
    assert_eq!(file.split_offsets(), starts);
    assert!((4..=6).contains(&starts.len()), "{starts:?}");
    assert_eq!(footer.offset_index().unwrap()[0][0].page_locations()[1].first_row_index, 500);
}

#[tokio::test]
async fn no_page_index_calls_a_list_with_a_null_element_all_null() {
    let list = Type::List(ListType::new(Field::optional(3, "element", Type::Int)));
    let table = NewTable::of([Field::required(1, "id", Type::Long), Field::optional(2, "l", list)]).create().await;
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]);
    let batch = RecordBatch::try_from_iter([("id", ids([1]).column(0).clone()), ("l", shared(lists))]).unwrap();
    let bytes = table.storage().read(write(&table, [batch]).await[0].path()).await.unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap();
    let indexes =
        |chunk: &ColumnChunkMetaData| [chunk.column_index_offset(), chunk.offset_index_offset()].map(|at| at.is_some());
    assert_eq!(footer.row_group(0).columns().iter().map(indexes).collect::<Vec<_>>(), [[true, true], [false, true]]);
}

#[tokio::test]
async fn a_file_that_is_encoded_and_uploaded_as_a_stream_arrives_whole() {
    let table = NewTable::of_type("binary").with("write.parquet.compression-codec", "uncompressed");
    let table = table.with("write.parquet.row-group-limit", 3).create().await;
    let batch = |number: u8| column(BinaryArray::from_iter_values([vec![number; 1 << 20]]));
    let files = write(&table, (0..56).map(batch)).await;
    let mut number = 0;
    for file in &files {
        let rows = rows_of(&table, file).await;
        for row in 0..rows.num_rows() {
            assert!(rows.column(0).slice(row, 1) == batch(number).column(0).clone());
            number += 1;
        }
    }
    assert_eq!((number, files.len()), (56, 1));
}

#[tokio::test]
async fn a_bloom_filter_is_written_where_the_table_asks_and_within_its_size() {
    let fields = [Field::required(1, "id", Type::Long), Field::optional(2, "other", Type::Long)];
    let table = NewTable::of(fields).with("write.parquet.bloom-filter-enabled.column.id", true);
    let table = table.with("write.parquet.bloom-filter-enabled.column.dropped", true);
    let table = table.with("write.parquet.bloom-filter-max-bytes", 3000).create().await;
    let reader = open(&table, &write(&table, [ids(0..1500)]).await[0]).await;
    let filter = reader.get_row_group_column_bloom_filter(0, 0).unwrap().unwrap();
    assert!((0..1500_i64).all(|id| filter.check(&id)));
    assert!((1500..2500_i64).filter(|id| filter.check(id)).count() < 50);
    assert!(reader.metadata().row_group(0).column(0).bloom_filter_length().unwrap() <= 3000);
    assert!(reader.get_row_group_column_bloom_filter(0, 1).unwrap().is_none());
}

#[tokio::test]
async fn files_go_where_the_table_says() {
    let table = NewTable::of_ids().with("write.data.path", "memory://lake/elsewhere/");
    let table = table.with("write.metadata.path", "meta/").create().await.append([ids([1])]).await.unwrap();
    let stored = stored_files(&table).await;
    let folders: Vec<_> = stored.iter().map(|file| file.rsplit_once('/').unwrap().0).collect();
    assert_eq!(folders, ["memory://lake/elsewhere", "memory://lake/t/meta", "memory://lake/t/meta"]);
    assert!(table.metadata_location().unwrap().starts_with("memory://lake/t/meta/"));
}
