//! Several operations as one commit, on one table or several.

use sastrugi_catalog::{CreateTableRequest, Table, TableName};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind::{AlreadyExists, InvalidInput, Unauthorized, Unsupported};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Field, PartitionSpec, Schema, Type};
use sastrugi_testkit::CommitFault::Refuse;
use sastrugi_testkit::assert_error;
use sastrugi_writer::{Isolation, SetSortOrder, TableWriteExt, Transaction, UpdateSchema, UpdateSpec};

use crate::file_kinds::*;
use crate::fixture::*;

/// Another table of ids, in the same catalog and folder as `table`.
pub(crate) fn sibling(table: &Table) -> CreateTableRequest {
    let name = TableName::new(table.name().unwrap().namespace().clone(), "other").unwrap();
    CreateTableRequest::new(name, table.metadata().current_schema().clone()).with_location("memory://lake/other")
}

pub(crate) async fn appending(table: &Table, id: i64) -> Transaction {
    let transaction = table.transaction().await.unwrap();
    let _ = transaction.table().append([ids([id])]).await.unwrap();
    transaction
}

#[tokio::test]
async fn operations_see_each_other_and_assert_each_ref_once_at_its_start() {
    for version in VERSIONS {
        let (table, catalog) = NewTable::of_ids().version(version).create_faulty().await;
        let transaction = table.transaction().await.unwrap();
        let first = write(&table, [ids([1, 2])]).await;
        let staged = transaction.table().append_files(first.clone()).await.unwrap();
        let staged = staged.append([ids([3])]).await.unwrap().change_files().remove(&first).await.unwrap();
        let staged = update(&staged, [TableUpdate::SetProperties { updates: [("k".into(), "v".into())].into() }]).await;
        assert_eq!((live_ids(&staged).await, catalog.commits().len()), (vec![3], 0));

        let table = transaction.commit().await.unwrap();
        let [request] = catalog.commits().try_into().unwrap();
        let uuid = TableRequirement::AssertTableUuid { uuid: table.metadata().uuid().unwrap() };
        let no_main = TableRequirement::AssertRefSnapshotId { name: "main".into(), snapshot_id: None };
        let schema = TableRequirement::AssertCurrentSchemaId { current_schema_id: sastrugi_spec::SchemaId(0) };
        assert_eq!(request.requirements(), [uuid, no_main, schema]);
        let (metadata, commit) = (table.metadata(), table.last_commit().unwrap());
        assert_eq!(
            (metadata.snapshots().len(), metadata.snapshot_log().len(), metadata.property("k")),
            (3, 1, Some("v"))
        );
        assert_eq!(
            (commit.rows_added(), commit.rows_removed(), commit.snapshot_id()),
            (3, 2, Some(head(&staged).id()))
        );
        assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![3], 0));
    }
}

#[tokio::test]
async fn a_rebase_renumbers_every_snapshot_and_writes_no_data() {
    for version in VERSIONS {
        let (table, [a, b, _]) = three_files(version).await;
        let transaction = appending(&table, 31).await;
        let temporary = write(&table, [ids([41])]).await;
        let staged = transaction.table().append_files(temporary.clone()).await.unwrap();
        let _ = staged.change_files().remove([&a, &temporary[0]]).read_filter("id < 5 OR id = 41").await.unwrap();
        let rival = table.append([ids([98, 99])]).await.unwrap().change_files().remove([&b]).await.unwrap();
        let data = async || stored_files(&table).await.into_iter().filter(|it| it.ends_with(".parquet")).collect();
        let before: Vec<_> = data().await;

        let table = transaction.commit().await.unwrap();
        let line: Vec<_> = table.metadata().ancestors(head(&table).id()).collect();
        assert_eq!((line.len(), line[3].id(), before), (6, head(&rival).id(), data().await));
        assert_eq!(head(&table).sequence_number(), if version == V1 { 0 } else { 6 });
        assert_eq!(head(&table).summary().count("total-records"), Some(5));
        assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![21, 22, 31, 98, 99], 0));
        let mut row_ids = Vec::new();
        for file in live(&table).await.iter().map(|entry| entry.data_file()) {
            row_ids.extend(file.first_row_id().into_iter().flat_map(|first| first..first + file.record_count() as i64));
        }
        assert_eq!(std::collections::BTreeSet::from_iter(row_ids).len(), if version == V3 { 5 } else { 0 });
    }
}

