//! Tables as other writers leave them.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use parquet::data_type::DataType;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use sastrugi_catalog::Table;
use sastrugi_snowflake::check::{Check, CheckReport, Depth, FindingKind, Severity};
use sastrugi_spec::manifest::{DataFile, DataFileBuilder};
use sastrugi_spec::{FileFormat, FormatVersion, Schema, Type};
use sastrugi_testkit::Warehouse;
use sastrugi_writer::{DataWriter, TableWriteExt};
use serde_json::Value as Json;

pub(super) fn schema(columns: &str) -> Schema {
    let ty = Type::parse_nested(&format!("struct<{columns}>")).unwrap();
    Schema::new(ty.children().iter().cloned()).unwrap().with_fresh_ids()
}

pub(super) async fn create(columns: &str, version: FormatVersion) -> (Warehouse, Table) {
    let warehouse = Warehouse::new().await;
    let request = warehouse.request("t", schema(columns)).with_format_version(version);
    let table = warehouse.create(request.with_property("write.delete.mode", "merge-on-read")).await;
    (warehouse, table)
}

/// A merge-on-read table with the ids 1 to 3.
pub(super) async fn with_rows(version: FormatVersion) -> (Warehouse, Table) {
    let (warehouse, table) = create("id: long", version).await;
    (warehouse, table.append([ids([1, 2, 3])]).await.unwrap())
}

pub(super) fn ids(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef)]).unwrap()
}

pub(super) async fn write(table: &Table, rows: RecordBatch) -> DataFile {
    let mut writer = DataWriter::new(table);
    writer.write(rows).await.unwrap();
    writer.finish().await.unwrap().remove(0)
}

/// The table with its metadata file changed.
pub(super) async fn edit(table: &Table, change: impl FnOnce(&mut Json)) -> Table {
    let mut json = serde_json::to_value(table.metadata()).unwrap();
    change(&mut json);
    let location = format!("{}/metadata/00100-edited.metadata.json", table.metadata().location());
    table.storage().write(&location, json.to_string().into()).await.unwrap();
    Table::open(location).await.unwrap()
}

/// A Parquet file of one column, with values and their definition and repetition levels.
pub(super) fn parquet<T: DataType>(column: &str, values: &[T::T], levels: Option<(&[i16], &[i16])>) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {column} }}")).unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, levels.map(|it| it.0), levels.map(|it| it.1)).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

/// Stores a file in the table's folder, and starts its manifest entry.
pub(super) async fn store(table: &Table, bytes: Vec<u8>, rows: u64) -> DataFileBuilder {
    let path = format!("{}/data/foreign.parquet", table.metadata().location());
    let file = DataFile::builder(&path, FileFormat::Parquet).record_count(rows).file_size(bytes.len() as u64);
    table.storage().write(&path, bytes.into()).await.unwrap();
    file
}

pub(super) async fn add(table: &Table, file: DataFileBuilder) -> Table {
    table.change_files().add([file.build().unwrap()]).await.unwrap()
}

/// Replaces every occurrence of some bytes with as many others.
pub(super) fn patched(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(old)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + new.len()].copy_from_slice(new));
    bytes
}

pub(super) async fn assert_sound(table: &Table) {
    let report = Check::new(table).depth(Depth::Data).await.unwrap();
    assert!(report.findings().is_empty() && report.is_readable(), "{report}");
}

/// At `depth` the check finds this kind and no other, and at the depth before it nothing.
pub(super) async fn assert_finds(table: &Table, depth: Depth, kind: FindingKind, says: &str) -> CheckReport {
    if let Some(shallower) = [Depth::Footers, Depth::Metadata].into_iter().find(|other| *other < depth) {
        assert_eq!(Check::new(table).depth(shallower).await.unwrap().findings(), []);
    }
    let report = Check::new(table).depth(depth).await.unwrap();
    assert!(report.findings().iter().all(|finding| finding.kind() == kind), "{report}");
    assert!(report.findings().iter().any(|finding| finding.message().contains(says)), "{says:?} is not in {report}");
    assert_eq!(report.is_readable(), report.findings()[0].severity() == Severity::Warning);
    report
}
