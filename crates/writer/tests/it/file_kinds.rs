//! Files of every kind for low-level commits, which read descriptions and never contents.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, DataFileBuilder, FileContent, ManifestEntry};
use sastrugi_spec::{Error, FieldId, FileFormat, FormatVersion};
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;

/// A table partitioned by tens, with one commit of the three files [1, 2], [11, 12] and [21, 22].
pub(crate) async fn three_files(version: FormatVersion) -> (Table, [DataFile; 3]) {
    let table = NewTable::of_ids().version(version).partitioned("truncate(10, id)").create().await;
    let mut files = Vec::new();
    for first in [1, 11, 21] {
        files.extend(write(&table, [ids([first, first + 1])]).await);
    }
    (table.append_files(files.clone()).await.unwrap(), files.try_into().unwrap())
}

fn beside(data: &DataFile, name: &str, format: FileFormat, content: FileContent) -> DataFileBuilder {
    let builder = DataFile::builder(format!("memory://deletes/{name}"), format).content(content);
    builder.partition(data.spec_id(), data.partition().clone()).record_count(1).file_size(100)
}

/// Position deletes for `data` alone.
pub(crate) fn positions(name: &str, data: &DataFile) -> DataFile {
    let file = beside(data, name, FileFormat::Parquet, FileContent::PositionDeletes);
    file.referenced_data_file(data.path()).build().unwrap()
}

/// Position deletes for any file in the partition of `data`.
pub(crate) fn partition_positions(name: &str, data: &DataFile) -> DataFile {
    beside(data, name, FileFormat::Parquet, FileContent::PositionDeletes).build().unwrap()
}

pub(crate) fn vector(name: &str, offset: u64, data: &DataFile) -> DataFile {
    let file = beside(data, name, FileFormat::Puffin, FileContent::PositionDeletes);
    file.referenced_data_file(data.path()).content_range(offset, 40).build().unwrap()
}

pub(crate) fn equalities(name: &str, data: &DataFile) -> DataFile {
    beside(data, name, FileFormat::Parquet, FileContent::EqualityDeletes).equality_ids([FieldId(1)]).build().unwrap()
}

pub(crate) async fn live(table: &Table) -> Vec<ManifestEntry> {
    entries(table, head(table)).await.into_iter().filter(ManifestEntry::is_live).collect()
}

/// The names of the live delete files, with the offset of each vector.
pub(crate) async fn live_deletes(table: &Table) -> BTreeSet<String> {
    let name = |file: &DataFile| {
        let offset = file.content_offset().map(|offset| format!("@{offset}")).unwrap_or_default();
        Some(format!("{}{offset}", file.path().strip_prefix("memory://deletes/")?))
    };
    live(table).await.iter().filter_map(|entry| name(entry.data_file())).collect()
}

/// The sorted ids in the live data files of the newest version, with no deletes applied.
pub(crate) async fn live_ids(table: &Table) -> Vec<i64> {
    let (table, mut all) = (table.refresh().await.unwrap(), Vec::new());
    for entry in live(&table).await.iter().filter(|entry| entry.data_file().content() == FileContent::Data) {
        all.extend(rows_of(&table, entry.data_file()).await["id"].as_primitive::<Int64Type>().values());
    }
    all.sort_unstable();
    all
}

#[track_caller]
pub(crate) fn assert_conflict<T: std::fmt::Debug>(outcome: Result<T, Error>, text: &str) {
    assert_error(outcome, sastrugi_spec::ErrorKind::Conflict, text);
}
