//! Creating, loading and committing to tables.

use std::collections::HashSet;
use std::sync::Arc;

use sastrugi_catalog::internal::{metadata_file_version, read_metadata_file};
use sastrugi_catalog::{CommitRequest, CreateTableRequest, LoadedTable, RegisterRequest, TableName};
use sastrugi_spec::internal::check_against_expiry;
use sastrugi_spec::table::{MetadataLogEntry, TableMetadata, properties};
use sastrugi_spec::update::TableRequirement;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::{absolute, compute};

use crate::database::Rows;
use crate::entries::{SWAP_ATTEMPTS, Transaction, Warehouse, absent, lost_race, version_after};
use crate::layout::Kind;

/// Metadata, and the file that holds it or will.
#[derive(Clone)]
struct Version {
    location: String,
    metadata: Arc<TableMetadata>,
}

/// A commit to one table that is ready to be published.
struct Change {
    /// `None` for a table that the commit creates.
    base: Option<Version>,
    next: Version,
    /// `None` if there were no updates, so that `next` is `base`.
    file: Option<Vec<u8>>,
}

impl Warehouse {
    pub(crate) async fn stage_table(&self, request: &CreateTableRequest) -> Result<LoadedTable> {
        self.ensure_free(Kind::Table, request.name()).await?;
        let metadata = request.to_metadata(&self.new_location(request.name(), request.location()).await?)?;
        metadata.ensure_not_encrypted()?;
        Ok(LoadedTable::new(metadata, self.storage.clone()))
    }

    pub(crate) async fn create_table(&self, request: &CreateTableRequest) -> Result<LoadedTable> {
        let updates = self.stage_table(request).await?.metadata().creation_updates();
        let name = request.name();
        let commit = CommitRequest::new(name.clone(), vec![TableRequirement::AssertCreate], updates);
        let change = compute(move || prepare(None, &commit)).await?;
        let created = change.next.clone();
        self.publish_changes(vec![(name, change)]).await?;
        Ok(self.loaded(created))
    }

    pub(crate) async fn register_table(&self, request: &RegisterRequest) -> Result<LoadedTable> {
        let version = self.read_version(absolute(request.metadata_location())?).await?;
        self.register(Kind::Table, request, &version.location).await?;
        Ok(self.loaded(version))
    }

    pub(crate) async fn load_table(&self, name: &TableName) -> Result<LoadedTable> {
        Ok(self.loaded(self.current_version(name).await?.ok_or_else(|| absent(Kind::Table))?))
    }

    pub(crate) async fn commit_table(&self, request: &CommitRequest) -> Result<LoadedTable> {
        self.commit_tables(std::slice::from_ref(request)).await?.pop().ok_or_else(|| absent(Kind::Table))
    }

    /// Only a failed requirement refuses a commit. If a pointer merely moved, the commit is made again on top.
    pub(crate) async fn commit_tables(&self, requests: &[CommitRequest]) -> Result<Vec<LoadedTable>> {
        let mut names = HashSet::new();
        if let Some(twice) = requests.iter().find(|request| !names.insert(request.name())) {
            return Err(Error::invalid(format_args!("one commit names the table {} twice", twice.name())));
        }
        for _ in 0..SWAP_ATTEMPTS {
            let mut changes = Vec::new();
            for request in requests {
                let change =
                    self.change(request).await.map_err(|error| error.with_table("commit to", request.name()))?;
                changes.push((request.name(), change));
            }
            let versions: Vec<Version> = changes.iter().map(|(_, change)| change.next.clone()).collect();
            match self.publish_changes(changes).await {
                Ok(()) => return Ok(versions.into_iter().map(|version| self.loaded(version)).collect()),
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                Err(error) => return Err(error),
            }
        }
        Err(lost_race())
    }

    async fn change(&self, request: &CommitRequest) -> Result<Change> {
        let (base, request) = (self.current_version(request.name()).await?, request.clone());
        compute(move || prepare(base, &request)).await
    }

