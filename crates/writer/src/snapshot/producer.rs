//! Building a change's snapshot on a version of the table.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_catalog::internal::{CommitFacts, remember_manifests};
use sastrugi_spec::internal::now_ms;
use sastrugi_spec::manifest::{DataFile, ManifestFile, ManifestListWriter};
use sastrugi_spec::table::{Operation, Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, FormatVersion, Result, SnapshotId};
use sastrugi_storage::internal::{compute, identity};

use super::changes::{self, Changes};
use super::conflicts::Validator;
use super::manifests::{self, ManifestOutput};
use super::merge::Merger;
use super::options::{self, SnapshotOptions};
use super::premises::Premises;
use super::reach::{Reading, Writing};
use super::removal::Remover;
use super::search::Search;
use super::summary::{ManifestCounts, Tally};
use crate::commit::{Change, Proposal};
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

/// Makes one snapshot, as many times as its commit takes.
///
/// The snapshot's id, its files and their manifests last through all attempts. Each attempt takes a new parent,
/// sequence number, first row id, manifest list and totals.
pub(crate) struct SnapshotProducer {
    operation: Operation,
    options: SnapshotOptions,
    output: ManifestOutput,
    search: Search,
    validator: Validator,
    remover: Remover,
    merger: Merger,
    added: Arc<[DataFile]>,
    tally: Tally,
    data_sequence_number: Option<i64>,
    premises: Premises,
    row_counts: Option<(u64, u64, u64)>,
    /// The manifests of the added files, and the format that they were written in.
    added_manifests: Option<(FormatVersion, Vec<ManifestFile>)>,
    last_list: Option<(String, Vec<ManifestFile>)>,
}

impl SnapshotProducer {
    pub(crate) fn new(
        table: &Table,
        operation: Operation,
        mut options: SnapshotOptions,
        mut changes: Changes,
        reading: Reading,
        files: &Uncommitted,
    ) -> Result<Self> {
        let metadata = table.metadata();
        options.check(table)?;
        changes.settle(metadata)?;
        changes.ensure_allowed(table)?;
        options.properties.extend(options.commit_key.clone().map(|key| (options::COMMIT_KEY.to_owned(), key)));
        let Changes { added, removed, referenced, data_sequence_number, check_duplicates, regrouped, row_counts } =
            changes;
        let writing = Writing::new(metadata, &added, !referenced.is_empty(), data_sequence_number)?;
        let unique = added.iter().filter(|_| check_duplicates).map(|file| identity(file.path()));
        Ok(Self {
            operation,
            options,
            output: ManifestOutput::new(metadata, files)?,
            search: Search::new(&added, removed, referenced, unique.collect()),
            validator: Validator::new(reading, writing),
            remover: Remover::default(),
            merger: Merger::new(Properties::of(metadata))?.regrouping(regrouped),
            premises: Premises::new(metadata, &added, data_sequence_number),
            tally: Tally::of(&added),
            added: added.into(),
            data_sequence_number,
            row_counts,
            added_manifests: None,
            last_list: None,
        })
    }

    /// Commits nothing.
    async fn skip(&mut self, table: &Table, earlier: Snapshot) -> Proposal {
        self.last_list = None;
        let (facts, paths) = (CommitFacts::skipped(earlier.id()), self.added.iter().map(|it| it.path().to_owned()));
        let files = files_to_spare(table, vec![earlier], paths.collect()).await;
        Proposal { files, facts, ..Proposal::default() }
    }

    /// They are written again only if the table was upgraded meanwhile: format 1 entries inherit no sequence number.
    async fn added_manifests(&mut self, metadata: &Arc<TableMetadata>) -> Result<Vec<ManifestFile>> {
        let version = metadata.format_version();
        let manifests = match self.added_manifests.take() {
            Some((written_in, manifests)) if written_in == version => manifests,
            _ => {
                let upgraded = |reason| Error::new(ErrorKind::Conflict, reason).context("the table has been upgraded");
                self.added.iter().try_for_each(|file| changes::check_version(file, version).map_err(upgraded))?;
                self.output.write_added(metadata, &self.added, self.data_sequence_number).await?
            }
        };
        if let Some(lost) = manifests.iter().find(|manifest| metadata.spec(manifest.spec_id()).is_none()) {
            return Err(manifests::no_such_spec(lost.spec_id()));
        }
        self.added_manifests = Some((version, manifests.clone()));
        Ok(manifests)
    }

    /// Writes the list, and returns its location and the first row id that it did not give out.
    async fn write_list(
        &mut self,
        metadata: &TableMetadata,
        parent_id: Option<SnapshotId>,
        manifests: Vec<ManifestFile>,
    ) -> Result<(String, Option<i64>)> {
        let writer = ManifestListWriter::new(metadata.format_version(), self.output.snapshot_id())
            .parent_id(parent_id)
            .sequence_number(metadata.next_sequence_number())
            .first_row_id(metadata.next_row_id())
            .codec(self.output.codec());
        let list = compute(move || writer.write(manifests)).await?;
        let (next_row_id, location) = (list.next_row_id(), self.output.list_location());
        let (bytes, manifests) = list.into_parts();
        self.output.files().write(&location, bytes.into()).await?;
        self.last_list = Some((location.clone(), manifests));
        Ok((location, next_row_id))
    }