#[tokio::test]
async fn a_later_operation_is_validated_against_what_came_before_the_first() {
    let (table, [a, ..]) = three_files(V2).await;
    let transaction = appending(&table, 4).await;
    let _ = transaction.table().change_files().remove([&a]).read_filter("id < 5").await.unwrap();
    let _ = table.append([ids([3])]).await.unwrap();
    assert_conflict(transaction.commit().await, "added rows");
    assert_eq!((live_ids(&table).await.len(), orphans(&table).await.len()), (7, 0));
}

#[tokio::test]
async fn an_operation_on_an_older_staged_version_is_validated_against_the_newer() {
    let (table, [a, ..]) = three_files(V2).await;
    let transaction = table.transaction().await.unwrap();
    let old = transaction.table();
    let (first, second) = tokio::join!(old.append([ids([3])]).into_future(), old.append([ids([4])]).into_future());
    assert!(first.is_ok() && second.is_ok());
    assert_conflict(old.change_files().remove([&a]).await, "added rows");
    assert_eq!(live_ids(&transaction.commit().await.unwrap()).await, [1, 2, 3, 4, 11, 12, 21, 22]);
}

#[tokio::test]
async fn copies_of_staged_rows_are_not_rebased_onto_other_row_ids() {
    for (version, conflicts) in [(V2, false), (V3, true)] {
        let table = NewTable::of_ids().version(version).create().await;
        let (transaction, first) = (table.transaction().await.unwrap(), write(&table, [ids([1, 2])]).await);
        let staged = transaction.table().append_files(first.clone()).await.unwrap();
        let copy = staged.change_files().remove(&first).add(write(&table, [ids([2])]).await);
        let _ = copy.isolation(Isolation::Snapshot).await.unwrap();
        let _ = table.append([ids([9])]).await.unwrap();
        match transaction.commit().await {
            outcome if conflicts => assert_conflict(outcome, "row ids"),
            outcome => assert_eq!(live_ids(&outcome.unwrap()).await, [2, 9]),
        }
    }
}

#[tokio::test]
async fn files_are_not_rebased_onto_other_column_spec_or_order_ids() {
    async fn redefine(what: &str, table: &Table, number: usize) -> Table {
        let term = format!("bucket({number}, id)");
        let outcome = match what {
            "column id" => UpdateSchema::new(table).add_column(format!("c{number}"), Type::Int).await,
            "spec id" => UpdateSpec::new(table).add_named_field(format!("p{number}"), term).await,
            _ => SetSortOrder::new(table, term).await,
        };
        outcome.unwrap()
    }
    for what in ["column id", "spec id", "sort order id"] {
        for rival_redefines in [true, false] {
            let table = NewTable::of_ids().create().await;
            let transaction = table.transaction().await.unwrap();
            let _ = redefine(what, &transaction.table(), 2).await.append([ids([1])]).await.unwrap();
            let rival = table.append([ids([9])]).await.unwrap();
            if rival_redefines {
                let _ = redefine(what, &rival, 3).await;
                assert_conflict(transaction.commit().await, what);
            } else {
                assert_eq!(live_ids(&transaction.commit().await.unwrap()).await, [1, 9]);
            }
            assert_eq!(orphans(&table).await.len(), 0);
        }
    }
}

#[tokio::test]
async fn changes_to_rows_in_a_transaction_read_what_is_staged() {
    for (version, mode) in [(V2, "copy-on-write"), (V2, "merge-on-read"), (V3, "merge-on-read")] {
        let table = NewTable::of_ids().version(version).with("write.delete.mode", mode).create().await;
        let table = table.append([ids([1, 2, 3])]).await.unwrap();
        let transaction = table.transaction().await.unwrap();
        let staged = transaction.table().append([ids([4, 5])]).await.unwrap();
        let staged = staged.delete("id IN (1, 4)").await.unwrap().delete("id = 2").await.unwrap();
        assert_eq!(staged.scan().count().await.unwrap(), 2);
        let _ = table.append([ids([9])]).await.unwrap();

        let table = transaction.commit().await.unwrap();
        assert_eq!(table.scan().count().await.unwrap(), 3);
        assert_eq!(table.scan().filter("id IN (3, 5, 9)").count().await.unwrap(), 3);
        assert_eq!((table.last_commit().unwrap().rows_removed(), orphans(&table).await.len()), (3, 0));
    }
}

#[tokio::test]
async fn files_dated_by_a_staged_snapshot_are_not_rebased() {
    let (table, [a, ..]) = three_files(V2).await;
    let transaction = appending(&table, 31).await;
    let rewrite = transaction.table().change_files().remove([&a]).add(write(&table, [ids([1, 2])]).await);
    let _ = rewrite.operation(Operation::Replace).data_sequence_number(2).await.unwrap();
    let _ = table.append([ids([99])]).await.unwrap();
    assert_conflict(transaction.commit().await, "sequence number");
}

