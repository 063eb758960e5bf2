//! The catalog and the table that a command is about.

use std::path::{Path, PathBuf};

use clap::Args;
use sastrugi::Connect;
use sastrugi::catalog::{Table, TableName};

use crate::arguments::key_and_value;
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Catalog")]
pub(crate) struct CatalogArguments {
    /// The folder of an embedded catalog
    #[arg(long, global = true, value_name = "URI", default_value = "./warehouse")]
    #[arg(env = "SASTRUGI_CATALOG", hide_env_values = true)]
    catalog: PathBuf,
    /// Where new tables go [default: the catalog's folder]
    #[arg(long, global = true, value_name = "W")]
    warehouse: Option<String>,
    /// Set a catalog property
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub(crate) set: Vec<(String, String)>,
}

impl CatalogArguments {
    pub(crate) fn connect(&self) -> Connect {
        let connect = sastrugi::connect(&self.catalog).properties(self.set.clone());
        self.warehouse.iter().fold(connect, Connect::warehouse)
    }
}

#[derive(Args)]
pub(crate) struct TableArguments {
    /// namespace.name, or the path or URL of a metadata.json or of a table's folder
    table: String,
    /// Read a table that was copied: its recorded location stands for the folder that holds its metadata/
    #[arg(long)]
    relocate: bool,
}

impl TableArguments {
    pub(crate) async fn load(&self, catalog: &CatalogArguments) -> Outcome<Table> {
        Ok(match (is_location(&self.table), self.relocate) {
            (true, true) => Table::open(&self.table).relocate().await?,
            (true, false) => Table::open(&self.table).await?,
            (false, false) => catalog.connect().existing().await?.load_table(&self.table).await?,
            (false, true) => {
                return Err(Failure::Usage(format!("--relocate needs a path, such as ./{}", self.table)));
            }
        })
    }
}

/// What could be either is a name, so that a command means the same in every folder.
pub(crate) fn is_location(table: &str) -> bool {
    let has_slash = table.split('"').step_by(2).any(|unquoted| unquoted.contains(std::path::is_separator));
    has_slash
        || table.trim_end_matches(".gz").ends_with("metadata.json")
        || (table.parse::<TableName>().is_err() && Path::new(table).exists())
}
