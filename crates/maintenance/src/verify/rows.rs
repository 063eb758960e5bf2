//! Whether what a manifest says of a file is true of its rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use futures::TryStreamExt;
use sastrugi_arrow::internal::scalar_at;
use sastrugi_arrow::{apply_transform, nested_column};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{StoredRows, position_delete_columns};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Field, FieldId, NameMapping, Result, Schema, Transform, Value};
use sastrugi_storage::internal::Workers;

use super::finding::FindingKind::{Count, Metrics, Partition, RowId};
use super::finding::Findings;
use super::manifest::has_agreed_order;

/// By data file, the last position that something deletes from it, and the file that does.
pub(super) type LastPositions = HashMap<String, (u64, String)>;

#[derive(Clone)]
pub(super) struct RowChecker {
    metadata: Arc<TableMetadata>,
    reader: TaskReader,
    workers: Workers,
    mapping: Option<NameMapping>,
}

/// What has been seen of one file so far.
struct Tally {
    file: DataFile,
    columns: Schema,
    rows: u64,
    /// Nulls, NaNs, and whether any value is out of bounds.
    fields: HashMap<FieldId, (u64, u64, bool)>,
    /// For each partition field, whether any row is of another partition, and whether its column has any value.
    partition: Vec<(bool, bool)>,
    last_positions: LastPositions,
}

impl RowChecker {
    pub(super) fn new(table: &Table) -> Result<Self> {
        let (metadata, reader) = (table.metadata().clone(), TaskReader::new(table.storage().clone()));
        Ok(Self { mapping: metadata.name_mapping()?, metadata, reader, workers: Workers::default() })
    }

    /// The columns of a snapshot, in the types that they have been promoted to since.
    pub(super) fn columns_of(&self, snapshot: &Snapshot) -> Result<Schema> {
        fn promoted(field: &Field, metadata: &TableMetadata) -> Field {
            let newest = metadata.find_field(field.id()).filter(|newest| field.ty().promotes_to(newest.ty()));
            let ty =
                newest.map_or_else(|| field.ty().map_children(|child| promoted(child, metadata)), |it| it.ty().clone());
            Field::optional(field.id(), field.name(), ty)
                .with_required(field.is_required())
                .with_initial_default(field.initial_default().filter(|_| newest.is_none()).cloned())
        }
        let schema =
            snapshot.schema_id().and_then(|id| self.metadata.schema(id)).unwrap_or(self.metadata.current_schema());
        Schema::new(schema.fields().iter().map(|field| promoted(field, &self.metadata)))
    }

    /// In a file without field ids, the place of a column that the partition gives may hold another.
    async fn stored_columns(&self, file: &DataFile, columns: &Schema) -> Schema {
        let fields = self.metadata.spec(file.spec_id()).into_iter().flat_map(|spec| spec.fields());
        let given: Vec<_> =
            fields.filter(|it| *it.transform() == Transform::Identity).filter_map(|it| it.source_id()).collect();
        let mut probe = StoredRows::of(file).read(
            &self.reader,
            &self.workers,
            &columns.select(given.clone()),
            self.mapping.clone(),
        );
        match given.is_empty() || probe.try_next().await.is_ok() {
            true => columns.clone(),
            false => columns.select(columns.fields().iter().map(Field::id).filter(|id| !given.contains(id))),
        }
    }

    /// Decodes every one of `columns`, or those that a delete file is read by.
    pub(super) async fn check(
        &self,
        file: DataFile,
        columns: &Schema,
        findings: &mut Findings,
    ) -> Result<LastPositions> {
        let (columns, mapping) = match file.content() {
            FileContent::PositionDeletes => {
                let columns = position_delete_columns(&[])?;
                (columns.clone(), Some(NameMapping::from_schema(&columns)))
            }
            FileContent::EqualityDeletes => (columns.select(file.equality_ids().iter().copied()), self.mapping.clone()),
            _ => (self.stored_columns(&file, columns).await, self.mapping.clone()),
        };
        let mut batches = StoredRows::of(&file).read(&self.reader, &self.workers, &columns, mapping);
        let (path, partition) = (file.path().to_owned(), vec![(false, false); file.partition().values().len()]);
        let mut tally =
            Tally { file, columns, rows: 0, fields: HashMap::new(), partition, last_positions: HashMap::new() };
        loop {
            let Some(next) = findings.unless_failed(&path, batches.try_next().await)? else {
                return Ok(HashMap::new());
            };
            let Some(rows) = next else { return Ok(tally.report(&self.metadata, findings)) };
            let metadata = self.metadata.clone();
            tally = self.workers.run(move || tally.add(&rows, &metadata).map(|()| tally)).await?;
        }
    }
}

