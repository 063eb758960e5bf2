//! The one way in which operations become snapshots.

mod changes;
mod conflicts;
mod file_ref;
mod manifests;
mod merge;
mod options;
mod premises;
mod producer;
mod reach;
mod removal;
mod rivals;
mod search;
mod summary;

use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Result};

pub(crate) use self::changes::Changes;
pub use self::file_ref::FileRef;
use self::manifests::ManifestOutput;
use self::merge::Merger;
pub use self::merge::REGROUPED_BYTES;
pub(crate) use self::options::{COMMIT_KEY, Hook, REPLACE_PARTITIONS, SnapshotOptions, history_of, snapshot_steps};
pub(crate) use self::producer::{SnapshotProducer, files_to_spare};
pub use self::reach::Isolation;
pub(crate) use self::reach::{Partitions, Reading, RowSet};
use crate::commit::RetryPolicy;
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
