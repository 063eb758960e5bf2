//! What each snapshot must hold, and the comparison with the table.

use std::collections::{BTreeMap, HashSet};

use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::{FormatVersion, SnapshotId};

use super::rows::{Column, Row, Rows, read};
use crate::fixture::entries;

#[derive(Clone, Debug)]
pub(super) struct Version {
    pub(super) id: SnapshotId,
    pub(super) parent: Option<usize>,
    pub(super) rows: Rows,
    /// Whether it only added rows.
    pub(super) is_append: bool,
    /// The version that it was cherry-picked from.
    pub(super) source: Option<usize>,
    pub(super) is_expired: bool,
    columns: Vec<Column>,
    has_lineage: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    pub(super) format: FormatVersion,
    pub(super) columns: Vec<Column>,
    /// In the order of their commits, so that a seed makes the same choices whatever ids they get.
    pub(super) versions: Vec<Version>,
    pub(super) branches: BTreeMap<&'static str, usize>,
    pub(super) tag: Option<usize>,
    row_ids_given: HashSet<i64>,
}

impl Model {
    pub(super) fn new(format: FormatVersion, columns: Vec<Column>) -> Self {
        let (versions, branches, row_ids_given) = Default::default();
        Self { format, columns, versions, branches, tag: None, row_ids_given }
    }

    /// What a commit to the branch builds on.
    pub(super) fn head(&self, branch: &str) -> Option<usize> {
        self.branches.get(branch).or(self.branches.get("main")).copied()
    }

    pub(super) fn rows(&self, branch: &str) -> Rows {
        self.head(branch).map(|head| self.versions[head].rows.clone()).unwrap_or_default()
    }

    pub(super) fn retained(&self) -> impl Iterator<Item = (usize, &Version)> {
        self.versions.iter().enumerate().filter(|(_, version)| !version.is_expired)
    }

    pub(super) fn ancestors(&self, version: Option<usize>) -> Vec<usize> {
        std::iter::successors(version, |child| self.versions[*child].parent)
            .take_while(|it| !self.versions[*it].is_expired)
            .collect()
    }

    /// Records that an operation has left `rows` on `branch`. One that changed no row may have committed nothing.
    pub(super) async fn commit(&mut self, table: &Table, branch: &'static str, rows: Rows) -> Option<&mut Version> {
        let Some(id) = table.last_commit().unwrap().snapshot_id() else {
            assert_eq!(rows, self.rows(branch), "rows should have changed, but there is no new snapshot");
            return None;
        };
        self.record(table, id, branch, rows).await
    }

    /// Records that the snapshot `id` has left `rows` on `branch`.
    pub(super) async fn record(
        &mut self,
        table: &Table,
        id: SnapshotId,
        branch: &'static str,
        mut rows: Rows,
    ) -> Option<&mut Version> {
        let snapshot = table.metadata().snapshot(id).unwrap();
        // Only an erasure makes a snapshot and expires it.
        let parent = self.head(branch).filter(|head| !self.versions[*head].is_expired);
        assert_eq!(
            snapshot.parent_id().filter(|it| table.metadata().snapshot(*it).is_some()),
            parent.map(|it| self.versions[it].id)
        );

        let (number, has_lineage) = (snapshot.sequence_number(), self.format == FormatVersion::V3);
        let found = read(table.scan().snapshot(id), &self.columns, has_lineage).await;
        for (key, row) in &mut rows {
            let changed_at = *row.changed_at.get_or_insert(number);
            if let Some(found) = found.get(key).filter(|_| has_lineage && row.row_id.is_none()) {
                // The format fixes no id, only that it is unused. A row from before an upgrade dates from its file.
                assert!(self.row_ids_given.insert(found.row_id.unwrap()), "{found:?} has an id that was used before");
                assert!(found.row_id < table.metadata().next_row_id());
                assert!((changed_at..=number).contains(&found.changed_at.unwrap()), "{found:?} is not {row:?}");
                (row.row_id, row.changed_at) = (found.row_id, found.changed_at);
            }
        }
        let columns = self.columns.clone();
        let version =
            Version { id, parent, rows, is_append: false, source: None, is_expired: false, columns, has_lineage };
        version.assert_is(&found, &self.columns);
        self.branches.insert(branch, self.versions.len());
        self.versions.push(version);
        self.versions.last_mut()
    }

