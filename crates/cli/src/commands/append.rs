//! `sastrugi append`.

use std::task::Poll;

use clap::Args;
use futures::{StreamExt, stream};
use sastrugi::catalog::TableName;
use sastrugi::import::Import;
use sastrugi::prelude::*;
use sastrugi::spec::{PartitionSpec, Type};
use sastrugi::{Error, ErrorKind};

use crate::arguments::key_and_value;
use crate::failure::{Failure, Outcome};
use crate::input::InputArguments;
use crate::interrupt::Interrupt;
use crate::progress::{Progress, Status};
use crate::target::{CatalogArguments, is_location};
use crate::terminal::{counted, tell};

/// Add the rows of CSV, JSON Lines or Parquet files to a table, all in one commit
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi append shop.orders orders.csv --create --partition-by 'month(placed_at), bucket(16, id)'
  sastrugi append shop.prices prices.csv --create --column-type 'price=decimal(9,2)'
  sastrugi append shop.orders 2024-*.parquet
  tail -n 100 events.jsonl | sastrugi append app.events -")]
pub(crate) struct Arguments {
    /// namespace.name
    table: String,
    #[command(flatten)]
    new_table: NewTable,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Args)]
#[command(next_help_heading = "A new table")]
struct NewTable {
    /// Create the table and its namespace if they are missing, with types inferred from all of the input
    #[arg(long)]
    create: bool,
    /// Columns, or year, month, day, hour, bucket(N, …) or truncate(N, …) of them
    #[arg(long, value_name = "FIELDS", requires = "create")]
    partition_by: Option<String>,
    /// 1, 2 or 3 [default: 2]
    #[arg(long, value_name = "N", requires = "create")]
    format_version: Option<FormatVersion>,
    /// Set a table property; may be repeated
    #[arg(long, value_name = "K=V", requires = "create", value_parser = key_and_value)]
    property: Vec<(String, String)>,
    /// Give a column a type, such as uuid or decimal(9,2); may be repeated
    #[arg(long, value_name = "COLUMN=TYPE", requires = "create", value_parser = column_type)]
    column_type: Vec<(String, Type)>,
}

fn column_type(text: &str) -> Result<(String, Type), Error> {
    let (name, ty) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write it as COLUMN=TYPE"))?;
    Ok((name.trim().to_owned(), ty.parse()?))
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let Arguments { table: name, new_table, input } = arguments;
    if is_location(&name) {
        return Err(Failure::Usage(format!("{name} is a path; append to a table of the catalog, as namespace.name")));
    }
    let import = new_table.configure(input.import()?);
    let interrupt = Interrupt::watch()?;
    let outcome = async {
        let existing = async { catalog.connect().existing().await?.load_table(&name).await };
        match existing.await {
            Ok(table) => append(new_table.check(table)?, &import, &interrupt).await,
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            Err(error) if !new_table.create => Err(Failure::Failed(format!("{error} (--create makes it)"))),
            Err(_) => new_table.create_and_append(&name, catalog, &import, &interrupt).await,
        }
    };
    let outcome = outcome.await;
    import.report().notes().iter().for_each(|note| tell(format_args!("note: {note}")));
    let table = outcome?;
    tell(match table.last_commit().and_then(|commit| Some((commit, commit.snapshot_id()?))) {
        Some((commit, snapshot)) => {
            let (rows, files) = (counted(commit.rows_added(), "row"), counted(commit.files_added(), "file"));
            format!("appended {rows} to {table} in {files} (snapshot {snapshot})")
        }
        None => format!("appended 0 rows to {table}"),
    });
    Ok(())
}

/// Ctrl-C ends the input with an error, so the writer removes its files as after any other. Once the input has been
/// read, the commit is left to finish: to drop it would leave its outcome unknown.
async fn append(table: Table, import: &Import, interrupt: &Interrupt) -> Outcome<Table> {
    let _progress = progress("appending:", import);
    let stopped = interrupt.clone();
    let end = stream::poll_fn(move |_| Poll::Ready(stopped.has_come().then(|| Err(Error::invalid("interrupted")))));
    let batches = import.read(table.metadata().current_schema()).take_until(interrupt.signalled()).chain(end.take(1));
    table.append_stream(batches).await.map_err(|error| match error.kind() {
        ErrorKind::InvalidInput if interrupt.has_come() => Failure::Interrupted,
        _ => error.into(),
    })
}

