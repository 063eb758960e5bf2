//! The files that one snapshot adds and removes.

use std::collections::HashSet;

use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, FileFormat, FormatVersion, Result};

use super::FileRef;

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub(crate) added: Vec<DataFile>,
    pub(crate) removed: Vec<FileRef>,
    /// Data files that must be in the table, or among the added ones.
    pub(crate) referenced: Vec<FileRef>,
    pub(crate) data_sequence_number: Option<i64>,
    pub(crate) check_duplicates: bool,
    /// The paths of manifests to write again.
    pub(crate) regrouped: HashSet<String>,
    /// The rows added, removed and updated, where the files' counts would overstate them.
    pub(crate) row_counts: Option<(u64, u64, u64)>,
}

impl Changes {
    /// Refuses files of a kind that the table's catalog forbids.
    pub(super) fn ensure_allowed(&self, table: &Table) -> Result<()> {
        self.added.iter().try_for_each(|file| {
            let feature = match (file.content(), file.format()) {
                (FileContent::EqualityDeletes, _) => WriteFeature::EqualityDeletes,
                (_, FileFormat::Parquet | FileFormat::Puffin) => return Ok(()),
                _ => WriteFeature::OtherFileFormats,
            };
            table.ensure_allowed(feature).map_err(|error| error.with_file(file.path()))
        })
    }

    /// Drops repeats, and refuses a change that contradicts itself or the table.
    pub(super) fn settle(&mut self, metadata: &TableMetadata) -> Result<()> {
        let mut seen = HashSet::new();
        self.added.retain(|file| seen.insert((file.path().to_owned(), file.content_offset())));
        if let Some(both) = self.removed.iter().find(|file| seen.contains(&(file.path.clone(), file.vector_offset))) {
            return Err(Error::invalid("the file is both added and removed").with_file(&both.path));
        }
        if let Some(number) = self.data_sequence_number.filter(|it| !(0..=metadata.last_sequence_number()).contains(it))
        {
            return Err(Error::invalid(format_args!("no commit to the table has had the sequence number {number}")));
        }

        let removed: HashSet<&str> = self.removed.iter().map(|file| file.path.as_str()).collect();
        let mut vectored = HashSet::new();
        for file in &self.added {
            let fault = match super::search::sole_data_file(file) {
                Some(data_file) if removed.contains(data_file) => {
                    format!("it deletes from {data_file}, which the same change removes")
                }
                Some(data_file) if file.is_deletion_vector() && !vectored.insert(data_file) => {
                    format!("it holds a second deletion vector for {data_file}")
                }
                _ => match file.equality_ids().iter().find(|id| metadata.find_field(**id).is_none()) {
                    Some(id) => format!("its key is the column with id {id}, which the table has never had"),
                    None => continue,
                },
            };
            return Err(Error::invalid(fault).with_file(file.path()));
        }
        self.added.iter().try_for_each(|file| check_version(file, metadata.format_version()).map_err(Error::invalid))
    }
}

/// Says why a table of this version cannot take `file`.
pub(super) fn check_version(file: &DataFile, version: FormatVersion) -> Result<(), String> {
    let path = file.path();
    match file.content() {
        FileContent::Data => Ok(()),
        _ if file.is_deletion_vector() && version < FormatVersion::V3 => {
            Err(format!("deletion vectors need format version 3, and the table has {version}: {path}"))
        }
        _ if version == FormatVersion::V1 => {
            Err(format!("delete files need format version 2, and the table has {version}: {path}"))
        }
        FileContent::PositionDeletes if !file.is_deletion_vector() && version >= FormatVersion::V3 => {
            Err(format!("format version {version} takes deletion vectors, not position delete files: {path}"))
        }
        _ => Ok(()),
    }
}