    /// The checks that read no file.
    pub(super) fn assert_describes(&self, table: &Table) {
        let metadata = table.metadata();
        let fields = metadata.current_schema().fields().iter().map(|field| (field.name(), field.ty().to_string()));
        let columns = self.columns.iter().map(|column| (column.name.as_str(), column.ty.to_string()));
        assert_eq!(fields.collect::<Vec<_>>(), columns.collect::<Vec<_>>());
        let named = self.branches.iter().map(|(name, head)| (*name, *head)).chain(self.tag.map(|at| ("tag", at)));
        let expected: BTreeMap<_, _> = named.map(|(name, at)| (name, self.versions[at].id)).collect();
        assert_eq!(expected, metadata.refs().iter().map(|(name, it)| (name.as_str(), it.snapshot_id())).collect());
        assert_eq!((metadata.format_version(), metadata.snapshots().len()), (self.format, self.retained().count()));
    }

    /// Reads every snapshot with its own schema, and every branch with the current one.
    pub(super) async fn assert_all_snapshots(&self, table: &Table) {
        let with_lineage = self.format == FormatVersion::V3;
        for (_, version) in self.retained() {
            let scan = table.scan().snapshot(version.id);
            version.assert_is(&read(scan.clone(), &version.columns, with_lineage).await, &version.columns);
            assert_eq!(scan.count().await.unwrap(), version.rows.len() as u64);
            assert_totals(table, version.id).await;
        }
        for (branch, head) in &self.branches {
            let found = read(table.scan().reference(*branch), &self.columns, with_lineage).await;
            self.versions[*head].assert_is(&found, &self.columns);
        }
    }
}

impl Version {
    fn assert_is(&self, found: &Rows, columns: &[Column]) {
        assert_eq!(found.keys().collect::<Vec<_>>(), self.rows.keys().collect::<Vec<_>>(), "in {}", self.id);
        for (found, row) in found.values().zip(self.rows.values()) {
            let values = columns.iter().map(|column| (column.slot, column.of(row))).collect();
            let expected = Row { values, row_id: row.row_id, changed_at: row.changed_at.filter(|_| self.has_lineage) };
            assert_eq!(*found, expected, "in {}", self.id);
        }
    }
}

/// The summary's totals are those of the live files, and no data file has two deletion vectors or has left one behind.
async fn assert_totals(table: &Table, id: SnapshotId) {
    let snapshot = table.metadata().snapshot(id).unwrap();
    let entries = entries(table, snapshot).await;
    let files = || entries.iter().filter(|entry| entry.is_live()).map(|entry| entry.data_file());
    let of = |content| files().filter(move |file| file.content() == content);
    let records = |content| of(content).map(|file| file.record_count()).sum::<u64>();
    let totals = [
        ("total-data-files", of(FileContent::Data).count() as u64),
        ("total-delete-files", (files().count() - of(FileContent::Data).count()) as u64),
        ("total-records", records(FileContent::Data)),
        ("total-position-deletes", records(FileContent::PositionDeletes)),
        ("total-equality-deletes", records(FileContent::EqualityDeletes)),
    ];
    for (key, total) in totals {
        assert_eq!(snapshot.summary().count(key), Some(total), "{key} of {id}");
    }
    let mut without_vector: HashSet<_> = of(FileContent::Data).map(|file| file.path()).collect();
    for vector in files().filter(|file| file.is_deletion_vector()) {
        assert!(without_vector.remove(vector.referenced_data_file().unwrap()), "{vector:?} in {id}");
    }
}