fn progress(verb: &'static str, import: &Import) -> Progress {
    let report = import.report();
    Progress::start(verb, move || Status {
        done: report.bytes_read(),
        total: report.bytes_total(),
        detail: Some(report.rows_read()).filter(|rows| *rows > 0).map(|rows| counted(rows, "row")).unwrap_or_default(),
    })
}

impl NewTable {
    fn configure(&self, import: Import) -> Import {
        let import = self.format_version.into_iter().fold(import, Import::format_version);
        self.column_type.iter().fold(import, |import, (name, ty)| import.column_type(name, ty.clone()))
    }

    /// A command with `--create` can be run again, but not to ask for a different table.
    fn check(&self, table: Table) -> Outcome<Table> {
        let (metadata, schema) = (table.metadata(), table.metadata().current_schema());
        let spec = self.partition_by.as_deref().map(|text| PartitionSpec::parse(text, schema)).transpose()?;
        let has_type = |name: &String, ty| schema.find(&name.into()).is_none_or(|field| field.ty() == ty);
        let has_property = |key: &str, value| key == "format-version" || metadata.property(key) == Some(value);
        let differences = [
            (
                "--partition-by",
                spec.is_some_and(|spec| spec.describe(schema) != metadata.default_spec().describe(schema)),
            ),
            ("--format-version", self.format_version.is_some_and(|version| version != metadata.format_version())),
            ("--property", !self.property.iter().all(|(key, value)| has_property(key, value.as_str()))),
            ("--column-type", !self.column_type.iter().all(|(name, ty)| has_type(name, ty))),
        ];
        match differences.iter().find(|(_, differs)| *differs) {
            Some((option, _)) => Err(Failure::Failed(format!(
                "{table} exists, and is not as {option} says; leave that out to append to the table as it is"
            ))),
            None => Ok(table),
        }
    }

    async fn create_and_append(
        &self,
        name: &str,
        catalog: &CatalogArguments,
        import: &Import,
        interrupt: &Interrupt,
    ) -> Outcome<Table> {
        let infer = async {
            let _progress = progress("inferring types", import);
            Ok(import.infer_schema().await?)
        };
        let schema = interrupt.unless_signalled(infer).await?;
        let lake = catalog.connect().await?;
        let mut create = lake.create_table(name, schema).properties(self.property.clone());
        create = self.partition_by.iter().fold(create, |create, fields| create.partition_by(fields));
        create = self.format_version.into_iter().fold(create, |create, version| create.format_version(version));
        let table = match create.await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return append(self.check(lake.load_table(name).await?)?, import, interrupt).await;
            }
            created => created?,
        };
        let outcome = append(table.clone(), import, interrupt).await;
        match &outcome {
            Ok(_) => tell(format_args!("created {table} ({})", column_summary(&table))),
            Err(_) => {
                if let Err(error) = drop_if_untouched(&lake, &table).await {
                    tell(format_args!("note: {table} was created, and could not be dropped again: {error}"));
                }
            }
        }
        outcome
    }
}

/// Shown so that a column of, say, dates as serial numbers does not become `long` unseen.
fn column_summary(table: &Table) -> String {
    const SHOWN: usize = 20;
    let fields = table.metadata().current_schema().fields();
    let shown = fields.iter().take(SHOWN).map(|field| format!("{}: {}", field.name(), field.ty()));
    let more = (fields.len() > SHOWN).then(|| format!("and {} more", fields.len() - SHOWN));
    shown.chain(more).collect::<Vec<_>>().join(", ")
}

/// A table left by a failed command would keep its types when the command is corrected and run again.
async fn drop_if_untouched(lake: &Lake, created: &Table) -> sastrugi::Result<()> {
    let (Some(name), Some(file)) = (created.name(), created.metadata_location()) else { return Ok(()) };
    if created.refresh().await?.metadata_location() != Some(file) {
        return Ok(());
    }
    // A drop takes no condition. Under another name, no other writer can commit between the last look and the drop.
    let aside = TableName::new(name.namespace().clone(), format!("{}_failed_{}", name.name(), std::process::id()))?;
    lake.rename_table(name, &aside).await?;
    if lake.load_table(&aside).await?.metadata_location() != Some(file) {
        return lake.rename_table(&aside, name).await;
    }
    lake.drop_table(&aside).await?;
    created.storage().delete(file).await
}
