//! `sastrugi append` and `sastrugi replace`.

use clap::Args;
use sastrugi::catalog::TableName;
use sastrugi::import::Import;
use sastrugi::prelude::*;
use sastrugi::spec::{PartitionSpec, SortOrder, Type};
use sastrugi::{CreateTable, Error, ErrorKind};

use crate::arguments::key_and_value;
use crate::change::{CommitArguments, TableToChange, committing, input_rows, perform, progress, tell_change};
use crate::failure::{Failure, Outcome};
use crate::input::InputArguments;
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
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
#[command(mut_group("NewTable", |group| group.requires("create")))]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableToChange,
    /// Create the table and its namespace if they are missing, with types inferred from all of the input
    #[arg(long)]
    create: bool,
    #[command(flatten)]
    new_table: NewTable,
    #[command(flatten)]
    commit: CommitArguments,
    #[command(flatten)]
    input: InputArguments,
}

/// Create a table from files, or give one that exists their columns and rows, all in one commit
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
A table that exists keeps its snapshots, other branches, tags, properties and format version.

Examples:
  sastrugi replace shop.prices prices.parquet --partition-by region
  sastrugi scan shop.orders --filter 'total > 100' --format parquet | sastrugi replace shop.large -")]
pub(crate) struct Replace {
    #[command(flatten)]
    table: TableToChange,
    /// Do nothing if the table has been replaced with this key, so that the command is safe to repeat
    #[arg(long, value_name = "KEY")]
    commit_key: Option<String>,
    #[command(flatten)]
    new_table: NewTable,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Args)]
#[command(next_help_heading = "A new table")]
struct NewTable {
    /// The order of rows in each file, such as 'day desc, id'
    #[arg(long, value_name = "FIELDS")]
    sort_by: Option<String>,
    /// Columns, or year, month, day, hour, bucket(N, …) or truncate(N, …) of them
    #[arg(long, value_name = "FIELDS")]
    partition_by: Option<String>,
    /// 1, 2 or 3 [default: 2]
    #[arg(long, value_name = "N")]
    format_version: Option<FormatVersion>,
    /// Set a table property; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    property: Vec<(String, String)>,
    /// Give a column a type, such as uuid or decimal(9,2); may be repeated
    #[arg(long, value_name = "COLUMN=TYPE", value_parser = column_type)]
    column_type: Vec<(String, Type)>,
}

fn column_type(text: &str) -> Result<(String, Type), Error> {
    let (name, ty) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write it as COLUMN=TYPE"))?;
    Ok((name.trim().to_owned(), Type::parse_nested(ty)?))
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let Arguments { table, create, new_table, commit, input } = arguments;
    let (name, import, interrupt) = (table.name()?, new_table.configure(input.import()?), Interrupt::watch()?);
    let append = |table: Table| {
        let rows = input_rows(&import, table.metadata().current_schema(), &interrupt);
        committing!(table.append_stream(rows), commit, interrupt).into_future()
    };
    let existing = async { catalog.connect().existing().await?.load_table(name).await };
    let table = match existing.await {
        Ok(table) => perform("appending:", &import, &interrupt, append(new_table.check(table)?)).await?,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        Err(error) if !create => return Err(Failure::Failed(format!("{error} (--create makes it)"))),
        Err(_) => {
            let (lake, definition) = new_table.define(name, catalog, &import, &interrupt).await?;
            let mut is_taken = false;
            let creation = async {
                let outcome = create_with_rows(&lake, definition, append).await;
                is_taken = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
                outcome
            };
            match perform("appending:", &import, &interrupt, creation).await {
                Err(failure) if is_taken => {
                    let theirs = new_table.check(lake.load_table(name).await.map_err(|_| failure)?)?;
                    perform("appending:", &import, &interrupt, append(theirs)).await?
                }
                outcome => {
                    outcome.inspect(|table| tell(format_args!("created {table} ({})", column_summary(table))))?
                }
            }
        }
    };
    let (rows, files) = table.last_commit().map_or((0, 0), |commit| (commit.rows_added(), commit.files_added()));
    tell_change(&table, format_args!("appended {} to {table} in {}", counted(rows, "row"), counted(files, "file")));
    Ok(())
}

