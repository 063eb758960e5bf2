//! Other tables that keep files where this one does.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_catalog::internal::read_metadata_file;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::view::ViewMetadata;
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::{Found, identity};
use sastrugi_writer::internal::data_folder;

use super::{InUse, Kind, lies_under};
use crate::Progress;

const READS_IN_FLIGHT: usize = 8;

/// By their identities, the folders of other tables and views, each with a name for its owner.
pub(crate) struct Neighbours {
    own: String,
    written_to: [String; 2],
    folders: BTreeMap<String, Claim>,
}

struct Claim {
    owner: String,
    /// False if the files may be this table's after all: those of a copy of it, say.
    is_proven: bool,
}

enum Described {
    Table(Box<TableMetadata>),
    /// A view, or a table that this library cannot read.
    Stranger,
    Nothing,
}

impl Neighbours {
    fn none(table: &Table) -> Result<Self> {
        let (own, written_to) = (identity(table.metadata().location()), folders_written_to(table.metadata())?);
        Ok(Self { own, written_to, folders: BTreeMap::new() })
    }

    /// Those that may own any of `files`, which the table once named. It asks the catalog only about files from outside
    /// the folders that the table writes to.
    pub(crate) async fn around<'a>(table: &Table, mut files: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut neighbours = Self::none(table)?;
        if files.any(|file| !neighbours.written_to.iter().any(|folder| lies_under(&identity(file), folder))) {
            neighbours.add_namespace(table).await?;
        }
        Ok(neighbours)
    }

    /// Looks at the metadata files among `strays`, and at the tables of its namespace.
    pub(crate) async fn find(table: &Table, strays: &[Found], in_use: &InUse, progress: &Progress) -> Result<Self> {
        let mut neighbours = Self::none(table)?;
        let unnamed =
            strays.iter().filter(|file| Kind::of(&file.location) == Kind::Metadata && file.stands_for.is_none());
        let unnamed: Vec<_> = unnamed.map(|file| file.location.clone()).collect();
        progress.begin("looking for other tables", unnamed.len());
        let own_folder = identity(&table.metadata().metadata_folder());
        let reads: Vec<_> = unnamed.into_iter().map(|file| describe(table.storage().clone(), file)).collect();
        let mut reads = stream::iter(reads).buffered(READS_IN_FLIGHT);
        while let Some((file, described)) = reads.try_next().await? {
            let exact = identity(&file);
            let folder = exact.rsplit_once('/').map_or("", |(folder, _)| folder);
            match described {
                Described::Table(other) if folder == own_folder && is_own_version(table, &other, in_use) => {}
                Described::Nothing if folder == own_folder => {}
                other => {
                    let is_proven = match &other {
                        Described::Table(other) => other.uuid() != table.metadata().uuid(),
                        other => matches!(other, Described::Stranger),
                    };
                    neighbours.claim(folder.strip_suffix("/metadata").unwrap_or(folder), &file, is_proven);
                    if let Described::Table(other) = other {
                        neighbours.add(&other, &file, is_proven);
                    }
                }
            }
            progress.advance();
        }
        neighbours.add_namespace(table).await?;
        Ok(neighbours)
    }

    /// Such a table may write into our folder, and keep its metadata elsewhere.
    async fn add_namespace(&mut self, table: &Table) -> Result<()> {
        let Some((catalog, own)) = table.catalog().zip(table.name()) else { return Ok(()) };
        let mut names: Vec<_> = match catalog.list_tables(own.namespace()).try_collect().await {
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            names => names.unwrap_or_default(),
        };
        names.retain(|name| name != own);
        let mut loads = Table::load_many(catalog.clone(), names).stream();
        while let Some((name, loaded)) = loads.next().await {
            match loaded {
                Ok(other) => self.add(other.metadata(), &name.to_string(), true),
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Err(error) => tracing::warn!(%error, "could not look at a neighbouring table"),
            }
        }
        Ok(())
    }

    fn add(&mut self, other: &TableMetadata, owner: &str, is_proven: bool) {
        // A table around ours owns only the folders that it writes to.
        let location = Some(other.location().to_owned()).filter(|folder| !lies_under(&self.own, &identity(folder)));
        for folder in location.into_iter().chain(folders_written_to(other).into_iter().flatten()) {
            self.claim(&identity(&folder), owner, is_proven);
        }
    }

    fn claim(&mut self, folder: &str, owner: &str, is_proven: bool) {
        let claim = self.folders.entry(folder.trim_end_matches('/').to_owned());
        claim.or_insert_with(|| Claim { owner: owner.to_owned(), is_proven }).is_proven |= is_proven;
    }

    /// The innermost such folder that holds `location`, and its owner.
    fn claim_on(&self, location: &str) -> Option<(&String, &Claim)> {
        let location = identity(location);
        location.rmatch_indices('/').find_map(|(at, _)| self.folders.get_key_value(&location[..at]))
    }

    pub(crate) fn owner_of(&self, location: &str) -> Option<&str> {
        self.claim_on(location).map(|(_, claim)| claim.owner.as_str())
    }

    /// Whether it lies in a folder of theirs that this table does not write to.
    pub(crate) fn is_theirs_alone(&self, location: &str) -> bool {
        let is_shared = |folder: &String| self.written_to.iter().any(|ours| ours == folder || lies_under(ours, folder));
        self.claim_on(location).is_some_and(|(folder, claim)| claim.is_proven && !is_shared(folder))
    }
}

/// The identities of the folders for a table's new data and metadata files.
pub(crate) fn folders_written_to(metadata: &TableMetadata) -> Result<[String; 2]> {
    Ok([data_folder(metadata)?, metadata.metadata_folder()].map(|folder| identity(&folder)))
}

async fn describe(storage: Storage, file: String) -> Result<(String, Described)> {
    let parse = |bytes: &[u8]| {
        let is_whole = || bytes.trim_ascii_end().ends_with(b"}") || ViewMetadata::from_bytes(bytes).is_ok();
        Ok(match TableMetadata::from_bytes(bytes) {
            Ok(table) => Described::Table(table.into()),
            Err(error) if error.kind() == ErrorKind::Unsupported || is_whole() => Described::Stranger,
            Err(_) => Described::Nothing,
        })
    };
    match read_metadata_file(&storage, &file, parse).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::CorruptFile) => {
            Ok((file, Described::Nothing))
        }
        described => Ok((file, described?)),
    }
}

/// One that has left the log, or that a failed commit made from a logged one. If it follows a recent file that the
/// table does not know, it is of a copy that was registered elsewhere and has gone its own way.
fn is_own_version(table: &Table, other: &TableMetadata, in_use: &InUse) -> bool {
    let ours = table.metadata();
    let known_since = ours.metadata_log().first().map_or(ours.last_updated_ms(), |entry| entry.timestamp_ms());
    let follows_stranger =
        other.metadata_log().last().is_some_and(|it| it.timestamp_ms() > known_since && !in_use.has(it.path()));
    other.uuid().is_none_or(|uuid| Some(uuid) == ours.uuid()) && !follows_stranger
}
