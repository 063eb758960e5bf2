//! `sastrugi snowflake load`.

use clap::Args;
use sastrugi::arrow::{StringLayout, from_arrow_schema, to_arrow_schema};
use sastrugi::snowflake::loader::{Input, LoadReport, Loader, Partition};
use sastrugi::spec::FormatVersion;

use crate::arguments::key_and_value;
use crate::change::{input_rows, perform};
use crate::failure::Outcome;
use crate::input::InputArguments;
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
use crate::terminal::{counted, tell};

/// Load CSV, JSON Lines or Parquet files into a Snowflake table with COPY INTO, all or nothing
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
A missing schema or table is created. A table that exists is never altered: values are read as its columns' types,
and columns that it lacks are left out.

Examples:
  sastrugi snowflake load shop.orders orders.csv
  sastrugi snowflake load shop.orders january.parquet --replace-range day 2024-01-01 2024-02-01
  sastrugi snowflake load shop.prices prices.csv --replace-value region=EU --replace-value region=UK")]
pub(super) struct Arguments {
    /// schema.table, or table in the default schema
    table: String,
    /// Replace the rows that have this value; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = key_and_value)]
    replace_value: Vec<(String, String)>,
    /// Replace the rows from START up to but not including END; may be repeated
    #[arg(long, value_names = ["COLUMN", "START", "END"])]
    replace_range: Vec<String>,
    /// Replace all of the table's rows
    #[arg(long, conflicts_with_all = ["replace_value", "replace_range"])]
    replace_all: bool,
    #[command(flatten)]
    input: InputArguments,
}

impl Arguments {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let loader = Loader::new(&catalog.settings().snowflake_config().await?)?;
        let outcome = self.load(&loader).await;
        loader.close().await;

        let report = outcome?;
        report.warnings().iter().for_each(|warning| tell(format_args!("note: {warning}")));
        let created = if report.created_table() { ", which was created" } else { "" };
        let replaced = Some(report.rows_deleted()).filter(|rows| *rows > 0);
        let replaced = replaced.map(|rows| format!(", in place of {}", counted(rows, "row"))).unwrap_or_default();
        tell(format_args!("loaded {} into {}{created}{replaced}", counted(report.rows_loaded(), "row"), self.table));
        Ok(())
    }

    async fn load(&self, loader: &Loader) -> Outcome<LoadReport> {
        // Only version 3 has every type that a file can bring.
        let (import, interrupt) = (self.input.import()?.format_version(FormatVersion::V3), Interrupt::watch()?);
        let types = async {
            let guessed = to_arrow_schema(&import.infer_schema().await?, StringLayout::Plain);
            Ok(loader.input_schema(&self.table, guessed).await?)
        };
        let schema = interrupt.unless_signalled(types).await?;
        let rows = Input::stream(input_rows(&import, &from_arrow_schema(&schema)?, &interrupt));

        let equal = self.replace_value.iter().map(|(column, value)| Partition::equal(column, value.as_str()));
        let ranges = self.replace_range.as_chunks().0.iter();
        let ranges = ranges.map(|[column, start, end]| Partition::range(column, start.as_str(), end.as_str()));
        let load = match equal.chain(ranges).collect::<Vec<_>>() {
            _ if self.replace_all => loader.replace_all(&self.table, rows),
            partitions if partitions.is_empty() => loader.append(&self.table, rows),
            partitions => loader.replace(&self.table, partitions, rows),
        };
        perform("loading:", &import, &interrupt, load.schema(schema)).await
    }
}
