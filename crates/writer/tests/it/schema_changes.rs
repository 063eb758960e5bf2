//! Changing columns.

use sastrugi_catalog::Table;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::{ErrorKind, Field, FieldId, FormatVersion, NameMapping, Schema, Type, Value};
use sastrugi_testkit::{CommitFault, assert_error};
use sastrugi_writer::{ColumnPosition, NewField, TableWriteExt, UpdateSchema};

use crate::fixture::NewTable;

pub(crate) fn schema(columns: &str) -> Schema {
    let columns = Type::parse_nested(&format!("struct<{columns}>")).unwrap();
    Schema::new(columns.children().to_vec()).unwrap().with_fresh_ids()
}

pub(crate) fn table(columns: &str) -> NewTable {
    NewTable::of(schema(columns).fields().to_vec())
}

fn ty(text: &str) -> Type {
    Type::parse_nested(text).unwrap()
}

fn columns(table: &Table) -> String {
    let fields = table.metadata().current_schema().fields().iter();
    fields.map(|field| format!("{}: {}", field.name(), field.ty())).collect::<Vec<_>>().join(", ")
}

fn field<'a>(table: &'a Table, name: &str) -> &'a Field {
    table.metadata().current_schema().resolve(&name.into()).unwrap()
}

#[tokio::test]
async fn steps_apply_in_order_at_every_depth_and_keep_ids() {
    let before = table("a: int, s: struct<x: float, y: int>, l: list<struct<p: int>>, m: map<string, struct<q: int>>");
    let before = before.create().await;
    let after = before
        .update_schema()
        .rename_column("s", "t")
        .widen_column("t.x", Type::Double)
        .add_column("t.z", Type::Date)
        .drop_column("t.y")
        .move_column("t.z", ColumnPosition::Before("t.x".into()))
        .add_column("l.element.r", ty("list<int>"))
        .widen_column("l.element.r.element", Type::Long)
        .rename_column("m.value.q", "a.b")
        .move_column("a", ColumnPosition::After("l".into()))
        .move_column("m", ColumnPosition::First)
        .await
        .unwrap();
    let expected = "m: map<string, struct<a.b: int>>, t: struct<z: date, x: double>, \
                    l: list<struct<p: int, r: list<long>>>, a: int";
    assert_eq!(columns(&after), expected);
    assert_eq!(field(&after, "t.x").id(), field(&before, "s.x").id());
    assert_eq!(after.metadata().last_column_id().0, before.metadata().last_column_id().0 + 3);
    assert_eq!(after.metadata().schemas().len(), 2);
}

#[tokio::test]
async fn column_added_again_never_gets_an_old_id() {
    let table = table("a: int, b: int").create().await.update_schema().drop_column("b").await.unwrap();
    let table = table.update_schema().add_column("b", Type::Int).await.unwrap();
    assert_eq!(field(&table, "b").id(), FieldId(3));
}

#[tokio::test]
async fn defaults_take_the_column_type_and_only_the_write_default_changes() {
    let update = table("a: int").create().await.update_schema();
    let table = update
        .add_field(NewField::required("day", Type::Date).with_default("1970-01-03").with_doc("when"))
        .add_field(NewField::optional("n", Type::Int).with_default(5))
        .add_field(NewField::optional("price", ty("decimal(5, 2)")).with_default(1.5))
        .await
        .unwrap();
    assert_eq!(field(&table, "price").initial_default(), Some(&Value::Decimal { unscaled: 150, scale: 2 }));
    assert_eq!(
        (field(&table, "day").doc(), field(&table, "day").write_default()),
        (Some("when"), Some(&Value::Date(2)))
    );

    let update = table.update_schema().set_default("n", 6).widen_column("n", Type::Long);
    let table = update.drop_default("day").set_doc("day", "").await.unwrap();
    let defaults =
        |name| [field(&table, name).initial_default().cloned(), field(&table, name).write_default().cloned()];
    assert_eq!(defaults("n"), [Some(Value::Long(5)), Some(Value::Long(6))]);
    assert_eq!(defaults("day"), [Some(Value::Date(2)), None]);
    assert_eq!(field(&table, "day").doc(), None);
}

