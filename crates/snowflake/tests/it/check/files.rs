//! Findings that need a file's footer or its values.

use parquet::data_type::{ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::file::metadata::ParquetMetaDataWriter;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use sastrugi_snowflake::check::Depth::{Data, Footers};
use sastrugi_snowflake::check::{Check, FindingKind as Kind};
use sastrugi_spec::FieldId;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::ColumnMetrics;
use sastrugi_spec::table::Operation;
use sastrugi_testkit::{CountingStore, Verb, Warehouse};
use sastrugi_writer::TableWriteExt;

use super::fixture::{add, assert_finds, assert_sound, create, ids, parquet, patched, schema, store, write};

fn longs(values: &[i64]) -> Vec<u8> {
    parquet::<Int64Type>("required int64 id = 1;", values, None)
}

#[tokio::test]
async fn the_default_depth_opens_no_data_file() {
    let store = CountingStore::new();
    let warehouse = Warehouse::with_storage(store.storage()).await;
    let table = warehouse.create(warehouse.request("t", schema("id: long"))).await.append([ids([1])]).await.unwrap();
    for (check, reads) in [(Check::new(&table), 0), (Check::new(&table).depth(Footers), 1)] {
        store.reset();
        assert!(check.await.unwrap().is_readable());
        assert_eq!(store.count_on(Verb::Get, ".parquet"), reads);
    }
}

#[tokio::test]
async fn unsigned_integers_block_at_any_depth_of_nesting() {
    let cases = [
        ("id: long", "required int32 id (INTEGER(32, false)) = 1;", "id is"),
        ("s: struct<n: int>", "required group s = 1 { required int32 n (UINT_8) = 2; }", "s.n is"),
    ];
    for (columns, stored, says) in cases {
        let (_warehouse, table) = create(columns, V2).await;
        let table = add(&table, store(&table, parquet::<Int32Type>(stored, &[1], None), 1).await).await;
        assert_finds(&table, Footers, Kind::UnsignedInteger, says).await;
    }
}

#[tokio::test]
async fn a_list_needs_three_levels_and_the_name_element() {
    let cases = [
        ("required group c (LIST) = 1 { repeated group list { required int32 element = 2; } }", true),
        ("required group c (LIST) = 1 { repeated group list { required int32 item = 2; } }", false),
        ("required group c (LIST) = 1 { repeated int32 element = 2; }", false),
        ("repeated int32 c = 1;", false),
    ];
    for (stored, is_sound) in cases {
        let (_warehouse, table) = create("c: list<int>", V2).await;
        let bytes = parquet::<Int32Type>(stored, &[1, 2], Some((&[1, 1], &[0, 1])));
        let table = add(&table, store(&table, bytes, 1).await).await;
        match is_sound {
            true => assert_sound(&table).await,
            false => drop(assert_finds(&table, Footers, Kind::LegacyList, "the column c").await),
        }
    }
}

#[tokio::test]
async fn missing_damaged_and_encrypted_files_block() {
    let cases = [
        (b"not Parquet at all".to_vec(), Kind::UnreadableFile, "does not end in a Parquet footer"),
        (b"PAR1\xff\xff\xff\xff\x04\0\0\0PAR1".to_vec(), Kind::UnreadableFile, "cannot be decoded"),
        (patched(longs(&[1]), b"PAR1", b"PARE"), Kind::Encrypted, "encrypted"),
    ];
    for (bytes, kind, says) in cases {
        let (_warehouse, table) = create("id: long", V2).await;
        let table = add(&table, store(&table, bytes, 1).await).await;
        let report = assert_finds(&table, Footers, kind, says).await;
        table.storage().delete(&report.findings()[0].example_files()[0]).await.unwrap();
        assert_finds(&table, Footers, Kind::UnreadableFile, "missing").await;
    }
}

#[tokio::test]
async fn a_manifest_must_have_the_size_and_row_count_of_its_file() {
    let (_warehouse, table) = create("id: long", V2).await;
    let table = add(&table, store(&table, longs(&[1, 2]), 3).await.file_size(9)).await;
    assert_finds(&table, Footers, Kind::WrongStatistics, "row count").await;
    assert_finds(&table, Footers, Kind::WrongStatistics, "size").await;
}

#[tokio::test]
async fn a_manifests_metrics_must_be_true_of_the_values() {
    let bound = |value: f64| value.to_le_bytes().to_vec();
    let right = ColumnMetrics::new().with_value_count(4).with_null_count(1).with_nan_count(1);
    let right = right.with_lower_bound(bound(-0.0)).with_upper_bound(bound(5.0));
    let cases = [
        (right.clone(), None),
        (right.clone().with_value_count(3).with_null_count(0), None),
        (right.clone().with_lower_bound(bound(0.1)), Some("bounds")),
        (right.clone().with_upper_bound(bound(4.9)), Some("bounds")),
        (right.clone().with_null_count(0), Some("counts")),
        (right.clone().with_nan_count(0), Some("counts")),
        (right.with_value_count(3), Some("counts")),
    ];
    for (metrics, fault) in cases {
        let (_warehouse, table) = create("s: struct<x: double>", V2).await;
        let stored = "optional group s = 1 { required double x = 2; }";
        let bytes = parquet::<DoubleType>(stored, &[0.0, f64::NAN, 5.0], Some((&[1, 0, 1, 1], &[0; 4])));
        let table = add(&table, store(&table, bytes, 4).await.column_metrics([(FieldId(2), metrics)])).await;
        match fault {
            None => assert_sound(&table).await,
            Some(what) => {
                drop(assert_finds(&table, Data, Kind::WrongStatistics, &format!("s.x contradicts the {what}")).await)
            }
        }
    }
}

#[tokio::test]
async fn metrics_of_a_column_that_the_file_leaves_out_are_not_compared() {
    let (_warehouse, table) = create("id: long, region: string", V2).await;
    let metrics = [(FieldId(2), ColumnMetrics::new().with_value_count(1).with_null_count(0))];
    assert_sound(&add(&table, store(&table, longs(&[1]), 1).await.column_metrics(metrics)).await).await;
}

#[tokio::test]
async fn a_footers_statistics_must_be_true_of_the_values() {
    // The middle value is in the page alone, while the other two are bounds as well.
    let numbers = patched(longs(&[1000, 123_456, 900_000]), &123_456_i64.to_le_bytes(), &999_999_i64.to_le_bytes());
    let words = ["aaa".into(), "mmm".into(), "yyy".into()];
    let words = patched(parquet::<ByteArrayType>("required binary id (STRING) = 1;", &words, None), b"mmm", b"zzz");
    for (columns, bytes) in [("id: long", numbers), ("id: string", words)] {
        let (_warehouse, table) = create(columns, V2).await;
        let table = add(&table, store(&table, bytes, 3).await).await;
        assert_finds(&table, Data, Kind::WrongStatistics, "id contradicts the statistics in its file's footer").await;
    }
}

#[tokio::test]
async fn strings_must_be_utf8_even_if_the_file_calls_them_bytes() {
    let cases = [("c: string", "(STRING)", false), ("c: string", "", false), ("c: binary", "", true)];
    for (columns, annotation, is_sound) in cases {
        let (_warehouse, table) = create(columns, V2).await;
        let stored = format!("required binary c {annotation} = 1;");
        let bytes = parquet::<ByteArrayType>(&stored, &["ok".into(), b"caf\xe9".to_vec().into()], None);
        let table = add(&table, store(&table, bytes, 2).await).await;
        match is_sound {
            true => assert_sound(&table).await,
            false => drop(assert_finds(&table, Data, Kind::InvalidUtf8, "the column c").await),
        }
    }
}

#[tokio::test]
async fn a_binary_value_may_not_pass_64_mib() {
    let (_warehouse, table) = create("c: binary", V2).await;
    let bytes = parquet::<ByteArrayType>("required binary c = 1;", &[vec![0; (64 << 20) + 1].into()], None);
    assert_finds(&add(&table, store(&table, bytes, 1).await).await, Data, Kind::OversizedValue, "the column c").await;
}

#[tokio::test]
async fn row_ids_must_be_absent_from_appends_and_kept_by_compactions() {
    let (_warehouse, table) = create("id: long", V3).await;
    let bytes = parquet::<Int64Type>("required int64 _row_id = 2147483540;", &[5], None);
    let table = add(&table, store(&table, bytes, 1).await).await;
    assert!(assert_finds(&table, Footers, Kind::UnstableRowIds, "appended rows").await.is_readable());

    let (_warehouse, table) = create("id: long", V3).await;
    let (old, new) = (write(&table, ids([1])).await, write(&table, ids([1])).await);
    let table = table.append_files([old.clone()]).await.unwrap();
    let table = table.change_files().remove([old]).add([new]).operation(Operation::Replace).await.unwrap();
    assert_finds(&table, Footers, Kind::UnstableRowIds, "compacted rows").await;
}

#[tokio::test]
async fn a_dictionary_offset_of_zero_is_no_damage() {
    let schema = parse_message_type("message m { required int64 id = 1; }").unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<Int64Type>().write_batch(&[1, 2], None, None).unwrap();
    column.close().unwrap();
    let group = group.close().unwrap().as_ref().clone();
    let chunk = group.column(0).clone().into_builder().set_dictionary_page_offset(Some(0)).build().unwrap();
    let group = group.into_builder().set_column_metadata(vec![chunk]).build().unwrap();
    let footer = file.finish().unwrap().into_builder().set_row_groups(vec![group]);
    let mut bytes = file.inner().clone();
    ParquetMetaDataWriter::new(&mut bytes, &footer.set_column_index(None).set_offset_index(None).build())
        .finish()
        .unwrap();

    let (_warehouse, table) = create("id: long", V2).await;
    assert_sound(&add(&table, store(&table, bytes, 2).await).await).await;
}
