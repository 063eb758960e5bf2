//! Regrouping a branch's manifest entries.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::manifest::{ManifestContent, ManifestFile};
use sastrugi_spec::table::{MAIN_BRANCH, Operation};
use sastrugi_writer::ChangeFiles;
use sastrugi_writer::internal::{Properties, REGROUPED_BYTES, regrouping};

use crate::Progress;
use crate::action::{action, head, newest, report_basics};
use crate::text::{counted, verb};

/// Writes a branch's manifests again, as few of the size `commit.manifest.target-size-bytes`, with their entries sorted
/// by partition so that planning can skip most. It runs when awaited, and commits a `replace` snapshot.
///
/// Every file keeps its sequence numbers and row ids. No commit of another writer conflicts with it.
///
/// ```
/// use sastrugi_maintenance::RewriteManifests;
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = table.append(table.scan().collect().await?).await?;
/// let report = RewriteManifests::new(&table).await?;
/// assert_eq!((report.files_removed(), report.files_added()), (2, 1));
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a rewrite does nothing until it is awaited"]
pub struct RewriteManifests {
    table: Table,
    branch: String,
    takes_all: bool,
    is_dry_run: bool,
    progress: Progress,
}

action!(RewriteManifests, "rewrite_manifests", "rewrite the manifests of", RewriteReport);

impl RewriteManifests {
    /// A rewrite of the main branch's manifests, where they are more or larger than they need be.
    pub fn new(table: &Table) -> Self {
        let (branch, progress) = (MAIN_BRANCH.to_owned(), Progress::new());
        Self { table: table.clone(), branch, takes_all: false, is_dry_run: false, progress }
    }

    /// Rewrites those of this branch instead.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    /// Rewrites every manifest, whatever its size.
    pub fn rewrite_all(self) -> Self {
        Self { takes_all: true, ..self }
    }

    /// Reports how many would be rewritten, and changes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<RewriteReport> {
        let table = newest(&self.table, self.is_dry_run).await?;
        let mut chosen = HashSet::new();
        if let Some(snapshot) = head(table.metadata(), &self.branch)? {
            let (all, target) =
                (table.manifests(snapshot).await?, Properties::of(table.metadata()).target_manifest_bytes()?);
            let manifests = if self.takes_all { all.iter().collect() } else { untidy(&all, target) };
            chosen.extend(manifests.into_iter().map(|manifest| manifest.path().to_owned()));
        }
        let mut report = RewriteReport::new(table, self.is_dry_run, "manifest", chosen.len());
        if !chosen.is_empty() && !self.is_dry_run {
            self.progress.begin("rewriting manifests", 0);
            report.table = regroup(&report.table, &self.branch, chosen).await?;
            let summary = report.table.metadata().snapshot_by_ref(&self.branch).map(|head| head.summary());
            let count = |key| summary.and_then(|summary| summary.count(key)).unwrap_or(0);
            (report.removed, report.added) =
                (report.removed.max(count("manifests-replaced")), count("manifests-created"));
        }
        Ok(report)
    }
}

pub(crate) async fn regroup(table: &Table, branch: &str, manifests: HashSet<String>) -> Result<Table> {
    regrouping(ChangeFiles::new(table).branch(branch).operation(Operation::Replace), manifests).await
}

/// All the manifests of each spec and kind that has more than its entries need, or one that is too large.
pub(crate) fn untidy(manifests: &[ManifestFile], target_bytes: u64) -> Vec<&ManifestFile> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for manifest in manifests.iter().filter(|manifest| manifest.may_have_live_files()) {
        families.entry((manifest.spec_id(), manifest.content() == ManifestContent::Data)).or_default().push(manifest);
    }
    let is_untidy = |family: &Vec<&ManifestFile>| {
        let bytes = family.iter().map(|manifest| manifest.file_size()).fold(0, u64::saturating_add);
        family.len() as u64 > bytes.div_ceil(target_bytes - target_bytes / 4).max(1) + bytes / REGROUPED_BYTES
            || family.iter().any(|manifest| manifest.file_size() / 2 > target_bytes)
    };
    families.into_values().filter(is_untidy).flatten().collect()
}

/// What a [`RewriteManifests`] or a [`RewriteDeletes`](crate::RewriteDeletes) did, or would do after a dry run.
#[derive(Clone, Debug)]
pub struct RewriteReport {
    pub(crate) table: Table,
    is_dry_run: bool,
    noun: &'static str,
    pub(crate) removed: u64,
    pub(crate) added: u64,
}

impl RewriteReport {
    pub(crate) fn new(table: Table, is_dry_run: bool, noun: &'static str, removed: usize) -> Self {
        Self { table, is_dry_run, noun, removed: removed as u64, added: 0 }
    }

    report_basics!();

    /// The manifests or delete files that left the branch.
    pub fn files_removed(&self) -> u64 {
        self.removed
    }

    /// Those that took their place, counting each deletion vector. A dry run gives 0.
    pub fn files_added(&self) -> u64 {
        self.added
    }
}

impl fmt::Display for RewriteReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.removed == 0 {
            return write!(f, "no {} to rewrite in {}", self.noun, self.table);
        }
        write!(
            f,
            "{} {} of {}",
            verb(self.is_dry_run, "rewrite", "rewrote"),
            counted(self.removed, self.noun),
            self.table
        )?;
        if self.is_dry_run { Ok(()) } else { write!(f, " as {}", self.added) }
    }
}
