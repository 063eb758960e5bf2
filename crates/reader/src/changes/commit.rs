//! The changes of one commit, as batches.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_catalog::{ScanPlanning, Table};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{ColumnPath, Error, Field, FieldId, FormatVersion, Result, Schema, Type};
use sastrugi_storage::internal::CORES;

use super::Changes;
use super::files::difference;
use super::matching::Matcher;
use crate::TaskReader;
use crate::plan::{BoundScan, version_at};
use crate::read::assemble;
use crate::rewriting::read_numbered;

const CHANGE_TYPES: [&str; 4] = ["DELETE", "UPDATE_BEFORE", "UPDATE_AFTER", "INSERT"];

#[derive(Clone)]
pub(super) struct CommitReader {
    table: Table,
    scan: BoundScan,
    matcher: Arc<Matcher>,
    /// For a commit whose parent has no row ids, as the first after an upgrade.
    matcher_without_lineage: Arc<Matcher>,
    schema: SchemaRef,
}

impl CommitReader {
    pub(super) fn new(changes: &Changes) -> Result<Self> {
        let (table, end) = (&changes.table, Some(&changes.end));
        let scan = BoundScan::new(table, end, changes.columns.as_deref(), &changes.filter, None)?;
        let (own, all) = (version_at(end, table.metadata())?.1, scan.all_columns());
        let key = match changes.update_key.as_deref() {
            None => Vec::new(),
            Some([]) if !own.identifier_field_ids().is_empty() => own.identifier_field_ids().to_vec(),
            Some([]) => vec![FieldId::ROW_ID],
            Some(names) => names.iter().map(|name| key_field(all, name)).collect::<Result<_>>()?,
        };
        if key.contains(&FieldId::ROW_ID) && table.metadata().format_version() < FormatVersion::V3 {
            return Err(Error::invalid("before format version 3, updates need identifier fields or a named key"));
        }

        // Rows that differ only in lineage are the same, unless the caller sees or goes by it.
        let lineage = [FieldId::ROW_ID, FieldId::LAST_UPDATED_SEQUENCE_NUMBER].into_iter();
        let lineage = lineage.filter(|id| key.contains(id) || scan.projection().field(*id).is_some());
        let matcher = |lineage: Vec<FieldId>, key| -> Result<_> {
            let position = Field::required(FieldId::POS, "_pos in its file", Type::Long);
            let compared = own.fields().iter().chain(lineage.into_iter().filter_map(|id| all.field(id)));
            Ok(Arc::new(Matcher::new(Schema::new(compared.cloned().chain([position]))?, key)))
        };
        let matcher_without_lineage =
            matcher(Vec::new(), if key.contains(&FieldId::ROW_ID) { Vec::new() } else { key.clone() })?;
        let matcher = matcher(lineage.collect(), key)?;

        let added = [
            Field::required(2_147_483_543, "_change_type", Type::String),
            Field::required(2_147_483_542, "_change_ordinal", Type::Int),
            Field::required(2_147_483_541, "_commit_snapshot_id", Type::Long),
        ];
        let schema = Schema::new(scan.projection().fields().iter().cloned().chain(added))?;
        let (schema, scan) = (to_arrow_schema(&schema, StringLayout::Plain).into(), scan.with_all_deletes());
        Ok(Self {
            table: table.clone(),
            scan: scan.planned_by(Some(ScanPlanning::Client)),
            matcher,
            matcher_without_lineage,
            schema,
        })
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(super) async fn read(
        self,
        parent: Option<Snapshot>,
        snapshot: Snapshot,
        ordinal: i32,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (id, reader) = (snapshot.id(), TaskReader::new(self.table.storage().clone()));
        let lacks_lineage = parent.as_ref().is_some_and(|parent| parent.first_row_id().is_none());
        let matcher = if lacks_lineage { &self.matcher_without_lineage } else { &self.matcher };
        let difference = difference(&self.table, &self.scan, &reader, parent, snapshot).await?;
        let kinds = CHANGE_TYPES.into_iter().zip(matcher.sort_out(&reader, difference).await?);
        let (kinds, tasks): (Vec<_>, Vec<_>) =
            kinds.flat_map(|(kind, tasks)| tasks.into_iter().map(move |task| (kind, task))).unzip();
        if tasks.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let marked = read_numbered(&reader, tasks.into_iter(), *CORES).and_then(move |(task, rows)| {
            let (_, mut columns, count) = rows.into_parts();
            columns.extend([
                Arc::new(StringArray::from_iter_values(std::iter::repeat_n(kinds[task], count))) as ArrayRef,
                Arc::new(Int32Array::from_value(ordinal, count)),
                Arc::new(Int64Array::from_value(id.0, count)),
            ]);
            std::future::ready(assemble(self.schema.clone(), columns, count))
        });
        Ok(marked.boxed())
    }
}

fn key_field(columns: &Schema, name: &ColumnPath) -> Result<FieldId> {
    match columns.resolve(name)?.id() {
        id if columns.positions(id).is_some() && (id == FieldId::ROW_ID || !id.is_reserved()) => Ok(id),
        _ => Err(Error::invalid("a key is _row_id, or a field outside any list or map").with_field(name)),
    }
}
