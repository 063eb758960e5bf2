//! A catalog and its namespaces.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::logical_expr::TableType;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi::{Connect, Lake};
use sastrugi_catalog::{Namespace, TableName};
use sastrugi_reader::MetadataTable;
use sastrugi_spec::{ErrorKind, IdentifierCase, Result};
use tokio::sync::OnceCell;

use super::view::ViewProvider;
use super::{IcebergTable, MetadataProvider};
use crate::error::{external, unless};

const LISTINGS_IN_FLIGHT: usize = 8;

/// The tables and views of each schema.
type Listing = BTreeMap<String, BTreeMap<String, TableType>>;

/// Any Sastrugi catalog as a DataFusion one. Clones share the connection.
///
/// A table is loaded when a query names it, so each query sees the commits before it. A nested namespace is the schema
/// `"outer.inner"`, and `"orders$files"` is a [metadata table](MetadataTable). A plain `SessionContext` can query and
/// insert; a [`Session`](crate::Session) adds the other statements, time travel and the folding of names.
///
/// ```
/// use std::sync::Arc;
///
/// use sastrugi_datafusion::IcebergCatalog;
/// use sastrugi_datafusion::datafusion::prelude::SessionContext;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (warehouse, _) = sastrugi_testkit::orders().await;
/// let context = SessionContext::new();
/// context.register_catalog("lake", Arc::new(IcebergCatalog::new(sastrugi::connect(warehouse.path()).await?)));
/// assert_eq!(context.sql("SELECT * FROM lake.db.orders WHERE total > 100").await?.count().await?, 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct IcebergCatalog {
    connection: Arc<Connection>,
    case: Option<IdentifierCase>,
    listing: Arc<RwLock<Listing>>,
}

#[derive(Debug)]
enum Connection {
    Made(Lake),
    OnFirstUse(Box<Connect>, OnceCell<Lake>),
}

impl IcebergCatalog {
    /// A provider of the tables and views of `lake`.
    pub fn new(lake: Lake) -> Self {
        Self::of(Connection::Made(lake))
    }

    /// A provider that connects when a statement first needs it, and tries again with the next if that fails.
    ///
    /// Only a statement that creates something makes an embedded catalog that is missing.
    pub fn connecting(connect: Connect) -> Self {
        Self::of(Connection::OnFirstUse(Box::new(connect), OnceCell::new()))
    }

    fn of(connection: Connection) -> Self {
        Self { connection: Arc::new(connection), case: None, listing: Arc::default() }
    }

    /// Sets how a [`Session`](crate::Session) folds unquoted names, in place of the rule that the catalog states.
    #[must_use]
    pub fn identifier_case(self, case: IdentifierCase) -> Self {
        Self { case: Some(case), ..self }
    }

