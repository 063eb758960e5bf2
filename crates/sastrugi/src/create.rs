//! Creating a table, and its namespace if need be.

use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg(feature = "writer")]
use arrow_array::RecordBatch;
#[cfg(feature = "writer")]
use futures::Stream;
use futures::future::BoxFuture;
use sastrugi_catalog::{Catalog, CreateTableRequest, Namespace, Table, TableName};
use sastrugi_spec::{ErrorKind, FormatVersion, PartitionSpec, Result, Schema, SortOrder};
#[cfg(feature = "writer")]
use sastrugi_writer::{Append, Transaction};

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
    #[cfg(feature = "writer")]
    replaces: bool,
}

impl CreateTable {
    pub(crate) fn new(catalog: Arc<dyn Catalog>, name: Result<TableName>, schema: AnySchema) -> Self {
        let (partition_by, sort_by) = (Vec::new(), Vec::new());
        Self {
            catalog,
            name,
            schema,
            partition_by,
            sort_by,
            location: None,
            properties: BTreeMap::new(),
            #[cfg(feature = "writer")]
            replaces: false,
        }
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
    fn request(self, name: TableName, rename: impl FnOnce(Schema) -> Result<Schema>) -> Result<CreateTableRequest> {
        let version = self.properties.get(FORMAT_VERSION).map_or(Ok(FormatVersion::V2), |version| version.parse())?;
        let schema = rename(self.schema.resolve(version)?)?.with_identifier_case(self.catalog.identifier_case());
        schema.validate(version)?;
        let mut request = CreateTableRequest::new(name, schema.clone()).with_properties(self.properties);
        if !self.partition_by.is_empty() {
            request = request.with_partition_spec(PartitionSpec::parse(&self.partition_by.join(", "), &schema)?);
        }
        if !self.sort_by.is_empty() {
            request = request.with_sort_order(SortOrder::parse(&self.sort_by.join(", "), &schema)?);
        }
        let request = self.location.into_iter().fold(request, CreateTableRequest::with_location);
        #[cfg(feature = "writer")]
        sastrugi_writer::internal::check_new_table(&request)?;
        Ok(request)
    }

    async fn create_with<T, F>(self, create: impl Fn(Arc<dyn Catalog>, CreateTableRequest) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (catalog, name) = (self.catalog.clone(), self.name.clone()?);
        let request = self.request(name.clone(), Ok).map_err(|error| error.with_table("create", &name))?;
        // Trying the table first needs no right to see or make namespaces where this one exists.
        match create(catalog.clone(), request.clone()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => return outcome,
        }
        ensure_namespace(&*catalog, name.namespace()).await.map_err(|error| error.with_table("create", &name))?;
        create(catalog, request).await
    }
}

#[cfg(feature = "writer")]
impl CreateTable {
    /// Replaces the table if there is one, as [`Transaction::replace`] describes.
    pub fn or_replace(self) -> Self {
        Self { replaces: true, ..self }
    }

    /// Makes the table and its first rows appear together, in one commit. [`Transaction::create`] says what happens
    /// on a catalog that cannot do that.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use sastrugi::arrow::array::{ArrayRef, Int64Array};
    /// # use sastrugi::prelude::*;
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let lake = sastrugi::connect(folder.path()).await?;
    /// let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?;
    /// let table = lake.create_table("shop.ids", batch.schema()).or_replace().with_rows([batch]).await?;
    /// assert_eq!(table.last_commit().map(|commit| commit.rows_added()), Some(2));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn with_rows(self, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send>) -> Result<Table> {
        self.with_stream(futures::stream::iter(batches.into_iter().map(Ok::<_, sastrugi_spec::Error>))).await
    }

    /// Like [`with_rows`](Self::with_rows), for a stream such as another table's scan. An error in it commits nothing.
    pub async fn with_stream<E>(self, batches: impl Stream<Item = Result<RecordBatch, E>> + Send) -> Result<Table>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let transaction = self.transaction().await?;
        let _staged = Append::from_stream(&transaction.table(), batches).await?;
        transaction.commit().await
    }

    /// Starts a transaction whose commit creates or replaces the table.
    pub async fn transaction(mut self) -> Result<Transaction> {
        let name = self.name.clone()?;
        if self.replaces {
            match Table::load(self.catalog.clone(), &name).await {
                Ok(table) => {
                    self.properties
                        .entry(FORMAT_VERSION.to_owned())
                        .or_insert(table.metadata().format_version().to_string());
                    let current = table.metadata().current_schema();
                    let rename = |given| sastrugi_writer::internal::with_table_names(&given, current);
                    let definition = self.request(name, rename).map_err(|error| error.with_table("replace", &table))?;
                    return Transaction::replace(&table, definition).await;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        self.create_with(|catalog, request| async move {
            // Some catalogs stage a table in a missing namespace, and refuse only its commit. A caller may have no
            // right to see or make namespaces, so a failure here is left for the catalog to report.
            if matches!(catalog.namespace_exists(request.name().namespace()).await, Ok(false)) {
                let _ = ensure_namespace(&*catalog, request.name().namespace()).await;
            }
            Transaction::create(catalog, request).await
        })
        .await
    }
}

impl IntoFuture for CreateTable {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        #[cfg(feature = "writer")]
        if self.replaces {
            return Box::pin(async { self.transaction().await?.commit().await });
        }
        Box::pin(self.create_with(Table::create))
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
