//! Which of a table's files, manifests and snapshots hold the subject.

use std::collections::HashMap;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{StoredRows, decode_manifests, manifest_lists};
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestEntry, ManifestFile};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, FieldId, Partition, Result, SnapshotId, SpecId};
use sastrugi_storage::internal::CORES;

use super::contents::Examiner;
use super::subject::Subject;
use crate::Progress;

/// Beyond one for each core.
const WAITING_READS: usize = 8;

/// What is known so far. Files never change, so a later look at the table reads only the new ones.
pub(super) struct Survey {
    pub(super) examiner: Examiner,
    /// Whether each data or delete file that was read holds the subject.
    verdicts: HashMap<String, bool>,
    manifests: HashMap<String, Vec<Listed>>,
}

/// As much of a manifest entry as is needed.
pub(super) struct Listed {
    pub(super) file: StoredRows,
    content: FileContent,
    rows: u64,
    partition: (SpecId, Partition),
    equality_ids: Vec<FieldId>,
    is_live: bool,
    is_vector: bool,
    /// Whether the entry itself spells the subject out, whatever its file holds.
    pub(super) shows: bool,
}

impl Listed {
    pub(super) fn new(entry: &ManifestEntry, subject: &Subject) -> Self {
        let file: &DataFile = entry.data_file();
        let mut equality_ids = file.equality_ids().to_vec();
        equality_ids.sort_unstable();
        Self {
            file: StoredRows::of(file),
            content: file.content(),
            rows: file.record_count(),
            partition: (file.spec_id(), file.partition().clone()),
            equality_ids,
            is_live: entry.is_live(),
            is_vector: file.is_deletion_vector(),
            shows: subject.is_partition_of(file) || (!entry.is_live() && subject.shows_in_bounds(file)),
        }
    }
}

/// A table's manifests, each once, and the places among them of each snapshot's.
#[derive(Default)]
struct Lists {
    manifests: Vec<ManifestFile>,
    snapshots: Vec<(SnapshotId, Vec<usize>)>,
}

impl Lists {
    async fn of(table: &Table) -> Result<Self> {
        let (mut all, mut places) = (Self::default(), HashMap::new());
        let mut lists = manifest_lists(table, table.metadata().snapshots().to_vec());
        while let Some((snapshot, list)) = lists.next().await {
            let place = |manifest: &ManifestFile| {
                *places.entry(manifest.path().to_owned()).or_insert_with(|| {
                    all.manifests.push(manifest.clone());
                    all.manifests.len() - 1
                })
            };
            all.snapshots.push((snapshot.id(), list?.iter().map(place).collect()));
        }
        Ok(all)
    }
}

impl Survey {
    pub(super) fn new(examiner: Examiner) -> Self {
        Self { examiner, verdicts: HashMap::new(), manifests: HashMap::new() }
    }

    /// `None` if the file has not been read.
    pub(super) fn verdict(&self, path: &str) -> Option<bool> {
        self.verdicts.get(path).copied()
    }

    pub(super) fn holds(&self, path: &str) -> bool {
        self.verdict(path) == Some(true)
    }

    pub(super) fn holding(&self) -> impl Iterator<Item = &str> {
        self.verdicts.iter().filter(|(_, holds)| **holds).map(|(path, _)| path.as_str())
    }

    /// An entry has the bounds of all its file's columns, even after the file has left the table.
    pub(super) fn is_tainted(&self, manifest: &str) -> bool {
        self.manifests.get(manifest).into_iter().flatten().any(|entry| entry.shows || self.holds(&entry.file.path))
    }

    pub(super) fn lists_a_holder(&self, manifest: &str) -> bool {
        self.manifests.get(manifest).into_iter().flatten().any(|entry| entry.is_live && self.holds(&entry.file.path))
    }

