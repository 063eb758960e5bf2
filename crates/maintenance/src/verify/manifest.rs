//! What can be wrong within one manifest, and between it and its list.

use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::{DataFile, EntryStatus, FileContent, ManifestEntry, ManifestFile};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{SnapshotId, Type};

use super::finding::FindingKind::{Count, Metrics, Partition, RowId, SequenceNumber};
use super::finding::Findings;

/// The names that a summary has for the things that it totals. Sizes are left out, since Iceberg Java does not count
/// those of imported files.
pub(super) const TOTALLED: [&str; 5] =
    ["data-files", "delete-files", "records", "position-deletes", "equality-deletes"];

/// An amount of each of [`TOTALLED`].
pub(super) type Totals = [u64; 5];

/// What a snapshot's summary is held against.
#[derive(Default)]
pub(super) struct Digest {
    pub(super) live: Totals,
    /// What the snapshot that wrote the manifest added.
    pub(super) added: Option<(SnapshotId, Totals)>,
}

pub(super) fn add(sum: &mut Totals, more: Totals) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

fn totals_of(file: &DataFile) -> Totals {
    let rows = file.record_count();
    match file.content() {
        FileContent::Data => [1, 0, rows, 0, 0],
        FileContent::EqualityDeletes => [0, 1, 0, 0, rows],
        _ => [0, 1, 0, rows, 0],
    }
}

pub(super) fn check(
    metadata: &TableMetadata,
    manifest: &ManifestFile,
    entries: &[ManifestEntry],
    findings: &mut Findings,
) -> Digest {
    let path = manifest.path();
    for (status, name, files, rows) in [
        (EntryStatus::Added, "added", manifest.added_files_count(), manifest.added_rows_count()),
        (EntryStatus::Existing, "existing", manifest.existing_files_count(), manifest.existing_rows_count()),
        (EntryStatus::Deleted, "deleted", manifest.deleted_files_count(), manifest.deleted_rows_count()),
    ] {
        let counts = || entries.iter().filter(|entry| entry.status() == status).map(|it| it.data_file().record_count());
        findings.compare(Count, path, format_args!("its number of {name} files"), files, counts().count() as u64);
        findings.compare(
            Count,
            path,
            format_args!("its number of {name} rows"),
            rows,
            counts().fold(0, u64::saturating_add),
        );
    }

    let mut digest =
        Digest { added: manifest.added_snapshot_id().map(|id| (id, Totals::default())), ..Digest::default() };
    let live = || entries.iter().filter(|entry| entry.is_live());
    for entry in live() {
        let (file, number) = (entry.data_file(), entry.sequence_number());
        add(&mut digest.live, totals_of(file));
        if let Some((_, added)) = digest.added.as_mut().filter(|(id, _)| *id == entry.snapshot_id()) {
            add(added, if entry.status() == EntryStatus::Added { totals_of(file) } else { Totals::default() });
        }
        if number.max(entry.file_sequence_number().unwrap_or(0)) > manifest.sequence_number() {
            let own = manifest.sequence_number();
            findings.add(
                SequenceNumber,
                path,
                format_args!("{} is newer than the manifest, which has {own}", file.path()),
            );
        }
        let end = file.first_row_id().map(|first| first.saturating_add_unsigned(file.record_count()));
        if end.zip(metadata.next_row_id()).is_some_and(|(end, next)| end > next) {
            findings.add(RowId, path, format_args!("{} has row ids beyond next-row-id", file.path()));
        }
        check_metrics(metadata, file, findings);
    }
    if let Some(lowest) =
        live().map(ManifestEntry::sequence_number).min().filter(|it| *it < manifest.min_sequence_number())
    {
        let stated = manifest.min_sequence_number();
        findings.add(
            SequenceNumber,
            path,
            format_args!("its lowest sequence number is stated as {stated}, and is {lowest}"),
        );
    }
    check_summaries(metadata, manifest, &live().map(ManifestEntry::data_file).collect::<Vec<_>>(), findings);
    digest
}

/// Iceberg Java compares the halves of a UUID as signed numbers.
pub(super) fn has_agreed_order(ty: &Type) -> bool {
    ty.is_ordered() && *ty != Type::Uuid
}

fn check_metrics(metadata: &TableMetadata, file: &DataFile, findings: &mut Findings) {
    for (field, metrics) in file.column_metrics().filter_map(|(id, metrics)| Some((metadata.find_field(id)?, metrics)))
    {
        let [lower, upper] =
            [metrics.lower_bound(), metrics.upper_bound()].map(|bound| Scalar::from_bytes(bound?, field.ty()));
        let bounds = lower
            .zip(upper)
            .filter(|(lower, upper)| has_agreed_order(field.ty()) && !lower.is_nan() && !upper.is_nan());
        let odd = metrics.null_count().unwrap_or(0).saturating_add(metrics.nan_count().unwrap_or(0));
        let fault = if bounds.is_some_and(|(lower, upper)| lower > upper) {
            "its lower bound is above its upper bound"
        } else if metrics.value_count().is_some_and(|values| odd > values) {
            "it has more nulls and NaNs than values"
        } else {
            continue;
        };
        findings.add(Metrics, file.path(), format_args!("column {}: {fault}", field.name()));
    }
}

/// A scan skips a manifest by these, so they must take in every live file.
fn check_summaries(metadata: &TableMetadata, manifest: &ManifestFile, files: &[&DataFile], findings: &mut Findings) {
    let Some(types) = metadata.spec(manifest.spec_id()).map(|spec| metadata.partition_type(spec)) else {
        return;
    };
    for (at, (summary, field)) in manifest.partitions().iter().zip(types.fields()).enumerate() {
        let [lower, upper] =
            [summary.lower_bound(), summary.upper_bound()].map(|bound| Scalar::from_bytes(bound?, field.ty()));
        let is_left_out =
            |file: &&&DataFile| match file.partition().values().get(at).and_then(|it| it.as_ref()?.as_scalar()) {
                None => !summary.contains_null(),
                Some(value) if value.is_nan() => summary.contains_nan() == Some(false),
                Some(value) => lower.is_some_and(|it| !it.is_nan() && value < it) || upper.is_some_and(|it| value > it),
            };
        if let Some(file) = files.iter().filter(|_| has_agreed_order(field.ty())).find(is_left_out) {
            let message = format!("its list's summary of {} leaves out {}", field.name(), file.path());
            findings.add(Partition, manifest.path(), message);
        }
    }
}
