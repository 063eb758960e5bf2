//! Planning and reading as separate steps.

use std::num::NonZeroU64;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::{FormatVersion, ScanTask};
use sastrugi_storage::Storage;

use crate::fixture::*;
use crate::row;

async fn plan(scan: Scan) -> Vec<ScanTask> {
    scan.plan().await.unwrap().try_collect().await.unwrap()
}

async fn read_all(reader: &TaskReader, tasks: Vec<ScanTask>) -> Vec<Row> {
    let schema = tasks[0].projection().clone();
    rows_of(&stream::iter(tasks).flat_map(|task| reader.read(task)).try_collect::<Vec<_>>().await.unwrap(), &schema)
}

#[tokio::test]
async fn serialised_tasks_read_the_same_rows_and_still_share_their_deletes() {
    let mut fixture = Fixture::with(schema("id long, x double, p double"), FormatVersion::V3, "p").await;
    let mut files = Vec::new();
    for start in [0i64, 10] {
        let rows: Vec<Row> = (start..start + 5).map(|id| row![id, (id as f64 / 10.0), (f64::NAN)]).collect();
        files.push(fixture.add(fixture.in_partition(fixture.data(&rows).await, row![(f64::NAN)])).await);
    }
    fixture.add(fixture.vectors(&[(&files[1], vec![0])]).await.remove(0)).await;
    fixture
        .add(fixture.in_partition(fixture.equality_deletes(&[1], &[1], &numbered([2, 12])).await, row![(f64::NAN)]))
        .await;
    let scan =
        fixture.scan().select(["id", "p", "_row_id", "_partition"]).filter("x NOT IN (0.1, 'Infinity') AND isnan(p)");

    let sent = plan(scan.clone()).await.into_iter().map(|task| serde_json::to_string(&task).unwrap());
    let reader = TaskReader::new(Storage::default());
    let found = read_all(&reader, sent.map(|json| serde_json::from_str(&json).unwrap()).collect()).await;
    assert_eq!(first_column(&found), [0, 3, 4, 11, 13, 14]);
    assert_eq!((found, reader.metrics().delete_files_read()), (rows(scan).await, 2));
}

#[tokio::test]
async fn a_task_of_an_unknown_version_is_refused() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered([1])).await;
    let json = serde_json::to_string(&plan(fixture.scan()).await[0]).unwrap();
    let later = json.replace("\"version\":1", "\"version\":2").replace("\"parquet\"", "\"vortex\"");
    assert!(
        serde_json::from_str::<ScanTask>(&later).unwrap_err().to_string().contains("task version 2 is not supported")
    );
}

#[tokio::test]
async fn splits_of_any_size_return_each_row_once_at_its_true_position() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let stored = batch(&fixture.schema(), &numbered(0..1000));
    let file = fixture.add(fixture.parquet(&stored, layout(100, 100)).await).await;
    fixture
        .add(fixture.parquet(&stored, layout(100, 100)).await.split_offsets([4, 3000, 3001, 7000]).file_size(8000))
        .await;
    fixture.add(fixture.position_deletes(&[(&file, 555)]).await).await;
    let reader = TaskReader::new(Storage::default());
    for (task, deleted) in plan(fixture.scan().select(["id", "_pos"])).await.into_iter().zip([555, -1]) {
        let expected: Vec<Row> = (0..1000i64).filter(|id| *id != deleted).map(|id| row![id, id]).collect();
        for size in [300, 2500, u64::MAX] {
            let splits: Vec<ScanTask> = task.split(NonZeroU64::new(size).unwrap()).collect();
            assert_eq!(splits.len() > 1, size < u64::MAX);
            let again = splits.iter().flat_map(|split| split.split(NonZeroU64::new(size / 2).unwrap())).collect();
            assert_eq!(read_all(&reader, again).await, expected);
            assert_eq!(read_all(&reader, splits).await, expected);
        }
    }
}

#[tokio::test]
async fn a_callers_selection_is_combined_with_the_filter_and_the_deletes() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let file =
        fixture.add(fixture.parquet(&batch(&fixture.schema(), &numbered(0..9000)), layout(3000, 200)).await).await;
    fixture.add(fixture.position_deletes(&[(&file, 8001)]).await).await;
    let (task, reader) = (plan(fixture.scan().filter("id <> 2")).await.remove(0), TaskReader::new(Storage::default()));
    let batches: Vec<_> =
        reader.read_rows(task, [8000..8003, 1..3, 2..4, 5..5, 8999..u64::MAX]).try_collect().await.unwrap();
    assert_eq!(rows_of(&batches, &fixture.schema()), numbered([1, 3, 8000, 8002, 8999]));
    assert_eq!((reader.metrics().row_groups_read(), reader.metrics().row_groups_skipped()), (2, 1));
}

#[tokio::test]
async fn reading_a_task_spawns_nothing() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add(fixture.parquet(&batch(&fixture.schema(), &numbered(0..30)), layout(10, 10)).await).await;
    let mut batches = TaskReader::new(Storage::default()).read(plan(fixture.scan()).await.remove(0));
    for _ in 0..3 {
        batches.next().await.unwrap().unwrap();
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    }
}

#[tokio::test]
async fn a_task_that_is_no_longer_polled_holds_up_no_task_that_shares_its_deletes() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered([1, 2])).await;
    fixture.add_rows(&numbered([1, 3])).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([1])).await).await;
    let (mut tasks, reader) = (plan(fixture.scan()).await, TaskReader::new(Storage::default()));
    let mut paused = reader.read(tasks.remove(0));
    let _ = futures::poll!(paused.next());
    assert_eq!(read_all(&reader, tasks).await, numbered([3]));
}