async fn create_with_rows<F>(
    lake: &Lake,
    definition: CreateTable,
    append: impl Fn(Table) -> F,
) -> sastrugi::Result<Table>
where
    F: Future<Output = sastrugi::Result<Table>>,
{
    let transaction = definition.transaction().await?;
    let start = transaction.table();
    let outcome = async move {
        let _staged = append(transaction.table()).await?;
        transaction.commit().await
    };
    let outcome = outcome.await;
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::CommitStateUnknown)
        && let Err(error) = drop_if_untouched(lake, &start).await
    {
        tell(format_args!("note: {start} may have been created, and could not be dropped again: {error}"));
    }
    outcome
}

pub(crate) async fn replace(arguments: Replace, catalog: &CatalogArguments) -> Outcome {
    let Replace { table, commit_key, mut new_table, input } = arguments;
    let name = table.name()?;
    // The types that are inferred depend on it.
    let existing = async { catalog.connect().existing().await?.load_table(name).await };
    let version = existing.await.ok().map(|table| table.metadata().format_version());
    let (import, interrupt) = (version.into_iter().fold(input.import()?, Import::format_version), Interrupt::watch()?);
    let import = new_table.configure(import);
    new_table.format_version = new_table.format_version.or(version);
    let (_, definition) = new_table.define(name, catalog, &import, &interrupt).await?;
    let replacement = async {
        let transaction = definition.or_replace().transaction().await?;
        let transaction = commit_key.into_iter().fold(transaction, |transaction, key| transaction.commit_key(key));
        if !transaction.is_replay() {
            let table = transaction.table();
            let _staged =
                table.append_stream(input_rows(&import, table.metadata().current_schema(), &interrupt)).await?;
        }
        transaction.commit().await
    };
    let table = perform("replacing:", &import, &interrupt, replacement).await?;
    let rows = counted(table.last_commit().map_or(0, |commit| commit.rows_added()), "row");
    tell_change(&table, format_args!("{table} now has {rows} of {}", column_summary(&table)));
    Ok(())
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
        let order = self.sort_by.as_deref().map(|text| SortOrder::parse(text, schema)).transpose()?;
        let has_type =
            |name: &String, ty: &Type| schema.find(&name.into()).is_none_or(|it| it.ty().to_string() == ty.to_string());
        let has_property = |key: &str, value| key == "format-version" || metadata.property(key) == Some(value);
        let differences = [
            (
                "--partition-by",
                spec.is_some_and(|spec| spec.describe(schema) != metadata.default_spec().describe(schema)),
            ),
            ("--sort-by", order.is_some_and(|order| order.fields() != metadata.default_sort_order().fields())),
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

    async fn define(
        &self,
        name: &str,
        catalog: &CatalogArguments,
        import: &Import,
        interrupt: &Interrupt,
    ) -> Outcome<(Lake, CreateTable)> {
        let infer = async {
            let _progress = progress("inferring types", import);
            Ok(import.infer_schema().await?)
        };
        let schema = interrupt.unless_signalled(infer).await?;
        let lake = catalog.connect().await?;
        let mut create = lake.create_table(name, schema).properties(self.property.clone());
        create = self.partition_by.iter().fold(create, |create, fields| create.partition_by(fields));
        create = self.sort_by.iter().fold(create, |create, fields| create.sort_by(fields));
        Ok((lake, self.format_version.into_iter().fold(create, CreateTable::format_version)))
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

/// A catalog that cannot stage a table creates it at once. If a failed command left it there, it would keep its types
/// when the command is corrected and run again.
async fn drop_if_untouched(lake: &Lake, start: &Table) -> sastrugi::Result<()> {
    let Some(name) = start.name() else { return Ok(()) };
    let created = match lake.load_table(name).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        loaded => loaded?,
    };
    let version = |table: &Table| (table.metadata().uuid(), table.metadata().last_updated_ms());
    let Some(file) = created.metadata_location().filter(|_| version(&created) == version(start)) else { return Ok(()) };
    // A drop takes no condition. Under another name, no other writer can commit between the last look and the drop.
    let aside = TableName::new(name.namespace().clone(), format!("{}_failed_{}", name.name(), std::process::id()))?;
    lake.rename_table(name, &aside).await?;
    if lake.load_table(&aside).await?.metadata_location() != Some(file) {
        return lake.rename_table(&aside, name).await;
    }
    lake.drop_table(&aside).await?;
    // The catalog's credentials may not allow it, and the table is gone all the same.
    let _ = created.storage().delete(file).await;
    Ok(())
}
