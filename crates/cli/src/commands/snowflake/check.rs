//! `sastrugi snowflake check`.

use clap::{Args, ValueEnum};
use sastrugi::snowflake::check::{self, Check, Severity};

use super::print_report;
use crate::failure::{Failure, Outcome};
use crate::progress::{Progress, Status};
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::counted;

/// Say whether Snowflake can read and refresh a table, and how to fix what stops it
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The table may be in any catalog, and no Snowflake account is needed. The exit code is 1 if there is a blocker.

Examples:
  sastrugi snowflake check shop.orders
  sastrugi snowflake check s3://lake/orders --depth data --volume-url s3://lake/")]
pub(super) struct Arguments {
    #[command(flatten)]
    table: TableArguments,
    /// How much to read
    #[arg(long, value_enum, default_value_t = Depth::Metadata)]
    depth: Depth,
    /// The external volume's STORAGE_BASE_URL, under which every file must be
    #[arg(long, value_name = "URL")]
    volume_url: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Depth {
    /// The metadata file and the manifests
    Metadata,
    /// Also the footer of every Parquet file
    Footers,
    /// Also every value
    Data,
}

impl Arguments {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let table = self.table.load(catalog).await?;
        let check = Check::new(&table).depth(match self.depth {
            Depth::Metadata => check::Depth::Metadata,
            Depth::Footers => check::Depth::Footers,
            Depth::Data => check::Depth::Data,
        });
        let progress = Progress::start("checking", Status::default);
        let report = self.volume_url.into_iter().fold(check, Check::volume_url).await?;
        drop(progress);
        let printed = print_report(&report);
        // A closed pipe counts as success, so the verdict comes first.
        match report.findings().iter().filter(|finding| finding.severity() == Severity::Blocker).count() {
            0 => printed,
            blockers => Err(Failure::Failed(format!("{table} has {}", counted(blockers as u64, "blocker")))),
        }
    }
}
