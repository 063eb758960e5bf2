//! The tables of Iceberg's JDBC catalog, and every statement that is run against them.
//!
//! Layout V1 has the column `iceberg_type`, which tells views from tables. V0 lacks it, and holds only tables.

use std::fmt;

use sastrugi_catalog::{Namespace, TableName};
use sastrugi_spec::{Error, Result};

use crate::database::{Database, Rows, Statement};

/// A namespace is only its rows of properties, so each has this one, which is not shown.
pub(crate) const EXISTS_PROPERTY: &str = "exists";

const ENTRIES: &str = "iceberg_tables";
const PROPERTIES: &str = "iceberg_namespace_properties";

const CREATE_ENTRIES: &str = "CREATE TABLE IF NOT EXISTS iceberg_tables (
    catalog_name VARCHAR(255) NOT NULL,
    table_namespace VARCHAR(255) NOT NULL,
    table_name VARCHAR(255) NOT NULL,
    metadata_location VARCHAR(1000),
    previous_metadata_location VARCHAR(1000),
    iceberg_type VARCHAR(5),
    PRIMARY KEY (catalog_name, table_namespace, table_name))";

const CREATE_PROPERTIES: &str = "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
    catalog_name VARCHAR(255) NOT NULL,
    namespace VARCHAR(255) NOT NULL,
    property_key VARCHAR(255) NOT NULL,
    property_value VARCHAR(1000),
    PRIMARY KEY (catalog_name, namespace, property_key))";

/// Every namespace that a row names, as `n`.
const NAMESPACES: &str = "(SELECT table_namespace AS n FROM iceberg_tables WHERE catalog_name = $1
    UNION ALL SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1) AS namespaces";

/// Not `LIKE`, which has wildcards and, in SQLite, ignores case.
const INSIDE: &str = "substr(n, 1, length($2) + 1) = $2 || '.'";

const THE_ENTRY: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

/// What a row of `iceberg_tables` stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Table,
    View,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Table { "table" } else { "view" })
    }
}

/// Makes the statements for one catalog of a database.
#[derive(Debug)]
pub(crate) struct Layout {
    catalog_name: String,
    has_types: bool,
}

impl Layout {
    /// The layout that the database has, or `None` if it lacks the catalog's tables.
    pub(crate) async fn detect(database: &dyn Database, catalog_name: &str) -> Result<Option<Self>> {
        let columns = database.columns(ENTRIES).await?;
        let complete = !columns.is_empty() && !database.columns(PROPERTIES).await?.is_empty();
        let has_types = columns.iter().any(|column| column.eq_ignore_ascii_case("iceberg_type"));
        Ok(complete.then(|| Self { catalog_name: catalog_name.to_owned(), has_types }))
    }

    pub(crate) fn creation() -> Vec<(Statement, Rows)> {
        [CREATE_ENTRIES, CREATE_PROPERTIES].map(|sql| (plain(sql), Rows::Any)).into()
    }

    /// From V0 to V1.
    pub(crate) fn upgrade() -> Statement {
        plain("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)")
    }

    pub(crate) fn has_views(&self) -> bool {
        self.has_types
    }

    pub(crate) fn all_namespaces(&self) -> Statement {
        self.statement(format!("SELECT DISTINCT n FROM {NAMESPACES}"), [])
    }

    /// Has a row if the namespace exists, which it does as soon as anything inside it does.
    pub(crate) fn namespace(&self, namespace: &Namespace) -> Result<Statement> {
        self.in_namespace(format!("SELECT n FROM {NAMESPACES} WHERE n = $2 OR {INSIDE} LIMIT 1"), namespace, [])
    }

    /// Has a row if there is a table, a view or a namespace inside.
    pub(crate) fn contents(&self, namespace: &Namespace) -> Result<Statement> {
        let entries = format!("SELECT table_name FROM {ENTRIES} WHERE catalog_name = $1 AND table_namespace = $2");
        self.in_namespace(
            format!("{entries} UNION ALL SELECT n FROM {NAMESPACES} WHERE {INSIDE} LIMIT 1"),
            namespace,
            [],
        )
    }

    pub(crate) fn properties(&self, namespace: &Namespace) -> Result<Statement> {
        let sql =
            format!("SELECT property_key, property_value FROM {PROPERTIES} WHERE catalog_name = $1 AND namespace = $2");
        self.in_namespace(sql, namespace, [])
    }

    pub(crate) fn set_property(&self, namespace: &Namespace, key: &str, value: &str) -> Result<Statement> {
        let sql = format!(
            "INSERT INTO {PROPERTIES} (catalog_name, namespace, property_key, property_value) VALUES ($1, $2, $3, $4)
             ON CONFLICT (catalog_name, namespace, property_key) DO UPDATE SET property_value = excluded.property_value"
        );
        self.in_namespace(sql, namespace, [key, value])
    }

    pub(crate) fn remove_property(&self, namespace: &Namespace, key: &str) -> Result<Statement> {
        let sql = format!("DELETE FROM {PROPERTIES} WHERE catalog_name = $1 AND namespace = $2 AND property_key = $3");
        self.in_namespace(sql, namespace, [key])
    }

