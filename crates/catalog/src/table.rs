//! One version of a table.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use sastrugi_spec::manifest::ManifestFile;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;
use tracing::{Instrument, debug_span, instrument};

use crate::commit_info::CommitFacts;
use crate::manifest_cache::ManifestCache;
use crate::{Catalog, CommitInfo, CommitRequest, CreateTableRequest, LoadedTable, OpenTable, TableName, WriteFeature};

/// One version of a table: its metadata, and the way to its files and its catalog.
///
/// A `Table` never changes and is cheap to clone. A refresh or a commit returns the next version, which shares this
/// one's cache of manifests. The [crate's front page](crate) has an example.
#[derive(Clone)]
#[must_use = "a table is one version: keep the one that a commit or a refresh returns"]
pub struct Table {
    shared: Arc<Shared>,
    loaded: LoadedTable,
    last_commit: Option<Arc<CommitInfo>>,
}

/// What all versions that descend from one load have in common.
struct Shared {
    origin: Origin,
    cache: Arc<ManifestCache>,
}

#[derive(Clone)]
enum Origin {
    Catalog { catalog: Arc<dyn Catalog>, name: TableName },
    Files(OpenTable),
}

impl Table {
    /// Loads the current version of a table. Only its metadata file is read.
    pub fn load(catalog: Arc<dyn Catalog>, name: &TableName) -> BoxFuture<'static, Result<Self>> {
        let (span, name) = (debug_span!("load_table", table = %name), name.clone());
        let work = async move {
            let loaded = catalog.load_table(&name).await?;
            Ok(Self::from_loaded(catalog, name, loaded))
        };
        Box::pin(work.instrument(span))
    }

    /// Creates an empty table. Its field ids are those that the catalog assigned, not those of the request.
    #[instrument(name = "create_table", level = "debug", skip_all, fields(table = %request.name()))]
    pub async fn create(catalog: Arc<dyn Catalog>, request: CreateTableRequest) -> Result<Self> {
        let name = request.name().clone();
        let loaded = catalog.create_table(request).await?;
        Ok(Self::from_loaded(catalog, name, loaded))
    }

    /// Opens a table for reading, without a catalog, from a metadata file or the table's folder.
    ///
    /// In a folder, `metadata/version-hint.text` says which file is current. Without a hint it is the one with the
    /// highest version number, which for a table that a catalog manages can be a commit that was never applied.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if there is no table, and [`ErrorKind::InvalidInput`] if two files share the highest
    /// version number.
    pub fn open(location: impl Into<String>) -> OpenTable {
        OpenTable::new(location.into())
    }

    /// The table that `catalog` has just returned under `name`, as from [`Catalog::register_table`].
    pub fn from_loaded(catalog: Arc<dyn Catalog>, name: TableName, loaded: LoadedTable) -> Self {
        Self::new(Origin::Catalog { catalog, name }, loaded)
    }

    pub(crate) fn from_files(source: OpenTable, loaded: LoadedTable) -> Self {
        Self::new(Origin::Files(source), loaded)
    }

    fn new(origin: Origin, loaded: LoadedTable) -> Self {
        Self::sharing(Arc::new(Shared { origin, cache: Arc::new(ManifestCache::new()) }), loaded)
    }

    fn sharing(shared: Arc<Shared>, loaded: LoadedTable) -> Self {
        let loaded = match &shared.origin {
            Origin::Catalog { catalog, .. } => loaded.folding(catalog.identifier_case()),
            Origin::Files(_) => loaded,
        };
        Self { shared, loaded, last_commit: None }
    }

    /// The table's name in its catalog. A table that was [opened](Self::open) has none.
    pub fn name(&self) -> Option<&TableName> {
        match &self.shared.origin {
            Origin::Catalog { name, .. } => Some(name),
            Origin::Files(_) => None,
        }
    }

    /// The catalog that the table came from. A table that was [opened](Self::open) has none, and is read-only.
    pub fn catalog(&self) -> Option<&Arc<dyn Catalog>> {
        match &self.shared.origin {
            Origin::Catalog { catalog, .. } => Some(catalog),
            Origin::Files(_) => None,
        }
    }

    /// This version's metadata.
    pub fn metadata(&self) -> &Arc<TableMetadata> {
        self.loaded.metadata()
    }

    /// The file that holds this version's metadata. A staged table has none.
    pub fn metadata_location(&self) -> Option<&str> {
        self.loaded.metadata_location()
    }

    /// The storage that reaches the table's files.
    pub fn storage(&self) -> &Storage {
        self.loaded.storage()
    }

    /// This version as its catalog gave it.
    pub fn loaded(&self) -> &LoadedTable {
        &self.loaded
    }

    /// Whether the metadata holds every snapshot. A catalog can be set to load only those that branches and tags
    /// point at, so whatever decides which files are in use must [refresh](Self::refresh) such a table first.
    pub fn has_history(&self) -> bool {
        self.loaded.has_history()
    }

    /// This version if it [has its history](Self::has_history), and otherwise the current one with all snapshots.
    pub fn with_history(&self) -> BoxFuture<'static, Result<Self>> {
        if self.has_history() { Box::pin(std::future::ready(Ok(self.clone()))) } else { self.refresh() }
    }

    /// What the operation that returned this version did. `None` for a version that was loaded or refreshed.
    pub fn last_commit(&self) -> Option<&CommitInfo> {
        self.last_commit.as_deref()
    }

    /// Loads the current version with all its snapshots, from where this one came. A table opened from a metadata
    /// file stays as it is.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if the table was dropped, even if another has taken its name.
    pub fn refresh(&self) -> BoxFuture<'static, Result<Self>> {
        let (span, table) = (debug_span!("refresh", table = %self), self.clone());
        let work = async move {
            let loaded = match &table.shared.origin {
                Origin::Catalog { catalog, name } => catalog.load_table_with_history(name).await?,
                Origin::Files(source) => source.load().await?,
            };
            if let (Some(ours), Some(theirs)) = (table.metadata().uuid(), loaded.metadata().uuid())
                && ours != theirs
            {
                let message = format!("the table with uuid {ours} is gone, and another ({theirs}) has taken its place");
                return Err(Error::new(ErrorKind::NotFound, message).with_table("refresh", table));
            }
            Ok(table.followed_by(loaded))
        };
        Box::pin(work.instrument(span))
    }

    /// The manifests of a snapshot, from its manifest list or, in old v1 tables, from the manifests themselves.
    pub fn manifests(&self, snapshot: &Snapshot) -> BoxFuture<'static, Result<Arc<[ManifestFile]>>> {
        let (table, snapshot) = (self.clone(), snapshot.clone());
        Box::pin(async move {
            table.metadata().ensure_not_encrypted()?;
            table.shared.cache.list(&table.loaded, &snapshot).await
        })
    }

    /// The bytes of a manifest, for a [`ManifestReader`](sastrugi_spec::manifest::ManifestReader).
    pub fn manifest_bytes(&self, manifest: &ManifestFile) -> BoxFuture<'static, Result<Bytes>> {
        let (table, path) = (self.clone(), manifest.path().to_owned());
        Box::pin(async move { table.shared.cache.manifest(table.storage(), &path).await })
    }

    /// Fails as a commit would if the table is read-only or encrypted. Call it before writing files for a commit.
    pub fn ensure_writable(&self) -> Result<()> {
        self.commit_target().map(drop)
    }

    /// Fails if the table's catalog forbids this way of writing. Call it before writing files that need it.
    pub fn ensure_allowed(&self, feature: WriteFeature) -> Result<()> {
        self.catalog().map_or(Ok(()), |catalog| catalog.ensure_allowed(feature))
    }

    /// Sends one commit to the catalog, without retrying, and returns the version that it made.
    ///
    /// The commit also requires the table's uuid, so it cannot land on another table of the same name.
    ///
    /// # Errors
    /// After [`ErrorKind::CommitStateUnknown`] the commit may have been applied, or still may be: keep every file
    /// that it names. After any other error it was not. [`ErrorKind::Conflict`] means that it may be worth preparing
    /// again on a [refreshed](Self::refresh) table.
    pub fn commit(
        &self,
        mut requirements: Vec<TableRequirement>,
        updates: Vec<TableUpdate>,
    ) -> BoxFuture<'static, Result<Self>> {
        let (span, table) = (debug_span!("commit", table = %self), self.clone());
        let work = async move {
            let (catalog, name) = table.commit_target()?;
            if let Some(same_table) = table.metadata().uuid().map(|uuid| TableRequirement::AssertTableUuid { uuid })
                && !requirements.contains(&same_table)
                && !requirements.contains(&TableRequirement::AssertCreate)
            {
                requirements.insert(0, same_table);
            }
            let request = CommitRequest::new(name.clone(), requirements, updates).with_base(table.loaded.clone());
            Ok(table.followed_by(catalog.commit_table(request).await?))
        };
        Box::pin(work.instrument(span))
    }

    fn commit_target(&self) -> Result<(&Arc<dyn Catalog>, &TableName)> {
        let target = self.catalog().zip(self.name()).ok_or_else(|| {
            let message = "a table opened from its files is read-only: register it in a catalog to change it";
            Error::new(ErrorKind::Unsupported, message)
        });
        self.metadata().ensure_not_encrypted().and(target).map_err(|error| error.with_table("write to", self))
    }

    fn followed_by(&self, loaded: LoadedTable) -> Self {
        Self::sharing(Arc::clone(&self.shared), loaded)
    }
}

