//! The names of metadata files, and reading them.

use bytes::Bytes;
use sastrugi_spec::{Result, limits};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

/// Every ending in use, longest first where one ends another.
pub(crate) const SUFFIXES: [&str; 4] =
    [".gz.metadata.json", ".zstd.metadata.json", ".metadata.json", ".metadata.json.gz"];

pub(crate) fn file_name(location: &str) -> &str {
    location.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or(location)
}

/// The name without its ending, if it is that of a metadata file.
pub(crate) fn stem(name: &str) -> Option<&str> {
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))
}

/// Whether a location is named as a metadata file is.
pub fn is_metadata_file(location: &str) -> bool {
    stem(location).is_some() || file_name(location) == "metadata.json"
}

/// The number in `v3.metadata.json` or `00003-<uuid>.metadata.json`.
pub fn metadata_file_version(location: &str) -> Option<u64> {
    let stem = stem(file_name(location))?;
    // The temporary files of Hadoop tables are a bare uuid, which can start with eight digits.
    if stem.len() == 36 && uuid::Uuid::try_parse(stem).is_ok() {
        return None;
    }
    let digits = stem.strip_prefix('v').unwrap_or(stem).split('-').next()?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

/// Reads the metadata of a table or a view, within the size limit, and parses it off the async threads.
pub async fn read_metadata_file<T: Send + 'static>(
    storage: &Storage,
    location: &str,
    parse: fn(&[u8]) -> Result<T>,
) -> Result<T> {
    let bytes = read_within_limit(storage, location).await?;
    compute(move || parse(&bytes)).await.map_err(|error| error.with_file(location))
}

pub(crate) async fn read_within_limit(storage: &Storage, location: &str) -> Result<Bytes> {
    storage.read_limited(location, limits::MAX_METADATA_BYTES as u64).await
}
