//! Opening a table from its files, without a catalog.

use futures::future::BoxFuture;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::absolute;

use crate::folder::{current_metadata_file, if_found};
use crate::metadata_file::{read_metadata_file, stem};
use crate::{LoadedTable, Table};

/// A table to open from its files, from [`Table::open`]. Await it.
#[derive(Debug, Clone)]
#[must_use = "a table is opened only when this is awaited"]
pub struct OpenTable {
    location: String,
    storage: Storage,
    relocate: bool,
}

impl OpenTable {
    pub(crate) fn new(location: String) -> Self {
        Self { location, storage: Storage::default(), relocate: false }
    }

    /// Reads through this storage, and not the default one.
    pub fn storage(mut self, storage: Storage) -> Self {
        self.storage = storage;
        self
    }

    /// Reads a table that was copied: the location that it records stands for the folder that holds its `metadata/`.
    pub fn relocate(mut self) -> Self {
        self.relocate = true;
        self
    }

    pub(crate) fn location(&self) -> &str {
        &self.location
    }

    pub(crate) async fn load(&self) -> Result<LoadedTable> {
        let file = self.metadata_file().await?;
        let metadata = read_metadata_file(&self.storage, &file, TableMetadata::from_bytes).await?;
        let storage = if self.relocate {
            self.storage.relocated(metadata.location(), &table_folder(&file)?)
        } else {
            self.storage.clone()
        };
        Ok(LoadedTable::new(metadata, storage).with_metadata_location(file))
    }

    async fn metadata_file(&self) -> Result<String> {
        let location = &self.location;
        if stem(location).is_some()
            || !location.ends_with('/') && if_found(self.storage.size(location).await)?.is_some()
        {
            return Ok(location.clone());
        }
        current_metadata_file(&self.storage, location).await?.ok_or_else(|| {
            let message = "no table here: this is neither a file nor a folder with metadata/*.metadata.json in it";
            Error::new(ErrorKind::NotFound, message).with_file(location)
        })
    }
}

impl IntoFuture for OpenTable {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let loaded = self.load().await?;
            Ok(Table::from_files(self, loaded))
        })
    }
}

fn table_folder(metadata_file: &str) -> Result<String> {
    let file = absolute(metadata_file)?;
    match file.rsplitn(3, '/').nth(2) {
        Some(folder) if !folder.ends_with(":/") => Ok(folder.to_owned()),
        _ => {
            let message = "cannot relocate: the file is not in the metadata folder of a table";
            Err(Error::new(ErrorKind::InvalidInput, message).with_file(metadata_file))
        }
    }
}
