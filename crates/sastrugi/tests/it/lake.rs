//! The conveniences of a connection.

use std::sync::Arc;

use sastrugi::ErrorKind;
use sastrugi::arrow::array::{ArrayRef, Int64Array, TimestampNanosecondArray};
use sastrugi::prelude::*;
use sastrugi::spec::{Field, Schema, StructType, Type};
use tempfile::TempDir;

async fn lake() -> (TempDir, Lake) {
    let folder = tempfile::tempdir().unwrap();
    let lake = sastrugi::connect(folder.path()).await.unwrap();
    (folder, lake)
}

fn batch() -> RecordBatch {
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef),
        ("at", Arc::new(TimestampNanosecondArray::from(vec![0, 1000]))),
    ])
    .unwrap()
}

#[tokio::test]
async fn new_table_has_what_was_asked_for() {
    let (_folder, lake) = lake().await;
    let create = lake.create_table("a.t", batch().schema()).partition_by("day(at)").partition_by("bucket(4, id)");
    let _ = create.sort_by("id desc").format_version(FormatVersion::V3).property("owner", "ops").await.unwrap();

    let table = lake.load_table("a.t").await.unwrap();
    let (metadata, schema) = (table.metadata(), table.metadata().current_schema());
    assert_eq!(metadata.format_version(), FormatVersion::V3);
    assert_eq!(metadata.default_spec().describe(schema), "day(at), bucket(4, id)");
    assert_eq!(metadata.default_sort_order().fields().len(), 1);
    assert_eq!(metadata.property("owner"), Some("ops"));
    assert_eq!(schema.fields()[1].ty(), &Type::TimestampNs);
}

#[tokio::test]
async fn new_table_is_format_2_with_types_to_match() {
    let (_folder, lake) = lake().await;
    let table = lake.create_table("a.t", batch().schema()).await.unwrap().append([batch()]).await.unwrap();
    assert_eq!(table.metadata().format_version(), FormatVersion::V2);
    assert_eq!(table.metadata().current_schema().fields()[1].ty(), &Type::Timestamp);
    assert_eq!(table.scan().filter(col("id").eq(2)).count().await.unwrap(), 1);
}

#[tokio::test]
async fn missing_namespaces_are_made_even_by_racing_callers() {
    let (_folder, lake) = lake().await;
    let create = |name| tokio::spawn(lake.create_table(name, batch().schema()).into_future());
    for creation in ["a.b.t", "a.b.u", "a.v"].map(create) {
        let _ = creation.await.unwrap().unwrap();
    }
    assert_eq!(lake.list_namespaces().await.unwrap(), ["a".parse().unwrap(), "a.b".parse().unwrap()]);
    assert_eq!(lake.list_tables("a.b").await.unwrap(), ["a.b.t".parse().unwrap(), "a.b.u".parse().unwrap()]);
}

#[tokio::test]
async fn mistake_in_a_step_comes_at_the_end_and_leaves_nothing() {
    let (_folder, lake) = lake().await;
    let error = lake.create_table("a.t", batch().schema()).partition_by("day(att)").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().starts_with("cannot create a.t") && error.to_string().contains("\"at\""), "{error}");
    assert_eq!(lake.create_table("t", batch().schema()).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(lake.list_namespaces().await.unwrap().is_empty());
}

#[tokio::test]
async fn rows_survive_rename_drop_and_register() {
    let (_folder, lake) = lake().await;
    let table = lake.create_table("a.t", batch().schema()).await.unwrap().append([batch()]).await.unwrap();
    assert_eq!(lake.create_table("a.t", batch().schema()).await.unwrap_err().kind(), ErrorKind::AlreadyExists);

    lake.rename_table(table.name().unwrap(), "a.u").await.unwrap();
    assert_eq!(lake.load_table("a.t").await.unwrap_err().kind(), ErrorKind::NotFound);
    lake.drop_table("a.u").await.unwrap();
    lake.drop_namespace("a").await.unwrap();

    let registered = lake.register_table("b.t", table.metadata_location().unwrap()).await.unwrap();
    assert_eq!(registered.append([batch()]).await.unwrap().scan().count().await.unwrap(), 4);
}

#[tokio::test]
async fn a_new_table_is_held_to_the_rules_of_a_changed_one() {
    let (_folder, lake) = lake().await;
    for (key, value) in
        [("write.delete.mode", "later"), ("write.parquet.compression-codec", "zip"), ("encryption.key-id", "k")]
    {
        let error = lake.create_table("a.t", batch().schema()).property(key, value).await.unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
    let nested = Type::Struct(StructType::new([Field::optional(3, "x", Type::Int)]));
    let namesakes = Schema::new([Field::optional(1, "s", nested), Field::optional(2, "s.x", Type::Int)]).unwrap();
    let error = lake.create_table("a.t", namesakes).await.unwrap_err();
    assert!(error.to_string().contains("the same full name"), "{error}");
    assert!(lake.list_namespaces().await.unwrap().is_empty());
}
