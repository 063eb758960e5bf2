//! Tasks from the files that a catalog has planned.
//!
//! A catalog says which deletes apply to each file, and gives no sequence numbers. So every data file counts as older
//! than every delete file that comes with it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use sastrugi_catalog::{Catalog, PlannedFile, ScanRequest};
use sastrugi_spec::expr::{BoundExpr, FileEvaluator};
use sastrugi_spec::internal::{DeleteGroup, TaskColumns, TaskParts, TaskVersion};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{DeleteFile, Error, FieldId, Result, ScanTask, SpecId};
use sastrugi_storage::Storage;

use super::BoundScan;
use crate::ScanMetrics;
use crate::metrics::Counter;

const DATA_SEQUENCE_NUMBER: i64 = 0;
const DELETE_SEQUENCE_NUMBER: i64 = 1;

/// The tasks, and the storage to read them with.
pub(super) async fn tasks(
    scan: BoundScan,
    catalog: &dyn Catalog,
    request: ScanRequest,
    metrics: ScanMetrics,
) -> Result<(Storage, BoxStream<'static, Result<ScanTask>>)> {
    scan.table.metadata().ensure_not_encrypted()?;
    let (storage, files) = catalog.plan_scan(request).await?.into_parts();
    let (evaluators, columns, groups) = Default::default();
    let mut planner = RemotePlanner { scan, metrics, evaluators, columns, groups };
    let tasks = files.filter_map(move |file| std::future::ready(file.and_then(|file| planner.task(&file)).transpose()));
    Ok((storage, tasks.boxed()))
}

struct RemotePlanner {
    scan: BoundScan,
    metrics: ScanMetrics,
    evaluators: HashMap<SpecId, FileEvaluator>,
    /// By the ids of the columns that a task tests, which are not known until its deletes are.
    columns: HashMap<Vec<FieldId>, Arc<TaskColumns>>,
    /// By location, so that a delete file of many data files is loaded once.
    groups: HashMap<String, Arc<DeleteGroup>>,
}

impl RemotePlanner {
    /// `None` if no row of the file can match.
    fn task(&mut self, file: &PlannedFile) -> Result<Option<ScanTask>> {
        let (data, filter) = (file.data(), &self.scan.filter);
        let spec = self.scan.table.metadata().spec(data.spec_id()).cloned().ok_or_else(|| {
            Error::corrupt(format_args!("the table has no partition spec {}", data.spec_id())).with_file(data.path())
        })?;
        let evaluator = self.evaluators.entry(spec.id()).or_insert_with(|| FileEvaluator::new(filter, &spec));
        let residual = BoundExpr::all([evaluator.residual(data), file.restriction().clone()]);
        if residual == BoundExpr::False {
            self.metrics.add(Counter::FilesSkipped, 1);
            self.metrics.add(Counter::BytesSkipped, data.file_size());
            return Ok(None);
        }

        let keys = file.deletes().iter().flat_map(|deletes| deletes.equality_ids()).copied();
        let columns = self.columns(residual.field_ids().into_iter().chain(keys).collect())?;
        let lineage = FieldId::LAST_UPDATED_SEQUENCE_NUMBER;
        if data.first_row_id().is_some()
            && columns.projection.field(lineage).or(columns.tested.field(lineage)).is_some()
        {
            return Err(Error::unsupported("_last_updated_sequence_number in a scan that the catalog plans"));
        }
        self.metrics.add(Counter::FilesPlanned, 1);
        self.metrics.add(Counter::RowsPlanned, data.record_count());
        Ok(Some(ScanTask::from_parts(TaskParts {
            version: TaskVersion,
            path: data.path().to_owned(),
            format: data.format(),
            file_size: data.file_size(),
            record_count: data.record_count(),
            byte_range: None,
            split_offsets: data.split_offsets().iter().filter_map(|offset| u64::try_from(*offset).ok()).collect(),
            spec,
            partition: data.partition().clone(),
            sequence_number: DATA_SEQUENCE_NUMBER,
            first_row_id: data.first_row_id(),
            columns,
            residual,
            nan_free: Vec::new(),
            deletes: file.deletes().iter().map(|deletes| self.group(deletes)).collect(),
        })))
    }

    fn columns(&mut self, mut tested: Vec<FieldId>) -> Result<Arc<TaskColumns>> {
        tested.sort_unstable();
        tested.dedup();
        if let Some(known) = self.columns.get(&tested) {
            return Ok(Arc::clone(known));
        }
        let (scan, metadata) = (&self.scan, self.scan.table.metadata());
        let columns = Arc::new(TaskColumns {
            projection: scan.projection.clone(),
            tested: scan.columns.tested(metadata, tested.iter().copied())?,
            name_mapping: metadata.name_mapping()?,
            partition_fields: scan.columns.partition_fields().to_vec(),
        });
        self.columns.insert(tested, Arc::clone(&columns));
        Ok(columns)
    }

    fn group(&mut self, deletes: &DataFile) -> Arc<DeleteGroup> {
        let files = || vec![DeleteFile::from_data_file(deletes, DELETE_SEQUENCE_NUMBER)];
        if deletes.is_deletion_vector() {
            return Arc::new(DeleteGroup::for_one_file(files()));
        }
        let group = self.groups.entry(deletes.path().to_owned());
        Arc::clone(group.or_insert_with(|| Arc::new(DeleteGroup::shared(files()))))
    }
}
