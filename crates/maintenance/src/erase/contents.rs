//! Opening files to see whether they hold the subject. Nothing is pruned, since metrics can be wrong.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use sastrugi_arrow::{evaluate_filter, nested_column};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::{StoredRows, position_delete_columns, read_numbered};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::internal::TaskParts;
use sastrugi_spec::{Error, FieldId, NameMapping, Partition, PartitionSpec, Result, ScanTask};
use sastrugi_storage::internal::Workers;

use super::subject::{Key, Subject, keys_of};

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Examiner {
    pub(super) subject: Arc<Subject>,
    reader: TaskReader,
    workers: Workers,
    mapping: Option<NameMapping>,
    /// For the key columns of each kind of equality delete, the keys of the rows found so far.
    keys: Arc<Mutex<HashMap<Vec<FieldId>, HashSet<Key>>>>,
}

impl Examiner {
    pub(super) fn new(table: &Table, subject: Subject) -> Result<Self> {
        let (reader, mapping) = (TaskReader::new(table.storage().clone()), table.metadata().name_mapping()?);
        Ok(Self { subject: subject.into(), reader, workers: Workers::default(), mapping, keys: Arc::default() })
    }

    /// Notes these columns of each row that is found from now on. Tells whether they are new.
    pub(super) fn watch_key(&self, ids: &[FieldId]) -> bool {
        !self.keys().contains_key(ids) && self.keys().insert(ids.to_vec(), HashSet::new()).is_none()
    }

    fn keys(&self) -> MutexGuard<'_, HashMap<Vec<FieldId>, HashSet<Key>>> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Deleted rows count too. Defaults and partition values do, as in a scan.
    pub(super) async fn in_data_file(
        self,
        file: StoredRows,
        rows: u64,
        spec: PartitionSpec,
        partition: Partition,
    ) -> Result<bool> {
        let watched: Vec<_> = self.keys().keys().cloned().collect();
        let columns = self.subject.columns(watched.concat());
        let whole =
            TaskParts::whole_file(&file.path, file.format, file.size, rows, columns.clone(), self.mapping.clone());
        let task = ScanTask::from_parts(TaskParts { spec, partition, ..whole });
        let batches = read_numbered(&self.reader, [(task, None)].into_iter(), 1).map_ok(|(_, rows)| rows);
        self.any(Box::pin(batches), move |examiner, rows| {
            let matches = evaluate_filter(&examiner.subject.filter, &columns, rows)?;
            for ids in &watched {
                let found = keys_of(ids, &columns, rows, matches.values().set_indices())?;
                examiner.keys().entry(ids.clone()).or_default().extend(found.into_iter().flatten());
            }
            Ok(matches.true_count() > 0)
        })
        .await
    }

    /// For an equality delete file on `ids`, or with none for a file of any other kind that has the table's columns.
    pub(super) async fn in_columns(self, file: StoredRows, ids: Vec<FieldId>) -> Result<bool> {
        let columns = self.subject.columns(ids.iter().copied());
        let mapping = self.mapping.clone().unwrap_or_else(|| NameMapping::from_schema(&self.subject.schema));
        let batches = file.read(&self.reader, &self.workers, &columns, Some(mapping));
        self.any(batches, move |examiner, rows| {
            let own = if ids.is_empty() { None } else { keys_of(&ids, &columns, rows, 0..rows.num_rows())? };
            let is_erased = own
                .zip(examiner.keys().get(&ids))
                .is_some_and(|(own, erased)| own.iter().any(|it| erased.contains(it)));
            Ok(is_erased || examiner.subject.is_in_part(&columns, rows, &ids)?)
        })
        .await
    }

    /// A position delete file may repeat the rows that it deletes.
    pub(super) async fn in_deleted_rows(self, file: StoredRows) -> Result<bool> {
        let columns = self.subject.columns([]);
        if columns.fields().is_empty() {
            return Ok(self.subject.filter == BoundExpr::True);
        }
        let stored = position_delete_columns(columns.fields())?;
        let mapping = Some(NameMapping::from_schema(&stored));
        let row = stored.select(columns.fields().iter().map(|field| field.id()));
        self.any(file.read(&self.reader, &self.workers, &row, mapping), move |examiner, rows| {
            let fields = rows.column(0).as_struct().fields().iter().enumerate();
            let inner = fields.map(|(at, field)| Ok((field.name(), nested_column(rows, &[0, at])?)));
            let rows = RecordBatch::try_from_iter(inner.collect::<Result<Vec<_>>>()?).map_err(Error::corrupt)?;
            examiner.subject.is_in_part(&columns, &rows, &[])
        })
        .await
    }

    /// Whether `test` is true of any batch. It sees them all.
    async fn any(
        &self,
        mut batches: BoxStream<'static, Result<RecordBatch>>,
        test: impl Fn(&Self, &RecordBatch) -> Result<bool> + Send + Sync + 'static,
    ) -> Result<bool> {
        let (test, mut found) = (Arc::new(test), false);
        while let Some(rows) = batches.try_next().await? {
            let (examiner, test) = (self.clone(), test.clone());
            found |= self.workers.run(move || test(&examiner, &rows)).await?;
        }
        Ok(found)
    }
}
