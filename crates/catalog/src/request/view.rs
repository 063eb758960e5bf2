use std::collections::BTreeMap;

use sastrugi_spec::update::{ViewRequirement, ViewUpdate};
use sastrugi_spec::view::{ViewMetadata, ViewVersion};
use sastrugi_spec::{Result, Schema};

use crate::TableName;

/// A view to create.
#[derive(Debug, Clone)]
pub struct CreateViewRequest {
    name: TableName,
    schema: Schema,
    version: ViewVersion,
    location: Option<String>,
    properties: BTreeMap<String, String>,
}

impl CreateViewRequest {
    /// A view with these columns and this first version, which is bound to `schema` whatever schema id it names.
    pub fn new(name: TableName, schema: Schema, version: ViewVersion) -> Self {
        Self { name, schema, version, location: None, properties: BTreeMap::new() }
    }

    /// Puts the view's metadata in this folder, and not in one that the catalog chooses.
    #[must_use]
    pub fn with_location(mut self, location: impl Into<String>) -> Self {
        self.location = Some(location.into());
        self
    }

    /// Sets a view property.
    #[must_use]
    pub fn with_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// The view's name.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// The view's columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The view's first version.
    pub fn version(&self) -> &ViewVersion {
        &self.version
    }

    /// The view's folder, if one was given.
    pub fn location(&self) -> Option<&str> {
        self.location.as_deref()
    }

    /// The view's properties.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// The first metadata of this view at `location`, for catalogs that make it themselves.
    pub fn to_metadata(&self, location: &str) -> Result<ViewMetadata> {
        let metadata = ViewMetadata::new(location, self.schema.clone(), self.version.clone())?;
        metadata.apply(&[ViewUpdate::SetProperties { updates: self.properties.clone() }])
    }
}

/// Updates to one view, and the conditions under which they may be applied.
#[derive(Debug, Clone)]
pub struct CommitViewRequest {
    name: TableName,
    requirements: Vec<ViewRequirement>,
    updates: Vec<ViewUpdate>,
}

impl CommitViewRequest {
    /// A commit of exactly these requirements and updates.
    pub fn new(name: TableName, requirements: Vec<ViewRequirement>, updates: Vec<ViewUpdate>) -> Self {
        Self { name, requirements, updates }
    }

    /// The view to change.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// What must hold of the view's current metadata.
    pub fn requirements(&self) -> &[ViewRequirement] {
        &self.requirements
    }

    /// The changes, in order.
    pub fn updates(&self) -> &[ViewUpdate] {
        &self.updates
    }
}