#[tokio::test]
async fn a_snapshot_added_as_a_bare_update_is_not_rebased() {
    let table = NewTable::of_ids().version(V1).create().await;
    let transaction = appending(&table, 1).await;
    let staged = transaction.table();
    let (parent, id) = (head(&staged), staged.metadata().new_snapshot_id());
    let snapshot = Snapshot::builder(id, parent.manifest_list().unwrap(), parent.summary().clone());
    let _ = update(&staged, [TableUpdate::AddSnapshot { snapshot: snapshot.parent_id(parent.id()).build() }]).await;
    let _ = table.append([ids([9])]).await.unwrap();
    assert_conflict(transaction.commit().await, "bare update");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_or_refused_transaction_removes_its_files() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    let transaction = appending(&table, 1).await;
    let staged = transaction.table();
    assert_eq!(stored_files(&table).await.len(), 3);
    drop(transaction);
    assert_error(staged.append([ids([2])]).await, InvalidInput, "has ended");
    let_background_work_end().await;
    assert_eq!(stored_files(&table).await.len(), 0);

    catalog.inject([Refuse(Unauthorized)]);
    assert_error(appending(&table, 1).await.commit().await, Unauthorized, "db.t");
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test]
async fn an_empty_transaction_sends_nothing_and_none_nests() {
    let (table, catalog) = NewTable::of_ids().create_faulty().await;
    let transaction = table.transaction().await.unwrap();
    assert_error(transaction.table().transaction().await, Unsupported, "inside another");
    assert_eq!(transaction.commit().await.unwrap().metadata(), table.metadata());
    assert_eq!(catalog.commits().len(), 0);
}

#[tokio::test]
async fn a_new_table_appears_with_its_rows_and_the_loser_leaves_nothing() {
    let (first, catalog) = NewTable::of_ids().create_faulty().await;
    let request = sibling(&first).with_format_version(V3);
    let start = async |id| {
        let transaction = Transaction::create(catalog.clone(), request.clone()).await.unwrap();
        let _ = transaction.table().append([ids([id])]).await.unwrap();
        transaction
    };
    let (winner, loser) = (start(1).await, start(2).await);
    assert!(Table::load(catalog.clone(), request.name()).await.is_err());
    let table = winner.commit().await.unwrap();
    assert_eq!((catalog.commits().len(), table.metadata().next_row_id()), (1, Some(1)));
    assert_error(loser.commit().await, AlreadyExists, "db.other");
    assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1], 0));
    assert_error(Transaction::create(catalog, request).await, AlreadyExists, "db.other");
}

#[tokio::test]
async fn a_replaced_table_keeps_its_past_and_the_meaning_of_every_id() {
    for version in VERSIONS {
        let columns = [Field::required(1, "id", Type::Long), Field::optional(2, "c", Type::String)];
        let old = NewTable::of(columns).version(version).partitioned("truncate(10, id)").create().await;
        let old = old.append([ids([1, 11])]).await.unwrap();
        let schema = Schema::new([Field::optional(1, "c", Type::Date), Field::required(2, "id", Type::Long)]).unwrap();
        let definition = CreateTableRequest::new(old.name().unwrap().clone(), schema.clone())
            .with_partition_spec(PartitionSpec::parse("bucket(1, id)", &schema).unwrap());
        let transaction = Transaction::replace(&old, definition.with_property("k", "v")).await.unwrap();
        let _ = transaction.table().append([ids([5, 55])]).await.unwrap();
        let rival = old.append([ids([99])]).await.unwrap();

        let table = transaction.commit().await.unwrap();
        let metadata = table.metadata();
        let ids: Vec<_> = metadata.current_schema().fields().iter().map(|field| field.id().0).collect();
        assert_eq!((ids, metadata.uuid(), metadata.property("k")), (vec![3, 1], old.metadata().uuid(), Some("v")));
        assert_eq!(metadata.default_spec().fields().last().unwrap().id().0, 1001);
        assert_eq!((head(&table).parent_id(), head(&table).summary().count("total-records")), (None, Some(2)));
        assert!(metadata.snapshot(head(&rival).id()).is_some());
        assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![5, 55], 0));
    }
}

