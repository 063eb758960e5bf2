//! Each way in which a commit can go.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind::{self, CommitStateUnknown, Conflict, RetriesExhausted, Unauthorized, Unavailable};
use sastrugi_spec::FormatVersion;
use sastrugi_spec::update::TableUpdate;
use sastrugi_testkit::CommitFault::{Delay, LoseReply, LoseRequest, Refuse, SendTwice};
use sastrugi_testkit::FaultyCatalog;
use sastrugi_writer::TableWriteExt;
use tokio::time::Instant;

use crate::fixture::*;

fn attempts(table: &Table) -> u32 {
    table.last_commit().unwrap().attempts()
}

fn requests(catalog: &FaultyCatalog) -> Vec<Vec<TableUpdate>> {
    catalog.commits().iter().map(|request| request.updates().to_vec()).collect()
}

/// Starts an append of the id 100, and returns once its first request has been answered.
async fn start_append(
    table: &Table,
    catalog: &FaultyCatalog,
) -> impl Future<Output = Result<Table, ErrorKind>> + use<> {
    let earlier = catalog.commits().len();
    let append = tokio::spawn(table.append([ids([100])]).into_future());
    while catalog.commits().len() == earlier {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    async { append.await.unwrap().map_err(|error| error.kind()) }
}

#[tokio::test(start_paused = true)]
async fn a_retry_builds_a_new_list_on_the_new_head_and_reuses_its_manifest() {
    let (stale, catalog) = NewTable::of_ids().create_faulty().await;
    let rival = stale.append([ids([1, 2, 3])]).await.unwrap();
    let table = stale.append([ids([4])]).await.unwrap();

    let snapshots: Vec<_> = requests(&catalog)
        .into_iter()
        .map(|updates| match &updates[0] {
            TableUpdate::AddSnapshot { snapshot } => snapshot.clone(),
            other => panic!("{other:?}"),
        })
        .collect();
    let [_, first, second] = snapshots.as_slice() else { panic!("{snapshots:?}") };
    assert_eq!((first.id(), second.id()), (head(&table).id(), head(&table).id()));
    assert_ne!(first.manifest_list(), second.manifest_list());
    assert_eq!((second.parent_id(), second.sequence_number()), (Some(head(&rival).id()), 2));
    assert_eq!((second.first_row_id(), second.summary().count("total-records")), (Some(3), Some(4)));
    assert!(manifests(&table, second).await[0].path().ends_with("-m0.avro"));
    assert_eq!((ids_on(&table, "main").await, attempts(&table)), (vec![1, 2, 3, 4], 2));
    assert_eq!(orphans(&table).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_landed_is_found_after_a_lost_reply_or_a_conflict_with_itself() {
    for fault in [LoseReply, SendTwice] {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        catalog.inject([fault]);
        let table = table.append([ids([1])]).await.unwrap();
        assert_eq!((ids_on(&table, "main").await, attempts(&table)), (vec![1], 1));
        assert_eq!(orphans(&table).await.len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_request_is_repeated_unchanged_and_lands_once() {
    for fault in [LoseRequest, Delay] {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        catalog.inject([fault]);
        // A delayed request lands after the reload, just ahead of its second copy.
        let network = catalog.clone();
        catalog.before_next_commit(async {});
        catalog.before_next_commit(async move { assert!(network.deliver_delayed().await.iter().all(Result::is_ok)) });
        let table = table.append([ids([1])]).await.unwrap();
        let requests = requests(&catalog);
        assert!(requests.len() == 2 && requests[0] == requests[1], "{requests:?}");
        assert_eq!((ids_on(&table, "main").await, table.metadata().snapshots().len()), (vec![1], 1));
        assert_eq!(orphans(&table).await.len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn another_writer_between_a_lost_reply_and_the_reload_changes_nothing() {
    for (fault, kept_lists) in [(LoseRequest, 1), (LoseReply, 0)] {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        catalog.inject([fault]);
        let append = start_append(&table, &catalog).await;
        let _ = table.refresh().await.unwrap().append([ids([1])]).await.unwrap();
        let table = append.await.unwrap();
        assert_eq!(ids_on(&table, "main").await, [1, 100]);
        assert_eq!(orphans(&table).await.len(), kept_lists, "what an unknown attempt named is never deleted");
    }
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_may_have_been_expired_is_not_committed_again() {
    for expired in [1, 2] {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        let table = table.append([ids([0])]).await.unwrap();
        catalog.inject([LoseReply]);
        let append = start_append(&table, &catalog).await;
        let later = table.refresh().await.unwrap().append([ids([1])]).await.unwrap().append([ids([2])]).await.unwrap();
        let snapshot_ids = later.metadata().snapshots()[1..=expired].iter().map(|snapshot| snapshot.id()).collect();
        let _ = update(&later, [TableUpdate::RemoveSnapshots { snapshot_ids }]).await;
        let _ = append.await.unwrap();
        assert_eq!(ids_on(&table, "main").await, [0, 1, 2, 100]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_keeps_every_file_and_names_the_snapshot() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    catalog.inject([LoseRequest, Refuse(Conflict), Refuse(Unauthorized), Refuse(Unavailable), Refuse(Conflict)]);
    let error = table.append([ids([1])]).await.unwrap_err();
    let_background_work_end().await;
    assert_eq!((error.kind(), orphans(&table).await.len()), (CommitStateUnknown, 3));

    let table = update(&table, requests(&catalog).remove(0)).await;
    assert!(error.to_string().contains(&format!("snapshot {}", head(&table).id())), "{error}");
    assert_eq!(ids_on(&table, "main").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_conflict_that_cannot_be_looked_into_deletes_nothing() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    catalog.inject([SendTwice]);
    catalog.fail_loads(100);
    assert_eq!(table.append([ids([1])]).await.unwrap_err().kind(), CommitStateUnknown);
    catalog.fail_loads(0);
    let_background_work_end().await;
    assert_eq!(ids_on(&table, "main").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_commit_under_way_deletes_nothing() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    catalog.before_next_commit(std::future::pending());
    assert!(tokio::time::timeout(Duration::from_secs(60), table.append([ids([1])])).await.is_err());
    let_background_work_end().await;
    let table = update(&table, requests(&catalog).remove(0)).await;
    assert_eq!(ids_on(&table, "main").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_paces_commits_is_given_half_a_second() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    catalog.inject([Refuse(Conflict), LoseRequest]);
    let times = Arc::new(Mutex::new(Vec::new()));
    for times in [(); 3].map(|()| times.clone()) {
        catalog.before_next_commit(async move { times.lock().unwrap().push(Instant::now()) });
    }
    let table = table.append([ids([1])]).await.unwrap();
    let times = times.lock().unwrap().clone();
    assert!(times.len() == 3 && times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_millis(500)));
    assert_eq!(ids_on(&table, "main").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_commit_removes_its_files() {
    for (answer, reported, sent) in [
        (Unauthorized, Unauthorized, 1),
        (ErrorKind::InvalidInput, ErrorKind::InvalidInput, 1),
        (Unavailable, Unavailable, 5),
        (Conflict, RetriesExhausted, 5),
    ] {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        catalog.inject([Refuse(answer); 10]);
        assert_eq!(table.append([ids([1])]).await.unwrap_err().kind(), reported);
        assert_eq!((requests(&catalog).len(), stored_files(&table).await.len()), (sent, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_sequence_number_is_rebased_however_it_is_refused() {
    for answer in [Conflict, ErrorKind::InvalidInput] {
        let (stale, catalog) = NewTable::of_ids().create_faulty().await;
        let _ = stale.append([ids([1])]).branch("other").await.unwrap();
        catalog.inject([Refuse(answer)]);
        let table = stale.append([ids([2])]).await.unwrap();
        assert_eq!((head(&table).sequence_number(), head(&table).first_row_id()), (2, Some(1)));
        assert_eq!(ids_on(&table, "main").await, [2]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_during_the_commit_gives_the_files_a_real_sequence_number() {
    let stale = NewTable::of_ids().version(FormatVersion::V1).create().await;
    let _ = update(&stale, [TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    let table = stale.append([ids([1])]).await.unwrap();
    let entry = entries(&table, head(&table)).await.remove(0);
    assert_eq!((entry.sequence_number(), entry.data_file().first_row_id()), (1, Some(0)));
    assert_eq!(orphans(&table).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_commit_never_lands_on_another_table_of_the_same_name() {
    let table = NewTable::of_ids().create().await;
    let _ = edit(&table, |json| json["table-uuid"] = "f79c3e09-677c-4bbd-a479-3f349cb785e7".into()).await;
    let error = table.append([ids([1])]).await.unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("uuid"), "{error}");
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn racing_appends_all_land_once_with_default_settings() {
    let table = NewTable::of_ids().with("commit.manifest.min-count-to-merge", 10).create().await;
    let writers = (0..16).map(|writer| {
        let mut table = table.clone();
        tokio::spawn(async move {
            for round in 0..4 {
                table = table.append([ids([writer * 4 + round])]).await.unwrap();
            }
        })
    });
    futures::future::try_join_all(writers).await.unwrap();

    let table = table.refresh().await.unwrap();
    assert_eq!((ids_on(&table, "main").await, table.metadata().snapshots().len()), ((0..64).collect(), 64));
    let entries = entries(&table, head(&table)).await;
    let row_ids: std::collections::HashSet<_> = entries.iter().filter_map(|it| it.data_file().first_row_id()).collect();
    assert_eq!((row_ids.len(), orphans(&table).await.len()), (64, 0));
}

#[tokio::test(start_paused = true)]
async fn a_table_can_forbid_retries() {
    let stale = NewTable::of_ids().with("commit.retry.num-retries", 0).create().await;
    let _ = stale.append([ids([1])]).await.unwrap();
    assert_eq!(stale.append([ids([2])]).await.unwrap_err().kind(), RetriesExhausted);
    assert_eq!(orphans(&stale).await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_append_lands_although_the_head_that_it_knew_has_expired() {
    let first = NewTable::of_ids().create().await.append([ids([1])]).await.unwrap();
    // Loaded apart, so that it has no manifest list in its cache.
    let stale = Table::load(first.catalog().unwrap().clone(), first.name().unwrap()).await.unwrap();
    let second = first.append([ids([2])]).await.unwrap();
    let _ = update(&second, [TableUpdate::RemoveSnapshots { snapshot_ids: vec![head(&first).id()] }]).await;
    first.storage().delete(head(&first).manifest_list().unwrap()).await.unwrap();
    let table = stale.append([ids([3])]).await.unwrap();
    assert_eq!((ids_on(&table, "main").await, orphans(&table).await.len()), (vec![1, 2, 3], 0));
}