    pub(crate) fn remove_namespace(&self, namespace: &Namespace) -> Result<Statement> {
        self.in_namespace(format!("DELETE FROM {PROPERTIES} WHERE catalog_name = $1 AND namespace = $2"), namespace, [])
    }

    pub(crate) fn names(&self, kind: Kind, namespace: &Namespace) -> Result<Statement> {
        let filter = format!("catalog_name = $1 AND table_namespace = $2 AND {}", self.is(kind));
        self.in_namespace(format!("SELECT table_name FROM {ENTRIES} WHERE {filter} ORDER BY table_name"), namespace, [])
    }

    /// Has a row if a table or a view has the name.
    pub(crate) fn occupant(&self, name: &TableName) -> Result<Statement> {
        self.on_entry(format!("SELECT table_name FROM {ENTRIES} WHERE {THE_ENTRY}"), name, [])
    }

    pub(crate) fn pointer(&self, kind: Kind, name: &TableName) -> Result<Statement> {
        self.on_entry(
            format!("SELECT metadata_location FROM {ENTRIES} WHERE {THE_ENTRY} AND {}", self.is(kind)),
            name,
            [],
        )
    }

    /// Changes no row if the name is taken.
    pub(crate) fn insert(&self, kind: Kind, name: &TableName, location: &str) -> Result<Statement> {
        let (column, value) = match kind {
            Kind::Table if !self.has_types => ("", ""),
            Kind::Table => (", iceberg_type", ", 'TABLE'"),
            Kind::View => (", iceberg_type", ", 'VIEW'"),
        };
        let sql = format!(
            "INSERT INTO {ENTRIES} (catalog_name, table_namespace, table_name, metadata_location{column})
             VALUES ($1, $2, $3, $4{value}) ON CONFLICT DO NOTHING"
        );
        self.on_entry(sql, name, [location])
    }

    /// Changes no row unless the entry still points at `from`.
    pub(crate) fn swap(&self, name: &TableName, from: &str, to: &str) -> Result<Statement> {
        let sql = format!(
            "UPDATE {ENTRIES} SET metadata_location = $5, previous_metadata_location = $4
             WHERE {THE_ENTRY} AND metadata_location = $4"
        );
        self.on_entry(sql, name, [from, to])
    }

    /// Has a row if the entry still points at `location`.
    pub(crate) fn unmoved(&self, name: &TableName, location: &str) -> Result<Statement> {
        let sql = format!("SELECT table_name FROM {ENTRIES} WHERE {THE_ENTRY} AND metadata_location = $4");
        self.on_entry(sql, name, [location])
    }

    pub(crate) fn rename(&self, from: &TableName, to: &TableName) -> Result<Statement> {
        let sql = format!("UPDATE {ENTRIES} SET table_namespace = $4, table_name = $5 WHERE {THE_ENTRY}");
        self.on_entry(sql, from, [&joined(to.namespace())?, to.name()])
    }

    pub(crate) fn delete(&self, kind: Kind, name: &TableName) -> Result<Statement> {
        self.on_entry(format!("DELETE FROM {ENTRIES} WHERE {THE_ENTRY} AND {}", self.is(kind)), name, [])
    }

    fn is(&self, kind: Kind) -> &'static str {
        match kind {
            Kind::Table if !self.has_types => "1 = 1",
            Kind::Table => "(iceberg_type = 'TABLE' OR iceberg_type IS NULL)",
            Kind::View => "iceberg_type = 'VIEW'",
        }
    }

    fn on_entry<const N: usize>(&self, sql: String, name: &TableName, more: [&str; N]) -> Result<Statement> {
        let mut statement = self.in_namespace(sql, name.namespace(), [name.name()])?;
        statement.parameters.extend(more.map(str::to_owned));
        Ok(statement)
    }

    fn in_namespace<const N: usize>(&self, sql: String, namespace: &Namespace, more: [&str; N]) -> Result<Statement> {
        let mut statement = self.statement(sql, [&joined(namespace)?]);
        statement.parameters.extend(more.map(str::to_owned));
        Ok(statement)
    }

    fn statement<const N: usize>(&self, sql: String, more: [&str; N]) -> Statement {
        let parameters = [self.catalog_name.as_str()].into_iter().chain(more).map(str::to_owned).collect();
        Statement { sql, parameters }
    }
}

fn plain(sql: &str) -> Statement {
    Statement { sql: sql.to_owned(), parameters: Vec::new() }
}

/// The layout joins levels with dots, so a level that held one would name another namespace. SQL's string functions
/// stop at a NUL.
fn joined(namespace: &Namespace) -> Result<String> {
    if namespace.levels().iter().any(|level| level.contains(['.', '\0'])) {
        let message = format!("namespace {namespace}: in a SQL catalog, a level cannot hold a dot or a NUL character");
        return Err(Error::invalid(message));
    }
    Ok(namespace.levels().join("."))
}
