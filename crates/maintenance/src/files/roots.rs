//! The folders in which files may be deleted.

use futures::{StreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::{
    Found, absolute, delete_under, identity, is_local, list_everything, remove_empty_folders,
};
use sastrugi_writer::internal::{Properties, is_staged};

use super::{InUse, KeepReason, Kind, Neighbours, Removal, file_name, folders_written_to, lies_under};
use crate::Progress;

const DELETES_IN_FLIGHT: usize = 32;

/// Fails unless the table's files may be deleted once it no longer names them.
pub(crate) fn ensure_collectable(table: &Table) -> Result<()> {
    if is_staged(table) {
        return Err(Error::unsupported("deleting files from within a transaction"));
    }
    match Properties::of(table.metadata()).flag("gc.enabled")? {
        Some(false) => Err(Error::invalid("its property gc.enabled is false, so other tables may share its files")),
        _ => Ok(()),
    }
}

/// The table's location, and the folders that the caller has approved. No property of the table adds to them.
pub(crate) struct Roots {
    storage: Storage,
    folders: Vec<String>,
    identities: Vec<String>,
}

impl Roots {
    pub(crate) fn new(table: &Table, approved: &[String]) -> Result<Self> {
        let all = [table.metadata().location()].into_iter().chain(approved.iter().map(String::as_str));
        let folders = all.map(absolute).collect::<Result<Vec<_>>>()?;
        if let Some(whole) = folders.iter().find(|folder| folder.trim_end_matches('/').ends_with(':')) {
            return Err(Error::invalid("it is a whole file system, and no table's folder").with_file(whole));
        }
        Ok(Self {
            storage: table.storage().clone(),
            identities: folders.iter().map(|it| identity(it)).collect(),
            folders,
        })
    }

    pub(crate) fn hold(&self, location: &str) -> bool {
        let location = identity(location);
        self.identities.iter().any(|root| lies_under(&location, root))
    }

    /// The folders that the table writes to, and that are in no root.
    pub(crate) fn unapproved(&self, metadata: &TableMetadata) -> Result<Vec<String>> {
        Ok(folders_written_to(metadata)?.into_iter().filter(|folder| !self.hold(&format!("{folder}/file"))).collect())
    }

    /// Everything in them once, sorted.
    pub(crate) async fn list(&self, progress: &Progress) -> Result<Vec<Found>> {
        progress.begin("listing files", self.folders.len());
        let mut all = Vec::new();
        for folder in &self.folders {
            all.extend(list_everything(&self.storage, folder).await?);
            progress.advance();
        }
        all.retain(|found| !self.is_folder_marker(found));
        all.sort_by_cached_key(|file| identity(&file.location));
        all.dedup_by_key(|file| identity(&file.location));
        Ok(all)
    }

    /// Some tools put an empty object in a bucket for each folder. A listing drops the slash that ends its key, so only
    /// the name tells it from a file.
    fn is_folder_marker(&self, found: &Found) -> bool {
        found.size == 0
            && (Kind::of(&found.location) == Kind::Other || file_name(&found.location).contains('='))
            && !is_local(&self.storage, &found.location)
    }

    /// Those of `files` that are in the roots and cannot be in use. Any that is spared in doubt is noted.
    pub(crate) fn deletable(
        &self,
        mut files: Vec<String>,
        in_use: &InUse,
        neighbours: &Neighbours,
        removal: &mut Removal,
    ) -> Vec<String> {
        files.retain(|file| {
            match in_use.lookalike(file) {
                _ if in_use.has(file) => {}
                _ if !self.hold(file) => removal.keep(file, KeepReason::OutsideRoots, ""),
                _ if neighbours.is_theirs_alone(file) => {
                    removal.keep(file, KeepReason::OtherTable, neighbours.owner_of(file).unwrap_or_default());
                }
                Some(other) => removal.keep(file, KeepReason::MayBeInUse, other),
                None => return true,
            }
            false
        });
        files
    }

    /// Goes on after a failure, and notes each outcome.
    pub(crate) async fn delete(&self, files: Vec<String>, removal: &mut Removal, progress: &Progress) {
        progress.begin("deleting files", files.len());
        let delete = async |file: String| {
            let outcome =
                if self.hold(&file) { delete_under(&self.storage, &file, &self.folders).await } else { Ok(false) };
            (file, outcome)
        };
        let mut outcomes = stream::iter(files).map(delete).buffered(DELETES_IN_FLIGHT).boxed();
        while let Some((file, outcome)) = outcomes.next().await {
            match outcome {
                Ok(true) => removal.deleted.push(file),
                Ok(false) => removal.keep(file, KeepReason::OutsideRoots, ""),
                Err(error) => removal.keep(file, KeepReason::DeleteFailed, error),
            }
            progress.advance();
        }
    }

    pub(crate) async fn remove_empty_folders(&self) -> Result<()> {
        for folder in &self.folders {
            remove_empty_folders(&self.storage, folder).await?;
        }
        Ok(())
    }
}