    /// Lists every namespace, table and view, for `schema_names`, `table_names` and `table_exist`.
    ///
    /// Those cannot wait for a catalog, so they answer as of the last call. Queries do not need it, and a
    /// [`Session`](crate::Session) calls it for `information_schema`.
    pub fn refresh_names(&self) -> BoxFuture<'static, Result<()>> {
        Box::pin(self.clone().list_names())
    }

    async fn list_names(self) -> Result<()> {
        let lake = self.lake().await?;
        let listings = stream::iter(lake.list_namespaces().await?).map(|namespace| {
            let lake = lake.clone();
            async move {
                // A namespace may be dropped between the two listings.
                let tables = unless(ErrorKind::NotFound, lake.list_tables(&namespace).await)?.unwrap_or_default();
                let views =
                    unless(ErrorKind::Unsupported, lake.list_views(&namespace).await).map(Option::unwrap_or_default);
                let views = unless(ErrorKind::NotFound, views)?.unwrap_or_default();
                let typed = |names: Vec<TableName>, kind| names.into_iter().map(move |it| (it.name().to_owned(), kind));
                let names = typed(tables, TableType::Base).chain(typed(views, TableType::View));
                Result::Ok((schema_name(&namespace), names.collect()))
            }
        });
        let listing: Result<Listing> = listings.buffer_unordered(LISTINGS_IN_FLIGHT).boxed().try_collect().await;
        *self.listing.write().unwrap_or_else(PoisonError::into_inner) = listing?;
        Ok(())
    }

    pub(crate) async fn lake(&self) -> Result<Lake> {
        self.connect(Connect::existing).await
    }

    /// The connection, if there is one yet.
    pub(crate) fn connected(&self) -> Option<&Lake> {
        match &*self.connection {
            Connection::Made(lake) => Some(lake),
            Connection::OnFirstUse(_, lake) => lake.get(),
        }
    }

    /// Connects for a statement that creates something, and so may create an embedded catalog first.
    pub(crate) async fn ensure_exists(&self) -> Result<()> {
        self.connect(|connect| connect).await.map(drop)
    }

    async fn connect(&self, adjust: fn(Connect) -> Connect) -> Result<Lake> {
        match &*self.connection {
            Connection::Made(lake) => Ok(lake.clone()),
            Connection::OnFirstUse(connect, lake) => {
                lake.get_or_try_init(|| adjust(Connect::clone(connect)).into_future()).await.cloned()
            }
        }
    }

    pub(crate) async fn case(&self) -> Result<IdentifierCase> {
        Ok(self.case.unwrap_or(self.lake().await?.catalog().identifier_case()))
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.connection, &other.connection)
    }

    fn listed<T>(&self, look: impl FnOnce(&Listing) -> T) -> T {
        look(&self.listing.read().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) fn schema_name(namespace: &Namespace) -> String {
    namespace.levels().join(".")
}

/// The two halves of `orders$files`.
pub(crate) fn split_metadata_name(name: &str) -> Option<(&str, MetadataTable)> {
    let (table, kind) = name.rsplit_once('$').filter(|(table, _)| !table.is_empty())?;
    Some((table, kind.to_lowercase().parse().ok()?))
}

impl CatalogProvider for IcebergCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.listed(|listing| listing.keys().cloned().collect())
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(Arc::new(IcebergSchema { catalog: self.clone(), namespace: Namespace::new(name.split('.')).ok()? }))
    }
}

#[derive(Debug)]
struct IcebergSchema {
    catalog: IcebergCatalog,
    namespace: Namespace,
}

impl IcebergSchema {
    fn listed_type(&self, name: &str) -> Option<TableType> {
        self.catalog.listed(|listing| listing.get(&schema_name(&self.namespace))?.get(name).copied())
    }

    async fn load(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (lake, full) = (self.catalog.lake().await?, TableName::new(self.namespace.clone(), name)?);
        if let Some(table) = unless(ErrorKind::NotFound, lake.load_table(&full).await)? {
            return Ok(Some(Arc::new(IcebergTable::new(table))));
        }
        if let Some((table, kind)) = split_metadata_name(name)
            && let table = TableName::new(self.namespace.clone(), table)?
            && let Some(table) = unless(ErrorKind::NotFound, lake.load_table(table).await)?
        {
            return Ok(Some(Arc::new(MetadataProvider::new(&table, kind, None)?)));
        }
        let view = unless(ErrorKind::NotFound, unless(ErrorKind::Unsupported, lake.load_view(&full).await))?.flatten();
        Ok(view.map(|view| Arc::new(ViewProvider::new(self.catalog.clone(), full, view)) as _))
    }
}

#[async_trait]
impl SchemaProvider for IcebergSchema {
    fn table_names(&self) -> Vec<String> {
        let names = |listing: &Listing| Some(listing.get(&schema_name(&self.namespace))?.keys().cloned().collect());
        self.catalog.listed(names).unwrap_or_default()
    }

    async fn table(&self, name: &str) -> datafusion::error::Result<Option<Arc<dyn TableProvider>>> {
        self.load(name).await.map_err(external)
    }

    async fn table_type(&self, name: &str) -> datafusion::error::Result<Option<TableType>> {
        match self.listed_type(name) {
            None => Ok(self.table(name).await?.map(|table| table.table_type())),
            listed => Ok(listed),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.listed_type(name).is_some()
    }
}
