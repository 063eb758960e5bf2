//! Each branch of an unknown outcome, for each kind of commit.

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind::{CommitStateUnknown, Conflict};
use sastrugi_spec::{Result, Type};
use sastrugi_testkit::CommitFault::{Delay, LoseReply, LoseRequest, Refuse, SendTwice};
use sastrugi_testkit::{CommitFault, FaultyCatalog, assert_error};
use sastrugi_writer::{Isolation, Rollback, TableWriteExt, Transaction, UpdateProperties, UpdateRefs, UpdateSchema};

use crate::file_kinds::*;
use crate::fixture::*;
use crate::transactions::{appending, sibling};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Exchanges the id 1 for 100.
    Data,
    /// Adds the column `ours`.
    Schema,
    /// Does both.
    Transaction,
    /// Does both, and appends to a second table.
    TwoTables,
}

const KINDS: [Kind; 4] = [Kind::Data, Kind::Schema, Kind::Transaction, Kind::TwoTables];

struct Scene {
    kind: Kind,
    table: Table,
    other: Table,
    catalog: std::sync::Arc<FaultyCatalog>,
}

impl Scene {
    async fn new(kind: Kind) -> Self {
        let (table, catalog) = NewTable::of_ids().create_faulty().await;
        let other = Table::create(catalog.clone(), sibling(&table).with_location("memory://elsewhere")).await.unwrap();
        Self { kind, table: table.append([ids([1])]).await.unwrap(), other, catalog }
    }

    /// Prepares the commit, which is sent when the future is polled.
    async fn commit(&self) -> BoxFuture<'static, Result<Table>> {
        let (old, new) = (live(&self.table).await.remove(0).into_data_file(), write(&self.table, [ids([100])]).await);
        let exchange = |table: &Table| {
            table.change_files().remove([&old]).add(new.clone()).with_fresh_files().isolation(Isolation::Snapshot)
        };
        let add_column = |table: &Table| UpdateSchema::new(table).add_column("ours", Type::Int);
        match self.kind {
            Kind::Data => exchange(&self.table).into_future(),
            Kind::Schema => {
                self.table.storage().delete(new[0].path()).await.unwrap();
                add_column(&self.table).into_future()
            }
            Kind::Transaction | Kind::TwoTables => {
                let mut all = vec![self.table.transaction().await.unwrap()];
                let _ = add_column(&exchange(&all[0].table()).await.unwrap()).await.unwrap();
                if self.kind == Kind::TwoTables {
                    all.push(appending(&self.other, 7).await);
                }
                Transaction::commit_all(all).map_ok(|mut tables| tables.remove(0)).boxed()
            }
        }
    }

    /// Appends the id 2, and adds the column `theirs`.
    async fn rival(table: Table) {
        let table = table.refresh().await.unwrap().append([ids([2])]).await.unwrap();
        let _ = UpdateSchema::new(&table).add_column("theirs", Type::Int).await.unwrap();
    }

    /// Returns how many files no snapshot names. It panics if one that is named is missing.
    async fn assert_landed_once(&self, with_rival: bool) -> usize {
        let (table, kind, rivals) = (self.table.refresh().await.unwrap(), self.kind, usize::from(with_rival));
        let mut expected = Vec::from_iter([if kind == Kind::Schema { 1 } else { 100 }, 2].into_iter().take(1 + rivals));
        expected.sort_unstable();
        assert_eq!(live_ids(&table).await, expected, "{kind:?}");
        let metadata = table.metadata();
        assert_eq!(metadata.snapshots().len(), 1 + rivals + usize::from(kind != Kind::Schema), "{kind:?}");
        assert_eq!(metadata.current_schema().fields().len(), 1 + rivals + usize::from(kind != Kind::Data), "{kind:?}");
        assert_eq!(ids_on(&self.other, "main").await, Vec::from_iter((kind == Kind::TwoTables).then_some(7)));
        orphans(&table).await.len()
    }
}

