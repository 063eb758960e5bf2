//! The tables of files and of manifest entries.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{ColumnMetrics, DataFile, ManifestEntry, ManifestFile};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Field, Result, Type, Value};

use super::MetadataTable;
use super::partitions::UnifiedPartition;
use super::rows::{Layout, Row, list_of, long, map_of, optional, record, required, some, struct_of};
use crate::entries::decode_manifests;

/// A row has hundreds of values, each many times its size in a batch.
const BATCH_ROWS: usize = 1024;

type Count = fn(&ColumnMetrics) -> Option<u64>;
const COUNTS: [(&str, Count); 4] = [
    ("column_size", ColumnMetrics::size),
    ("value_count", ColumnMetrics::value_count),
    ("null_value_count", ColumnMetrics::null_count),
    ("nan_value_count", ColumnMetrics::nan_count),
];
type Bound = fn(&ColumnMetrics) -> Option<&[u8]>;
const BOUNDS: [(&str, Bound); 2] =
    [("lower_bound", ColumnMetrics::lower_bound), ("upper_bound", ColumnMetrics::upper_bound)];

pub(super) struct FileRows {
    of_entries: bool,
    partition: UnifiedPartition,
    /// The table's primitive fields under their full names, sorted by those.
    leaves: Vec<Field>,
}

impl FileRows {
    pub(super) fn new(metadata: &TableMetadata, kind: MetadataTable) -> Result<Self> {
        let schema = metadata.current_schema();
        let named = |field: &Field| Some(field.clone().with_name(schema.path(field.id())?.parts().join(".")));
        let primitive = schema.all_fields().filter(|field| field.ty().is_primitive() && *field.ty() != Type::Variant);
        let mut leaves: Vec<_> = primitive.filter_map(named).collect();
        leaves.sort_by(|a, b| a.name().cmp(b.name()));
        leaves.dedup_by(|a, b| a.name() == b.name());
        let of_entries = matches!(kind, MetadataTable::Entries | MetadataTable::AllEntries);
        Ok(Self { of_entries, partition: UnifiedPartition::of(metadata)?, leaves })
    }

    pub(super) fn layout(&self) -> Result<Layout> {
        let mut fields = self.file_fields();
        if self.of_entries {
            let numbers = ["snapshot_id", "sequence_number", "file_sequence_number"].map(|it| optional(it, Type::Long));
            let file = required("data_file", struct_of(fields));
            fields = [required("status", Type::Int)].into_iter().chain(numbers).chain([file]).collect();
        }
        let readable = self.leaves.iter().map(|leaf| {
            let counts = COUNTS.map(|(name, _)| optional(name, Type::Long));
            let bounds = BOUNDS.map(|(name, _)| optional(name, leaf.ty().clone()));
            optional(leaf.name(), struct_of(counts.into_iter().chain(bounds)))
        });
        fields.extend((!self.leaves.is_empty()).then(|| optional("readable_metrics", struct_of(readable))));
        Layout::new(fields)
    }

    pub(super) fn batches(
        self,
        table: &Table,
        manifests: Vec<ManifestFile>,
        layout: Layout,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let rows = Arc::new(self);
        let decoded = decode_manifests(table, manifests, move |_, reader| {
            let mut entries = reader.entries()?;
            entries.retain(|entry| rows.of_entries || entry.is_live());
            let batch = |entries: &[ManifestEntry]| layout.batch(entries.iter().map(|it| rows.row(it)).collect());
            Ok(stream::iter(entries.chunks(BATCH_ROWS).map(batch).collect::<Vec<_>>()))
        });
        decoded.map(|(_, batches)| batches).try_flatten().boxed()
    }

    fn row(&self, entry: &ManifestEntry) -> Row {
        let mut row = self.file_values(entry.data_file());
        if self.of_entries {
            let (status, snapshot) = (some(entry.status() as i32), some(entry.snapshot_id().0));
            let numbers = (some(entry.sequence_number()), entry.file_sequence_number().map(Value::from));
            row = vec![status, snapshot, numbers.0, numbers.1, record(row)];
        }
        row.push(self.readable_metrics(entry.data_file()));
        row
    }

    fn file_fields(&self) -> Vec<Field> {
        let mut fields = vec![
            optional("content", Type::Int),
            required("file_path", Type::String),
            required("file_format", Type::String),
            optional("spec_id", Type::Int),
        ];
        fields.extend(self.partition.field());
        fields.extend([required("record_count", Type::Long), required("file_size_in_bytes", Type::Long)]);
        fields.extend(COUNTS.map(|(name, _)| optional(&format!("{name}s"), map_of(Type::Int, Type::Long))));
        fields.extend(BOUNDS.map(|(name, _)| optional(&format!("{name}s"), map_of(Type::Int, Type::Binary))));
        fields.extend([
            optional("key_metadata", Type::Binary),
            optional("split_offsets", list_of(Type::Long)),
            optional("equality_ids", list_of(Type::Int)),
            optional("sort_order_id", Type::Int),
            optional("first_row_id", Type::Long),
            optional("referenced_data_file", Type::String),
            optional("content_offset", Type::Long),
            optional("content_size_in_bytes", Type::Long),
        ]);
        fields
    }

    fn file_values(&self, file: &DataFile) -> Row {
        let by_id = |value: &dyn Fn(&ColumnMetrics) -> Option<Value>| {
            let entries = file.column_metrics().filter_map(|(id, metrics)| Some((id.0.into(), Some(value(metrics)?))));
            Some(entries.collect::<Vec<_>>()).filter(|entries| !entries.is_empty()).map(Value::Map)
        };
        let list = |values: Vec<Option<Value>>| Some(values).filter(|values| !values.is_empty()).map(Value::List);
        let mut row = vec![
            some(file.content() as i32),
            some(file.path()),
            some(file.format().as_str().to_ascii_uppercase()),
            some(file.spec_id().0),
        ];
        row.extend(self.partition.column_of(file));
        row.extend([long(file.record_count()), long(file.file_size())]);
        row.extend(COUNTS.map(|(_, count)| by_id(&|metrics| long(count(metrics)))));
        row.extend(BOUNDS.map(|(_, bound)| by_id(&|metrics| Some(Value::Binary(bound(metrics)?.to_vec())))));
        row.extend([
            file.key_metadata().map(|key| Value::Binary(key.to_vec())),
            list(file.split_offsets().iter().map(|offset| some(*offset)).collect()),
            list(file.equality_ids().iter().map(|id| some(id.0)).collect()),
            file.sort_order_id().map(|id| id.0.into()),
            file.first_row_id().map(Value::from),
            file.referenced_data_file().map(Value::from),
            long(file.content_offset()),
            long(file.content_size()),
        ]);
        row
    }

    fn readable_metrics(&self, file: &DataFile) -> Option<Value> {
        let (known, none): (Vec<_>, _) = (file.column_metrics().collect(), ColumnMetrics::new());
        record(self.leaves.iter().map(|leaf| {
            let metrics = known.binary_search_by_key(&leaf.id(), |(id, _)| *id).map_or(&none, |at| known[at].1);
            // The bounds of shapes are points, and those of a fixed type may be cut short.
            let typed = |bytes| {
                Value::from_bytes(bytes, leaf.ty()).ok().filter(|it| leaf.ty().is_ordered() && it.fits(leaf.ty()))
            };
            let bounds = BOUNDS.map(|(_, bound)| bound(metrics).and_then(typed));
            record(COUNTS.map(|(_, count)| long(count(metrics))).into_iter().chain(bounds))
        }))
    }
}
