use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use sastrugi_catalog::Table;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::FileContent::PositionDeletes;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_writer::{Isolation, TableWriteExt, Transaction, Update};

use super::shop::*;
use crate::fixture::{head, noise, orphans, shared, update};

/// Appends a digit to `n`, so that the order of updates shows.
fn add_digit(table: &Table, filter: String, digit: i64) -> Update {
    table.update(filter).compute(move |rows| {
        let longer: Int64Array = rows["n"].as_primitive::<Int64Type>().unary(|n| n * 10 + digit);
        Ok(RecordBatch::try_from_iter([("n", shared(longer))])?)
    })
}

#[tokio::test]
async fn delete_and_update_plan_again_after_a_commit_to_the_same_file() {
    for style in STYLES {
        for isolation in [Isolation::Serializable, Isolation::Snapshot] {
            let stale = filled(shop(style), &["1 us 1, 2 us 2, 3 us 3, 4 us 4"]).await;
            let _rival = stale.delete("id = 1").await.unwrap();
            let _rival = stale.delete("id = 2").isolation(isolation).await.unwrap();
            let table = add_digit(&stale, "id < 4".into(), 7).isolation(isolation).await.unwrap();
            assert_eq!((content(&table).await.as_str(), affected(&table)), ("3 us 37, 4 us 4", (0, 1, 0)), "{style:?}");
            assert!(live(&table, PositionDeletes).await.len() <= 1 || style.0 == V2);
            assert!(orphans(&table).await.is_empty());
        }
    }
}

#[tokio::test]
async fn isolation_level_decides_about_rows_added_meanwhile() {
    for (level, expected) in [("serializable", "2 eu 2"), ("snapshot", "2 eu 2, 3 us 3")] {
        let stale = filled(shop((V3, MERGE)).with("write.delete.isolation-level", level), &["1 us 1, 2 eu 2"]).await;
        let _rival = stale.append([rows("3 us 3")]).await.unwrap();
        assert_eq!(content(&stale.delete("region = 'us'").await.unwrap()).await, expected);
    }
}

#[tokio::test]
async fn merge_conflicts_with_an_insert_of_its_key_but_not_of_another() {
    let stale = filled(shop((V2, MERGE)), &["1 us 1"]).await;
    let table = stale.append([rows("5 us 5")]).await.unwrap();
    assert_refused(&table, stale.merge([rows("5 eu 0")], ["id"]).await, ErrorKind::Conflict, "added rows").await;
    let table = stale.merge([rows("1 eu 0, 9 eu 0")], ["id"]).await.unwrap();
    assert_eq!(content(&table).await, "1 eu 0, 5 us 5, 9 eu 0");
}

#[tokio::test]
async fn planning_again_ends_at_the_retry_limit_or_at_a_hook_s_refusal() {
    let stale = filled(shop((V3, MERGE)).with("commit.retry.num-retries", 1), &["1 us 1, 2 us 2"]).await;
    let fenced = stale.delete("id = 1").before_attempt(async |_| Err(Error::new(ErrorKind::Conflict, "fenced")));
    assert_refused(&stale, fenced.await, ErrorKind::Conflict, "fenced").await;

    let rival = async |table: Table| table.append([rows("1 us 1")]).await.map(drop);
    let error = stale.delete("id = 1").before_attempt(rival).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RetriesExhausted, "{error}");
    assert!(orphans(&stale).await.is_empty());
}

