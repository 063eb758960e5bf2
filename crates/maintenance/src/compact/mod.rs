//! Rewriting data files so that they are faster to read.

pub(crate) mod copy;
pub(crate) mod order;
pub(crate) mod plan;
mod report;
mod run;
mod sort;

use std::path::PathBuf;

use sastrugi_catalog::Table;
use sastrugi_spec::ColumnPath;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::table::MAIN_BRANCH;
use sastrugi_writer::internal::DEFAULT_MEMORY_BUDGET;

pub use self::report::CompactReport;
use crate::Progress;
use crate::action::action;

/// Rewrites data files into fewer and better ones, without changing any row or its lineage. It runs when awaited.
///
/// It takes the files that are under 75% or over 180% of the target size, that deletes apply to, or that are of an
/// earlier partition spec. The new files have the current spec and schema, and the table's sort order if it has one.
/// Delete files that nothing needs any more are dropped.
///
/// Other writers need not stop. Files are committed in groups, each as a `replace` snapshot. A group whose rows another
/// writer has changed is planned again, twice at most, and then [skipped](CompactReport::files_skipped).
///
/// # Errors
/// Those of [`ChangeFiles`](sastrugi_writer::ChangeFiles), but for a conflict. Groups that were committed before stay.
///
/// ```
/// use sastrugi_maintenance::Compact;
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = table.append(table.scan().collect().await?).await?;
/// let report = Compact::new(&table).sort_by("total DESC").await?;
/// assert_eq!((report.files_rewritten(), report.files_added()), (2, 1));
/// assert_eq!(report.table().scan().count().await?, 6);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a compaction does nothing until it is awaited"]
pub struct Compact {
    table: Table,
    branch: String,
    filter: Filter,
    strategy: Strategy,
    takes_all: bool,
    target_bytes: Option<u64>,
    group_bytes: Option<u64>,
    min_files: Option<usize>,
    min_deleted_fraction: Option<f64>,
    budget: usize,
    spill_folder: Option<PathBuf>,
    is_dry_run: bool,
    progress: Progress,
}

#[derive(Debug)]
enum Strategy {
    BinPack,
    /// `None` for the table's order.
    Sort(Option<String>),
    ZOrder(Vec<ColumnPath>),
}

action!(Compact, "compact", "compact", CompactReport);

impl Compact {
    /// A compaction of the main branch.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            branch: MAIN_BRANCH.to_owned(),
            filter: Filter::default(),
            strategy: Strategy::BinPack,
            takes_all: false,
            target_bytes: None,
            group_bytes: None,
            min_files: None,
            min_deleted_fraction: None,
            budget: DEFAULT_MEMORY_BUDGET,
            spill_folder: None,
            is_dry_run: false,
            progress: Progress::new(),
        }
    }

    /// Compacts this branch instead of `main`.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    /// Looks only at the files that may have a row for which `filter` is true. They keep their other rows too.
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        Self { filter: self.filter.and(filter), ..self }
    }

    /// Rewrites every file, in the table's sort order.
    pub fn sort(self) -> Self {
        Self { strategy: Strategy::Sort(None), ..self.rewrite_all() }
    }

    /// Rewrites every file, in an order such as `day(at) DESC, id`. The table's own order stays as it is.
    pub fn sort_by(self, keys: impl Into<String>) -> Self {
        Self { strategy: Strategy::Sort(Some(keys.into())), ..self.rewrite_all() }
    }

    /// Rewrites every file along a z-order curve over up to eight columns, so that a filter on any of them prunes.
    pub fn z_order(self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { strategy: Strategy::ZOrder(columns.into_iter().map(Into::into).collect()), ..self.rewrite_all() }
    }

    /// Rewrites every file, whatever its size.
    pub fn rewrite_all(self) -> Self {
        Self { takes_all: true, ..self }
    }

    /// Aims at files of this size, in place of the table's `write.target-file-size-bytes`.
    pub fn target_file_size(self, bytes: u64) -> Self {
        Self { target_bytes: Some(bytes.max(1)), ..self }
    }

    /// Leaves a partition's small files alone until there are this many. The default is 2.
    pub fn min_files(self, count: usize) -> Self {
        Self { min_files: Some(count), ..self }
    }

    /// Lets position deletes be a reason to rewrite a file only from this share of its rows on, from 0 to 1. By default
    /// any delete is.
    pub fn min_deleted_fraction(self, fraction: f64) -> Self {
        Self { min_deleted_fraction: Some(fraction), ..self }
    }

    /// Commits after this many bytes of input at most: 8 GiB by default. Rows are sorted within a group.
    pub fn group_size(self, bytes: u64) -> Self {
        Self { group_bytes: Some(bytes), ..self }
    }

    /// Sets how much memory sorting and writing may take: 512 MiB by default. Reading takes what a scan does.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { budget: bytes.max(1 << 20), ..self }
    }

    /// Sorts rows that outgrow the budget through files in this folder, in place of the system's temporary one. They
    /// take the uncompressed size of a partition's rows in one group, have no name, and go when the process does.
    pub fn spill_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { spill_folder: Some(folder.into()), ..self }
    }

    /// Reports the files that would be rewritten, and changes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }
}