#[tokio::test]
async fn illegal_change_is_refused_by_name_and_commits_nothing() {
    type Case = (fn(UpdateSchema) -> UpdateSchema, &'static str);
    let cases: &[Case] = &[
        (|it| it.drop_column("totl"), "no column \"totl\""),
        (|it| it.add_column("total", Type::Int), "\"total\" already"),
        (|it| it.rename_column("total", "s.x"), "the same full name"),
        (|it| it.add_column("\"s.z\"", Type::Int).add_column("s.z", Type::Int), "the same full name"),
        (|it| it.add_column("", Type::Int), "needs a name"),
        (|it| it.add_column("total.x", Type::Int), "column total.x: only a struct"),
        (|it| it.add_column("l.x", Type::Int), "list's element"),
        (|it| it.add_column("v", Type::Variant), "column v: variant needs format version 3"),
        (|it| it.add_column("at_month", Type::Int), "column at_month: a partition field"),
        (|it| it.rename_column("total", "at_month"), "column at_month: a partition field"),
        (|it| it.rename_column("at", "b").rename_column("total", "id"), "\"id\" already"),
        (|it| it.add_field(NewField::required("r", Type::Int)), "column r: \"r\" is required"),
        (|it| it.add_field(NewField::optional("r", Type::Int).with_default(1)), "needs format version 3"),
        (|it| it.add_field(NewField::optional("r", Type::Int).with_default(1.5)), "not a value of type int"),
        (|it| it.set_default("total", 1), "column total: a default needs format version 3"),
        (|it| it.widen_column("id", Type::Int), "column id: long cannot be widened to int"),
        (|it| it.widen_column("total", ty("decimal(12, 3)")), "cannot be widened"),
        (|it| it.widen_column("at", Type::Timestamp), "column at: widening date to timestamp needs format version 3"),
        (|it| it.widen_column("m.key.k", Type::Long), "key of a map"),
        (|it| it.add_column("m.key.j", Type::Long), "key of a map"),
        (|it| it.make_optional("m.key"), "key of a map"),
        (|it| it.drop_column("m.value"), "cannot be dropped"),
        (|it| it.rename_column("l.element", "item"), "cannot be renamed"),
        (|it| it.drop_column("one.x"), "column one: a struct needs at least one field"),
        (|it| it.drop_column("at"), "column at: the partition field \"at_month\""),
        (|it| it.drop_column("s"), "column s.x: the table is sorted by it"),
        (|it| it.drop_column("id"), "column id: it is an identifier field"),
        (|it| it.make_optional("id"), "column id: an identifier field must be"),
        (|it| it.set_identifier_fields(["total"]), "column total: an identifier field must be"),
        (|it| it.move_column("s.x", ColumnPosition::After("id".into())), "not another field of the same struct"),
        (|it| it.union_by_name(schema("s: struct<x: string>")), "column s.x: it is int in the table and string"),
        (|it| it.union_by_name(schema("m: map<struct<k: long not null>, int>")), "key of a map"),
    ];
    let new = table(
        "id: long not null, at: date, total: decimal(9, 2), s: struct<x: int, y: int>, one: struct<x: int>, \
         l: list<int>, m: map<struct<k: int not null>, int>",
    );
    let (table, catalog) = new.version(FormatVersion::V2).partitioned("month(at)").create_faulty().await;
    let table = table.set_sort_order("s.x").await.unwrap().update_schema().set_identifier_fields(["id"]).await.unwrap();
    for (change, says) in cases {
        assert_error(change(table.update_schema()).await, ErrorKind::InvalidInput, says);
    }
    assert_eq!(catalog.commits().len(), 2);
}

#[tokio::test]
async fn date_widens_only_where_no_spec_would_give_other_values() {
    let table = table("a: date, b: date, c: date, u: unknown").partitioned("a, bucket(4, b), day(c)").create().await;
    let table = table.update_spec().remove_field("bucket(4, b)").await.unwrap();
    for name in ["a", "b"] {
        let widened = table.update_schema().widen_column(name, Type::Timestamp).await;
        assert_error(widened, ErrorKind::InvalidInput, "would change the partition field");
    }
    let update = table.update_schema().widen_column("c", Type::TimestampNs).widen_column("u", ty("list<int>"));
    let table = update.await.unwrap();
    assert_eq!(columns(&table), "a: date, b: date, c: timestamp_ns, u: list<int>");
    assert_eq!(field(&table, "u.element").id(), FieldId(5));
}

#[tokio::test]
async fn name_of_a_past_partition_field_stays_taken() {
    let table = table("a: int, b: int").partitioned("b").create().await.update_spec().clear().await.unwrap();
    let table = table.update_schema().drop_column("b").await.unwrap();
    assert_error(table.update_schema().add_column("b", Type::Int).await, ErrorKind::InvalidInput, "current or past");
}

#[tokio::test]
async fn union_adds_widens_and_relaxes_but_never_drops_or_narrows() {
    let table = table("a: int not null, b: long not null, s: struct<x: float>, l: list<struct<p: int>>").create().await;
    let other =
        schema("n: int not null, l: list<struct<q: date>>, s: struct<y: int, x: double>, b: int not null, a: long");
    let table = table.update_schema().union_by_name(other.clone()).await.unwrap();
    let expected = "a: long, b: long, s: struct<x: double, y: int>, l: list<struct<p: int, q: date>>, n: int";
    assert_eq!(columns(&table), expected);
    assert_eq!(["a", "b", "n"].map(|name| field(&table, name).is_required()), [false, true, false]);

    let again = table.update_schema().union_by_name(other).await.unwrap();
    assert_eq!(again.metadata_location(), table.metadata_location());
}

#[tokio::test]
async fn column_properties_follow_renames_swaps_and_drops() {
    const METRICS: &str = "write.metadata.metrics.column.";
    let modes = [("a", "none"), ("b", "full"), ("c", "counts"), ("s.x", "truncate(3)")];
    let new = table("a: int, b: int, c: int, s: struct<x: string>");
    let table = modes.iter().fold(new, |new, (name, mode)| new.with(&format!("{METRICS}{name}"), mode)).create().await;
    let swap = table.update_schema().rename_column("a", "_").rename_column("b", "a").rename_column("_", "b");
    let table = swap.drop_column("c").rename_column("s", "t").await.unwrap();
    let properties = table.metadata().properties().iter();
    let modes: Vec<_> = properties.filter_map(|(key, mode)| Some((key.strip_prefix(METRICS)?, &**mode))).collect();
    assert_eq!(modes, [("a", "full"), ("b", "none"), ("t.x", "truncate(3)")]);
}

#[tokio::test]
async fn name_mapping_gains_names_but_never_hands_old_values_to_a_namesake() {
    const COLUMNS: &str = "a: int, b: int, s: struct<x: int>";
    let table = table(COLUMNS).with(NAME_MAPPING, NameMapping::from_schema(&schema(COLUMNS))).create().await;
    let update = table.update_schema().rename_column("a", "z").drop_column("b").add_column("s.y", Type::Int);
    let table = update.add_column("a", Type::Int).add_column("b", Type::Int).add_column("c", Type::Int).await.unwrap();
    let mapping = table.metadata().name_mapping().unwrap().unwrap();
    let ids = ["a", "z", "b", "c"].map(|name| mapping.find(name).unwrap().id().unwrap().0);
    assert_eq!(ids, [1, 1, 2, field(&table, "c").id().0]);
    let nested = mapping.find("s").unwrap().nested().unwrap();
    assert_eq!(nested.find("y").unwrap().id(), Some(field(&table, "s.y").id()));
}

#[tokio::test(start_paused = true)]
async fn concurrent_changes_are_both_kept_unless_a_name_changed_its_meaning() {
    let stale = table("a: int, b: int").create().await;
    let rival = stale.update_schema().rename_column("a", "old").add_column("a", Type::String);
    drop(rival.await.unwrap());

    assert_error(stale.update_schema().drop_column("a").await, ErrorKind::Conflict, "another writer");
    assert_error(stale.update_schema().add_column("old", Type::Int).await, ErrorKind::Conflict, "\"old\" already");
    let table = stale.update_schema().add_column("c", Type::Long).widen_column("b", Type::Long).await.unwrap();
    assert_eq!(columns(&table), "old: int, b: long, a: string, c: long");
}

#[tokio::test(start_paused = true)]
async fn column_is_not_dropped_under_a_concurrent_partition_field() {
    let stale = table("a: int, b: int").create().await;
    drop(stale.update_spec().add_field("b").await.unwrap());
    assert_error(stale.update_schema().drop_column("b").await, ErrorKind::Conflict, "partition field");
    assert_error(
        stale.update_schema().rename_column("b", "c").add_column("b", Type::Int).await,
        ErrorKind::Conflict,
        "b",
    );
}

#[tokio::test(start_paused = true)]
async fn change_whose_reply_is_lost_applies_once() {
    let (table, catalog) = table("a: int, b: int").create_faulty().await;
    catalog.inject([CommitFault::LoseReply]);
    let swap = table.update_schema().rename_column("a", "_").rename_column("b", "a").rename_column("_", "b");
    assert_eq!(columns(&swap.await.unwrap()), "b: int, a: int");
    assert_eq!(catalog.commits().len(), 1);
}
