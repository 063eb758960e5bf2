//! Where a plan's table comes from, so that another process can reach its files with credentials of its own.

use std::fmt::{self, Debug, Display};

use async_trait::async_trait;
use futures::future::{BoxFuture, Shared};
use sastrugi::Lake;
use sastrugi_catalog::{Table, TableName};
use sastrugi_spec::{Error, Result};
use serde::{Deserialize, Serialize};

/// A process's own connections to the catalogs that plans name.
#[async_trait]
pub trait Catalogs: Debug + Send + Sync {
    /// The catalog that is attached under this name.
    async fn lake(&self, name: &str) -> Result<Lake>;
}

/// What the planning process has at hand, and a worker loads when it first needs it.
pub(crate) type Loading<T> = Shared<BoxFuture<'static, Result<T>>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    catalog: Option<String>,
    table: Option<TableName>,
    shown: String,
}

impl Origin {
    pub(crate) fn new(catalog: Option<&str>, table: &Table) -> Self {
        let shown = catalog.map_or_else(|| table.to_string(), |catalog| format!("{catalog}.{table}"));
        Self { catalog: catalog.map(str::to_owned), table: table.name().cloned(), shown }
    }

    pub(crate) async fn connect(&self, catalogs: &dyn Catalogs) -> Result<(Lake, &TableName)> {
        match (&self.catalog, &self.table) {
            (Some(catalog), Some(table)) => Ok((catalogs.lake(catalog).await?, table)),
            _ => Err(Error::invalid(format_args!("a worker cannot reach {self}, which is in no attached catalog"))),
        }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