/// Sends `commit` into `fault`, and runs `meanwhile` between the lost reply and the reload.
async fn interleave(
    catalog: &FaultyCatalog,
    fault: CommitFault,
    commit: impl IntoFuture<Output = Result<Table>, IntoFuture: Send + 'static>,
    meanwhile: impl Future<Output = ()>,
) -> Result<Table> {
    let earlier = catalog.commits().len();
    catalog.inject([fault]);
    let commit = tokio::spawn(commit.into_future());
    while catalog.commits().len() == earlier {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    meanwhile.await;
    commit.await.unwrap()
}

fn attempts(outcome: Result<Table>) -> u32 {
    outcome.unwrap().last_commit().unwrap().attempts()
}

#[tokio::test(start_paused = true)]
async fn applied_with_the_reply_lost_or_not_applied_lands_once() {
    for (fault, expected_attempts) in [(LoseReply, 1), (SendTwice, 1), (LoseRequest, 2), (Refuse(Conflict), 2)] {
        for kind in KINDS {
            let scene = Scene::new(kind).await;
            let commit = scene.commit().await;
            scene.catalog.inject([fault]);
            assert_eq!(attempts(commit.await), expected_attempts, "{kind:?} {fault:?}");
            assert_eq!(scene.assert_landed_once(false).await, 0);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn applied_after_our_reload_lands_once() {
    for kind in KINDS {
        let scene = Scene::new(kind).await;
        let (commit, network) = (scene.commit().await, scene.catalog.clone());
        scene.catalog.inject([Delay]);
        scene.catalog.before_next_commit(async {});
        scene.catalog.before_next_commit(async move { assert!(network.deliver_delayed().await[0].is_ok()) });
        assert_eq!(attempts(commit.await), 2, "{kind:?}");
        assert_eq!(scene.assert_landed_once(false).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn another_writer_in_between_neither_doubles_nor_hides_a_commit() {
    for (fault, expected_attempts) in [(LoseReply, 1), (LoseRequest, 2), (Delay, 2)] {
        for kind in KINDS {
            let scene = Scene::new(kind).await;
            let outcome = interleave(&scene.catalog, fault, scene.commit().await, Scene::rival(scene.table.clone()));
            assert_eq!(attempts(outcome.await), expected_attempts, "{kind:?} {fault:?}");
            assert!(scene.catalog.deliver_delayed().await.iter().all(Result::is_err), "the first copy came too late");
            scene.assert_landed_once(true).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_lands_after_we_gave_up_finds_all_its_files() {
    for kind in KINDS {
        let scene = Scene::new(kind).await;
        let commit = scene.commit().await;
        scene.catalog.inject([Delay; 5]);
        assert_error(commit.await, CommitStateUnknown, "look for");
        let_background_work_end().await;
        let landed: Vec<_> = scene.catalog.deliver_delayed().await.iter().map(Result::is_ok).collect();
        assert_eq!(landed, [true, false, false, false, false]);
        assert_eq!(scene.assert_landed_once(false).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_dropped_under_way_keeps_its_files() {
    for kind in KINDS {
        let scene = Scene::new(kind).await;
        let commit = scene.commit().await;
        scene.catalog.inject([Delay]);
        assert!(tokio::time::timeout(Duration::from_millis(400), commit).await.is_err());
        let_background_work_end().await;
        assert!(scene.catalog.deliver_delayed().await[0].is_ok());
        scene.assert_landed_once(false).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_table_is_created_once_whatever_is_lost() {
    for fault in [LoseReply, LoseRequest, SendTwice, Refuse(Conflict)] {
        let (first, catalog) = NewTable::of_ids().create_faulty().await;
        let transaction = Transaction::create(catalog.clone(), sibling(&first)).await.unwrap();
        let _ = transaction.table().append([ids([1])]).await.unwrap();
        catalog.inject([fault]);
        let table = transaction.commit().await.unwrap();
        assert!(table.metadata_location().is_some());
        assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1], 0), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_that_landed_is_not_repeated_over_a_later_append() {
    let Scene { table: first, catalog, .. } = Scene::new(Kind::Data).await;
    let table = first.append([ids([5])]).await.unwrap();
    let rollback = Rollback::new(&table, head(&first).id());
    assert_eq!(attempts(interleave(&catalog, LoseReply, rollback, Scene::rival(table.clone())).await), 1);
    assert_eq!(live_ids(&table).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_may_have_been_undone_is_unknown() {
    let Scene { table: first, catalog, .. } = Scene::new(Kind::Data).await;
    let table = first.append([ids([5])]).await.unwrap();
    let tag = UpdateRefs::new(&table).create_tag("v1", head(&first).id());
    let move_tag = async {
        let _ = UpdateRefs::new(&table.refresh().await.unwrap()).replace_tag("v1", head(&table).id()).await.unwrap();
    };
    assert_error(interleave(&catalog, LoseReply, tag, move_tag).await, CommitStateUnknown, "db.t");
}

#[tokio::test(start_paused = true)]
async fn a_change_that_landed_and_was_partly_undone_is_not_reported_as_refused() {
    let Scene { table, catalog, .. } = Scene::new(Kind::Data).await;
    let transaction = Transaction::begin(&table).await.unwrap();
    let staged = transaction.table().update_schema().add_column("new", Type::Int).await.unwrap();
    drop(staged.update_spec().add_field("new").await.unwrap());
    // The first reload fails, which leaves time to take the partition field away again.
    catalog.fail_loads(1);
    let undo = async { drop(table.refresh().await.unwrap().update_spec().remove_field("new").await.unwrap()) };
    assert_error(interleave(&catalog, SendTwice, transaction.commit(), undo).await, CommitStateUnknown, "db.t");
}

#[tokio::test(start_paused = true)]
async fn a_property_is_found_after_a_lost_reply_and_sent_again_after_a_lost_request() {
    for (fault, expected_attempts) in [(LoseReply, 1), (LoseRequest, 2)] {
        let Scene { table, catalog, .. } = Scene::new(Kind::Data).await;
        let set = UpdateProperties::new(&table).set("k", "v");
        assert_eq!(attempts(interleave(&catalog, fault, set, Scene::rival(table.clone())).await), expected_attempts);
        assert_eq!(table.refresh().await.unwrap().metadata().property("k"), Some("v"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_return_to_earlier_identifier_fields_is_sent_again() {
    let key = sastrugi_spec::Field::required(1, "id", Type::Long);
    let (table, catalog) = NewTable::of([key]).create_faulty().await;
    let table = UpdateSchema::new(&table).set_identifier_fields(["id"]).await.unwrap();
    catalog.inject([LoseRequest]);
    assert_eq!(attempts(UpdateSchema::new(&table).set_identifier_fields([""; 0]).await), 2);
    assert_eq!(table.refresh().await.unwrap().metadata().current_schema().identifier_field_ids(), []);
}
