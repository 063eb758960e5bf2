//! A warehouse that lasts as long as a test.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sastrugi_catalog::{Catalog, CreateTableRequest, Namespace, Table, TableName};
use sastrugi_spec::Schema;
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_storage::{Durability, Storage};
use tempfile::TempDir;

/// A temporary folder with a SQLite catalog and the namespace `db`. Dropping it removes the folder.
#[derive(Debug)]
pub struct Warehouse {
    folder: TempDir,
    catalog: Arc<dyn Catalog>,
    namespace: Namespace,
    storage: Storage,
}

impl Warehouse {
    /// A warehouse on the local disk. Nothing is synced, which only a power cut would show.
    pub async fn new() -> Self {
        Self::with_storage(Storage::default()).await
    }

    /// A warehouse reached through `storage`, such as that of a [`CountingStore`](crate::CountingStore).
    pub async fn with_storage(storage: Storage) -> Self {
        let storage = storage.with_durability(Durability::Unsynced);
        let folder = tempfile::tempdir().unwrap();
        let catalog = SqlCatalog::builder(folder.path()).storage(storage.clone()).open().await.unwrap();
        let namespace = Namespace::new(["db"]).unwrap();
        catalog.create_namespace(&namespace, Default::default()).await.unwrap();
        Self { folder, catalog: Arc::new(catalog), namespace, storage }
    }

    /// The folder that holds `catalog.db` and the tables.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The catalog.
    pub fn catalog(&self) -> Arc<dyn Catalog> {
        Arc::clone(&self.catalog)
    }

    /// Another connection to the catalog, which shares no cache with the first, as another process would have.
    pub async fn reopen(&self) -> Arc<dyn Catalog> {
        Arc::new(SqlCatalog::builder(self.path()).storage(self.storage.clone()).open_existing().await.unwrap())
    }

    /// The storage that the catalog gives its tables.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The namespace `db`.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The name of `table` in the namespace.
    pub fn name(&self, table: &str) -> TableName {
        TableName::new(self.namespace.clone(), table).unwrap()
    }

    /// A request for `table` in the namespace, to refine and pass to [`create`](Self::create).
    pub fn request(&self, table: &str, schema: Schema) -> CreateTableRequest {
        CreateTableRequest::new(self.name(table), schema)
    }

    /// Creates a table.
    pub async fn create(&self, request: CreateTableRequest) -> Table {
        Table::create(self.catalog(), request).await.unwrap()
    }

    /// Loads `table` afresh, with nothing cached.
    pub async fn load(&self, table: &str) -> Table {
        Table::load(self.reopen().await, &self.name(table)).await.unwrap()
    }

    /// Every file on the disk but `catalog.db`, sorted. Unlike a store's listing, it shows unfinished uploads.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { folders.push(path) } else { files.push(path) }
            }
        }
        files.retain(|file| *file != self.path().join("catalog.db"));
        files.sort();
        files
    }
}
