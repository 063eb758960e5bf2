//! Looking for a snapshot in a history from which expiry has taken the part where it would be.

use sastrugi_catalog::Table;
use sastrugi_catalog::internal::read_metadata_file;
use sastrugi_spec::table::{MetadataLogEntry, Snapshot, TableMetadata};
use sastrugi_spec::{ErrorKind, Result, SnapshotId};

use super::trace::Trace;

/// Reads the versions after `base` from the metadata log, up to the first on which the request was no longer valid.
/// If the request landed, it made that version.
pub(super) async fn search_log(
    ours: SnapshotId,
    base: &Table,
    current: &Table,
    is_valid_on: impl Fn(&TableMetadata) -> bool,
) -> Result<Trace> {
    let Some(mut previous) = base.metadata_location() else { return Ok(Trace::CannotTell) };
    let log = current.metadata().metadata_log();
    let Some(start) = log.iter().position(|entry| entry.path() == previous) else {
        return Ok(Trace::CannotTell);
    };
    for entry in &log[start + 1..] {
        let version = match read_metadata_file(current.storage(), entry.path(), TableMetadata::from_bytes).await {
            Ok(version) => version,
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
            Err(_) => return Ok(Trace::CannotTell),
        };
        if version.snapshot(ours).is_some() {
            return Ok(Trace::Present);
        } else if version.metadata_log().last().map(MetadataLogEntry::path) != Some(previous) {
            return Ok(Trace::CannotTell);
        } else if !is_valid_on(&version) {
            break;
        }
        previous = entry.path();
    }
    Ok(Trace::Absent)
}

/// Whether another snapshot has the sequence number of `ours`, or none has yet, or the clocks say that one was
/// committed before `ours` was made. That is the usual case of a writer whose version is old.
pub(super) fn seems_absent(ours: &Snapshot, base: &TableMetadata, current: &TableMetadata) -> bool {
    let number = ours.sequence_number();
    let is_new = |it: &&Snapshot| it.sequence_number() >= number && base.snapshot(it.id()).is_none();
    let came_first =
        |it: &Snapshot| it.timestamp_ms() < ours.timestamp_ms() || (number > 0 && it.sequence_number() == number);
    current.last_sequence_number() < number || current.snapshots().iter().filter(is_new).any(came_first)
}
