//! `sastrugi snowflake sql` and `sastrugi snowflake list`.

use std::sync::Arc;

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use clap::{Args, ValueEnum};
use sastrugi::Error;
use sastrugi::arrow::array::{ArrayRef, StringArray};
use sastrugi::arrow::schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use sastrugi::prelude::*;
use sastrugi::snowflake::sql::{Client, Rows, Statement};

use super::{print_report, until_interrupted, with_client};
use crate::failure::Outcome;
use crate::output::{Output, OutputArguments};
use crate::target::CatalogArguments;

/// Run one statement in Snowflake, and print its rows
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi snowflake sql 'SELECT * FROM shop.orders WHERE status = ?' --bind paid --output paid.parquet
  sastrugi snowflake sql 'SHOW ICEBERG TABLES' --format jsonl")]
pub(super) struct Sql {
    #[arg(allow_hyphen_values = true)]
    statement: String,
    /// The text for the next ? in the statement; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    bind: Vec<String>,
    /// The SQL API, or the drivers' session protocol [default: api, or session with a password]
    #[arg(long, value_parser = ["api", "session"])]
    transport: Option<String>,
    #[command(flatten)]
    output: OutputArguments,
}

impl Sql {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let format = self.output.format()?;
        let connect =
            self.transport.iter().fold(catalog.settings(), |it, name| it.property("snowflake.transport", name));
        let statement = self.bind.iter().fold(Statement::new(&self.statement), |it, text| it.bind(text.as_str()));
        let config = connect.snowflake_config().await?;
        let print = async |client: &Client| {
            let mut rows: Rows = client.query(statement).await?;
            let schema = if format.is_text() { printable(&rows.schema()) } else { rows.schema() };
            let mut output = Output::new(format, self.output.destination()?, schema.clone())?;
            while let Some(batch) = rows.try_next().await? {
                output.write(&converted(&batch, &schema).map_err(Error::invalid)?)?;
            }
            output.finish()
        };
        until_interrupted(&config, "", print).await
    }
}

/// With text in place of the types that no Iceberg table has.
fn printable(schema: &Schema) -> SchemaRef {
    let field = |field: &Arc<Field>| match field.data_type() {
        DataType::Time64(TimeUnit::Nanosecond) | DataType::FixedSizeList(..) | DataType::Interval(_) => {
            Field::new(field.name(), DataType::Utf8, true)
        }
        _ => field.as_ref().clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, sastrugi::arrow::schema::ArrowError> {
    let column = |(array, field): (&ArrayRef, &Arc<Field>)| {
        if array.data_type() == field.data_type() {
            return Ok(array.clone());
        }
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
        let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
        (0..array.len()).map(text).collect::<Result<StringArray, _>>().map(|texts| Arc::new(texts) as ArrayRef)
    };
    RecordBatch::try_new(
        schema.clone(),
        batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_, _>>()?,
    )
}

/// List the databases or the warehouses that the role can see
#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  sastrugi snowflake list databases")]
pub(super) struct List {
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Databases,
    Warehouses,
}

impl List {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let list = async |client: &Client| match self.kind {
            Kind::Databases => Ok(client.databases().await?),
            Kind::Warehouses => Ok(client.warehouses().await?),
        };
        let names = with_client(&catalog.settings().snowflake_config().await?, list).await?;
        // As they must be typed.
        let typed = names.iter().map(|name| if name.is_plain() { name.as_str().to_owned() } else { name.to_string() });
        print_report(typed.collect::<Vec<_>>().join("\n"))
    }
}