    async fn build(&mut self, table: &Table) -> Result<Proposal> {
        if let Some(earlier) = self.options.earlier_commit(table).await? {
            return Ok(self.skip(table, earlier).await);
        }
        for hook in &self.options.hooks {
            hook.run(table).await?;
        }
        let (metadata, id) = (table.metadata(), self.output.snapshot_id());
        let parent = self.options.head(metadata)?;
        let inherited = match parent {
            Some(parent) => manifests::live_manifests(table, parent).await?,
            None => Vec::new(),
        };
        self.search.run(table, &inherited).await?;
        self.validator.check(table, parent, &self.search).await?;
        self.premises.check(metadata, &self.search)?;

        let mut manifests = self.added_manifests(metadata).await?;
        let inherited_count = inherited.len();
        let (remaining, removed) = self.remover.remove(table, &self.output, &self.search, inherited).await?;
        let carried = self.merger.merge(table, &self.output, remaining, &manifests).await?;
        manifests.extend(carried);
        let created = manifests.iter().filter(|manifest| manifest.added_snapshot_id() == Some(id));
        let mut files: Vec<String> = created.map(|manifest| manifest.path().to_owned()).collect();
        let kept = manifests.len() - files.len();
        let counts = ManifestCounts { created: files.len(), kept, replaced: inherited_count.saturating_sub(kept) };

        let parent_id = parent.map(Snapshot::id);
        let (list, next_row_id) = self.write_list(metadata, parent_id, manifests).await?;
        let summary = self.tally.summary(&removed, self.operation.clone(), parent, counts, &self.options.properties);
        let mut snapshot = Snapshot::builder(id, &list, summary)
            .parent_id(parent_id)
            .sequence_number(metadata.next_sequence_number())
            .timestamp_ms(timestamp_ms(metadata, parent))
            .schema_id(metadata.current_schema().id());
        if let Some((first, next)) = metadata.next_row_id().zip(next_row_id) {
            snapshot = snapshot.row_range(first, next - first);
        }

        let name = self.options.branch.clone();
        let reference =
            metadata.refs().get(&name).map_or(SnapshotRef::branch(id), |it| it.clone().with_snapshot_id(id));
        let updates = vec![
            TableUpdate::AddSnapshot { snapshot: snapshot.build() },
            TableUpdate::SetSnapshotRef { name, reference },
        ];
        files.push(list);
        files.extend(self.added.iter().map(|file| file.path().to_owned()));
        let (in_new_files, in_old_files) = self.tally.rows_changed(&removed);
        let (rows_added, rows_removed, rows_updated) = self.row_counts.unwrap_or((in_new_files, in_old_files, 0));
        let facts = CommitFacts {
            snapshot_id: Some(id),
            rows_added,
            rows_removed,
            rows_updated,
            files_added: self.tally.files(),
            files_removed: removed.files(),
            ..CommitFacts::default()
        };
        let mut requirements = TableRequirement::for_updates(metadata, &updates);
        // Replacing a table that has no rows moves no head, yet may require columns that these files lack.
        if parent_id.is_none() && !self.added.is_empty() {
            let current_schema_id = metadata.current_schema().id();
            requirements.push(TableRequirement::AssertCurrentSchemaId { current_schema_id });
        }
        Ok(Proposal { requirements, updates, files, facts })
    }
}

impl Change for SnapshotProducer {
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        self.build(table).boxed()
    }

    fn files(&self) -> &Uncommitted {
        self.output.files()
    }

    fn landed(&mut self, table: &Table) {
        if let Some((location, manifests)) = self.last_list.take() {
            remember_manifests(table, &location, manifests.into());
        }
    }
}

/// Those of a skipped commit's `files` that the `earlier` snapshots added, or may have: a replay can bring the very
/// files that were committed, and those must outlive the clean-up.
pub(crate) async fn files_to_spare(table: &Table, earlier: Vec<Snapshot>, mut files: Vec<String>) -> Vec<String> {
    let mut listed = HashSet::new();
    for snapshot in earlier {
        match manifests::paths_added_by(table, &snapshot).await {
            Ok(paths) => listed.extend(paths),
            Err(_) => return files,
        }
    }
    files.retain(|file| listed.contains(file));
    files
}

/// The time now, unless this clock is behind another writer's: catalogs refuse a snapshot that is dated too early,
/// and time travel cannot tell apart two of the same millisecond.
fn timestamp_ms(metadata: &TableMetadata, parent: Option<&Snapshot>) -> i64 {
    let earlier = parent.map(Snapshot::timestamp_ms).max(metadata.snapshot_log().last().map(|it| it.timestamp_ms()));
    now_ms().max(metadata.last_updated_ms()).max(earlier.map_or(0, |earlier| earlier.saturating_add(1)))
}
