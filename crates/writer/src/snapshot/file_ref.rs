//! Naming a file that is in a table.

use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::{DeleteFile, Partition, ScanTask, SpecId};

/// A data file, a delete file or a deletion vector in a table, for [`ChangeFiles`](crate::ChangeFiles).
///
/// It is made from a path, a [`DataFile`], a [`ScanTask`] (for its data file) or one of a task's [`DeleteFile`]s.
/// All but the path also say where the file is listed, so that fewer manifests are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRef {
    pub(super) path: String,
    pub(super) vector_offset: Option<u64>,
    pub(super) listing: Listing,
}

/// What is known of the manifest that lists a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Listing {
    Data(SpecId, Partition),
    Deletes,
    Unknown,
}

impl FileRef {
    /// The deletion vector that starts at `offset` in the Puffin file at `path`.
    pub fn vector(path: impl Into<String>, offset: u64) -> Self {
        Self { path: path.into(), vector_offset: Some(offset), listing: Listing::Deletes }
    }
}

impl From<String> for FileRef {
    fn from(path: String) -> Self {
        Self { path, vector_offset: None, listing: Listing::Unknown }
    }
}

impl From<&str> for FileRef {
    fn from(path: &str) -> Self {
        path.to_owned().into()
    }
}

impl From<&String> for FileRef {
    fn from(path: &String) -> Self {
        path.clone().into()
    }
}

impl From<&DataFile> for FileRef {
    fn from(file: &DataFile) -> Self {
        let listing = match file.content() {
            FileContent::Data => Listing::Data(file.spec_id(), file.partition().clone()),
            _ => Listing::Deletes,
        };
        Self { path: file.path().to_owned(), vector_offset: file.content_offset(), listing }
    }
}

impl From<DataFile> for FileRef {
    fn from(file: DataFile) -> Self {
        (&file).into()
    }
}

impl From<&ScanTask> for FileRef {
    fn from(task: &ScanTask) -> Self {
        let listing = Listing::Data(task.spec_id(), task.partition().clone());
        Self { path: task.path().to_owned(), vector_offset: None, listing }
    }
}

impl From<&DeleteFile> for FileRef {
    fn from(file: &DeleteFile) -> Self {
        let vector_offset = file.vector_range().map(|range| range.start);
        Self { path: file.path().to_owned(), vector_offset, listing: Listing::Deletes }
    }
}
