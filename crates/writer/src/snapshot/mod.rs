//! The one way in which operations become snapshots.

mod duplicates;
mod history;
mod manifests;
mod merge;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use sastrugi_catalog::Table;
use sastrugi_catalog::internal::{CommitFacts, remember_manifests, with_last_commit};
use sastrugi_spec::manifest::{DataFile, ManifestFile, ManifestListWriter};
use sastrugi_spec::table::{MAIN_BRANCH, Operation, RefKind, Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, FormatVersion, Result, SnapshotId};
use sastrugi_storage::internal::compute;

pub(crate) use self::duplicates::DuplicateCheck;
use self::manifests::ManifestOutput;
use self::merge::Merger;
use self::summary::{ManifestCounts, Tally};
use crate::commit::{Change, Committed, Proposal, RetryPolicy, Trace, commit};
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

/// What a caller may choose about any snapshot.
#[derive(Clone, Debug)]
pub(crate) struct SnapshotOptions {
    pub(crate) branch: String,
    pub(crate) properties: BTreeMap<String, String>,
}

impl Default for SnapshotOptions {
    fn default() -> Self {
        Self { branch: MAIN_BRANCH.to_owned(), properties: BTreeMap::new() }
    }
}

/// Makes one snapshot, as many times as its commit takes.
///
/// The snapshot's id, its files and their manifests last through all attempts. Each attempt takes a new parent,
/// sequence number, first row id, manifest list and totals.
pub(crate) struct SnapshotProducer {
    table: Table,
    operation: Operation,
    options: SnapshotOptions,
    policy: RetryPolicy,
    output: ManifestOutput,
    merger: Merger,
    added: Arc<[DataFile]>,
    tally: Tally,
    duplicates: Option<DuplicateCheck>,
    /// The manifests of the added files, and the format that they were written in.
    added_manifests: Option<(FormatVersion, Vec<ManifestFile>)>,
    last_list: Option<(String, Vec<ManifestFile>)>,
}

impl SnapshotProducer {
    /// Fails on whatever can be known to be wrong before any file is written.
    pub(crate) fn new(
        table: &Table,
        operation: Operation,
        options: SnapshotOptions,
        files: &Uncommitted,
    ) -> Result<Self> {
        table.ensure_writable()?;
        let metadata = table.metadata();
        head_of(metadata, &options.branch)?;
        summary::check_caller_properties(&options.properties)?;
        Ok(Self {
            table: table.clone(),
            operation,
            options,
            policy: RetryPolicy::new(Properties::of(metadata))?,
            output: ManifestOutput::new(metadata, files)?,
            merger: Merger::new(Properties::of(metadata))?,
            added: Arc::default(),
            tally: Tally::default(),
            duplicates: None,
            added_manifests: None,
            last_list: None,
        })
    }

    pub(crate) fn adding(self, files: Vec<DataFile>) -> Self {
        Self { tally: Tally::of(&files), added: files.into(), ..self }
    }

    pub(crate) fn checking(self, duplicates: Option<DuplicateCheck>) -> Self {
        Self { duplicates, ..self }
    }

    pub(crate) async fn commit(mut self) -> Result<Table> {
        let (base, policy, files) = (self.table.clone(), self.policy.clone(), self.output.files().clone());
        let Committed { table, attempts } = commit(&base, &mut self, policy, &files).await?;
        if let Some((location, manifests)) = self.last_list.take() {
            remember_manifests(&table, &location, manifests.into());
        }
        let facts = CommitFacts {
            snapshot_id: Some(self.output.snapshot_id()),
            rows_added: self.tally.records(),
            files_added: self.added.len() as u64,
            attempts,
            ..CommitFacts::default()
        };
        Ok(with_last_commit(table, facts))
    }

    /// They are written again only if the table was upgraded meanwhile: format 1 entries inherit no sequence number.
    async fn added_manifests(&mut self, metadata: &Arc<TableMetadata>) -> Result<Vec<ManifestFile>> {
        let version = metadata.format_version();
        let manifests = match self.added_manifests.take() {
            Some((written_in, manifests)) if written_in == version => manifests,
            _ => self.output.write_added(metadata, &self.added).await?,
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
}

impl Change for SnapshotProducer {
    async fn propose(&mut self, table: &Table) -> Result<Proposal> {
        let (metadata, id) = (table.metadata(), self.output.snapshot_id());
        let parent = head_of(metadata, &self.options.branch)?;
        let inherited = match parent {
            Some(parent) => manifests::live_manifests(table, parent).await?,
            None => Vec::new(),
        };
        if let Some(duplicates) = &mut self.duplicates {
            duplicates.check(table, &inherited).await?;
        }

        let mut manifests = self.added_manifests(metadata).await?;
        let inherited_count = inherited.len();
        let carried = self.merger.merge(table, &self.output, inherited, &manifests).await?;
        manifests.extend(carried);
        let created = manifests.iter().filter(|manifest| manifest.added_snapshot_id() == Some(id));
        let mut files: Vec<String> = created.map(|manifest| manifest.manifest_path().to_owned()).collect();
        let kept = manifests.len() - files.len();
        let counts = ManifestCounts { created: files.len(), kept, replaced: inherited_count.saturating_sub(kept) };

        let parent_id = parent.map(Snapshot::id);
        let (list, next_row_id) = self.write_list(metadata, parent_id, manifests).await?;
        let summary = self.tally.summary(self.operation.clone(), parent, counts, &self.options.properties);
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
        Ok(Proposal { requirements: TableRequirement::for_updates(metadata, &updates), updates, files })
    }

    fn trace(&self, base: &TableMetadata, current: &TableMetadata) -> Trace {
        history::trace(self.output.snapshot_id(), &self.options.branch, base, current)
    }

    fn describe(&self) -> String {
        format!("snapshot {}", self.output.snapshot_id())
    }
}

/// The snapshot that a commit to `branch` builds on. A branch that does not exist yet starts from the main one.
fn head_of<'a>(metadata: &'a TableMetadata, branch: &str) -> Result<Option<&'a Snapshot>> {
    match metadata.refs().get(branch) {
        None if branch.is_empty() => Err(Error::invalid("a branch needs a name")),
        None => Ok(metadata.current_snapshot()),
        Some(reference) if reference.kind() != RefKind::Branch => {
            Err(Error::invalid(format_args!("{branch:?} is a tag, and only a branch takes commits")))
        }
        Some(reference) => metadata.snapshot(reference.snapshot_id()).map(Some).ok_or_else(|| {
            Error::corrupt(format_args!(
                "the branch {branch:?} is at snapshot {}, which is gone",
                reference.snapshot_id()
            ))
        }),
    }
}

/// The time now, unless this clock is behind another writer's: catalogs refuse a snapshot that is dated too early,
/// and time travel cannot tell apart two of the same millisecond.
fn timestamp_ms(metadata: &TableMetadata, parent: Option<&Snapshot>) -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let earlier = parent.map(Snapshot::timestamp_ms).max(metadata.snapshot_log().last().map(|it| it.timestamp_ms()));
    now.max(metadata.last_updated_ms()).max(earlier.map_or(0, |earlier| earlier.saturating_add(1)))
}
