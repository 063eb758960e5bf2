//! The catalog and the table that a command is about.

use std::path::{Path, PathBuf};

use clap::Args;
use sastrugi::Connect;
use sastrugi::catalog::{Table, TableName};
use sastrugi::storage::Storage;

use crate::arguments::key_and_value;
use crate::config::Config;
use crate::connection::{Connecting, Connections};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Catalog")]
pub(crate) struct CatalogArguments {
    /// A folder, an http(s)://, postgres:// or snowflake:// URL, or a name from `sastrugi catalogs` [default: ./warehouse]
    #[arg(long, global = true, value_name = "URI")]
    #[arg(env = "SASTRUGI_CATALOG", hide_env_values = true)]
    catalog: Option<PathBuf>,
    /// Where new tables go, which warehouse of a REST catalog, or Snowflake's virtual warehouse [default: the catalog's own]
    #[arg(long, global = true, value_name = "W")]
    warehouse: Option<String>,
    /// Set a property of the catalog or of storage, such as s3.endpoint
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub(crate) set: Vec<(String, String)>,
    /// The name under which the config has the catalog, once that is resolved.
    #[arg(skip)]
    pub(crate) name: Option<String>,
    #[arg(skip)]
    pub(crate) connections: Connections,
}

impl CatalogArguments {
    /// Puts a named catalog's URI in place of its name, and its properties before those of `--set`.
    pub(crate) fn resolve_name(&mut self) -> Outcome {
        let given = self.catalog.as_ref().map(|catalog| catalog.to_string_lossy().into_owned());
        if given.as_ref().is_some_and(|given| given.contains(['/', '\\', ':'])) {
            return Ok(());
        }
        let config = Config::load()?;
        let Some(name) = given.as_ref().or(config.default.as_ref()) else { return Ok(()) };
        let known = || config.catalogs.keys().cloned().collect::<Vec<_>>().join(", ");
        let problem = match config.find(name).cloned().map(|mut properties| (properties.remove("uri"), properties)) {
            Some((Some(uri), properties)) if !uri.is_empty() => {
                self.name = Some(name.clone());
                self.catalog = Some(uri.into());
                self.set.splice(..0, properties);
                return Ok(());
            }
            Some(_) => format!("the catalog {name} has no uri"),
            None if given.is_none() => {
                format!("default-catalog is {name}, which is not among the catalogs: {}", known())
            }
            None if config.catalogs.is_empty() || self.catalog.as_deref().is_some_and(Path::is_dir) => return Ok(()),
            None => format!("no catalog is named {name} (there are: {}); for a new folder, write ./{name}", known()),
        };
        Err(Failure::Failed(problem))
    }

    pub(crate) fn connect(&self) -> Connecting {
        self.connections.open(self.settings())
    }

    pub(crate) fn settings(&self) -> Connect {
        let uri = self.catalog.as_deref().unwrap_or(Path::new("./warehouse"));
        let connect = sastrugi::connect(uri).properties(self.set.clone());
        self.warehouse.iter().fold(connect, Connect::warehouse)
    }

    /// The storage for a table that is given by its location.
    pub(crate) fn storage(&self) -> Storage {
        Storage::from_properties(self.set.clone())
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
            (true, true) => Table::open(&self.table).storage(catalog.storage()).relocate().await?,
            (true, false) => Table::open(&self.table).storage(catalog.storage()).await?,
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
