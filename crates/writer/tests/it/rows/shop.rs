//! One small table in every style, and ways to look at it.

use arrow_array::{Int64Array, RecordBatch, StringArray};
use futures::TryStreamExt;
use sastrugi_arrow::value_at;
use sastrugi_catalog::Table;
use sastrugi_reader::{Scan, TableScanExt};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, Field, FormatVersion, PartitionField, PartitionSpec, Result, ScanTask, Type};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{NewTable, entries, head, orphans, shared, update};

pub(super) const COPY: &str = "copy-on-write";
pub(super) const MERGE: &str = "merge-on-read";
pub(super) type Style = (FormatVersion, &'static str);
pub(super) const STYLES: [Style; 5] = [
    (FormatVersion::V1, COPY),
    (FormatVersion::V2, COPY),
    (FormatVersion::V2, MERGE),
    (FormatVersion::V3, COPY),
    (FormatVersion::V3, MERGE),
];

/// Columns `id`, `region` and `n`.
pub(super) fn shop((version, mode): Style) -> NewTable {
    let columns = [
        Field::required(1, "id", Type::Long),
        Field::optional(2, "region", Type::String),
        Field::optional(3, "n", Type::Long),
    ];
    in_mode(NewTable::of(columns).version(version), mode)
}

pub(super) fn in_mode(table: NewTable, mode: &str) -> NewTable {
    table.with("write.delete.mode", mode).with("write.update.mode", mode).with("write.merge.mode", mode)
}

/// Rows from text such as `1 us 10, 2 - 20`, where a dash is null.
pub(super) fn rows(text: &str) -> RecordBatch {
    let cells = |column| text.split(", ").map(move |row| row.split(' ').nth(column).filter(|cell| *cell != "-"));
    let numbers = |column| shared(Int64Array::from_iter(cells(column).map(|cell| cell.map(|it| it.parse().unwrap()))));
    let regions = shared(StringArray::from_iter(cells(1)));
    RecordBatch::try_from_iter([("id", numbers(0)), ("region", regions), ("n", numbers(2))]).unwrap()
}

/// A commit for each text.
pub(super) async fn filled(table: NewTable, commits: &[&str]) -> Table {
    let mut table = table.create().await;
    for text in commits {
        table = table.append([rows(text)]).await.unwrap();
    }
    table
}

/// The rows as [`rows`] takes them, sorted as text.
pub(super) async fn shown(scan: Scan) -> String {
    let mut lines = lines(scan).await;
    lines.sort();
    lines.join(", ")
}

pub(super) async fn lines(scan: Scan) -> Vec<String> {
    let mut lines = Vec::new();
    for batch in scan.collect().await.unwrap() {
        let schema = sastrugi_arrow::from_arrow_schema(&batch.schema()).unwrap();
        for row in 0..batch.num_rows() {
            let values = schema.fields().iter().zip(batch.columns()).map(|(it, array)| value_at(array, row, it.ty()));
            let cells: Vec<_> =
                values.map(|it| it.unwrap().map_or("-".into(), |it| it.to_string().replace('\'', ""))).collect();
            lines.push(cells.join(" "));
        }
    }
    lines
}

pub(super) async fn content(table: &Table) -> String {
    shown(table.scan()).await
}

/// The rows added, updated and removed.
pub(super) fn affected(table: &Table) -> (u64, u64, u64) {
    let commit = table.last_commit().unwrap();
    (commit.rows_added(), commit.rows_updated(), commit.rows_removed())
}

pub(super) async fn live(table: &Table, content: FileContent) -> Vec<DataFile> {
    let entries = entries(table, head(table)).await.into_iter().filter(|entry| entry.is_live());
    entries.map(|entry| entry.into_data_file()).filter(|file| file.content() == content).collect()
}

pub(super) async fn tasks(table: &Table) -> Vec<ScanTask> {
    table.scan().plan().await.unwrap().try_collect().await.unwrap()
}

/// Makes any later read of the data files that `filter` can match fail.
pub(super) async fn destroy(table: &Table, filter: &str) {
    let tasks: Vec<_> = table.scan().filter(filter).plan().await.unwrap().try_collect().await.unwrap();
    assert!(!tasks.is_empty());
    for task in tasks {
        table.storage().write(task.path(), "gone".into()).await.unwrap();
    }
}

/// Adds a partition field to the default spec.
pub(super) async fn partition_also_by(table: &Table, text: &str) -> Table {
    let metadata = table.metadata();
    let parsed = PartitionSpec::parse(text, metadata.current_schema()).unwrap();
    let new = &parsed.fields()[0];
    let id = metadata.last_partition_id().0 + 1;
    let field = PartitionField::new(id, new.name(), new.transform().clone(), new.source_id().unwrap());
    let spec_id = metadata.specs().len() as i32;
    let spec = PartitionSpec::new(spec_id, metadata.default_spec().fields().iter().cloned().chain([field]));
    update(table, [TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: spec_id.into() }]).await
}

/// Checks that an operation failed as expected, and left neither a commit nor a file behind.
pub(super) async fn assert_refused(table: &Table, outcome: Result<Table>, kind: ErrorKind, words: &str) -> Error {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(table.refresh().await.unwrap().metadata_location(), table.metadata_location());
    assert!(orphans(table).await.is_empty());
    error
}