#[tokio::test]
async fn several_tables_change_together_or_not_at_all() {
    let (first, [a, ..]) = three_files(V2).await;
    let second = Table::create(first.catalog().unwrap().clone(), sibling(&first)).await.unwrap();
    let start = async |filter| {
        let removal = first.transaction().await.unwrap();
        let _ = removal.table().change_files().remove([&a]).read_filter(filter).await.unwrap();
        [appending(&second, 1).await, removal]
    };
    let _ = first.append([ids([7])]).await.unwrap();
    assert_conflict(Transaction::commit_all(start("id < 9").await).await, "added rows");
    assert_eq!((second.refresh().await.unwrap().metadata().snapshots().len(), orphans(&first).await.len()), (0, 0));

    let [second, first] = Transaction::commit_all(start("id < 5").await).await.unwrap().try_into().unwrap();
    assert_eq!((live_ids(&first).await, live_ids(&second).await), (vec![7, 11, 12, 21, 22], vec![1]));
    assert_eq!((first.last_commit().unwrap().attempts(), second.last_commit().unwrap().rows_added()), (2, 1));
    assert_eq!(first.metadata_location(), first.refresh().await.unwrap().metadata_location());
}

#[tokio::test]
async fn tables_that_commit_together_are_distinct_and_of_one_catalog() {
    let (table, foreign) = (NewTable::of_ids().create().await, NewTable::of_ids().create().await);
    for (other, text) in [(&table, "two transactions"), (&foreign, "another catalog")] {
        let both = [appending(&table, 1).await, appending(other, 2).await];
        assert_error(Transaction::commit_all(both).await, InvalidInput, text);
    }
}

#[tokio::test]
async fn a_replacement_is_not_rebased_onto_other_ids_for_the_columns_that_it_keeps() {
    type Rival = fn(UpdateSchema) -> UpdateSchema;
    let rivals: [(Rival, bool); 3] = [
        (|schema| schema.rename_column("id", "key"), true),
        (|schema| schema.drop_column("id"), true),
        (|schema| schema.add_column("more", Type::Int), false),
    ];
    for (rival, conflicts) in rivals {
        let columns = [Field::optional(1, "id", Type::Long), Field::optional(2, "c", Type::String)];
        let old = NewTable::of(columns).create().await;
        let definition = CreateTableRequest::new(old.name().unwrap().clone(), old.metadata().current_schema().clone());
        let transaction = Transaction::replace(&old, definition).await.unwrap();
        let _ = transaction.table().append([ids([5])]).await.unwrap();
        let _ = rival(UpdateSchema::new(&old)).await.unwrap();
        match transaction.commit().await {
            outcome if conflicts => assert_conflict(outcome, "column with id 1"),
            outcome => assert_eq!(outcome.unwrap().scan().filter("id = 5").count().await.unwrap(), 1),
        }
        assert_eq!(orphans(&old).await.len(), 0);
    }
}

#[tokio::test]
async fn rows_do_not_land_in_a_replacement_that_requires_what_they_lack() {
    let inner = Type::Struct(sastrugi_spec::StructType::new([Field::required(4, "inner", Type::Int)]));
    let id = || Field::optional(1, "id", Type::Long);
    let cases = [
        (vec![id(), Field::required(3, "new", Type::Int)], Some("column new")),
        (vec![id(), Field::required(2, "c", Type::String)], Some("column c")),
        (vec![id(), Field::optional(3, "new", inner)], None),
    ];
    for ((columns, refused), has_rows) in cases.iter().flat_map(|case| [(case.clone(), true), (case.clone(), false)]) {
        let stale = NewTable::of([id(), Field::optional(2, "c", Type::String)]).create().await;
        let stale = if has_rows { stale.append([ids([1])]).await.unwrap() } else { stale };
        let definition = CreateTableRequest::new(stale.name().unwrap().clone(), Schema::new(columns).unwrap());
        let _ = Transaction::replace(&stale, definition).await.unwrap().commit().await.unwrap();
        match (stale.append([ids([2])]).await, refused) {
            (outcome, Some(column)) => assert_conflict(outcome, column),
            (outcome, None) => assert_eq!(outcome.unwrap().scan().collect().await.unwrap()[0].num_rows(), 1),
        }
        assert_eq!(orphans(&stale).await.len(), 0);
    }
}

#[tokio::test]
async fn a_replacement_does_not_give_the_name_of_an_old_partition_field_to_another_column() {
    let old = NewTable::of_ids().partitioned("id").create().await;
    let schema = Schema::new([Field::optional(1, "id", Type::String)]).unwrap();
    let definition = CreateTableRequest::new(old.name().unwrap().clone(), schema);
    assert_error(Transaction::replace(&old, definition).await, InvalidInput, "a partition field, current or past");
}
