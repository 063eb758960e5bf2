//! The metadata file of a table or a view. After a line `>>`, a list of updates may follow it.

use sastrugi_spec::manifest::ManifestWriter;
use sastrugi_spec::table::{MAIN_BRANCH, Operation, Snapshot, SnapshotRef, Summary, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate, ViewUpdate};
use sastrugi_spec::view::ViewMetadata;
use sastrugi_spec::{Error, NameMapping, Schema, SnapshotId};

use crate::Target;

/// What loads can be used and committed to, and every version that results loads again as it was written.
pub const TARGET: Target = Target { name: "metadata", check, seeds };

const SEPARATOR: &[u8; 4] = b"\n>>\n";

fn check(input: &[u8]) -> Option<()> {
    let end = input.array_windows().position(|bytes| bytes == SEPARATOR);
    let (file, updates) = end.map_or((input, &b"[]"[..]), |end| (&input[..end], &input[end + SEPARATOR.len()..]));
    table(file, updates).or_else(|| view(file, updates))
}

/// A field that is not understood may nest right up to the limit, and be written one level deeper.
fn reloaded<T>(loaded: Result<T, Error>) -> Option<T> {
    loaded.inspect_err(|error| assert!(error.to_string().contains("recursion limit"), "{error}")).ok()
}

fn table(file: &[u8], updates: &[u8]) -> Option<()> {
    let table = TableMetadata::from_bytes(file).ok()?;
    assert_reloads(&table)?;
    use_table(&table);
    if let Ok(next) = table.next_version("old.json", &append(&table)) {
        assert_eq!(next.current_snapshot().unwrap().parent_id(), table.current_snapshot().map(Snapshot::id));
        assert_reloads(&next)?;
    }

    let updates: Vec<TableUpdate> = serde_json::from_slice(updates).ok()?;
    TableRequirement::for_updates(&table, &updates).iter().for_each(|held| held.check(Some(&table)).unwrap());
    let next = table.apply(&updates).ok()?;
    assert!(next.last_column_id() >= table.last_column_id() && next.next_row_id() >= table.next_row_id());
    use_table(&next);
    assert_reloads(&next)
}

fn assert_reloads(table: &TableMetadata) -> Option<()> {
    let file = table.to_bytes().unwrap();
    let again = reloaded(TableMetadata::from_bytes(&file))?;
    assert_eq!((again.schemas(), again.current_schema()), (table.schemas(), table.current_schema()));
    assert_eq!((again.specs(), again.sort_orders()), (table.specs(), table.sort_orders()));
    assert_eq!((again.snapshots(), again.refs()), (table.snapshots(), table.refs()));
    assert_eq!((again.properties(), again.next_row_id()), (table.properties(), table.next_row_id()));
    assert_eq!(String::from_utf8_lossy(&again.to_bytes().unwrap()), String::from_utf8_lossy(&file));
    Some(())
}

fn use_table(table: &TableMetadata) {
    let schema = table.current_schema();
    use_schema(schema);
    _ = schema.validate(table.format_version());
    if let Ok(Some(mapping)) = table.name_mapping() {
        let extended = mapping.extended_to(schema);
        assert_eq!(extended.to_string().parse::<NameMapping>().unwrap(), extended);
    }
    for spec in table.specs() {
        _ = (spec.validate(schema), spec.describe(schema));
        let settings = ManifestWriter::builder(table.format_version(), schema, spec);
        _ = settings.partition_type(table.partition_type(spec)).build("m.avro", SnapshotId(1));
    }
    for snapshot in table.snapshots() {
        assert_eq!(table.ancestors(snapshot.id()).next(), Some(snapshot));
        assert!(table.ancestors(snapshot.id()).count() <= table.snapshots().len());
        table.snapshot_as_of_ms(snapshot.timestamp_ms());
    }
}

fn use_schema(schema: &Schema) {
    for field in schema.all_fields() {
        assert_eq!(schema.find(&schema.path(field.id()).unwrap()), Some(field));
        assert_eq!(schema.select([field.id()]).field(field.id()), Some(field));
    }
    assert_eq!(schema.with_fresh_ids().highest_field_id().0 as usize, schema.all_fields().count());
}

fn append(table: &TableMetadata) -> [TableUpdate; 2] {
    let id = table.new_snapshot_id();
    let snapshot = Snapshot::builder(id, "list.avro", Summary::new(Operation::Append))
        .parent_id(table.current_snapshot().map(Snapshot::id))
        .sequence_number(table.next_sequence_number());
    let snapshot = table.next_row_id().into_iter().fold(snapshot, |it, first| it.row_range(first, 5)).build();
    let reference = SnapshotRef::branch(id);
    [TableUpdate::AddSnapshot { snapshot }, TableUpdate::SetSnapshotRef { name: MAIN_BRANCH.into(), reference }]
}

fn view(file: &[u8], updates: &[u8]) -> Option<()> {
    let reload = |view: &ViewMetadata| reloaded(ViewMetadata::from_bytes(&view.to_bytes().unwrap()));
    let view = ViewMetadata::from_bytes(file).ok()?;
    assert_eq!(reload(&view)?, view);
    use_schema(view.current_schema());

    let next = view.apply(&serde_json::from_slice::<Vec<ViewUpdate>>(updates).ok()?).ok()?;
    assert_eq!(reload(&next)?, next);
    assert_eq!(next.version(next.current_version().id()), Some(next.current_version()));
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let written =
        [include_str!("seeds/table-v1.txt"), include_str!("seeds/table-v3.txt"), include_str!("seeds/view.txt")];
    let compressed = TableMetadata::builder("s3://lake/t", Schema::new([]).unwrap())
        .properties([("write.metadata.compression-codec", "gzip")]);
    written.map(Vec::from).into_iter().chain([compressed.build().unwrap().to_bytes().unwrap()]).collect()
}
