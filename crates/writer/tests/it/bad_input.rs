//! Writes that must not go through, and must leave nothing behind.

use std::time::Duration;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::ArrowError;
use futures::{StreamExt, stream};
use sastrugi_spec::{Error, ErrorKind};
use sastrugi_writer::{DataWriter, TableWriteExt};

use crate::fixture::*;

/// Enough rows that files are complete before the input ends.
fn many_ids() -> impl Iterator<Item = RecordBatch> + Send {
    (0..20).map(|batch| ids((batch * 8000..(batch + 1) * 8000).map(noise)))
}

fn small_files() -> NewTable {
    NewTable::of_ids().with("write.target-file-size-bytes", 50_000)
}

fn null_id() -> RecordBatch {
    RecordBatch::try_from_iter([("id", shared(Int64Array::from(vec![Some(1), None])))]).unwrap()
}

#[tokio::test]
async fn a_bad_row_is_named_across_batches_and_nothing_is_left() {
    let table = small_files().create().await;
    let batches = many_ids().chain([null_id()]).chain(many_ids()).chain([null_id()]);
    let error = table.append(batches).memory_budget(0).await.unwrap_err();
    let expected = "cannot append to db.t: column id: row 160002: the value is null, but the column is required";
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::InvalidInput, expected));
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test]
async fn a_failing_stream_commits_nothing_and_keeps_its_error() {
    let table = small_files().create().await;
    let ours = many_ids().map(Ok).chain([Err(Error::corrupt("torn"))]);
    let error = table.append_stream(stream::iter(ours)).memory_budget(0).await.unwrap_err();
    assert_eq!((error.kind(), stored_files(&table).await.len()), (ErrorKind::CorruptFile, 0));

    let error = table.append_stream(stream::iter([Err(ArrowError::CsvError("line 3".into()))])).await.unwrap_err();
    assert!(error.to_string().contains("line 3"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_append_removes_its_files() {
    let table = small_files().create().await;
    let stalled = stream::iter(many_ids().map(Ok::<_, Error>)).chain(stream::pending());
    let mut append = table.append_stream(stalled).memory_budget(0).into_future();
    assert!(tokio::time::timeout(Duration::from_secs(60), &mut append).await.is_err());
    assert!(!stored_files(&table).await.is_empty());
    drop(append);
    let_background_work_end().await;
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_writer_dropped_while_it_encodes_removes_its_files() {
    let table = small_files().create().await;
    let mut writer = DataWriter::new(&table).memory_budget(0);
    for batch in many_ids() {
        writer.write(batch).await.unwrap();
    }
    drop(writer);
    let_background_work_end().await;
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test]
async fn a_wrong_column_is_reported_at_once_and_the_writer_stays_failed() {
    let table = NewTable::of_ids().create().await;
    let mut writer = DataWriter::new(&table);
    writer.write(ids([1])).await.unwrap();
    let misnamed = RecordBatch::try_from_iter([("ID", ids([2]).column(0).clone())]).unwrap();
    let error = writer.write(misnamed).await.unwrap_err();
    assert!(error.to_string().ends_with("column ID: the table has no such column; did you mean \"id\"?"), "{error}");
    assert!(writer.write(ids([3])).await.is_err());
    assert_eq!(writer.finish().await.unwrap_err().to_string(), error.to_string());
}

#[tokio::test]
async fn a_write_dropped_halfway_cannot_be_finished_with_fewer_rows() {
    let table = NewTable::of_ids().create().await;
    let mut writer = DataWriter::new(&table).memory_budget(0);
    assert!(futures::FutureExt::now_or_never(writer.write(ids(0..200_000))).is_none());
    assert!(writer.finish().await.unwrap_err().to_string().contains("dropped"));
}

#[tokio::test]
async fn unknown_transforms_and_encrypted_tables_are_refused_by_name() {
    type Edit = fn(&mut serde_json::Value);
    let edits: [(Edit, &str); 2] = [
        (|json| json["partition-specs"][0]["fields"][0]["transform"] = "zorder".into(), "zorder"),
        (|json| json["properties"] = serde_json::json!({ "encryption.key-id": "k" }), "encrypt"),
    ];
    for (change, name) in edits {
        let table = NewTable::of_ids().partitioned("id").create().await;
        let table = edit(&table, change).await;
        let errors = [table.append([ids([1])]).await.unwrap_err(), DataWriter::new(&table).finish().await.unwrap_err()];
        for error in errors {
            assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(name), "{error}");
        }
        assert_eq!(stored_files(&table).await.len(), 0);
    }
}

#[tokio::test]
async fn a_property_that_cannot_be_read_is_named() {
    for (key, value) in [
        ("write.parquet.compression-codec", "lzo"),
        ("write.parquet.compression-level", "99"),
        ("write.parquet.row-group-limit", "0"),
        ("write.target-file-size-bytes", "1GB"),
        ("write.parquet.bloom-filter-fpp.column.id", "1"),
        ("write.metadata.metrics.column.id", "truncate(0)"),
        ("commit.manifest-merge.enabled", "yes"),
        ("commit.retry.num-retries", "-1"),
    ] {
        let table = NewTable::of_ids().with("write.parquet.bloom-filter-enabled.column.id", true).with(key, value);
        let error = table.create().await.append([ids([1])]).await.unwrap_err();
        assert!(error.to_string().contains(&format!("the property {key} must be")), "{error}");
    }
}

#[tokio::test]
async fn a_failure_of_storage_names_the_file_and_removes_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let obstacle = folder.path().join("a file");
    std::fs::write(&obstacle, "").unwrap();
    for key in ["write.data.path", "write.metadata.path"] {
        let table = NewTable::of_ids().create().await;
        let table = edit(&table, |json| json["properties"] = serde_json::json!({ key: obstacle })).await;
        let error = table.append([ids([1])]).await.unwrap_err();
        assert!(error.file().is_some_and(|file| file.contains("a file/")), "{error}");
        assert_eq!(stored_files(&table).await.len(), 0);
    }
}
