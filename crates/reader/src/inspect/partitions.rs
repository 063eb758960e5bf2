//! The totals of each partition, under all of a table's specs at once.

use std::collections::HashMap;

use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Field, Partition, Result, SnapshotId, SpecId, Transform, Type, Value};

use super::rows::{Layout, Row, instant, int, long, optional, record, required, some, struct_of};
use crate::entries::live_entries;
use crate::plan::{check_partition_ids, unified_partition_fields};

/// The fields of every spec as one struct.
#[derive(Debug)]
pub struct UnifiedPartition {
    /// By ascending id.
    pub fields: Vec<Field>,
    /// For each spec, where each of those fields is among its own.
    places: HashMap<SpecId, Vec<Option<usize>>>,
}

impl UnifiedPartition {
    /// That of the table's current schema. It fails if specs give one id to different fields.
    pub fn of(metadata: &TableMetadata) -> Result<Self> {
        check_partition_ids(metadata)?;
        let fields = unified_partition_fields(metadata, metadata.current_schema());
        let places = metadata.specs().iter().map(|spec| {
            let place = |field: &Field| {
                let mut own = spec.fields().iter();
                own.position(|it| it.id() == field.id() && !matches!(it.transform(), Transform::Unknown(_)))
            };
            (spec.id(), fields.iter().map(place).collect())
        });
        Ok(Self { places: places.collect(), fields })
    }

    fn values_of(&self, file: &DataFile) -> Partition {
        let value = |(place, field): (&Option<usize>, &Field)| {
            file.partition().values().get((*place)?)?.clone().filter(|value| value.fits(field.ty()))
        };
        self.places.get(&file.spec_id()).into_iter().flatten().zip(&self.fields).map(value).collect()
    }

    /// The column `partition`, which a table that was never partitioned lacks.
    pub(super) fn field(&self) -> Option<Field> {
        (!self.fields.is_empty()).then(|| required("partition", struct_of(self.fields.clone())))
    }

    /// The value for that column, if there is one.
    pub(super) fn column_of(&self, file: &DataFile) -> Option<Option<Value>> {
        (!self.fields.is_empty()).then(|| record(self.values_of(file).values().to_vec()))
    }
}

/// A number of files, and of the records in them.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct FileTotals {
    pub files: u64,
    pub records: u64,
}

/// What a snapshot has in one partition.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct PartitionTotals {
    /// Of the [`UnifiedPartition`].
    pub partition: Partition,
    pub spec_id: SpecId,
    pub data: FileTotals,
    pub data_bytes: u64,
    pub position_files: FileTotals,
    pub vectors: FileTotals,
    pub equality_files: FileTotals,
    /// The time and the id of the last snapshot to add one of its files, among those that have not expired.
    pub last_update: Option<(i64, SnapshotId)>,
}

/// Sorted by partition, with nulls first. Specs that give a file the same values are counted apart.
pub async fn totals(table: &Table, snapshot: Option<&Snapshot>) -> Result<Vec<PartitionTotals>> {
    let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
    let (metadata, unified) = (table.metadata(), UnifiedPartition::of(table.metadata())?);
    let mut entries = live_entries(table, table.manifests(snapshot).await?.to_vec());
    let mut all = HashMap::<_, PartitionTotals>::new();
    while let Some(entry) = entries.try_next().await? {
        let file = entry.data_file();
        let totals = all.entry((unified.values_of(file), file.spec_id())).or_default();
        let kind = match file.content() {
            FileContent::Data => {
                totals.data_bytes = totals.data_bytes.saturating_add(file.file_size());
                &mut totals.data
            }
            FileContent::EqualityDeletes => &mut totals.equality_files,
            _ if file.is_deletion_vector() => &mut totals.vectors,
            _ => &mut totals.position_files,
        };
        *kind = FileTotals { files: kind.files + 1, records: kind.records.saturating_add(file.record_count()) };
        let added = metadata.snapshot(entry.snapshot_id()).map(|it| (it.timestamp_ms(), it.id()));
        totals.last_update = totals.last_update.max(added);
    }
    let mut all: Vec<_> = all
        .into_iter()
        .map(|((partition, spec_id), totals)| PartitionTotals { partition, spec_id, ..totals })
        .collect();
    all.sort_by(|a, b| a.partition.order(&b.partition).then(a.spec_id.cmp(&b.spec_id)));
    Ok(all)
}

pub(super) fn layout(metadata: &TableMetadata) -> Result<Layout> {
    let key = UnifiedPartition::of(metadata)?.field().map(|partition| [partition, required("spec_id", Type::Int)]);
    Layout::new(key.into_iter().flatten().chain([
        required("record_count", Type::Long),
        required("file_count", Type::Int),
        required("total_data_file_size_in_bytes", Type::Long),
        required("position_delete_record_count", Type::Long),
        required("position_delete_file_count", Type::Int),
        required("equality_delete_record_count", Type::Long),
        required("equality_delete_file_count", Type::Int),
        optional("last_updated_at", Type::Timestamptz),
        optional("last_updated_snapshot_id", Type::Long),
    ]))
}

/// Spark shows equal values as one partition, under the spec that was written to last.
pub(super) fn rows(metadata: &TableMetadata, all: Vec<PartitionTotals>) -> Result<Vec<Row>> {
    let is_partitioned = UnifiedPartition::of(metadata)?.field().is_some();
    let rows = all.chunk_by(|a, b| a.partition == b.partition).filter_map(|alike| {
        let last = alike.iter().max_by_key(|totals| totals.last_update)?;
        let sum = |count: fn(&PartitionTotals) -> u64| alike.iter().map(count).fold(0, u64::saturating_add);
        let key = is_partitioned.then(|| [record(last.partition.values().to_vec()), some(last.spec_id.0)]);
        let values = [
            long(sum(|it| it.data.records)),
            int(sum(|it| it.data.files)),
            long(sum(|it| it.data_bytes)),
            long(sum(|it| it.position_files.records.saturating_add(it.vectors.records))),
            int(sum(|it| it.position_files.files + it.vectors.files)),
            long(sum(|it| it.equality_files.records)),
            int(sum(|it| it.equality_files.files)),
            last.last_update.and_then(|(time, _)| instant(time)),
            last.last_update.map(|(_, id)| id.0.into()),
        ];
        Some(key.into_iter().flatten().chain(values).collect())
    });
    Ok(rows.collect())
}
