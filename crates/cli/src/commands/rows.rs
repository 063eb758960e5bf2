//! `sastrugi overwrite`, `delete`, `truncate`, `update` and `add-files`.

use clap::Args;
use sastrugi::import::Import;
use sastrugi::prelude::*;
use sastrugi::writer;

use crate::arguments::{key_and_value, location};
use crate::change::{CommitArguments, TableToChange, committing, input_rows, perform, tell_rows};
use crate::failure::Outcome;
use crate::input::InputArguments;
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;

/// Replace a table's rows, or some of them, with those of files, all in one commit
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi overwrite shop.prices prices.csv
  sastrugi overwrite shop.orders march.csv --filter "placed_at >= '2024-03-01' AND placed_at < '2024-04-01'"
  sastrugi overwrite shop.orders corrected.parquet --dynamic"#)]
pub(crate) struct Overwrite {
    #[command(flatten)]
    table: TableToChange,
    /// Replace only the rows for which this SQL condition is true; it must be true of every new row
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Replace only the partitions that the files have rows for
    #[arg(long, conflicts_with = "filter")]
    dynamic: bool,
    #[command(flatten)]
    commit: CommitArguments,
    #[command(flatten)]
    input: InputArguments,
}

impl Overwrite {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (import, table, interrupt) = (self.input.import()?, self.table.load(catalog).await?, Interrupt::watch()?);
        let rows = input_rows(&import, table.metadata().current_schema(), &interrupt);
        let overwrite =
            self.filter.into_iter().fold(writer::Overwrite::from_stream(&table, rows), |it, by| it.filter(by));
        let overwrite = if self.dynamic { overwrite.dynamic_partitions() } else { overwrite };
        tell_rows(&perform("overwriting:", &import, &interrupt, committing!(overwrite, self.commit, interrupt)).await?);
        Ok(())
    }
}

/// Delete the rows that match a filter
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi delete shop.orders --filter "status = 'void'""#)]
pub(crate) struct Delete {
    #[command(flatten)]
    table: TableToChange,
    /// The rows for which this SQL condition is true; those for which it is null stay
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: String,
    #[command(flatten)]
    commit: CommitArguments,
}

impl Delete {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (table, interrupt) = (self.table.load(catalog).await?, Interrupt::watch()?);
        let delete = committing!(table.delete(self.filter), self.commit, interrupt);
        tell_rows(&perform("deleting", &Import::new(), &interrupt, delete).await?);
        Ok(())
    }
}

/// Delete every row; earlier snapshots stay
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi truncate shop.drafts")]
pub(crate) struct Truncate {
    #[command(flatten)]
    table: TableToChange,
    #[command(flatten)]
    commit: CommitArguments,
}

impl Truncate {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (table, interrupt) = (self.table.load(catalog).await?, Interrupt::watch()?);
        let truncate = committing!(table.truncate(), self.commit, interrupt);
        tell_rows(&perform("deleting", &Import::new(), &interrupt, truncate).await?);
        Ok(())
    }
}

/// Give new values to the rows that match a filter
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi update shop.orders --assign "status = 'paid'" --assign 'address.zip = NULL' --filter 'id IN (7, 12)'"#)]
pub(crate) struct Update {
    #[command(flatten)]
    table: TableToChange,
    /// A column and its new value, a SQL literal; may be repeated
    #[arg(long, value_name = "COLUMN = LITERAL", required = true)]
    assign: Vec<String>,
    /// The rows for which this SQL condition is true; TRUE means all
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: String,
    #[command(flatten)]
    commit: CommitArguments,
}

impl Update {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (table, interrupt) = (self.table.load(catalog).await?, Interrupt::watch()?);
        let update = self.assign.iter().fold(table.update(self.filter), |update, text| update.assign(text));
        tell_rows(&perform("updating", &Import::new(), &interrupt, committing!(update, self.commit, interrupt)).await?);
        Ok(())
    }
}

/// Make existing Parquet files part of a table, without copying them
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
The files then belong to the table, and expiring its snapshots may delete them.

Examples:
  sastrugi add-files shop.orders /data/orders/2024-*.parquet
  sastrugi add-files shop.orders s3://lake/hive/region=eu/part-0.parquet --partition-value region=eu")]
pub(crate) struct AddFiles {
    #[command(flatten)]
    table: TableToChange,
    /// Paths or URLs
    #[arg(value_name = "FILE", required = true, value_parser = location)]
    files: Vec<String>,
    /// The value of a partition column that the files do not store; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = key_and_value)]
    partition_value: Vec<(String, String)>,
    #[command(flatten)]
    commit: CommitArguments,
}

impl AddFiles {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let (table, interrupt) = (self.table.load(catalog).await?, Interrupt::watch()?);
        let mut add = table.add_files(self.files);
        for (column, text) in self.partition_value {
            let ty = table.metadata().current_schema().resolve(&column.as_str().into())?.ty();
            let value = sastrugi::spec::Value::parse(&text, ty).map_err(|error| error.with_field(&column))?;
            add = add.partition_value(column, value);
        }
        tell_rows(
            &perform("adding files", &Import::new(), &interrupt, committing!(add, self.commit, interrupt)).await?,
        );
        Ok(())
    }
}
