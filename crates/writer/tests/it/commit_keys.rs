//! Committing a replayed batch once, and looking at the table before each attempt.

use std::sync::{Arc, Mutex};

use sastrugi_catalog::Table;
use sastrugi_spec::{Error, ErrorKind, FormatVersion};
use sastrugi_testkit::CommitFault::LoseReply;
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;

use crate::file_kinds::*;
use crate::fixture::*;

fn was_skipped(table: &Table) -> bool {
    table.last_commit().unwrap().was_skipped()
}

#[tokio::test]
async fn a_replay_is_skipped_without_reading_its_input() {
    let first = NewTable::of_ids().create().await.append([ids([1])]).commit_key("batch 1").await.unwrap();
    let table = first.append([ids([2])]).commit_key("batch 2").await.unwrap();
    assert!(!was_skipped(&table));
    let input = std::iter::from_fn(|| panic!("the input was read"));
    let table = table.append(input).commit_key("batch 1").await.unwrap();
    let commit = table.last_commit().unwrap();
    assert_eq!((commit.was_skipped(), commit.snapshot_id()), (true, Some(head(&first).id())));
    assert_eq!((commit.rows_added(), commit.attempts(), live_ids(&table).await), (0, 0, vec![1, 2]));
}

#[tokio::test]
async fn of_racing_replays_one_commits_and_the_others_remove_their_files() {
    let table = NewTable::of_ids().create().await;
    let replays = (0..4).map(|_| table.append([ids([1])]).commit_key("batch").into_future());
    let tables = futures::future::try_join_all(replays).await.unwrap();
    assert_eq!(tables.iter().filter(|table| !was_skipped(table)).count(), 1);
    assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1], 0));
}

#[tokio::test(start_paused = true)]
async fn a_key_settles_an_unknown_outcome() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    catalog.inject([LoseReply]);
    catalog.fail_loads(5);
    assert_error(table.append([ids([1])]).commit_key("batch").await, ErrorKind::CommitStateUnknown, "snapshot");
    let table = table.append([ids([1])]).commit_key("batch").await.unwrap();
    assert_eq!((was_skipped(&table), live_ids(&table).await, orphans(&table).await.len()), (true, vec![1], 0));
}

#[tokio::test]
async fn a_replay_of_the_very_same_files_is_no_conflict_and_deletes_none() {
    let (stale, [old, ..]) = three_files(FormatVersion::V2).await;
    let new = write(&stale, [ids([3])]).await;
    let change =
        |table: &Table| table.change_files().add(new.clone()).remove([&old]).with_fresh_files().commit_key("k");
    let table = change(&stale).await.unwrap();
    for start in [&stale, &table] {
        assert!(was_skipped(&change(start).await.unwrap()));
    }
    assert!(was_skipped(&table.append_files(new.clone()).commit_key("k").await.unwrap()));
    for start in [&stale, &table] {
        let transaction = start.transaction().await.unwrap();
        let _ = change(&transaction.table()).await.unwrap();
        assert!(was_skipped(&transaction.commit().await.unwrap()));
    }
    assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![3, 11, 12, 21, 22], 0));
}

#[tokio::test]
async fn a_key_counts_only_in_the_history_of_its_branch() {
    let table = NewTable::of_ids().create().await.append([ids([1])]).commit_key("shared").await.unwrap();
    let table = table.append([ids([2])]).branch("audit").commit_key("own").await.unwrap();
    assert!(was_skipped(&table.append([ids([1])]).branch("audit").commit_key("shared").await.unwrap()));
    assert!(!was_skipped(&table.append([ids([2])]).commit_key("own").await.unwrap()));
}

#[tokio::test]
async fn a_transaction_with_a_key_is_skipped_whole() {
    let stale = NewTable::of_ids().create().await;
    let run = async |table: &Table| {
        let transaction = table.transaction().await.unwrap().commit_key("load");
        let _ = transaction.table().append([ids([1])]).await.unwrap().append([ids([2])]).await.unwrap();
        (transaction.is_replay(), transaction.commit().await.unwrap())
    };
    let (_, table) = run(&stale).await;
    assert!(!was_skipped(&table));
    for (start, is_known) in [(&stale, false), (&table, true)] {
        let (is_replay, replayed) = run(start).await;
        assert_eq!((is_replay, was_skipped(&replayed)), (is_known, true));
    }
    assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1, 2], 0));
}

#[tokio::test]
async fn an_operations_key_skips_only_that_part_of_a_transaction() {
    let table = NewTable::of_ids().create().await;
    let transaction = table.transaction().await.unwrap();
    let staged = transaction.table().append([ids([1])]).commit_key("a").await.unwrap();
    let _ = staged.append([ids([2])]).commit_key("b").await.unwrap();
    let _ = table.append([ids([1])]).commit_key("a").await.unwrap();
    let table = transaction.commit().await.unwrap();
    assert_eq!((was_skipped(&table), table.last_commit().unwrap().rows_added()), (false, 1));
    assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1, 2], 0));
}

#[tokio::test]
async fn the_hook_sees_each_head_and_can_fence_a_writer_out() {
    let stale = NewTable::of_ids().create().await;
    let _ = stale.append([ids([1])]).snapshot_property("epoch", "7").await.unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let append = |epoch: u64| {
        let seen = seen.clone();
        stale.append([ids([2])]).before_attempt(move |table| {
            let newest = table.metadata().current_snapshot().and_then(|head| head.summary().count("epoch"));
            seen.lock().unwrap().push(newest);
            async move { if newest > Some(epoch) { Err(Error::new(ErrorKind::Conflict, "fenced")) } else { Ok(()) } }
        })
    };
    assert_conflict(append(6).await, "fenced");
    assert_eq!((live_ids(&stale).await, orphans(&stale).await.len()), (vec![1], 0));
    assert_eq!(live_ids(&append(7).await.unwrap()).await, [1, 2]);
    assert_eq!(*seen.lock().unwrap(), [None, Some(7), None, Some(7)]);
}
