//! The partition statistics file.

use sastrugi_catalog::Table;
use sastrugi_reader::internal::{Layout, PartitionTotals, Row, UnifiedPartition, int, long};
use sastrugi_spec::table::{PartitionStatisticsFile, Snapshot};
use sastrugi_spec::{Field, FieldId, FormatVersion, Result, Schema, StructType, Type, Value};
use sastrugi_storage::internal::compute;
use sastrugi_writer::internal::write_metadata_rows;

pub(super) async fn write(
    table: &Table,
    snapshot: &Snapshot,
    totals: Vec<PartitionTotals>,
    location: &str,
) -> Result<PartitionStatisticsFile> {
    let has_vectors = table.metadata().format_version() >= FormatVersion::V3;
    let of_deletes = |id, name, ty| Field::optional(id, name, ty).with_required(has_vectors);
    let fields = [
        Field::required(1, "partition", Type::Struct(StructType::new(UnifiedPartition::of(table.metadata())?.fields))),
        Field::required(2, "spec_id", Type::Int),
        Field::required(3, "data_record_count", Type::Long),
        Field::required(4, "data_file_count", Type::Int),
        Field::required(5, "total_data_file_size_in_bytes", Type::Long),
        of_deletes(6, "position_delete_record_count", Type::Long),
        of_deletes(7, "position_delete_file_count", Type::Int),
        of_deletes(8, "equality_delete_record_count", Type::Long),
        of_deletes(9, "equality_delete_file_count", Type::Int),
        Field::optional(10, "total_record_count", Type::Long),
        Field::optional(11, "last_updated_at", Type::Long),
        Field::optional(12, "last_updated_snapshot_id", Type::Long),
    ];
    let schema =
        Schema::new(fields.into_iter().chain(has_vectors.then(|| Field::required(13, "dv_count", Type::Int))))?;
    // An equality delete may be filed under one partition and apply to all.
    let has_keys = totals.iter().any(|partition| partition.equality_files.files > 0);
    let layout = Layout::of(schema.clone());
    let rows = compute(move || layout.batch(totals.iter().map(|totals| row(totals, has_keys)).collect())).await?;
    let size = write_metadata_rows(table, location, &schema, rows).await?;
    Ok(PartitionStatisticsFile::new(snapshot.id(), location, size))
}

fn row(totals: &PartitionTotals, has_keys: bool) -> Row {
    let PartitionTotals { data, position_files, vectors, equality_files, last_update, .. } = totals;
    let is_exact = !has_keys && position_files.files == 0;
    vec![
        Some(Value::Struct(totals.partition.values().iter().map(|value| (FieldId(0), value.clone())).collect())),
        Some(totals.spec_id.0.into()),
        long(data.records),
        int(data.files),
        long(totals.data_bytes),
        long(position_files.records.saturating_add(vectors.records)),
        int(position_files.files),
        long(equality_files.records),
        int(equality_files.files),
        long(data.records.checked_sub(vectors.records).filter(|_| is_exact)),
        last_update.map(|(time, _)| time.into()),
        last_update.map(|(_, id)| id.0.into()),
        int(vectors.files),
    ]
}
