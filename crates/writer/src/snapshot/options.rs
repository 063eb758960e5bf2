//! What a caller may choose about any snapshot.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_catalog::internal::{CommitFacts, with_last_commit};
use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result};

/// The entry of a snapshot's summary that holds its commit key.
pub(crate) const COMMIT_KEY: &str = "sastrugi.commit-key";
/// The summary property that marks a dynamic overwrite.
pub(crate) const REPLACE_PARTITIONS: &str = "replace-partitions";

#[derive(Clone, Debug)]
pub(crate) struct SnapshotOptions {
    pub(crate) branch: String,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) commit_key: Option<String>,
    pub(crate) hooks: Vec<Hook>,
}

impl Default for SnapshotOptions {
    fn default() -> Self {
        Self { branch: MAIN_BRANCH.to_owned(), properties: BTreeMap::new(), commit_key: None, hooks: Vec::new() }
    }
}

impl SnapshotOptions {
    /// The snapshot that a commit builds on. A branch that does not exist yet starts from the main one.
    pub(crate) fn head<'a>(&self, metadata: &'a TableMetadata) -> Result<Option<&'a Snapshot>> {
        let branch = &self.branch;
        match metadata.refs().get(branch) {
            None if branch.is_empty() => Err(Error::invalid("a branch needs a name")),
            None => Ok(metadata.current_snapshot()),
            Some(reference) if reference.kind() != RefKind::Branch => {
                Err(Error::invalid(format_args!("{branch:?} is a tag, and only a branch takes commits")))
            }
            Some(reference) => metadata.snapshot(reference.snapshot_id()).map(Some).ok_or_else(|| {
                let id = reference.snapshot_id();
                Error::corrupt(format_args!("the branch {branch:?} is at snapshot {id}, which is gone"))
            }),
        }
    }

    /// The result of the operation if its commit key is on the branch already. Ask before reading or writing data.
    pub(crate) async fn replayed(&self, table: &Table) -> Result<Option<Table>> {
        let earlier = self.earlier_commit(table).await?;
        Ok(earlier.map(|snapshot| with_last_commit(table.clone(), CommitFacts::skipped(snapshot.id()))))
    }

    pub(super) async fn earlier_commit(&self, table: &Table) -> Result<Option<Snapshot>> {
        let (Some(key), Some(head)) = (self.commit_key.as_deref(), self.head(table.metadata())?) else {
            return Ok(None);
        };
        let history = history_of(table).await?;
        Ok(history.ancestors(head.id()).find(|snapshot| snapshot.summary().get(COMMIT_KEY) == Some(key)).cloned())
    }
}

/// Metadata with every snapshot, which a catalog may have been set to leave out of a load.
pub(crate) async fn history_of(table: &Table) -> Result<Arc<TableMetadata>> {
    Ok(table.with_history().await?.metadata().clone())
}

/// A caller's look at the table before a snapshot is built on it.
#[derive(Clone)]
pub(crate) struct Hook(Arc<dyn Fn(Table) -> BoxFuture<'static, Result<()>> + Send + Sync>);

impl Hook {
    pub(crate) fn new<F>(hook: impl Fn(Table) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Arc::new(move |table| hook(table).boxed()))
    }

    pub(super) fn run(&self, table: &Table) -> BoxFuture<'static, Result<()>> {
        (self.0)(table.clone())
    }
}

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hook")
    }
}

/// The builder steps of every operation that makes a snapshot, for a struct with `options: SnapshotOptions`.
macro_rules! snapshot_steps {
    () => {
        /// Commits to this branch instead of `main`. If there is none, it is made from the head of `main`.
        pub fn branch(mut self, name: impl Into<String>) -> Self {
            self.options.branch = name.into();
            self
        }

        /// Adds an entry to the snapshot's summary. The keys of its counts, such as `total-records`, are refused.
        pub fn snapshot_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
            self.options.properties.insert(key.into(), value.into());
            self
        }

        /// Makes the operation safe to repeat: if a snapshot in the branch's history has this key, nothing is
        /// committed, and [`was_skipped`](sastrugi_catalog::CommitInfo::was_skipped) says so. A key is forgotten when
        /// its snapshot expires.
        pub fn commit_key(mut self, key: impl Into<String>) -> Self {
            self.options.commit_key = Some(key.into());
            self
        }

        /// Shows `hook` each version of the table that the snapshot is about to be built on: the first, and the one
        /// after every lost race. The commit lands only if the branch is still as the hook last saw it. An error
        /// ends the operation, with nothing committed.
        pub fn before_attempt<F>(mut self, hook: impl Fn(sastrugi_catalog::Table) -> F + Send + Sync + 'static) -> Self
        where
            F: Future<Output = sastrugi_spec::Result<()>> + Send + 'static,
        {
            self.options.hooks.push($crate::snapshot::Hook::new(hook));
            self
        }
    };
}
pub(crate) use snapshot_steps;
