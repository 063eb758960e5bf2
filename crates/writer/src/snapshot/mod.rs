//! The one way in which operations become snapshots.

mod changes;
mod conflicts;
mod file_ref;
mod manifests;
mod merge;
mod options;
mod removal;
mod search;
mod summary;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::internal::{CommitFacts, remember_manifests};
use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestFile, ManifestListWriter};
use sastrugi_spec::table::{Operation, Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Field, FormatVersion, Result, Schema, SnapshotId};
use sastrugi_storage::internal::{compute, identity};

pub(crate) use self::changes::Changes;
pub use self::conflicts::Isolation;
pub(crate) use self::conflicts::{Partitions, Reading, RowSet};
use self::conflicts::{Validator, Writing};
pub use self::file_ref::FileRef;
pub(crate) use self::manifests::MANIFESTS_IN_FLIGHT;
use self::manifests::ManifestOutput;
use self::merge::Merger;
pub use self::merge::REGROUPED_BYTES;
pub(crate) use self::options::{COMMIT_KEY, Hook, REPLACE_PARTITIONS, SnapshotOptions, history_of, snapshot_steps};
use self::removal::Remover;
use self::search::Search;
use self::summary::{ManifestCounts, Tally};
use crate::commit::{Change, Proposal, RetryPolicy};
use crate::keys::name_of;
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

impl SnapshotOptions {
    /// Fails on whatever can be known to be wrong before any file is written.
    pub(crate) fn check(&self, table: &Table) -> Result<()> {
        table.ensure_writable()?;
        self.head(table.metadata())?;
        if self.branch != sastrugi_spec::table::MAIN_BRANCH {
            table.ensure_allowed(WriteFeature::Branches)?;
        }
        summary::check_caller_properties(&self.properties)?;
        if self.commit_key.as_deref() == Some("") {
            return Err(Error::invalid("a commit key cannot be empty"));
        }
        check_commit_properties(table.metadata())
    }
}

/// Fails if a property that commits read has a value that they cannot use.
pub(crate) fn check_commit_properties(metadata: &TableMetadata) -> Result<()> {
    RetryPolicy::new(Properties::of(metadata))?;
    Merger::new(Properties::of(metadata))?;
    ManifestOutput::new(metadata, &Uncommitted::new(&Default::default())).map(drop)
}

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
    /// The snapshot that had that number, which changes if it is of the same transaction and that is rebased.
    dated_by: Option<SnapshotId>,
    row_counts: Option<(u64, u64, u64)>,
    /// The first row id and the sequence number of each data file that rows may have been copied from.
    lineage: HashMap<String, Option<(i64, i64)>>,
    /// The schema that the new data files were written for.
    schema: Schema,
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
        let unique = added.iter().filter(|_| check_duplicates).map(|file| identity(file.file_path()));
        Ok(Self {
            operation,
            options,
            output: ManifestOutput::new(metadata, files)?,
            search: Search::new(&added, removed, referenced, unique.collect()),
            validator: Validator::new(reading, writing),
            remover: Remover::default(),
            merger: Merger::new(Properties::of(metadata))?.regrouping(regrouped),
            tally: Tally::of(&added),
            added: added.into(),
            data_sequence_number,
            dated_by: metadata
                .snapshots()
                .iter()
                .rfind(|it| Some(it.sequence_number()) == data_sequence_number)
                .map(Snapshot::id),
            row_counts,
            lineage: HashMap::new(),
            schema: metadata.current_schema().clone(),
            added_manifests: None,
            last_list: None,
        })
    }

    /// Commits nothing.
    async fn skip(&mut self, table: &Table, earlier: Snapshot) -> Proposal {
        self.last_list = None;
        let (facts, paths) =
            (CommitFacts::skipped(earlier.id()), self.added.iter().map(|it| it.file_path().to_owned()));
        let files = files_to_spare(table, vec![earlier], paths.collect()).await;
        Proposal { files, facts, ..Proposal::default() }
    }

    /// New data files spell out the lineage of the rows that they copy. A transaction's own rows get other numbers
    /// when it is rebased, and then the copies would share their ids with another writer's rows. Rows from before an
    /// upgrade get their ids from the first commit after it, and copies that were made earlier would lose them.
    fn check_lineage(&mut self, metadata: &TableMetadata) -> Result<()> {
        let dating = self.dated_by.and_then(|id| metadata.snapshot(id));
        if dating.is_some_and(|snapshot| Some(snapshot.sequence_number()) != self.data_sequence_number) {
            let message = "another commit has taken the sequence number that the transaction gave its new files";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        if self.added.iter().all(|file| file.content() != FileContent::Data) {
            return Ok(());
        }
        for hit in self.search.hits() {
            let now = hit.first_row_id.map(|first| (first, hit.sequence_number));
            let message = match *self.lineage.entry(hit.path.clone()).or_insert(now) {
                then if then == now => continue,
                Some(_) => "another commit has taken the row ids of rows that the transaction added and then rewrote",
                None => "another commit has given row ids to rows that the change may have copied without any",
            };
            return Err(Error::new(ErrorKind::Conflict, message).with_file(&hit.path));
        }
        Ok(())
    }

    /// A file without values for a required column would fail every scan, as after the table has been replaced.
    fn check_required_columns(&self, now: &Schema) -> Result<()> {
        if self.added.iter().all(|file| file.content() != FileContent::Data) {
            return Ok(());
        }
        let is_unfilled = |field: &&Field| match self.schema.field(field.id()) {
            Some(then) => !then.is_required(),
            // What lies inside a new column is null with it.
            None => {
                let is_known = |outer: &&Field| outer.id() == field.id() || self.schema.field(outer.id()).is_some();
                field.initial_default().is_none() && now.ancestry(field.id()).is_some_and(|it| it.iter().all(is_known))
            }
        };
        match now.all_fields().filter(|field| field.is_required()).find(is_unfilled) {
            None => Ok(()),
            Some(field) => {
                let message = "another commit has made it required, and the new files may lack its values";
                Err(Error::new(ErrorKind::Conflict, message).with_field(name_of(now, field.id())))
            }
        }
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
        if let Some(lost) = manifests.iter().find(|manifest| metadata.spec(manifest.partition_spec_id()).is_none()) {
            return Err(manifests::no_such_spec(lost.partition_spec_id()));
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
        self.check_lineage(metadata)?;
        self.check_required_columns(metadata.current_schema())?;

        let mut manifests = self.added_manifests(metadata).await?;
        let inherited_count = inherited.len();
        let (remaining, removed) = self.remover.remove(table, &self.output, &self.search, inherited).await?;
        let carried = self.merger.merge(table, &self.output, remaining, &manifests).await?;
        manifests.extend(carried);
        let created = manifests.iter().filter(|manifest| manifest.added_snapshot_id() == Some(id));
        let mut files: Vec<String> = created.map(|manifest| manifest.manifest_path().to_owned()).collect();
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
        files.extend(self.added.iter().map(|file| file.file_path().to_owned()));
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
        Ok(Proposal { requirements: TableRequirement::for_updates(metadata, &updates), updates, files, facts })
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
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let earlier = parent.map(Snapshot::timestamp_ms).max(metadata.snapshot_log().last().map(|it| it.timestamp_ms()));
    now.max(metadata.last_updated_ms()).max(earlier.map_or(0, |earlier| earlier.saturating_add(1)))
}
