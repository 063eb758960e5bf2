//! Showing Snowflake a table that another catalog keeps, and keeping it current.

use sastrugi_spec::{Error, Result};

use super::{IfExists, Options};
use crate::dialect::{Identifier, ObjectName, string_literal};

/// `CREATE ICEBERG TABLE` for a table that exists outside Snowflake. The [module](super) has an example.
#[derive(Clone, Debug)]
#[must_use = "call `to_sql` for the statement"]
pub struct RegisterTable {
    name: ObjectName,
    if_exists: IfExists,
    options: Options,
    metadata_path: Option<String>,
}

impl RegisterTable {
    /// The table called exactly `table` in `namespace` of the REST catalog behind an integration.
    pub fn from_catalog(name: &ObjectName, integration: &Identifier, namespace: &str, table: &str) -> Self {
        let mut options = Options::default();
        options.set("CATALOG", integration.to_literal());
        options.set_text("CATALOG_TABLE_NAME", table);
        options.set_text("CATALOG_NAMESPACE", namespace);
        Self { name: name.clone(), if_exists: IfExists::Fail, options, metadata_path: None }
    }

    /// The table of one metadata file, whose path is relative to the volume's base URL. The integration is one for
    /// object storage. Snowflake sees later commits only after [`refresh_to`].
    pub fn from_metadata_file(name: &ObjectName, integration: &Identifier, volume: &Identifier, path: &str) -> Self {
        let mut options = Options::default();
        options.set("EXTERNAL_VOLUME", volume.to_literal());
        options.set("CATALOG", integration.to_literal());
        Self { name: name.clone(), if_exists: IfExists::Fail, options, metadata_path: Some(path.to_owned()) }
    }

    /// Reaches the files through a volume, where the catalog vends no credentials.
    pub fn external_volume(mut self, volume: &Identifier) -> Self {
        self.options.set("EXTERNAL_VOLUME", volume.to_literal());
        self
    }

    /// Has Snowflake poll the catalog for new commits.
    pub fn auto_refresh(mut self) -> Self {
        self.options.set("AUTO_REFRESH", "TRUE");
        self
    }

    /// Says what happens when the name is taken.
    pub fn if_exists(self, if_exists: IfExists) -> Self {
        Self { if_exists, ..self }
    }

    /// The statement.
    ///
    /// # Errors
    /// If the path of a metadata file is not relative, or such a table is to refresh by itself.
    pub fn to_sql(&self) -> Result<String> {
        let mut options = self.options.clone();
        if let Some(path) = &self.metadata_path {
            if options.0.iter().any(|(key, _)| key == "AUTO_REFRESH") {
                return Err(Error::invalid("a table from a metadata file has no catalog to refresh from by itself"));
            }
            options.set("METADATA_FILE_PATH", relative(path)?);
        }
        Ok(format!("{} {}", self.if_exists.create("ICEBERG TABLE", &self.name), options.to_sql()?))
    }
}

/// The statement that brings a table up to date with its catalog.
pub fn refresh(table: &ObjectName) -> String {
    format!("ALTER ICEBERG TABLE {table} REFRESH")
}

/// The statement that moves a table to another metadata file.
///
/// # Errors
/// If the path is not relative to the volume's base URL.
pub fn refresh_to(table: &ObjectName, metadata_path: &str) -> Result<String> {
    Ok(format!("{} {}", refresh(table), relative(metadata_path)?))
}

/// The query that has Snowflake write a managed table's metadata, and gives JSON with its `metadataLocation`.
pub fn table_information(table: &ObjectName) -> String {
    format!("SELECT SYSTEM$GET_ICEBERG_TABLE_INFORMATION({})", table.to_literal())
}

fn relative(path: &str) -> Result<String> {
    if path.is_empty() || path.starts_with('/') || path.contains("://") {
        let cause = "Snowflake wants the path below the external volume's base URL, with no slash in front";
        return Err(Error::invalid(cause).with_file(path));
    }
    Ok(string_literal(path))
}