    async fn publish_changes(&self, changes: Vec<(&TableName, Change)>) -> Result<()> {
        let (mut transaction, mut files, mut obsolete) = (Transaction::default(), Vec::new(), Vec::new());
        for (name, Change { base, next, file }) in changes {
            match &base {
                None => self.insert(&mut transaction, Kind::Table, name, &next.location)?,
                Some(base) if file.is_none() => {
                    transaction.require(Rows::Some, self.layout.unmoved(name, &base.location)?, lost_race());
                }
                Some(base) => {
                    transaction.require(
                        Rows::Some,
                        self.layout.swap(name, &base.location, &next.location)?,
                        lost_race(),
                    );
                    obsolete.extend(obsolete_files(&base.metadata, &next.metadata));
                }
            }
            // Before the pointer moves, so that other tasks never have to parse the file.
            self.in_use.insert(&next.location, &next.metadata);
            files.extend(file.map(|bytes| (next.location, bytes)));
        }
        self.publish(files, transaction).await?;
        self.discard(obsolete).await;
        Ok(())
    }

    async fn current_version(&self, name: &TableName) -> Result<Option<Version>> {
        let read = |location: String| async {
            match self.in_use.get(&location) {
                Some(metadata) => Ok(Version { location, metadata }),
                None => self.read_version(location).await,
            }
        };
        self.follow(Kind::Table, name, read).await
    }

    async fn read_version(&self, location: String) -> Result<Version> {
        let metadata = Arc::new(read_metadata_file(&self.storage, &location, TableMetadata::from_bytes).await?);
        self.in_use.insert(&location, &metadata);
        Ok(Version { location, metadata })
    }

    fn loaded(&self, version: Version) -> LoadedTable {
        LoadedTable::new(version.metadata, self.storage.clone()).with_metadata_location(version.location)
    }
}

fn prepare(base: Option<Version>, request: &CommitRequest) -> Result<Change> {
    let current = base.as_ref().map(|base| &*base.metadata);
    request.requirements().iter().try_for_each(|requirement| requirement.check(current))?;
    if let Some((prepared_on, current)) = request.base().zip(current) {
        check_against_expiry(request.updates(), prepared_on.metadata(), current)?;
    }
    current.map(TableMetadata::ensure_not_encrypted).transpose()?;
    let (metadata, number) = match &base {
        Some(unchanged) if request.updates().is_empty() => {
            return Ok(Change { next: unchanged.clone(), base, file: None });
        }
        Some(base) => (base.metadata.next_version(&base.location, request.updates())?, version_after(&base.location)),
        None if request.requirements().is_empty() => return Err(absent(Kind::Table)),
        None => (TableMetadata::from_updates(request.updates())?, 0),
    };
    metadata.ensure_not_encrypted()?;
    let (location, file) = (absolute(&metadata.new_file_location(number))?, metadata.to_bytes()?);
    Ok(Change { base, next: Version { location, metadata: Arc::new(metadata) }, file: Some(file) })
}

/// The files that have left the metadata log, if the table asks for them to be deleted. A log can name any location,
/// so only numbered metadata files in the table's own metadata folder count.
fn obsolete_files(base: &TableMetadata, next: &TableMetadata) -> Vec<String> {
    if !next.property(properties::METADATA_DELETE_AFTER_COMMIT).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    {
        return Vec::new();
    }
    let folder = absolute(&next.metadata_folder()).ok();
    let is_ours = |file: &&str| {
        let in_folder = |file: String| file.rsplit_once('/').map(|(parent, _)| parent) == folder.as_deref();
        metadata_file_version(file).is_some() && absolute(file).is_ok_and(in_folder)
    };
    let kept: HashSet<&str> = next.metadata_log().iter().map(MetadataLogEntry::path).collect();
    let logged = base.metadata_log().iter().map(MetadataLogEntry::path);
    logged.filter(|file| !kept.contains(file)).filter(is_ours).map(str::to_owned).collect()
}
