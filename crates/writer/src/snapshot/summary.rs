//! What a snapshot says about its changes and about the whole table (appendix F of the table spec).

use std::collections::{BTreeMap, HashSet};

use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::{Operation, Snapshot, Summary};
use sastrugi_spec::{Error, Partition, Result, SpecId};

/// The things of which a summary has a running total, named as they are after `added-` and `total-`.
const TOTALLED: [&str; 6] = [DATA_FILES, DELETE_FILES, RECORDS, FILES_SIZE, POSITION_DELETES, EQUALITY_DELETES];
const DATA_FILES: &str = "data-files";
const DELETE_FILES: &str = "delete-files";
const RECORDS: &str = "records";
const FILES_SIZE: &str = "files-size";
const POSITION_DELETES: &str = "position-deletes";
const EQUALITY_DELETES: &str = "equality-deletes";

/// The things that are counted only as they come and go.
const UNTOTALLED: [&str; 3] = [DELETION_VECTORS, POSITION_DELETE_FILES, EQUALITY_DELETE_FILES];
const DELETION_VECTORS: &str = "dvs";
const POSITION_DELETE_FILES: &str = "position-delete-files";
const EQUALITY_DELETE_FILES: &str = "equality-delete-files";

const OTHER_COUNTS: [&str; 4] =
    ["changed-partition-count", "manifests-created", "manifests-kept", "manifests-replaced"];

#[derive(Clone, Copy, Debug)]
pub(super) struct ManifestCounts {
    pub(super) created: usize,
    pub(super) kept: usize,
    pub(super) replaced: usize,
}

/// The counts of a set of files that are added, or removed.
#[derive(Debug, Default)]
pub(super) struct Tally {
    counts: BTreeMap<&'static str, u64>,
    partitions: HashSet<(SpecId, Partition)>,
}

impl Tally {
    pub(super) fn of(files: &[DataFile]) -> Self {
        let mut tally = Self::default();
        files.iter().for_each(|file| tally.add(file));
        tally
    }

    pub(super) fn add(&mut self, file: &DataFile) {
        let (kinds, rows): (&[_], _) = match file.content() {
            FileContent::Data => (&[DATA_FILES], RECORDS),
            FileContent::EqualityDeletes => (&[DELETE_FILES, EQUALITY_DELETE_FILES], EQUALITY_DELETES),
            _ if file.is_deletion_vector() => (&[DELETE_FILES, DELETION_VECTORS], POSITION_DELETES),
            _ => (&[DELETE_FILES, POSITION_DELETE_FILES], POSITION_DELETES),
        };
        // Vectors share their Puffin file, so each counts for its own bytes only.
        let size = file.content_size().unwrap_or(file.file_size());
        self.raise(kinds.iter().map(|kind| (*kind, 1)).chain([(rows, file.record_count()), (FILES_SIZE, size)]));
        self.partitions.insert((file.spec_id(), file.partition().clone()));
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.raise(other.counts.clone());
        self.partitions.extend(other.partitions.iter().cloned());
    }

    fn raise(&mut self, amounts: impl IntoIterator<Item = (&'static str, u64)>) {
        for (name, amount) in amounts {
            let count = self.counts.entry(name).or_default();
            *count = count.saturating_add(amount);
        }
    }

    pub(super) fn files(&self) -> u64 {
        self.count(DATA_FILES).saturating_add(self.count(DELETE_FILES))
    }

    /// The rows that these files add, and those that they and `removed` take away, as far as counts can tell.
    pub(super) fn rows_changed(&self, removed: &Self) -> (u64, u64) {
        let gone = removed.count(RECORDS).saturating_add(self.count(POSITION_DELETES));
        (self.count(RECORDS), gone.saturating_sub(removed.count(POSITION_DELETES)))
    }

    fn count(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    /// A total that the parent lacks is left out: starting it from zero would be wrong for good.
    pub(super) fn summary(
        &self,
        removed: &Self,
        operation: Operation,
        parent: Option<&Snapshot>,
        manifests: ManifestCounts,
        caller: &BTreeMap<String, String>,
    ) -> Summary {
        let added = self.counts.iter().map(|(name, count)| (format!("added-{name}"), count.to_string()));
        let taken = removed.counts.iter().map(|(name, count)| {
            let verb = if [DATA_FILES, RECORDS].contains(name) { "deleted" } else { "removed" };
            (format!("{verb}-{name}"), count.to_string())
        });
        let totals = TOTALLED.into_iter().filter_map(|name| {
            let key = format!("total-{name}");
            let before = parent.map_or(Some(0), |parent| parent.summary().count(&key))?;
            let total = i64::try_from(before.checked_add(self.count(name))?.checked_sub(removed.count(name))?).ok()?;
            Some((key, total.to_string()))
        });
        let partitions = self.partitions.union(&removed.partitions).count();
        let others = [partitions, manifests.created, manifests.kept, manifests.replaced].map(|it| it.to_string());
        Summary::new(operation)
            .with_properties([("engine-name", "sastrugi"), ("engine-version", env!("CARGO_PKG_VERSION"))])
            .with_properties(caller)
            .with_properties(added.chain(taken).chain(totals))
            .with_properties(OTHER_COUNTS.into_iter().zip(others))
    }
}

/// Refuses the keys that readers take for facts about the table.
pub(super) fn check_caller_properties(properties: &BTreeMap<String, String>) -> Result<()> {
    let is_computed = |key: &str| match key.split_once('-') {
        Some(("added" | "deleted" | "removed" | "total", name)) => {
            TOTALLED.contains(&name) || UNTOTALLED.contains(&name)
        }
        _ => key == "operation" || OTHER_COUNTS.contains(&key),
    };
    match properties.keys().find(|key| is_computed(key)) {
        Some(key) => Err(Error::invalid(format_args!("the snapshot property {key} is computed, and cannot be set"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use sastrugi_spec::{FieldId, FileFormat};

    use super::*;

    #[test]
    fn each_kind_of_delete_file_has_its_own_counts() {
        let file =
            |format, content, rows| DataFile::builder("f", format).content(content).record_count(rows).file_size(1000);
        let files = [
            file(FileFormat::Parquet, FileContent::EqualityDeletes, 2).equality_ids([FieldId(1)]),
            file(FileFormat::Parquet, FileContent::PositionDeletes, 3),
            file(FileFormat::Puffin, FileContent::PositionDeletes, 4).referenced_data_file("d").content_range(4, 50),
        ];
        let manifests = ManifestCounts { created: 1, kept: 0, replaced: 0 };
        let tally = Tally::of(&files.map(|file| file.build().unwrap()));
        let summary = tally.summary(&Tally::default(), Operation::Delete, None, manifests, &BTreeMap::new());
        for (key, expected) in [
            ("added-dvs", 1),
            ("added-position-delete-files", 1),
            ("added-equality-delete-files", 1),
            ("total-delete-files", 3),
            ("total-position-deletes", 7),
            ("total-equality-deletes", 2),
            ("total-files-size", 2050),
            ("total-records", 0),
        ] {
            assert_eq!(summary.count(key), Some(expected), "{key}");
        }
    }
}
