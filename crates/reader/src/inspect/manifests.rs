//! The tables `manifests` and `all_manifests`.

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::stream::BoxStream;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{ManifestContent, ManifestFile};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Result, Type, Value};

use super::rows::{Layout, Row, int, list_of, long, optional, record, required, some, struct_of};
use crate::entries::manifest_lists;

pub(super) fn layout(of_all_snapshots: bool) -> Result<Layout> {
    let summary = struct_of([
        required("contains_null", Type::Boolean),
        optional("contains_nan", Type::Boolean),
        optional("lower_bound", Type::String),
        optional("upper_bound", Type::String),
    ]);
    let mut fields = vec![
        required("content", Type::Int),
        required("path", Type::String),
        required("length", Type::Long),
        required("partition_spec_id", Type::Int),
        optional("added_snapshot_id", Type::Long),
    ];
    for kind in ["data", "delete"] {
        let count = |status| optional(&format!("{status}_{kind}_files_count"), Type::Int);
        fields.extend(["added", "existing", "deleted"].map(count));
    }
    fields.push(required("partition_summaries", list_of(summary)));
    fields.extend(of_all_snapshots.then(|| required("reference_snapshot_id", Type::Long)));
    Layout::new(fields)
}

pub(super) fn batches(
    table: &Table,
    snapshots: Vec<Snapshot>,
    of_all_snapshots: bool,
    layout: Layout,
) -> BoxStream<'static, Result<RecordBatch>> {
    let metadata = table.metadata().clone();
    let batches = manifest_lists(table, snapshots).map(move |(snapshot, list)| {
        let reference = of_all_snapshots.then(|| some(snapshot.id().0));
        let rows = |manifest| row(&metadata, manifest).into_iter().chain(reference.clone()).collect();
        layout.batch(list?.iter().map(rows).collect())
    });
    batches.boxed()
}

fn row(metadata: &TableMetadata, manifest: &ManifestFile) -> Row {
    let mut row = vec![
        some(manifest.content() as i32),
        some(manifest.path()),
        long(manifest.file_size()),
        some(manifest.spec_id().0),
        manifest.added_snapshot_id().map(|id| id.0.into()),
    ];
    let counts = [manifest.added_files_count(), manifest.existing_files_count(), manifest.deleted_files_count()];
    for kind in [ManifestContent::Data, ManifestContent::Deletes] {
        row.extend(counts.map(|count| if manifest.content() == kind { int(count) } else { int(0) }));
    }
    row.push(Some(Value::List(summaries(metadata, manifest).unwrap_or_default())));
    row
}

fn summaries(metadata: &TableMetadata, manifest: &ManifestFile) -> Option<Vec<Option<Value>>> {
    let spec = metadata.spec(manifest.spec_id())?;
    let types = metadata.partition_type(spec);
    let summaries =
        manifest.partitions().iter().zip(spec.fields()).zip(types.fields()).map(|((summary, field), typed)| {
            let describe = |bound: Option<&[u8]>| {
                some(
                    field
                        .transform()
                        .describe(bound.and_then(|bytes| Value::from_bytes(bytes, typed.ty()).ok()).as_ref()),
                )
            };
            let flags = [some(summary.contains_null()), summary.contains_nan().map(Value::from)];
            record(flags.into_iter().chain([summary.lower_bound(), summary.upper_bound()].map(describe)))
        });
    Some(summaries.collect())
}
