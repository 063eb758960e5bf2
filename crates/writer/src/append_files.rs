//! Committing data files that have been written already.

use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::{Error, Result};

use crate::ChangeFiles;
use crate::operation::in_span;
use crate::snapshot::{SnapshotOptions, snapshot_steps};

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

    snapshot_steps!();

    /// Skips the search for these files in the table, which reads every data manifest of the branch.
    ///
    /// Use it for files with fresh names that have never been in a commit. A file added twice doubles its rows.
    pub fn without_duplicate_check(mut self) -> Self {
        self.check_duplicates = false;
        self
    }

    async fn run(self) -> Result<Table> {
        if let Some(file) = self.files.iter().find(|file| file.content() != FileContent::Data) {
            return Err(Error::invalid("an append takes data files, not delete files").with_file(file.path()));
        }
        let change = ChangeFiles::new(&self.table).options(self.options).add(self.files);
        if self.check_duplicates { change } else { change.without_duplicate_check() }.run().await
    }
}

impl IntoFuture for AppendFiles {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        in_span(tracing::info_span!("append_files", table = %self.table), "append to", self.table.clone(), self.run())
    }
}