impl Tally {
    fn add(&mut self, rows: &RecordBatch, metadata: &TableMetadata) -> Result<()> {
        self.rows += rows.num_rows() as u64;
        let column = |id| self.columns.positions(id).map(|positions| nested_column(rows, &positions)).transpose();
        for field in self.columns.all_fields().filter(|field| field.ty().is_ordered()) {
            let (Some(values), metrics) = (column(field.id())?, self.file.metrics(field.id())) else { continue };
            let bound = |bytes| {
                Scalar::from_bytes(bytes?, field.ty()).filter(|it| has_agreed_order(field.ty()) && !it.is_nan())
            };
            let (lower, upper) = (bound(metrics.lower_bound()), bound(metrics.upper_bound()));
            let (nulls, nans, is_outside) = self.fields.entry(field.id()).or_default();
            *nulls += values.logical_null_count() as u64;
            for value in (0..values.len())
                .filter(|row| values.is_valid(*row))
                .filter_map(|row| scalar_at(&values, row, field.ty()))
            {
                *nans += u64::from(value.is_nan());
                *is_outside |=
                    !value.is_nan() && (lower.is_some_and(|it| value < it) || upper.is_some_and(|it| value > it));
            }
        }

        let fields = metadata.spec(self.file.spec_id()).into_iter().flat_map(|spec| spec.fields());
        for ((field, stated), (differs, has_values)) in
            fields.zip(self.file.partition().values()).zip(&mut self.partition)
        {
            let source = field.source_id().and_then(|id| self.columns.field(id));
            let source = source.filter(|it| {
                field.transform().accepts(it.ty())
                    && !matches!(field.transform(), Transform::Unknown(_) | Transform::Void)
            });
            let (Some(source), Some(values)) = (source, source.map(|it| column(it.id())).transpose()?.flatten()) else {
                continue;
            };
            let (found, ty) =
                (apply_transform(field.transform(), &values, source.ty())?, field.transform().result_type(source.ty()));
            let stated = stated.as_ref().and_then(Value::as_scalar);
            *differs |= (0..found.len())
                .any(|row| found.is_valid(row).then(|| scalar_at(&found, row, &ty)).flatten() != stated);
            *has_values |= values.logical_null_count() < values.len();
        }

        if self.file.content() == FileContent::PositionDeletes {
            let places = rows.column(0).as_string::<i32>().iter().zip(rows.column(1).as_primitive::<Int64Type>());
            for (path, position) in places.filter_map(|(path, position)| Some((path?, position?.cast_unsigned()))) {
                match self.last_positions.get_mut(path) {
                    Some((last, _)) => *last = position.max(*last),
                    None => drop(self.last_positions.insert(path.to_owned(), (position, self.file.path().to_owned()))),
                }
            }
        }
        Ok(())
    }

    fn report(self, metadata: &TableMetadata, findings: &mut Findings) -> LastPositions {
        let (file, path) = (&self.file, self.file.path());
        findings.compare(Count, path, "its number of rows", Some(file.record_count()), self.rows);
        for (field, (nulls, nans, is_outside)) in
            self.columns.all_fields().filter_map(|it| Some((it, self.fields.get(&it.id())?)))
        {
            let (metrics, name) =
                (file.metrics(field.id()), self.columns.path(field.id()).map(|it| it.to_string()).unwrap_or_default());
            // A file may leave out a column that its partition gives. Writers differ on the nulls of a null struct.
            let is_nested = self.columns.positions(field.id()).is_some_and(|positions| positions.len() > 1);
            if *nulls < self.rows || metrics.lower_bound().is_none() {
                findings.compare(
                    Metrics,
                    path,
                    format_args!("the number of nulls in {name}"),
                    metrics.null_count().filter(|_| !is_nested),
                    *nulls,
                );
                findings.compare(
                    Metrics,
                    path,
                    format_args!("the number of NaNs in {name}"),
                    metrics.nan_count(),
                    *nans,
                );
            }
            if *is_outside {
                findings.add(Metrics, path, format_args!("{name} has a value outside its bounds"));
            }
        }
        let fields = metadata.spec(file.spec_id()).into_iter().flat_map(|spec| spec.fields());
        for (field, (differs, has_values)) in fields.zip(&self.partition) {
            if *differs && (*has_values || *field.transform() != Transform::Identity) {
                findings.add(Partition, path, format_args!("it has a row that is not of its {}", field.name()));
            }
        }
        self.last_positions
    }
}

/// Files that rows were copied to spell out their ids, so only the rows can show two with the same.
pub(super) async fn check_row_ids(
    table: &Table,
    snapshot: &Snapshot,
    file: &str,
    findings: &mut Findings,
) -> Result<()> {
    let scan = async {
        let mut batches = Scan::new(table).snapshot(snapshot.id()).select(["_row_id"]).stream().await?;
        let (mut seen, next) = (DeletionVector::new(), table.metadata().next_row_id().unwrap_or(0));
        while let Some(rows) = batches.try_next().await? {
            let Some(ids) = rows.column(0).as_primitive_opt::<Int64Type>() else { break };
            if let Some(id) =
                ids.iter().flatten().find(|id| !(0..next).contains(id) || !seen.insert(id.cast_unsigned()))
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    };
    if let Some(id) = findings.unless_failed(file, scan.await)?.flatten() {
        findings.add(
            RowId,
            file,
            format_args!("in snapshot {}, the row id {id} is used twice or was never given out", snapshot.id()),
        );
    }
    Ok(())
}