/// The table's name, or the location that it was opened from.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shared.origin {
            Origin::Catalog { name, .. } => name.fmt(f),
            Origin::Files(source) => f.write_str(source.location()),
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("name", &format_args!("{self}"))
            .field("metadata_location", &self.metadata_location())
            .field("last_commit", &self.last_commit)
            .finish_non_exhaustive()
    }
}

/// The same version, with [`Table::last_commit`] set.
pub fn with_last_commit(table: Table, facts: CommitFacts) -> Table {
    Table { last_commit: Some(Arc::new(CommitInfo(facts))), ..table }
}

/// The same version with an empty cache, so that what is read of it comes from storage.
pub fn without_cache(table: &Table) -> Table {
    Table::new(table.shared.origin.clone(), table.loaded.clone())
}

/// Another version of the same table, sharing its catalog and its cache.
pub fn with_loaded(table: &Table, loaded: LoadedTable) -> Table {
    table.followed_by(loaded)
}

/// A version of the same table, sharing its cache, whose refreshes and commits go to `catalog`.
pub fn with_catalog(table: &Table, catalog: Arc<dyn Catalog>, loaded: LoadedTable) -> Table {
    let Some(name) = table.name().cloned() else { return table.followed_by(loaded) };
    let shared = Shared { origin: Origin::Catalog { catalog, name }, cache: Arc::clone(&table.shared.cache) };
    Table::sharing(Arc::new(shared), loaded)
}

/// Caches a manifest list that the caller has just written, so that the next commit need not read it. The entries
/// must be as [`read_manifest_list`](sastrugi_spec::manifest::read_manifest_list) would give them.
pub fn remember_manifests(table: &Table, location: &str, manifests: Arc<[ManifestFile]>) {
    table.shared.cache.remember_list(location, manifests);
}
