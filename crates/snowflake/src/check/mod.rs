//! Whether Snowflake can read and refresh a table.
//!
//! The rules come from Snowflake's documentation and from other users' reports. None was tried on a live account.

mod definition;
mod files;
mod footer;
mod kind;
mod locations;
mod manifests;
mod metrics;
mod pages;
mod report;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sastrugi_catalog::Table;
use sastrugi_spec::Result;

pub use self::kind::{FindingKind, Severity};
use self::locations::Reach;
use self::report::Findings;
pub use self::report::{CheckReport, Finding};

/// Looks in a table's current snapshot for what Snowflake refuses or misreads. It runs when awaited.
///
/// It needs no Snowflake account, and writes nothing. [`FindingKind`] lists the rules.
///
/// # Errors
/// If the storage cannot be reached, or refuses a read. A file that is missing or damaged is a finding.
///
/// ```
/// use sastrugi_snowflake::check::{Check, Depth};
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let report = Check::new(&table).depth(Depth::Data).await?;
/// for finding in report.findings() {
///     println!("{}: {}", finding.message(), finding.fix());
/// }
/// assert!(report.is_readable());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a check does nothing until it is awaited"]
pub struct Check {
    table: Table,
    depth: Depth,
    volume_url: Option<String>,
}

/// How much of a table a [`Check`] reads. Each depth includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Depth {
    /// The metadata file and the manifests.
    #[default]
    Metadata,
    /// The footer of every Parquet file.
    Footers,
    /// Every value: once against its file's statistics, and once against its manifest's.
    Data,
}

impl Check {
    /// A check of this version of a table.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), depth: Depth::default(), volume_url: None }
    }

    /// Sets how much is read. The default is [`Depth::Metadata`].
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    /// Gives the `STORAGE_BASE_URL` of the external volume, under which every file must be. It may be spelled
    /// Snowflake's way (`gcs://`, `azure://`, `s3compat://`) or the table's.
    pub fn volume_url(self, url: impl Into<String>) -> Self {
        Self { volume_url: Some(url.into()), ..self }
    }

    async fn run(self) -> Result<CheckReport> {
        let (table, metadata, mut findings) = (&self.table, self.table.metadata(), Findings::default());
        let reach = Reach::new(metadata.location(), self.volume_url.as_deref())?;
        definition::check(metadata, &mut findings);
        // A table without a catalog may be a copy, whose metadata file is not where the rest is recorded.
        let own_files = [
            table.catalog().and(table.metadata_location()),
            metadata.current_snapshot().and_then(|it| it.manifest_list()),
        ];
        own_files.into_iter().flatten().for_each(|file| reach.check(file, &mut findings));

        match metadata.current_snapshot() {
            _ if metadata.ensure_not_encrypted().is_err() => findings.skip("the files, which are encrypted"),
            None => definition::check_empty(table, &mut findings).await?,
            Some(snapshot) => {
                manifests::check(table, snapshot, &reach, self.depth, &mut findings).await?;
                if self.depth < Depth::Footers {
                    findings.skip("Parquet footers: missing files, unsigned integers, lists, row counts and row ids");
                }
                if self.depth < Depth::Data {
                    findings.skip("values: UTF-8, their sizes, and whether statistics are true of them");
                }
            }
        }
        if self.volume_url.is_none() {
            findings.skip("whether an external volume reaches the files, since none was named");
        }
        Ok(findings.into_report(table, self.depth))
    }
}

impl IntoFuture for Check {
    type Output = Result<CheckReport>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let table = self.table.clone();
        self.run().map_err(move |error| error.with_table("check", table)).boxed()
    }
}
