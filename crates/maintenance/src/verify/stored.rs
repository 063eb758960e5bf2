//! What can be wrong with a file in storage, short of its rows.

use sastrugi_spec::Result;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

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
    let (path, start) = (file.file_path(), file.content_offset().unwrap_or(0));
    let blob = storage.read_range(path, start..start.saturating_add(file.content_size_in_bytes().unwrap_or(0))).await;
    let Some(vector) = findings.unless_failed(path, compute(move || DeletionVector::decode(&blob?)).await)? else {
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
