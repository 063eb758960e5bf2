//! Committing data files that have been written already.

use std::collections::HashSet;

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::Operation;
use sastrugi_spec::{Error, Result};
use tracing::Instrument;

use crate::snapshot::{DuplicateCheck, SnapshotOptions, SnapshotProducer};
use crate::uncommitted::Uncommitted;

/// Commits data files as one snapshot. It runs when awaited, and gives the next [`Table`].
///
/// The files, from a [`DataWriter`](crate::DataWriter) (which has an example) or from elsewhere, may belong to any of
/// the table's partition specs. They are not opened, and they are never deleted, whatever the outcome. A path that is
/// given twice is added once.
///
/// # Errors
/// Those of [`Append`](crate::Append), and [`AlreadyExists`](sastrugi_spec::ErrorKind::AlreadyExists) if the branch
/// has one of the files already. So the same files can safely be committed again after an unknown outcome, as long as
/// no other operation has replaced them meanwhile.
#[derive(Debug)]
#[must_use = "an append does nothing until it is awaited"]
pub struct AppendFiles {
    table: Table,
    files: Vec<DataFile>,
    options: SnapshotOptions,
    check_duplicates: bool,
}

impl AppendFiles {
    /// An append of these files.
    pub fn new(table: &Table, files: impl IntoIterator<Item = DataFile>) -> Self {
        let files = files.into_iter().collect();
        Self { table: table.clone(), files, options: SnapshotOptions::default(), check_duplicates: true }
    }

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

    /// Skips the search for these files in the table, which reads every data manifest of the branch.
    ///
    /// Use it for files with fresh names that have never been in a commit. A file added twice doubles its rows.
    pub fn without_duplicate_check(mut self) -> Self {
        self.check_duplicates = false;
        self
    }

    async fn run(mut self) -> Result<Table> {
        if let Some(file) = self.files.iter().find(|file| file.content() != FileContent::Data) {
            return Err(Error::invalid("an append takes data files, not delete files").with_file(file.file_path()));
        }
        let mut seen = HashSet::new();
        self.files.retain(|file| seen.insert(file.file_path().to_owned()));
        let duplicates = (self.check_duplicates && !self.files.is_empty()).then(|| DuplicateCheck::new(&self.files));
        let manifests = Uncommitted::new(self.table.storage());
        let snapshot = SnapshotProducer::new(&self.table, Operation::Append, self.options, &manifests)?;
        snapshot.adding(self.files).checking(duplicates).commit().await
    }
}

impl IntoFuture for AppendFiles {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        let (table, span) = (self.table.clone(), tracing::info_span!("append_files", table = %self.table));
        self.run()
            .map(move |outcome| outcome.map_err(|error| error.with_table("append to", table)))
            .instrument(span)
            .boxed()
    }
}
