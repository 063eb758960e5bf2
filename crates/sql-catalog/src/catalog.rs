//! The public handle. The work is done in `namespaces`, `entries`, `tables` and `views`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::{StreamExt, TryFutureExt, stream};
use sastrugi_catalog::{
    Catalog, CommitRequest, CommitViewRequest, CreateTableRequest, CreateViewRequest, Listing, LoadedTable, LoadedView,
    Namespace, RegisterRequest, TableName, UpdateNamespaceRequest,
};
use sastrugi_spec::Result;
use sastrugi_storage::Storage;

use crate::SqlCatalogBuilder;
use crate::database::Database;
use crate::entries::Warehouse;
use crate::layout::{Kind, Layout};
use crate::open::Place;

/// A catalog in a SQLite or PostgreSQL database, safe for several threads and processes at once. Cheap to clone.
///
/// A commit writes and syncs the next metadata file, and then moves the table's pointer if no one else has. A new
/// table goes in `<warehouse>/<namespace>/<name>`, or under its namespace's `location` property. Unusual characters
/// are escaped there, and a suffix is added if the folder is in use. A level of a namespace cannot hold a dot.
/// The [crate's front page](crate) has an example.
#[derive(Debug, Clone)]
pub struct SqlCatalog(Arc<Warehouse>);

impl SqlCatalog {
    /// Opens the warehouse in `folder`, making the folder and its `catalog.db` if they are not there.
    pub fn open(folder: impl AsRef<Path>) -> BoxFuture<'static, Result<Self>> {
        Box::pin(Self::builder(folder).open())
    }

    /// Opens the warehouse in `folder`, or fails with [`NotFound`](sastrugi_spec::ErrorKind::NotFound) and creates
    /// nothing.
    pub fn open_existing(folder: impl AsRef<Path>) -> BoxFuture<'static, Result<Self>> {
        Box::pin(Self::builder(folder).open_existing())
    }

    /// Starts to open the warehouse in `folder` with other settings than the defaults.
    pub fn builder(folder: impl AsRef<Path>) -> SqlCatalogBuilder {
        SqlCatalogBuilder::new(Place::Folder(folder.as_ref().to_owned()))
    }

    /// Starts to open a catalog in a PostgreSQL database, which must exist.
    ///
    /// `url` is libpq's, `postgres://user:password@host:port/database?sslmode=verify-full`, and may also start as JDBC's
    /// and SQLAlchemy's do. `PGUSER`, `PGPASSWORD` and `PGSSLMODE` fill its gaps. As in libpq, the server's certificate
    /// is checked only with `sslmode=verify-full` or `sslrootcert`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let url = "postgres://etl@127.0.0.1/lake?sslmode=sometimes";
    /// let opened = sastrugi_sql_catalog::SqlCatalog::postgres(url).warehouse("/data/lake").open().await;
    /// assert!(opened.unwrap_err().to_string().starts_with("sslmode must be"));
    /// # }
    /// ```
    #[cfg(feature = "postgres")]
    pub fn postgres(url: impl Into<String>) -> SqlCatalogBuilder {
        SqlCatalogBuilder::new(Place::Postgres(crate::postgres::Login { url: url.into(), user: None, password: None }))
    }

    pub(crate) fn new(database: Box<dyn Database>, layout: Layout, location: Option<String>, storage: Storage) -> Self {
        Self(Arc::new(Warehouse { database, layout, location, storage, in_use: Default::default() }))
    }

    fn list(&self, kind: Kind, namespace: &Namespace) -> Listing<TableName> {
        let (warehouse, namespace) = (Arc::clone(&self.0), namespace.clone());
        listing(async move { warehouse.names(kind, &namespace).await })
    }
}

fn listing<T: Send + 'static>(all: impl Future<Output = Result<Vec<T>>> + Send + 'static) -> Listing<T> {
    all.map_ok(|items| stream::iter(items).map(Ok)).try_flatten_stream().boxed()
}

#[async_trait]
impl Catalog for SqlCatalog {
    fn list_namespaces(&self, parent: Option<&Namespace>) -> Listing<Namespace> {
        let (warehouse, parent) = (Arc::clone(&self.0), parent.cloned());
        listing(async move { warehouse.namespaces(parent.as_ref()).await })
    }

    async fn create_namespace(&self, namespace: &Namespace, properties: BTreeMap<String, String>) -> Result<()> {
        self.0.create_namespace(namespace, &properties).await
    }

    async fn namespace_properties(&self, namespace: &Namespace) -> Result<BTreeMap<String, String>> {
        self.0.namespace_properties(namespace).await
    }

    async fn update_namespace(&self, request: UpdateNamespaceRequest) -> Result<()> {
        self.0.update_namespace(&request).await
    }

    async fn drop_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.0.drop_namespace(namespace).await
    }

    fn list_tables(&self, namespace: &Namespace) -> Listing<TableName> {
        self.list(Kind::Table, namespace)
    }

    async fn create_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.0.create_table(&request).await.map_err(|error| error.with_table("create", request.name()))
    }

    async fn stage_table(&self, request: CreateTableRequest) -> Result<LoadedTable> {
        self.0.stage_table(&request).await.map_err(|error| error.with_table("create", request.name()))
    }

    async fn register_table(&self, request: RegisterRequest) -> Result<LoadedTable> {
        self.0.register_table(&request).await.map_err(|error| error.with_table("register", request.name()))
    }

    async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        self.0.load_table(name).await.map_err(|error| error.with_table("load", name))
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        Ok(self.0.pointer(Kind::Table, name).await?.is_some())
    }

    async fn commit_table(&self, request: CommitRequest) -> Result<LoadedTable> {
        self.0.commit_table(&request).await.map_err(|error| error.with_table("commit to", request.name()))
    }

    async fn commit_tables(&self, requests: Vec<CommitRequest>) -> Result<()> {
        self.0.commit_tables(&requests).await.map(drop)
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.0.rename(Kind::Table, from, to).await.map_err(|error| error.with_table("rename", from))
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.0.remove(Kind::Table, name).await.map_err(|error| error.with_table("drop", name))
    }

    fn list_views(&self, namespace: &Namespace) -> Listing<TableName> {
        self.list(Kind::View, namespace)
    }

    async fn create_view(&self, request: CreateViewRequest) -> Result<LoadedView> {
        self.0.create_view(&request).await.map_err(|error| error.with_table("create", request.name()))
    }

    async fn register_view(&self, request: RegisterRequest) -> Result<LoadedView> {
        self.0.register_view(&request).await.map_err(|error| error.with_table("register", request.name()))
    }

    async fn load_view(&self, name: &TableName) -> Result<LoadedView> {
        self.0.load_view(name).await.map_err(|error| error.with_table("load", name))
    }

    async fn view_exists(&self, name: &TableName) -> Result<bool> {
        Ok(self.0.pointer(Kind::View, name).await?.is_some())
    }

    async fn commit_view(&self, request: CommitViewRequest) -> Result<LoadedView> {
        self.0.commit_view(&request).await.map_err(|error| error.with_table("commit to", request.name()))
    }

    async fn rename_view(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.0.rename(Kind::View, from, to).await.map_err(|error| error.with_table("rename", from))
    }

    async fn drop_view(&self, name: &TableName) -> Result<()> {
        self.0.remove(Kind::View, name).await.map_err(|error| error.with_table("drop", name))
    }
}
