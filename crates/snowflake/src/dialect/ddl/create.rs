//! Creating a table that Snowflake manages.

use std::collections::BTreeMap;

use sastrugi_spec::{Error, FormatVersion, PartitionSpec, Result, Schema};

use super::columns::{column_list, partition_term};
use super::{IfExists, Options};
use crate::dialect::{Identifier, ObjectName, string_literal};

/// `CREATE ICEBERG TABLE`, with Snowflake as the catalog. Columns keep their names exactly.
///
/// ```
/// use sastrugi_snowflake::dialect::ddl::CreateTable;
/// use sastrugi_spec::{Field, Schema, Type};
///
/// let schema = Schema::new([Field::required(1, "ID", Type::Long), Field::optional(2, "DAY", Type::Date)])?;
/// let sql = CreateTable::new(&"orders".parse()?, &schema).partition_by("month(DAY)").snowflake_storage().to_sql()?;
/// assert_eq!(
///     sql,
///     r#"CREATE ICEBERG TABLE "ORDERS" ("ID" LONG NOT NULL, "DAY" DATE) PARTITION BY (MONTH("DAY")) CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = 'SNOWFLAKE_MANAGED'"#
/// );
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `to_sql` for the statement"]
pub struct CreateTable {
    name: ObjectName,
    schema: Schema,
    spec: Option<Result<PartitionSpec>>,
    version: Option<FormatVersion>,
    if_exists: IfExists,
    is_transient: bool,
    options: Options,
    properties: BTreeMap<String, String>,
}

impl CreateTable {
    /// A table on the default volume of its schema or database.
    pub fn new(name: &ObjectName, schema: &Schema) -> Self {
        let mut options = Options::default();
        options.set_text("CATALOG", "SNOWFLAKE");
        Self {
            name: name.clone(),
            schema: schema.clone(),
            spec: None,
            version: None,
            if_exists: IfExists::Fail,
            is_transient: false,
            options,
            properties: BTreeMap::new(),
        }
    }

    /// Partitions it by terms such as `month(PLACED_AT), bucket(16, ID)`, as [`PartitionSpec::parse`] reads them.
    pub fn partition_by(self, terms: &str) -> Self {
        Self { spec: Some(PartitionSpec::parse(terms, &self.schema)), ..self }
    }

    /// Partitions it by a spec over the schema's field ids.
    pub fn partition_spec(self, spec: &PartitionSpec) -> Self {
        Self { spec: Some(Ok(spec.clone())), ..self }
    }

    /// Sets the format version. By default it is 3 if the schema needs that, and else Snowflake's default.
    pub fn format_version(self, version: FormatVersion) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Says what happens when the name is taken.
    pub fn if_exists(self, if_exists: IfExists) -> Self {
        Self { if_exists, ..self }
    }

    /// Makes it `TRANSIENT`, with no fail-safe period.
    pub fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    /// Keeps its files on an external volume.
    pub fn external_volume(mut self, volume: &Identifier) -> Self {
        self.options.set("EXTERNAL_VOLUME", volume.to_literal());
        self
    }

    /// Keeps its files in Snowflake's own storage.
    pub fn snowflake_storage(mut self) -> Self {
        self.options.set_text("EXTERNAL_VOLUME", "SNOWFLAKE_MANAGED");
        self
    }

    /// Sets its folder within the external volume.
    pub fn base_location(mut self, folder: &str) -> Self {
        self.options.set_text("BASE_LOCATION", folder);
        self
    }

    /// Sets another option, such as `TARGET_FILE_SIZE`. A number or one word in capitals is written without quotes.
    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.options.set_any(key, value);
        self
    }

    /// Sets an Iceberg table property.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// The statement.
    ///
    /// # Errors
    /// For a name, type, default, partition term or format version that Snowflake does not take.
    pub fn to_sql(&self) -> Result<String> {
        self.statement().map_err(|error| error.with_table("define", &self.name))
    }

    fn statement(&self) -> Result<String> {
        let kind = if self.is_transient { "TRANSIENT ICEBERG TABLE" } else { "ICEBERG TABLE" };
        let mut sql = format!("{} ({})", self.if_exists.create(kind, &self.name), column_list(&self.schema)?);
        if let Some(spec) = self.spec.clone().transpose()? {
            spec.validate(&self.schema)?;
            let terms = spec.fields().iter().filter_map(|field| partition_term(field, &self.schema).transpose());
            let terms = terms.collect::<Result<Vec<_>>>()?;
            if !terms.is_empty() {
                sql = format!("{sql} PARTITION BY ({})", terms.join(", "));
            }
        }

        let mut options = self.options.clone();
        let has_defaults = self.schema.all_fields().any(|field| field.write_default().is_some());
        let needs_v3 = has_defaults || self.schema.validate(FormatVersion::V2).is_err();
        match self.version.or(needs_v3.then_some(FormatVersion::V3)) {
            Some(FormatVersion::V1) => return Err(Error::unsupported("format version 1 in Snowflake's DDL")),
            Some(version) => {
                self.schema.validate(version)?;
                options.set("ICEBERG_VERSION", version.to_string());
            }
            None => {}
        }
        if !self.properties.is_empty() {
            let pair =
                |(key, value): (&String, &String)| format!("{} = {}", string_literal(key), string_literal(value));
            options.set(
                "TABLE_PROPERTIES",
                format!("({})", self.properties.iter().map(pair).collect::<Vec<_>>().join(", ")),
            );
        }
        Ok(format!("{sql} {}", options.to_sql()?))
    }
}
