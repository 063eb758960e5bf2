//! How a table is doing, from its metadata alone.

use std::fmt;
use std::ops::Range;

use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::internal::now_ms;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::table::MAIN_BRANCH;
use sastrugi_spec::{Result, ScanTask};
use sastrugi_writer::internal::Properties;

use crate::compact::plan::Criteria;
use crate::expire::retention::Retention;
use crate::files::ensure_collectable;
use crate::rewrite_manifests::untidy;
use crate::text::counted;
use crate::whole_files::{data_files, delete_files, deletes_of};

const MIB: u64 = 1 << 20;
const SIZE_LIMITS: [u64; 6] = [0, MIB, 8 * MIB, 32 * MIB, 128 * MIB, 512 * MIB];
/// Fewer small files or manifests than this cost too little to mention.
const MANY: usize = 10;
const MANY_DELETED: f64 = 0.1;

/// The state of a table's main branch, and the actions that are worth running on it.
///
/// ```
/// use sastrugi_maintenance::Health;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let health = Health::of(&table).await?;
/// assert_eq!(health.file_sizes()[0], (0..1 << 20, 1));
/// assert!(health.advice().is_empty());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Health {
    file_sizes: Vec<(Range<u64>, u64)>,
    rows: u64,
    deleted_positions: u64,
    deleted_keys: u64,
    manifests: u64,
    advice: Vec<Advice>,
}

/// An action that is worth running. `Display` gives the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// [`Compact`](crate::Compact) would rewrite or drop this many files.
    Compact(u64),
    /// [`RewriteManifests`](crate::RewriteManifests) would merge this many.
    RewriteManifests(u64),
    /// [`Expire`](crate::Expire) would remove this many snapshots.
    Expire(u64),
}

impl Health {
    /// Reads the manifests of this version of the table, and no data or delete file.
    pub fn of(table: &Table) -> BoxFuture<'static, Result<Self>> {
        let table = table.clone();
        Box::pin(async move {
            Self::measure(&table).await.map_err(|error| error.with_table("look at the health of", &table))
        })
    }

    async fn measure(table: &Table) -> Result<Self> {
        let table = &table.with_history().await?;
        let (metadata, properties) = (table.metadata(), Properties::of(table.metadata()));
        let tasks = data_files(table, MAIN_BRANCH, &Filter::default()).await?;
        let all_deletes = delete_files(table, metadata.current_snapshot()).await?.len();
        let manifests = match metadata.current_snapshot() {
            Some(head) => table.manifests(head).await?,
            None => [].into(),
        };

        let sizes = SIZE_LIMITS
            .into_iter()
            .zip(SIZE_LIMITS.into_iter().skip(1).chain([u64::MAX]))
            .map(|(start, end)| start..end);
        let count_in =
            |sizes: &Range<u64>| tasks.iter().filter(|task| sizes.contains(&task.file_size())).count() as u64;
        let deletes = deletes_of(&tasks);
        let deleted = |content| {
            let files = deletes.iter().filter(|(file, _)| file.content() == content);
            files.map(|(file, _)| file.record_count()).fold(0, u64::saturating_add)
        };
        let mut health = Self {
            file_sizes: sizes.map(|sizes| (sizes.clone(), count_in(&sizes))).collect(),
            rows: tasks.iter().map(ScanTask::record_count).fold(0, u64::saturating_add),
            deleted_positions: deleted(FileContent::PositionDeletes),
            deleted_keys: deleted(FileContent::EqualityDeletes),
            manifests: manifests.len() as u64,
            advice: Vec::new(),
        };

        let groups = Criteria::new(properties.target_file_bytes()? as u64).groups(tasks, metadata.default_spec());
        let (bins, files) = (groups.iter().flatten().count(), groups.iter().flatten().flatten().count());
        if files - bins + all_deletes >= MANY || health.deleted_fraction() >= MANY_DELETED {
            health.advice.push(Advice::Compact((files + all_deletes) as u64));
        }
        let untidy = untidy(&manifests, properties.target_manifest_bytes()?).len();
        health.advice.extend((untidy >= MANY).then_some(Advice::RewriteManifests(untidy as u64)));
        let expired = Retention::default().apply(metadata, now_ms())?.snapshots.len() as u64;
        health.advice.extend((expired > 0 && ensure_collectable(table).is_ok()).then_some(Advice::Expire(expired)));
        Ok(health)
    }

    /// Ranges of bytes from the smallest up, each with the number of data files of that size.
    pub fn file_sizes(&self) -> &[(Range<u64>, u64)] {
        &self.file_sizes
    }

    /// The share of the stored rows that are deleted, from 0 to 1. It takes each key of an equality delete for one row.
    pub fn deleted_fraction(&self) -> f64 {
        (self.deleted_positions.saturating_add(self.deleted_keys) as f64 / self.rows.max(1) as f64).min(1.0)
    }

    /// Whether equality deletes apply, which makes [`deleted_fraction`](Self::deleted_fraction) a guess.
    pub fn has_equality_deletes(&self) -> bool {
        self.deleted_keys > 0
    }

    /// How many manifests the current snapshot has.
    pub fn manifests(&self) -> u64 {
        self.manifests
    }

    /// In the order in which to run them.
    pub fn advice(&self) -> &[Advice] {
        &self.advice
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Compact(files) => write!(f, "{} to merge or to apply", counted(files, "file")),
            Self::RewriteManifests(manifests) => write!(f, "{} to merge", counted(manifests, "manifest")),
            Self::Expire(snapshots) => write!(f, "{} past retention", counted(snapshots, "snapshot")),
        }
    }
}
