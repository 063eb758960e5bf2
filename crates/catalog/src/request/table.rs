use std::collections::BTreeMap;

use sastrugi_spec::table::{TableMetadata, properties};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{FormatVersion, PartitionSpec, Result, Schema, SortOrder};

use crate::{LoadedTable, TableName};

/// A table to create: unpartitioned, unsorted and of format 2 unless asked otherwise.
#[derive(Debug, Clone)]
pub struct CreateTableRequest {
    name: TableName,
    schema: Schema,
    partition_spec: Option<PartitionSpec>,
    sort_order: Option<SortOrder>,
    location: Option<String>,
    properties: BTreeMap<String, String>,
}

impl CreateTableRequest {
    /// A table with these columns. The catalog gives them new ids.
    pub fn new(name: TableName, schema: Schema) -> Self {
        Self { name, schema, partition_spec: None, sort_order: None, location: None, properties: BTreeMap::new() }
    }

    /// Partitions the table. Source ids refer to the request's schema.
    #[must_use]
    pub fn with_partition_spec(mut self, spec: PartitionSpec) -> Self {
        self.partition_spec = Some(spec);
        self
    }

    /// Asks writers to sort the rows. Source ids refer to the request's schema.
    #[must_use]
    pub fn with_sort_order(mut self, order: SortOrder) -> Self {
        self.sort_order = Some(order);
        self
    }

    /// Puts the table in this folder, and not in one that the catalog chooses.
    #[must_use]
    pub fn with_location(mut self, location: impl Into<String>) -> Self {
        self.location = Some(location.into());
        self
    }

    /// Sets the format version, through the `format-version` property.
    #[must_use]
    pub fn with_format_version(self, version: FormatVersion) -> Self {
        self.with_property(properties::FORMAT_VERSION, version.to_string())
    }

    /// Sets a table property.
    #[must_use]
    pub fn with_property(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.with_properties([(key, value)])
    }

    /// Sets several table properties.
    #[must_use]
    pub fn with_properties(
        mut self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.properties.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// The table's name.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// The table's columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The partition spec, if one was given.
    pub fn partition_spec(&self) -> Option<&PartitionSpec> {
        self.partition_spec.as_ref()
    }

    /// The sort order, if one was given.
    pub fn sort_order(&self) -> Option<&SortOrder> {
        self.sort_order.as_ref()
    }

    /// The table's folder, if one was given.
    pub fn location(&self) -> Option<&str> {
        self.location.as_deref()
    }

    /// The table's properties, with `format-version` if one was asked for.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// The first metadata of this table at `location`, for catalogs that make it themselves.
    pub fn to_metadata(&self, location: &str) -> Result<TableMetadata> {
        let mut builder = TableMetadata::builder(location, self.schema.clone()).properties(self.properties.clone());
        if let Some(spec) = &self.partition_spec {
            builder = builder.partition_spec(spec.clone());
        }
        if let Some(order) = &self.sort_order {
            builder = builder.sort_order(order.clone());
        }
        builder.build()
    }
}

/// An existing metadata file to enter in a catalog, as a table or a view.
#[derive(Debug, Clone)]
pub struct RegisterRequest {
    name: TableName,
    metadata_location: String,
    overwrites: bool,
}

impl RegisterRequest {
    /// A request that fails if the name is taken.
    pub fn new(name: TableName, metadata_location: impl Into<String>) -> Self {
        Self { name, metadata_location: metadata_location.into(), overwrites: false }
    }

    /// Replaces whichever table has the name now.
    #[must_use]
    pub fn with_overwrite(mut self) -> Self {
        self.overwrites = true;
        self
    }

    /// The name to give.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// The metadata file.
    pub fn metadata_location(&self) -> &str {
        &self.metadata_location
    }

    /// Whether a table that has the name is replaced.
    pub fn overwrites(&self) -> bool {
        self.overwrites
    }
}

/// Updates to one table, and the conditions under which they may be applied.
#[derive(Debug, Clone)]
pub struct CommitRequest {
    name: TableName,
    requirements: Vec<TableRequirement>,
    updates: Vec<TableUpdate>,
    base: Option<LoadedTable>,
}

impl CommitRequest {
    /// A commit of exactly these requirements and updates.
    pub fn new(name: TableName, requirements: Vec<TableRequirement>, updates: Vec<TableUpdate>) -> Self {
        Self { name, requirements, updates, base: None }
    }

    /// Records the version that the commit was prepared against. It is no condition of the commit: it lets a catalog
    /// keep the table's storage, and give an answer when the commit was applied but the reply cannot be read.
    #[must_use]
    pub fn with_base(mut self, base: LoadedTable) -> Self {
        self.base = Some(base);
        self
    }

    /// The table to change.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// What must hold of the table's current metadata.
    pub fn requirements(&self) -> &[TableRequirement] {
        &self.requirements
    }

    /// The changes, in order.
    pub fn updates(&self) -> &[TableUpdate] {
        &self.updates
    }

    /// The version that the commit was prepared against, if the caller gave it.
    pub fn base(&self) -> Option<&LoadedTable> {
        self.base.as_ref()
    }
}
