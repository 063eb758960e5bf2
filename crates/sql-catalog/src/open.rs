//! Opening a warehouse.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sastrugi_spec::{Error, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::{absolute, durability, local_path};

use crate::SqlCatalog;
use crate::database::{Database, Rows};
use crate::layout::Layout;
#[cfg(feature = "postgres")]
use crate::postgres::{Login, Postgres};
use crate::sqlite::{IfMissing, Sqlite};

pub(crate) const DATABASE_FILE: &str = "catalog.db";

/// The settings of a [`SqlCatalog`], from [`SqlCatalog::builder`].
#[derive(Debug, Clone)]
#[must_use]
pub struct SqlCatalogBuilder {
    place: Place,
    name: String,
    warehouse: Option<String>,
    storage: Storage,
    lock_timeout: Duration,
    upgrade_layout: bool,
}

/// Where the database is.
#[derive(Debug, Clone)]
pub(crate) enum Place {
    Folder(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(Login),
}

impl SqlCatalogBuilder {
    pub(crate) fn new(place: Place) -> Self {
        Self {
            place,
            name: "default".to_owned(),
            warehouse: None,
            storage: Storage::default(),
            lock_timeout: Duration::from_secs(30),
            upgrade_layout: false,
        }
    }

    /// Chooses one of the catalogs in the database, as other engines name it. The default is `default`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Puts new tables under this location, and not beside `catalog.db`. On PostgreSQL there is no default.
    pub fn warehouse(self, location: impl Into<String>) -> Self {
        Self { warehouse: Some(location.into()), ..self }
    }

    /// Reaches the tables' files through this storage. Its durability holds for the database too.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Sets how long to wait for another process's lock on the database. The default is 30 seconds.
    pub fn lock_timeout(self, lock_timeout: Duration) -> Self {
        Self { lock_timeout, ..self }
    }

    /// Logs in to PostgreSQL as this user, whatever the URL says.
    #[cfg(feature = "postgres")]
    pub fn user(mut self, user: impl Into<String>) -> Self {
        if let Place::Postgres(login) = &mut self.place {
            login.user = Some(user.into());
        }
        self
    }

    /// Logs in to PostgreSQL with this password, whatever the URL says.
    #[cfg(feature = "postgres")]
    pub fn password(mut self, password: impl Into<String>) -> Self {
        if let Place::Postgres(login) = &mut self.place {
            login.password = Some(password.into());
        }
        self
    }

    /// Adds the column that views need to a database in the older layout, V0. Engines that know only V0 will then
    /// take any views for tables.
    pub fn upgrade_layout(self) -> Self {
        Self { upgrade_layout: true, ..self }
    }

    /// Opens the catalog, making the folder, `catalog.db` and its tables, or the tables in PostgreSQL, if missing.
    pub async fn open(self) -> Result<SqlCatalog> {
        self.connect(IfMissing::Create).await
    }

    /// Opens the catalog, or fails with [`NotFound`](sastrugi_spec::ErrorKind::NotFound) and creates nothing.
    pub async fn open_existing(self) -> Result<SqlCatalog> {
        self.connect(IfMissing::Fail).await
    }

    async fn connect(self, if_missing: IfMissing) -> Result<SqlCatalog> {
        match &self.place {
            Place::Folder(folder) => self.in_folder(folder, if_missing).await,
            #[cfg(feature = "postgres")]
            Place::Postgres(login) => {
                let warehouse = self.warehouse.as_deref().map(absolute).transpose()?;
                let database = Postgres::new(login, self.lock_timeout).await?;
                let layout =
                    self.layout(&database, if_missing).await.map_err(|error| error.with_file(database.name()))?;
                Ok(SqlCatalog::new(Box::new(database), layout, warehouse, self.storage.clone()))
            }
        }
    }

    async fn in_folder(&self, folder: &Path, if_missing: IfMissing) -> Result<SqlCatalog> {
        let unusable = || Error::invalid(format_args!("{folder:?} is not a local folder with a UTF-8 name"));
        let folder = folder.to_str().ok_or_else(unusable)?;
        // Being absolute, the path cannot be one of SQLite's special names.
        let path = local_path(folder)?.ok_or_else(unusable)?.join(DATABASE_FILE);
        let warehouse = absolute(self.warehouse.as_deref().unwrap_or(folder))?;
        let database = Sqlite::open(path.clone(), if_missing, self.lock_timeout, durability(&self.storage)).await?;
        let layout = self.layout(&database, if_missing).await.map_err(|error| error.with_file(path.display()))?;
        Ok(SqlCatalog::new(Box::new(database), layout, Some(warehouse), self.storage.clone()))
    }

    async fn layout(&self, database: &dyn Database, if_missing: IfMissing) -> Result<Layout> {
        let mut layout = Layout::detect(database, &self.name).await?;
        if layout.is_none() && if_missing == IfMissing::Create {
            database.transact(Layout::creation()).await?;
            layout = Layout::detect(database, &self.name).await?;
        }
        let layout = layout.ok_or_else(|| Error::not_found("the database holds no Iceberg catalog"))?;
        if layout.has_views() || !self.upgrade_layout {
            return Ok(layout);
        }
        // This fails if another process has just done the same, which is as good.
        let upgrade = database.transact(vec![(Layout::upgrade(), Rows::Any)]).await;
        match Layout::detect(database, &self.name).await? {
            Some(upgraded) if upgraded.has_views() => Ok(upgraded),
            _ => upgrade.map(|_| layout),
        }
    }
}
