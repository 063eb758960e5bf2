use futures::future::join_all;
use sastrugi_catalog::{CommitRequest, Table};
use sastrugi_spec::ErrorKind::{Conflict, InvalidInput, NotFound};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, SchemaId, SortOrder, Type};

use super::{Feature, Subject, append, append_updates, assert_fails, commit, set};

pub async fn commit_is_seen_by_the_next_load(subject: &Subject) {
    let before = subject.create("t").await;
    let after = commit(&before, [append_updates(before.metadata()), vec![set("a", "1")]].concat()).await.unwrap();
    assert_eq!(before.metadata().current_snapshot(), None);
    assert_ne!(after.metadata_location(), before.metadata_location());

    let loaded = subject.load(&subject.name("t")).await.unwrap();
    let metadata = loaded.metadata();
    assert_eq!(metadata, after.metadata());
    assert_eq!(metadata.property("a"), Some("1"));
    assert_eq!(metadata.snapshot_log()[0].snapshot_id(), metadata.current_snapshot().unwrap().id());
    assert_eq!(Some(metadata.metadata_log()[0].path()), before.metadata_location());
}

pub async fn failed_requirement_is_a_conflict_and_changes_nothing(subject: &Subject) {
    let empty = subject.create("t").await;
    let first = append(&empty).await.unwrap();
    assert_fails(append(&empty).await, Conflict);
    let second = append(&first).await.unwrap();
    assert_fails(append(&first).await, Conflict);
    let other_schema = TableRequirement::AssertCurrentSchemaId { current_schema_id: SchemaId(5) };
    assert_fails(second.commit(vec![other_schema], vec![set("a", "1")]).await, Conflict);
    assert_eq!(empty.refresh().await.unwrap().metadata_location(), second.metadata_location());
}

pub async fn stale_base_is_no_conflict_while_requirements_hold(subject: &Subject) {
    let stale = subject.create("t").await;
    let changed = commit(&stale, vec![set("a", "1")]).await.unwrap();
    let both = append(&stale).await.unwrap();
    assert_eq!(both.metadata().property("a"), Some("1"));
    assert_eq!(both.metadata().snapshots().len(), 1);
    assert_eq!(Some(both.metadata().metadata_log()[1].path()), changed.metadata_location());
}

pub async fn invalid_update_takes_the_whole_commit_with_it(subject: &Subject) {
    let table = subject.create("t").await;
    let updates = vec![set("a", "1"), TableUpdate::SetCurrentSchema { schema_id: SchemaId(9) }];
    assert_fails(commit(&table, updates).await, InvalidInput);
    assert_eq!(table.refresh().await.unwrap().metadata(), table.metadata());
}

pub async fn schema_spec_and_order_change_in_one_commit(subject: &Subject) {
    let table = subject.create("t").await;
    let columns = table.metadata().current_schema().fields().iter().cloned();
    let schema = Schema::new(columns.chain([Field::optional(3, "region", Type::String)])).unwrap().with_id(1);
    let last = TableUpdate::LAST_ADDED;
    let updates = vec![
        TableUpdate::AddSchema { schema: schema.clone() },
        TableUpdate::SetCurrentSchema { schema_id: last.into() },
        TableUpdate::AddSpec { spec: PartitionSpec::parse("region", &schema).unwrap().with_id(1) },
        TableUpdate::SetDefaultSpec { spec_id: last.into() },
        TableUpdate::AddSortOrder { sort_order: SortOrder::parse("region", &schema).unwrap() },
        TableUpdate::SetDefaultSortOrder { sort_order_id: last.into() },
    ];
    let changed = commit(&table, updates.clone()).await.unwrap();
    let metadata = changed.metadata();
    assert_eq!(*metadata.current_schema(), schema);
    assert_eq!(metadata.default_spec().describe(&schema), "region");
    assert_eq!(metadata.default_sort_order().describe(&schema), "region");
    assert_eq!((metadata.schemas().len(), metadata.specs().len()), (2, 2));
    assert_fails(commit(&table, updates).await, Conflict);
}

pub async fn row_ids_advance_with_each_snapshot(subject: &Subject) {
    let table = append(&subject.create("t").await).await.unwrap();
    let upgraded = commit(&table, vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    let Some(table) = subject.using(Feature::FormatV3, upgraded) else { return };
    assert_eq!(table.metadata().next_row_id(), Some(0));
    let table = append(&append(&table).await.unwrap()).await.unwrap();
    let ancestry = table.metadata().ancestors(table.metadata().current_snapshot().unwrap().id());
    assert_eq!(ancestry.map(Snapshot::first_row_id).collect::<Vec<_>>(), [Some(10), Some(0), None]);
    assert_eq!(table.metadata().next_row_id(), Some(20));
}

pub async fn table_of_the_same_name_is_not_mistaken_for_the_old_one(subject: &Subject) {
    let old = subject.create("t").await;
    subject.catalog.drop_table(&subject.name("t")).await.unwrap();
    let new = subject.create("t").await;
    assert_fails(old.refresh().await, NotFound);
    assert_fails(old.commit(Vec::new(), vec![set("a", "1")]).await, Conflict);
    assert_eq!(new.refresh().await.unwrap().metadata(), new.metadata());
}

pub async fn racing_writers_each_land_exactly_once(subject: &Subject) {
    const WRITERS: usize = 4;
    const COMMITS: usize = 5;
    let write = |mut table: Table| async move {
        let mut acknowledged = Vec::new();
        for _ in 0..WRITERS * COMMITS * 10 {
            match append(&table).await {
                Ok(next) => acknowledged.extend(next.metadata().current_snapshot().map(Snapshot::id)),
                Err(error) => assert_eq!(error.kind(), Conflict, "{error}"),
            }
            if acknowledged.len() == COMMITS {
                break;
            }
            table = table.refresh().await.unwrap();
        }
        acknowledged
    };
    let table = subject.create("t").await;
    let writers = join_all((0..WRITERS).map(|_| tokio::spawn(write(table.clone())))).await;
    let mut acknowledged: Vec<_> = writers.into_iter().flat_map(Result::unwrap).collect();

    let table = table.refresh().await.unwrap();
    let head = table.metadata().current_snapshot().unwrap().id();
    let mut history: Vec<_> = table.metadata().ancestors(head).map(Snapshot::id).collect();
    history.sort();
    acknowledged.sort();
    assert_eq!(history, acknowledged);
    assert_eq!((history.len(), table.metadata().snapshots().len()), (WRITERS * COMMITS, WRITERS * COMMITS));
}

pub async fn several_tables_change_together_or_not_at_all(subject: &Subject) {
    let request = |table: &Table| {
        let updates = append_updates(table.metadata());
        let requirements = TableRequirement::for_updates(table.metadata(), &updates);
        CommitRequest::new(table.name().unwrap().clone(), requirements, updates)
    };
    let (a, stale_b) = (subject.create("a").await, subject.create("b").await);
    let both = subject.catalog.commit_tables(vec![request(&a), request(&stale_b)]).await;
    let Some(()) = subject.using(Feature::MultiTableCommit, both) else { return };

    let a = a.refresh().await.unwrap();
    assert_fails(subject.catalog.commit_tables(vec![request(&a), request(&stale_b)]).await, Conflict);
    for table in [a, stale_b] {
        assert_eq!(table.refresh().await.unwrap().metadata().snapshots().len(), 1, "{table}");
    }
}
