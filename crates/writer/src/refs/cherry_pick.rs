//! Repeating one snapshot's change on another branch.

use futures::StreamExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_reader::internal::decode_manifests;
use sastrugi_spec::internal::SOURCE_SNAPSHOT_ID;
use sastrugi_spec::manifest::{DataFile, EntryStatus, ManifestContent};
use sastrugi_spec::table::{MAIN_BRANCH, Operation, Revision, Snapshot, TableMetadata};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::{FastForward, branch, descends_from};
use crate::ChangeFiles;
use crate::evolve::edit;
use crate::operation::in_span;
use crate::snapshot::{COMMIT_KEY, REPLACE_PARTITIONS, history_of};

const STAGED_WAP_ID: &str = "wap.id";
const PUBLISHED_WAP_ID: &str = "published-wap-id";

/// Repeats the change of one snapshot on `main`. It runs when awaited, and gives the next [`Table`].
///
/// If the snapshot's parent is the branch's head, the branch just moves to it. Otherwise it must be an append or a
/// dynamic overwrite, and a new snapshot takes its files, whose rows get new ids. No data is copied. A snapshot that
/// Spark staged for write-audit-publish is published this way. [`UpdateRefs`](crate::UpdateRefs) has an example.
///
/// # Errors
/// Those of [`Append`](crate::Append), and:
/// - [`AlreadyExists`](ErrorKind::AlreadyExists) if the branch has the snapshot, or has had it picked.
/// - [`InvalidInput`](ErrorKind::InvalidInput) for a snapshot of another kind.
/// - [`Conflict`](ErrorKind::Conflict) if the partitions of a dynamic overwrite have changed on the branch.
#[derive(Clone, Debug)]
#[must_use = "a cherry-pick does nothing until it is awaited"]
pub struct CherryPick {
    table: Table,
    snapshot: Revision,
    branch: String,
}

impl CherryPick {
    /// Picks this snapshot. The name of a branch stands for its head alone.
    pub fn new(table: &Table, snapshot: impl Into<Revision>) -> Self {
        Self { table: table.clone(), snapshot: snapshot.into(), branch: MAIN_BRANCH.to_owned() }
    }

    /// Changes this branch instead of `main`. If there is none, it is made from the head of `main`.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    async fn run(self) -> Result<Table> {
        let Self { mut table, snapshot, branch } = self;
        let history = history_of(&table).await?;
        let source = snapshot.resolve(table.metadata()).or_else(|_| snapshot.resolve(&history))?.clone();
        check_pickable(&history, &branch, &source)?;
        if head(&history, &branch)?.map(Snapshot::id) == source.parent_id() {
            match edit::run(&table, FastForward::new(&table, &branch, source.id())).await {
                Err(error) if error.kind() == ErrorKind::Conflict => table = table.refresh().await?,
                outcome => return outcome,
            }
        }
        let mut change = repeat(&table, &branch, &source).await?.branch(&branch);
        change = change.snapshot_property(SOURCE_SNAPSHOT_ID, source.id().to_string());
        if let Some(id) = wap_id(&source) {
            change = change.snapshot_property(PUBLISHED_WAP_ID, id);
        }
        if let Some(key) = source.summary().get(COMMIT_KEY) {
            change = change.commit_key(key);
        }
        let check = move |table: Table| {
            let (branch, source) = (branch.clone(), source.clone());
            async move { check_pickable(&*history_of(&table).await?, &branch, &source) }
        };
        change.before_attempt(check).run().await
    }
}

impl IntoFuture for CherryPick {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        in_span(
            tracing::info_span!("cherry_pick", table = %self.table),
            "cherry-pick in",
            self.table.clone(),
            self.run(),
        )
    }
}

fn head<'a>(metadata: &'a TableMetadata, name: &str) -> Result<Option<&'a Snapshot>> {
    Ok(branch(metadata, name)?.map_or(metadata.current_snapshot(), |head| metadata.snapshot(head.snapshot_id())))
}

fn wap_id(snapshot: &Snapshot) -> Option<&str> {
    snapshot.summary().get(STAGED_WAP_ID).or(snapshot.summary().get(PUBLISHED_WAP_ID))
}

/// Fails if `source` has expired, as its files may have gone with it, or if the branch has its change. Looking for the
/// files would not do: compaction may have moved their rows to others.
///
/// This judges the version that an attempt is built on. An expiry between that and the commit is the catalog's to see.
fn check_pickable(metadata: &TableMetadata, branch: &str, source: &Snapshot) -> Result<()> {
    if metadata.snapshot(source.id()).is_none() {
        return Err(Error::not_found(format_args!("snapshot {} has expired", source.id())));
    }
    let picked_from = |snapshot: &Snapshot| snapshot.summary().get(SOURCE_SNAPSHOT_ID)?.parse().ok();
    let ids = [Some(source.id().0), picked_from(source)];
    let is_same = |other: &&Snapshot| {
        [Some(other.id().0), picked_from(other)].iter().any(|id| id.is_some() && ids.contains(id))
            || wap_id(source).is_some_and(|id| wap_id(other) == Some(id))
    };
    match head(metadata, branch)?.and_then(|head| metadata.ancestors(head.id()).find(is_same)) {
        None => Ok(()),
        Some(same) => {
            let message = format!("{branch:?} has the change of snapshot {} already, in {}", source.id(), same.id());
            Err(Error::new(ErrorKind::AlreadyExists, message))
        }
    }
}

async fn repeat(table: &Table, branch: &str, source: &Snapshot) -> Result<ChangeFiles> {
    let (id, summary) = (source.id(), source.summary());
    if *summary.operation() == Operation::Append {
        return Ok(ChangeFiles::new(table).add(changed_files(table, source).await?.0));
    }
    if summary.get(REPLACE_PARTITIONS) != Some("true") {
        return Err(Error::invalid(format_args!(
            "snapshot {id} ({}) is neither an append nor a dynamic overwrite, and does not follow the head of {branch:?}",
            summary.operation()
        )));
    }
    let history = history_of(table).await?;
    let head = head(&history, branch)?.map(Snapshot::id);
    let parent = source.parent_id().filter(|parent| head.is_some_and(|head| descends_from(&history, head, *parent)));
    let unrelated = || Error::invalid(format_args!("snapshot {id} overwrote a snapshot that {branch:?} does not have"));
    let change = ChangeFiles::new(table).read_snapshot(parent.ok_or_else(unrelated)?).operation(Operation::Overwrite);
    let (added, removed) = changed_files(table, source).await?;
    let partitions: Vec<_> = added.iter().chain(&removed).map(|it| (it.spec_id(), it.partition().clone())).collect();
    Ok(change.read_partitions(partitions).remove(&removed).add(added).snapshot_property(REPLACE_PARTITIONS, "true"))
}

/// The data files that `snapshot` added, and those that it removed.
async fn changed_files(table: &Table, snapshot: &Snapshot) -> Result<(Vec<DataFile>, Vec<DataFile>)> {
    let id = snapshot.id();
    let mut manifests = table.manifests(snapshot).await?.to_vec();
    manifests.retain(|it| it.content() == ManifestContent::Data && it.added_snapshot_id().is_none_or(|by| by == id));
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    let mut decoded = decode_manifests(table, manifests, |_, reader| reader.entries());
    while let Some((_, entries)) = decoded.next().await {
        for entry in entries?.into_iter().filter(|entry| entry.snapshot_id() == id) {
            match entry.status() {
                EntryStatus::Added => added.push(entry.into_data_file()),
                EntryStatus::Deleted => removed.push(entry.into_data_file()),
                _ => {}
            }
        }
    }
    Ok((added, removed))
}
