//! The loader, and the names of its tables.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_spec::{Error, Result};

use super::partition::Scope;
use super::table::TableName;
use super::transaction::Failure;
use super::workspace::Shared;
use super::{Input, Load, Partition, Read};
use crate::Config;
use crate::config::missing;
use crate::dialect::{Identifier, ObjectName};

/// Loads tables of one database, with one warehouse, in a session of its own.
///
/// Clones share that session, and their loads and reads run one at a time, in the order in which they were first polled.
///
/// A table is named `dataset.table` or `table`, as in SQL: unquoted parts fold to upper case. A dataset is a Snowflake
/// schema, and the default one is the configuration's `schema`.
#[derive(Clone)]
pub struct Loader {
    pub(super) shared: Arc<Shared>,
    database: Identifier,
}

impl Loader {
    /// A loader for the configuration's database. It logs in when it is first used.
    ///
    /// # Errors
    /// If no database is set.
    pub fn new(config: &Config) -> Result<Self> {
        let database = config.database().ok_or_else(|| missing("database"))?.clone();
        Ok(Self { shared: Arc::new(Shared::new(config.clone())), database })
    }

    /// Adds rows to a table.
    pub fn append(&self, table: impl fmt::Display, rows: impl Into<Input>) -> Load {
        Load::new(self, self.resolve(table), Scope::Nothing, rows.into())
    }

    /// Puts rows in place of those in `partitions`, all with one delete and one load.
    ///
    /// A row that lies in none of them fails the load. A partition that gets no row is left empty.
    pub fn replace(
        &self,
        table: impl fmt::Display,
        partitions: impl IntoIterator<Item = Partition>,
        rows: impl Into<Input>,
    ) -> Load {
        Load::new(self, self.resolve(table), Scope::Partitions(partitions.into_iter().collect()), rows.into())
    }

    /// Puts rows in place of all that the table has.
    pub fn replace_all(&self, table: impl fmt::Display, rows: impl Into<Input>) -> Load {
        Load::new(self, self.resolve(table), Scope::Everything, rows.into())
    }

    /// Reads a table, or [some partitions](Read::partitions) of it.
    pub fn read(&self, table: impl fmt::Display) -> Read {
        Read::new(self, self.resolve(table))
    }

    /// `guessed`, with the table's type for each primitive column that the table has. If there is no table, it is as given.
    ///
    /// Parse text such as CSV with this. A guess takes `12.30` for a float and `1200` for a number, which a load would
    /// refuse for a decimal or a text column.
    pub fn input_schema(
        &self,
        table: impl fmt::Display,
        guessed: impl Into<SchemaRef>,
    ) -> BoxFuture<'static, Result<SchemaRef>> {
        let (shared, name, guessed) = (Arc::clone(&self.shared), self.resolve(table), guessed.into());
        async move {
            let name = name?;
            let failed = |error| Failure::from(error).into_error().with_table("describe", &name);
            let (lease, table) = shared.begin(&name).await.map_err(failed)?;
            lease.give_back();
            let Some(table) = table else { return Ok(guessed) };
            let fields = guessed.fields().iter().map(|field| table.retyped(field).map_err(failed));
            Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
        }
        .boxed()
    }

    /// Waits for the loads before it, and ends the session. A later load would open a new one.
    pub fn close(&self) -> BoxFuture<'static, ()> {
        let shared = Arc::clone(&self.shared);
        async move { shared.close().await }.boxed()
    }

    fn resolve(&self, table: impl fmt::Display) -> Result<TableName> {
        let name = ObjectName::parse(&table.to_string())?;
        if name.database().is_some_and(|database| *database != self.database) {
            return Err(Error::invalid(format_args!("{name} is outside this loader's database, {}", self.database)));
        }
        let no_dataset = || missing("schema").context(format_args!("{name} names no dataset, and there is no default"));
        let dataset = name.schema().or(self.shared.config.schema()).ok_or_else(no_dataset)?;
        Ok(TableName { database: self.database.clone(), dataset: dataset.clone(), table: name.name().clone() })
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loader").field(&self.shared.config).finish()
    }
}