    /// Reads all that is new in this version, and gives the snapshots that have a tainted manifest.
    pub(super) async fn of(&mut self, table: &Table, progress: &Progress) -> Result<Vec<SnapshotId>> {
        let lists = Lists::of(table).await?;
        self.read_manifests(table, lists.manifests.clone(), progress).await?;
        let live = || self.manifests.values().flatten().filter(|entry| entry.is_live);
        let keyed = live().filter(|entry| entry.content == FileContent::EqualityDeletes);
        if keyed.filter(|entry| self.examiner.watch_key(&entry.equality_ids)).count() > 0 {
            // Their rows' keys are wanted now.
            self.verdicts.retain(|_, holds| !*holds);
        }
        self.verdicts
            .extend(live().filter(|entry| entry.shows && entry.is_vector).map(|entry| (entry.file.path.clone(), true)));
        // Data files go first, as they tell which keys the delete files must not have.
        for of_data in [true, false] {
            self.read_files(table.metadata(), of_data, progress).await?;
        }

        let tainted: Vec<_> = lists.manifests.iter().map(|manifest| self.is_tainted(manifest.path())).collect();
        let snapshots = lists.snapshots.into_iter().filter(|(_, places)| places.iter().any(|at| tainted[*at]));
        Ok(snapshots.map(|(id, _)| id).collect())
    }

    async fn read_manifests(
        &mut self,
        table: &Table,
        mut unread: Vec<ManifestFile>,
        progress: &Progress,
    ) -> Result<()> {
        unread.retain(|manifest| !self.manifests.contains_key(manifest.path()));
        progress.begin("reading manifests", unread.len());
        let subject = self.examiner.subject.clone();
        let mut decoded = decode_manifests(table, unread, move |_, reader| {
            Ok(reader.entries()?.iter().map(|entry| Listed::new(entry, &subject)).collect())
        });
        while let Some((manifest, entries)) = decoded.next().await {
            self.manifests.insert(manifest.path().to_owned(), entries?);
            progress.advance();
        }
        Ok(())
    }

    async fn read_files(&mut self, metadata: &TableMetadata, of_data: bool, progress: &Progress) -> Result<()> {
        let entries =
            self.manifests.values().flatten().filter(|it| it.is_live && (it.content == FileContent::Data) == of_data);
        let unread = entries.filter(|entry| !self.verdicts.contains_key(&entry.file.path));
        let unread: HashMap<_, _> = unread.map(|entry| (&entry.file.path, entry)).collect();
        progress.begin(if of_data { "reading data files" } else { "reading delete files" }, unread.len());
        let examiner = &self.examiner;
        let reads = unread.into_values().map(|entry| examine(examiner, metadata, entry));
        let mut reads = stream::iter(reads.collect::<Vec<_>>()).buffer_unordered(*CORES + WAITING_READS).boxed();
        while let Some((path, holds)) = reads.next().await {
            self.verdicts.insert(path, holds?);
            progress.advance();
        }
        Ok(())
    }
}

fn examine(
    examiner: &Examiner,
    metadata: &TableMetadata,
    entry: &Listed,
) -> BoxFuture<'static, (String, Result<bool>)> {
    let (examiner, file, (spec, partition)) = (examiner.clone(), entry.file.clone(), entry.partition.clone());
    let (path, shows) = (file.path.clone(), entry.shows);
    let reading = match (entry.content, metadata.spec(spec)) {
        (FileContent::Data, Some(spec)) => examiner.in_data_file(file, entry.rows, spec.clone(), partition).boxed(),
        (FileContent::Data, None) => {
            futures::future::err(Error::corrupt(format_args!("the table has no spec {spec}"))).boxed()
        }
        (FileContent::EqualityDeletes, _) => examiner.in_columns(file, entry.equality_ids.clone()).boxed(),
        _ if entry.is_vector => futures::future::ok(false).boxed(),
        _ => examiner.in_deleted_rows(file).boxed(),
    };
    let judged = reading.map(move |holds| match holds {
        // A file that is gone holds nothing. If a branch needs it, the rewrite or the next scan will say so.
        Err(error) if error.kind() == ErrorKind::NotFound => (path, Ok(shows)),
        holds => (path, holds.map(|holds| holds || shows)),
    });
    judged.boxed()
}
