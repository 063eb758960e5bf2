//! What can be wrong with a file in storage, short of its rows.

use sastrugi_reader::internal::stored_vector;
use sastrugi_spec::Result;
use sastrugi_spec::manifest::DataFile;
use sastrugi_storage::Storage;

use super::finding::FindingKind::{Deletes, FileSize};
use super::finding::Findings;

/// Tells whether the file is there.
pub(super) async fn check_size(storage: &Storage, path: &str, stated: u64, findings: &mut Findings) -> Result<bool> {
    let size = findings.unless_failed(path, storage.size(path).await)?;
    size.inspect(|size| findings.compare(FileSize, path, "its size", Some(stated), *size));
    Ok(size.is_some())
}

/// Returns the last position that the vector deletes.
pub(super) async fn check_vector(storage: &Storage, file: &DataFile, findings: &mut Findings) -> Result<Option<u64>> {
    let (path, start) = (file.path(), file.content_offset().unwrap_or(0));
    let Some(vector) = findings.unless_failed(path, stored_vector(storage, file).await)? else {
        return Ok(None);
    };
    findings.compare(
        Deletes,
        path,
        format_args!("the number of positions at {start}"),
        Some(file.record_count()),
        vector.len(),
    );
    Ok(vector.last())
}
