//! Creating a table, and its namespace if need be.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use sastrugi_catalog::{Catalog, CreateTableRequest, Namespace, Table, TableName};
use sastrugi_spec::{ErrorKind, FormatVersion, PartitionSpec, Result, SortOrder};

use crate::arguments::sealed::AnySchema;

const FORMAT_VERSION: &str = "format-version";

/// A table to create, from [`Lake::create_table`](crate::Lake::create_table). Await it.
#[derive(Clone, Debug)]
#[must_use = "a table is created only when this is awaited"]
pub struct CreateTable {
    catalog: Arc<dyn Catalog>,
    name: Result<TableName>,
    schema: AnySchema,
    partition_by: Vec<String>,
    sort_by: Vec<String>,
    location: Option<String>,
    properties: BTreeMap<String, String>,
}

impl CreateTable {
    pub(crate) fn new(catalog: Arc<dyn Catalog>, name: Result<TableName>, schema: AnySchema) -> Self {
        let (partition_by, sort_by) = (Vec::new(), Vec::new());
        Self { catalog, name, schema, partition_by, sort_by, location: None, properties: BTreeMap::new() }
    }

    /// Adds partition fields, such as `month(placed_at), bucket(16, id)`, as [`PartitionSpec::parse`] reads them.
    pub fn partition_by(mut self, fields: impl Into<String>) -> Self {
        self.partition_by.push(fields.into());
        self
    }

    /// Adds to the sort order that the table declares, such as `placed_at desc`, as [`SortOrder::parse`] reads it.
    pub fn sort_by(mut self, fields: impl Into<String>) -> Self {
        self.sort_by.push(fields.into());
        self
    }

    /// Sets the format version, which is 2 by default.
    pub fn format_version(self, version: FormatVersion) -> Self {
        self.property(FORMAT_VERSION, version.to_string())
    }

    /// Sets the table's folder. By default the catalog chooses it.
    pub fn location(mut self, location: impl Into<String>) -> Self {
        self.location = Some(location.into());
        self
    }

    /// Sets a table property, such as `write.parquet.compression-codec`.
    pub fn property(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties([(key, value)])
    }

    /// Sets several table properties.
    pub fn properties(mut self, entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.properties.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// Checks all that can be checked here, so that a mistake leaves no namespace behind.
    fn request(self, name: TableName) -> Result<CreateTableRequest> {
        let version = self.properties.get(FORMAT_VERSION).map_or(Ok(FormatVersion::V2), |version| version.parse())?;
        let schema = self.schema.resolve(version)?;
        schema.validate(version)?;
        let mut request = CreateTableRequest::new(name, schema.clone()).with_properties(self.properties);
        if !self.partition_by.is_empty() {
            request = request.with_partition_spec(PartitionSpec::parse(&self.partition_by.join(", "), &schema)?);
        }
        if !self.sort_by.is_empty() {
            request = request.with_sort_order(SortOrder::parse(&self.sort_by.join(", "), &schema)?);
        }
        Ok(self.location.into_iter().fold(request, CreateTableRequest::with_location))
    }
}

impl IntoFuture for CreateTable {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (catalog, name) = (self.catalog.clone(), self.name.clone()?);
            let request = self.request(name.clone()).map_err(|error| error.with_table("create", &name))?;
            // The namespace comes first: on SeaweedFS, a create in a missing one spoils its name for good.
            let prepared = match catalog.namespace_exists(name.namespace()).await {
                Ok(false) => ensure_namespace(&*catalog, name.namespace()).await,
                known => known.map(drop),
            };
            match prepared.map_err(|error| error.with_table("create", &name)) {
                Ok(()) => Table::create(catalog, request).await,
                // Creating a table may be allowed where seeing or making a namespace is not.
                Err(refusal) if matches!(refusal.kind(), ErrorKind::Unauthorized | ErrorKind::Unsupported) => {
                    let created = Table::create(catalog, request).await;
                    created.map_err(|error| if error.kind() == ErrorKind::NotFound { refusal } else { error })
                }
                Err(error) => Err(error),
            }
        })
    }
}

/// Creates each missing level, outermost first.
pub(crate) async fn ensure_namespace(catalog: &dyn Catalog, namespace: &Namespace) -> Result<()> {
    let levels: Vec<Namespace> = std::iter::successors(Some(namespace.clone()), Namespace::parent).collect();
    for level in levels.iter().rev() {
        if !catalog.namespace_exists(level).await? {
            match catalog.create_namespace(level, BTreeMap::new()).await {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
    }
    Ok(())
}
