//! The first metadata of a new table.

use std::collections::BTreeMap;

use super::apply::Draft;
use super::{TableMetadata, properties};
use crate::update::TableUpdate;
use crate::{Error, FormatVersion, PartitionSpec, Result, Schema, SortOrder};

/// A new table in the making, from [`TableMetadata::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct TableMetadataBuilder {
    location: String,
    schema: Schema,
    spec: PartitionSpec,
    sort_order: SortOrder,
    properties: BTreeMap<String, String>,
}

impl TableMetadataBuilder {
    /// Partitions the table. Source ids refer to the schema as it was given.
    pub fn partition_spec(self, spec: PartitionSpec) -> Self {
        Self { spec, ..self }
    }

    /// Asks writers to sort the rows. Source ids refer to the schema as it was given.
    pub fn sort_order(self, sort_order: SortOrder) -> Self {
        Self { sort_order, ..self }
    }

    /// Sets the format version, as the property `format-version` does.
    pub fn format_version(self, version: FormatVersion) -> Self {
        self.properties([(properties::FORMAT_VERSION, version.to_string())])
    }

    /// Adds table properties.
    pub fn properties(mut self, entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.properties.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// The metadata, with a new uuid, column ids counted from 1 and partition field ids from 1000.
    ///
    /// # Errors
    /// If the schema needs a later format version, or the partition spec or the sort order does not fit it.
    pub fn build(mut self) -> Result<TableMetadata> {
        let version = self.properties.remove(properties::FORMAT_VERSION).map(|text| text.parse()).transpose()?;
        let format_version = version.unwrap_or_default();
        if let Some(id) = self.schema.identifier_field_ids().iter().find(|id| self.schema.field(**id).is_none()) {
            return Err(Error::invalid(format_args!("the identifier field {id} is not in the schema")));
        }
        let schema = self.schema.with_fresh_ids();
        let spec = self.spec.with_fresh_ids(&self.schema, &schema)?;
        let sort_order = self.sort_order.with_fresh_ids(&self.schema, &schema)?;
        TableMetadata::from_updates(&creation(format_version, self.location, schema, spec, sort_order, self.properties))
    }
}

impl TableMetadata {
    /// Starts a new table in the folder `location`: unpartitioned, unsorted and of format 2 unless asked otherwise.
    pub fn builder(location: impl Into<String>, schema: Schema) -> TableMetadataBuilder {
        let (spec, sort_order, properties) = Default::default();
        TableMetadataBuilder { location: location.into(), schema, spec, sort_order, properties }
    }

    /// The table that `updates` make out of nothing, as in a commit that requires
    /// [`AssertCreate`](crate::update::TableRequirement::AssertCreate). Field ids are kept as they are given.
    ///
    /// # Errors
    /// As [`apply`](Self::apply), and if no update sets the location, or the current schema.
    pub fn from_updates(updates: &[TableUpdate]) -> Result<Self> {
        let version = updates.iter().find_map(|update| match update {
            TableUpdate::UpgradeFormatVersion { format_version } => Some(*format_version),
            _ => None,
        });
        Draft::blank(version.unwrap_or_default())?.apply(updates)
    }

    /// The updates that create this staged table, with its uuid and its ids. Snapshots are not included.
    pub fn creation_updates(&self) -> Vec<TableUpdate> {
        let definition = creation(
            self.format_version,
            self.location.clone(),
            self.current_schema.clone(),
            self.default_spec.clone(),
            self.default_sort_order.clone(),
            BTreeMap::clone(&self.properties),
        );
        self.uuid.map(|uuid| TableUpdate::AssignUuid { uuid }).into_iter().chain(definition).collect()
    }
}

fn creation(
    format_version: FormatVersion,
    location: String,
    schema: Schema,
    spec: PartitionSpec,
    sort_order: SortOrder,
    properties: BTreeMap<String, String>,
) -> [TableUpdate; 9] {
    [
        TableUpdate::UpgradeFormatVersion { format_version },
        TableUpdate::AddSchema { schema },
        TableUpdate::SetCurrentSchema { schema_id: TableUpdate::LAST_ADDED.into() },
        TableUpdate::AddSpec { spec },
        TableUpdate::SetDefaultSpec { spec_id: TableUpdate::LAST_ADDED.into() },
        TableUpdate::AddSortOrder { sort_order },
        TableUpdate::SetDefaultSortOrder { sort_order_id: TableUpdate::LAST_ADDED.into() },
        TableUpdate::SetLocation { location },
        TableUpdate::SetProperties { updates: properties },
    ]
}
