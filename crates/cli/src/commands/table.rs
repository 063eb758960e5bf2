//! `sastrugi table`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use sastrugi::catalog::TableName;
use sastrugi::prelude::*;
use sastrugi::spec::table::properties::FORMAT_VERSION;
use sastrugi::spec::{IdentifierCase, Schema};
use sastrugi::{Error, ErrorKind};

use super::columns::{self, Column, column};
use super::properties::{self, Changes};
use crate::arguments::{key_and_value, location};
use crate::failure::{Failure, Outcome};
use crate::target::{CatalogArguments, is_location};
use crate::terminal::tell;
use crate::text_file;

/// Create, drop, rename or register a table, or show or change its properties
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi table create shop.orders --column 'id=long not null' --column day=date --partition-by 'month(day)'
  sastrugi table register shop.old s3://lake/old/metadata/00007-4f1c.metadata.json
  sastrugi table properties shop.orders write.parquet.compression-codec=snappy
  sastrugi table rename shop.old archive.orders")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Create(Create),
    /// Remove a table from the catalog, and leave its files
    Drop {
        #[arg(value_parser = name)]
        table: String,
        /// Have the catalog delete the files too
        #[arg(long)]
        purge: bool,
        /// Succeed if there is none
        #[arg(long)]
        if_exists: bool,
    },
    /// Rename a table, within its namespace or into another that exists
    Rename {
        #[arg(value_parser = name)]
        table: String,
        #[arg(value_parser = name)]
        new_name: String,
    },
    /// Give a name to a table whose files exist
    Register {
        #[arg(value_parser = name)]
        table: String,
        /// The path or URL of its current metadata.json
        #[arg(value_parser = location)]
        metadata: String,
    },
    /// Show the properties of a table, after any changes
    Properties {
        #[arg(value_parser = name)]
        table: String,
        #[command(flatten)]
        changes: Changes,
    },
}

/// Create an empty table, and its namespace if that is missing
#[derive(Args)]
struct Create {
    #[arg(value_parser = name)]
    table: String,
    /// A column, such as 'id=long not null' or 'tags=list<string>'; may be repeated
    #[arg(long, value_name = "COLUMN=TYPE", value_parser = column, required_unless_present = "schema")]
    column: Vec<Column>,
    /// A file with an Iceberg schema in JSON, which can also have defaults and comments
    #[arg(long, value_name = "FILE", conflicts_with = "column")]
    schema: Option<PathBuf>,
    /// Columns, or year, month, day, hour, bucket(N, …) or truncate(N, …) of them
    #[arg(long, value_name = "FIELDS")]
    partition_by: Option<String>,
    /// The sort order that the table declares, such as 'day desc, id'
    #[arg(long, value_name = "FIELDS")]
    sort_by: Option<String>,
    /// 1, 2 or 3 [default: 2]
    #[arg(long, value_name = "N")]
    format_version: Option<FormatVersion>,
    /// The table's folder [default: the catalog's choice]
    #[arg(long, value_name = "FOLDER", value_parser = location)]
    location: Option<String>,
    /// Set a table property; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    property: Vec<(String, String)>,
    /// Succeed, and change nothing, if it exists
    #[arg(long)]
    if_not_exists: bool,
}

fn name(text: &str) -> Result<String, Error> {
    if is_location(text) {
        return Err(Error::invalid("this is a path; name a table of the catalog, as namespace.name"));
    }
    text.parse::<TableName>().map(|_| text.to_owned())
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    match arguments.action {
        Action::Create(create) => create.run(catalog).await?,
        Action::Drop { table, purge, if_exists } => {
            let lake = catalog.connect().existing().await?;
            let name = TableName::parse(&table, lake.catalog().identifier_case())?;
            let dropped = if purge { lake.catalog().purge_table(&name).await } else { lake.drop_table(&name).await };
            match dropped {
                Ok(()) => tell(format_args!("dropped {name}{}", if purge { "" } else { "; its files remain" })),
                Err(error) if if_exists && error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error.with_table("drop", &name).into()),
            }
        }
        Action::Rename { table, new_name } => {
            catalog.connect().existing().await?.rename_table(&table, &new_name).await?;
            tell(format_args!("renamed {table} to {new_name}"));
        }
        Action::Register { table, metadata } => {
            let table = catalog.connect().await?.register_table(&table, metadata).await?;
            tell(format_args!("registered {table}"));
        }
        Action::Properties { table, changes } => {
            let has_changes = changes.check()?;
            if changes.updates.iter().any(|(key, _)| key == FORMAT_VERSION) {
                return Err(Failure::Usage(format!("{FORMAT_VERSION} is not a property of a table that exists")));
            }
            let table = catalog.connect().existing().await?.load_table(&table).await?;
            let table = if has_changes { change(&table, changes).await? } else { table };
            properties::print(table.metadata().properties())?;
        }
    }
    Ok(())
}

async fn change(table: &Table, Changes { updates, unset }: Changes) -> sastrugi::Result<Table> {
    let update = updates.into_iter().fold(table.update_properties(), |update, (key, value)| update.set(key, value));
    unset.into_iter().fold(update, |update, key| update.remove(key)).await
}

impl Create {
    async fn run(self, catalog: &CatalogArguments) -> Outcome {
        // A mistake in the columns is reported before a new catalog is made.
        self.schema(IdentifierCase::Exact)?;
        let lake = catalog.connect().await?;
        let schema = self.schema(lake.catalog().identifier_case())?;
        let mut create = lake.create_table(&self.table, schema).properties(self.property);
        create = self.partition_by.into_iter().fold(create, |create, fields| create.partition_by(fields));
        create = self.sort_by.into_iter().fold(create, |create, fields| create.sort_by(fields));
        create = self.format_version.into_iter().fold(create, |create, version| create.format_version(version));
        create = self.location.into_iter().fold(create, |create, location| create.location(location));
        match create.await {
            Ok(table) => tell(format_args!("created {table}")),
            Err(error) if self.if_not_exists && error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn schema(&self, case: IdentifierCase) -> Outcome<Schema> {
        let Some(path) = &self.schema else { return Ok(columns::schema(&self.column, case)?) };
        let misfit = |error| Failure::Failed(format!("{} is not an Iceberg schema: {error}", path.display()));
        serde_json::from_str(&text_file::read(path)?).map_err(misfit)
    }
}