#[tokio::test]
async fn operation_with_a_commit_key_takes_effect_once() {
    let stale = filled(shop((V3, MERGE)), &["1 us 1, 2 us 2"]).await;
    let table = add_digit(&stale, "id = 1".into(), 5).commit_key("job").await.unwrap();
    for table in [table, stale] {
        let table = add_digit(&table, "id = 1".into(), 5).commit_key("job").await.unwrap();
        assert!(table.last_commit().unwrap().was_skipped());
        assert_eq!(content(&table).await, "1 us 15, 2 us 2");
        assert!(orphans(&table).await.is_empty());
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Delete(i64),
    Update(i64, i64),
    Merge(i64, i64),
}

impl Step {
    async fn run(self, table: Table) -> Result<Table> {
        match self {
            Self::Delete(id) => table.delete(format!("id = {id}")).await,
            Self::Update(id, digit) => add_digit(&table, format!("id BETWEEN {id} AND {}", id + 2), digit).await,
            Self::Merge(id, n) => table.merge([rows(&format!("{id} us {n}, {} us {n}", id + 3))], ["id"]).await,
        }
    }

    fn apply(self, model: &mut BTreeMap<i64, i64>) {
        match self {
            Self::Delete(id) => drop(model.remove(&id)),
            Self::Update(id, digit) => model.range_mut(id..=id + 2).for_each(|(_, n)| *n = *n * 10 + digit),
            Self::Merge(id, n) => model.extend([(id, n), (id + 3, n)]),
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_operations_equal_running_them_in_the_order_of_their_commits() {
    for (seed, style) in (0..).zip(STYLES) {
        let table = shop(style).with("commit.retry.min-wait-ms", 2);
        let table = filled(table, &["0 us 1, 1 us 1, 2 us 1", "3 us 1, 4 us 1, 5 us 1"]).await;
        let running = (1..=7).map(|number| {
            let id = noise(seed * 10 + number).rem_euclid(6);
            let step = [Step::Delete(id), Step::Update(id, number), Step::Merge(id, number)][number as usize % 3];
            let task = tokio::spawn(step.run(table.clone()));
            async move { (step, task.await.unwrap()) }
        });
        let mut committed = Vec::new();
        for (step, outcome) in futures::future::join_all(running).await {
            match outcome {
                Ok(after) => committed.push((after.last_commit().unwrap().snapshot_id().unwrap(), step)),
                Err(error) => {
                    assert!(matches!((step, error.kind()), (Step::Merge(..), ErrorKind::Conflict)), "{error}")
                }
            }
        }
        let table = table.refresh().await.unwrap();
        let newest_first: Vec<_> = table.metadata().ancestors(head(&table).id()).map(|it| it.id()).collect();
        committed.sort_by_key(|(id, _)| newest_first.iter().position(|it| it == id).unwrap());
        let mut model: BTreeMap<_, _> = (0..6).map(|id| (id, 1)).collect();
        committed.iter().rev().for_each(|(_, step)| step.apply(&mut model));
        let expected: Vec<_> = model.iter().map(|(id, n)| format!("{id} us {n}")).collect();
        assert_eq!(content(&table).await, expected.join(", "), "{style:?} {committed:?}");
        assert!(orphans(&table).await.is_empty());
    }
}

#[tokio::test]
async fn operations_in_a_transaction_see_each_other_and_land_after_a_rival() {
    // There the rival takes the row ids of a file that the transaction writes and then rewrites, which is a conflict.
    for style in STYLES.into_iter().filter(|style| *style != (V3, COPY)) {
        let table = filled(shop(style), &["1 us 1, 2 us 2, 3 us 3, 4 us 4"]).await;
        let transaction = Transaction::begin(&table).await.unwrap();
        let staged = transaction.table().delete("id = 1").await.unwrap();
        let staged = staged.merge([rows("2 eu 0")], ["id"]).await.unwrap();
        let _staged = staged.delete("id = 3").await.unwrap();
        let _rival = table.append([rows("9 us 9")]).await.unwrap();
        match transaction.commit().await {
            Ok(table) => {
                assert_eq!((content(&table).await.as_str(), affected(&table)), ("2 eu 0, 4 us 4, 9 us 9", (0, 1, 2)))
            }
            Err(error) => panic!("{style:?}: {error}"),
        }
        assert!(orphans(&table).await.is_empty());
    }
}

#[tokio::test]
async fn delete_plans_again_after_an_upgrade() {
    let stale = filled(shop((V2, MERGE)), &["1 us 1, 2 us 2"]).await;
    let _rival = update(&stale, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
    let table = stale.delete("id = 1").await.unwrap();
    assert_eq!(content(&table).await, "2 us 2");
    assert!(live(&table, PositionDeletes).await[0].is_deletion_vector());
    assert!(orphans(&table).await.is_empty());
}
