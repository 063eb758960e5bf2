//! Checking that a table is what its metadata says.

mod finding;
mod manifest;
mod metadata;
mod rows;
mod snapshot;
mod stored;
mod walk;

use std::collections::HashSet;
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_catalog::internal::without_cache;
use sastrugi_spec::Result;

pub use self::finding::{Finding, FindingKind};
use self::walk::Walk;
use crate::Progress;
use crate::action::action;
use crate::text::counted;

/// Checks a table for damage, and changes nothing. It runs when awaited.
///
/// For every snapshot, its files must exist at their stated sizes, and its counts, summary, sequence numbers, row ids
/// and deletion vectors must agree with each other. No data file is opened unless it is [`deep`](Self::deep).
///
/// # Errors
/// Only if storage fails or refuses. Damage is no error: the report has it.
///
/// ```
/// use sastrugi_maintenance::{FindingKind, Verify};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// assert!(Verify::new(&table).deep().await?.findings().is_empty());
///
/// let list = table.metadata().current_snapshot().and_then(|head| head.manifest_list()).ok_or("no list")?;
/// table.storage().delete(list).await?;
/// assert_eq!(Verify::new(&table).await?.findings()[0].kind(), FindingKind::MissingFile);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a check does nothing until it is awaited"]
pub struct Verify {
    table: Table,
    is_deep: bool,
    has_history: bool,
    progress: Progress,
}

action!(Verify, "verify", "verify", VerifyReport);

impl Verify {
    /// A check of the table's newest version.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), is_deep: false, has_history: true, progress: Progress::new() }
    }

    /// Also decodes every data and delete file, and checks that its row count, bounds, null and NaN counts and partition
    /// are true of its rows, and that no two rows of a branch or a tag share an id.
    pub fn deep(self) -> Self {
        Self { is_deep: true, ..self }
    }

    /// Checks only the snapshots that branches and tags are at.
    pub fn without_history(self) -> Self {
        Self { has_history: false, ..self }
    }

    async fn run(self) -> Result<VerifyReport> {
        let table = without_cache(&self.table.refresh().await?);
        let (metadata, file) = (table.metadata(), table.metadata_location().unwrap_or(table.metadata().location()));
        metadata.ensure_not_encrypted()?;
        let mut snapshots = metadata.snapshots().to_vec();
        snapshots.retain(|it| self.has_history || metadata.refs().values().any(|head| head.snapshot_id() == it.id()));
        snapshots.sort_by_key(|snapshot| (snapshot.sequence_number(), snapshot.timestamp_ms()));

        let mut walk = Walk::new(&table, self.is_deep, &self.progress)?;
        metadata::check(metadata, file, &mut walk.findings);
        let count = snapshots.len();
        walk.run(snapshots, file).await?;
        let (mut findings, mut seen) = (walk.findings.0, HashSet::new());
        findings.retain(|finding| seen.insert(finding.to_string()));
        let checked = [count, walk.manifests.len(), walk.files.len()].map(|count| count as u64);
        Ok(VerifyReport { table: table.to_string(), findings, checked })
    }
}

/// What a [`Verify`] found. `Display` gives a line for each finding, and one that sums up.
#[derive(Clone, Debug)]
pub struct VerifyReport {
    table: String,
    findings: Vec<Finding>,
    /// Snapshots, manifests and files.
    checked: [u64; 3],
}

impl VerifyReport {
    /// Empty if the table is sound.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// How many data files, delete files and deletion vectors were checked.
    pub fn files_checked(&self) -> u64 {
        self.checked[2]
    }
}

impl fmt::Display for VerifyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let [snapshots, manifests, files] = self.checked;
        let checked = format!(
            "{}, {} and {}",
            counted(snapshots, "snapshot"),
            counted(manifests, "manifest"),
            counted(files, "file")
        );
        match self.findings.len() {
            0 => write!(f, "found nothing wrong with {} in {checked}", self.table),
            count => write!(f, "found {} with {} in {checked}", counted(count, "problem"), self.table),
        }
    }
}
