//! A scan on its way to a worker. What tasks share is sent once.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::internal::{DeleteGroup, TaskColumns, TaskParts, TaskVersion};
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Error, FieldId, FileFormat, Partition, PartitionSpec, Result, ScanTask};
use serde::{Deserialize, Serialize};

use super::{ScanExec, properties, reader_of};
use crate::origin::{Catalogs, Origin};
use crate::provider::Columns;

#[derive(Serialize, Deserialize)]
pub(crate) struct SentScan {
    task_version: TaskVersion,
    origin: Origin,
    description: String,
    /// The name of each column, and the field that it shows.
    shown: Vec<(String, sastrugi_spec::Schema)>,
    limit: Option<usize>,
    /// Deletion vectors in hexadecimal.
    skipped: HashMap<String, String>,
    planning_counts: Vec<(String, u64)>,
    columns: Vec<Arc<TaskColumns>>,
    specs: Vec<PartitionSpec>,
    residuals: Vec<BoundExpr>,
    deletes: Vec<Arc<DeleteGroup>>,
    partitions: Vec<Vec<SentTask>>,
}

/// A task with places in the scan's lists for what it shares. It has no split offsets, as it is not divided again.
#[derive(Serialize, Deserialize)]
struct SentTask(String, FileFormat, FileFacts, Partition, Vec<FieldId>, Places);

/// Size, rows, range of bytes, sequence number and first row id.
type FileFacts = (u64, u64, Option<Range<u64>>, i64, Option<i64>);
/// Of the columns, the spec, the residual and the delete groups.
type Places = (usize, usize, usize, Vec<usize>);

/// A list with each item once.
struct Distinct<K, T>(HashMap<K, usize>, Vec<T>);

impl<K: Hash + Eq, T: Clone> Distinct<K, T> {
    fn new() -> Self {
        Self(HashMap::new(), Vec::new())
    }

    fn place(&mut self, key: K, item: &T) -> usize {
        *self.0.entry(key).or_insert_with(|| {
            self.1.push(item.clone());
            self.1.len() - 1
        })
    }
}

/// A key for a residual that is cheap however long its lists are: residuals share the predicates of the scan's filter.
fn shape(filter: &BoundExpr, key: &mut Vec<usize>) {
    match filter {
        BoundExpr::Predicate(predicate) => key.push(std::ptr::from_ref(predicate.condition()).addr()),
        BoundExpr::And(parts) | BoundExpr::Or(parts) => {
            key.extend([2 + usize::from(matches!(filter, BoundExpr::And(_))), parts.len()]);
            parts.iter().for_each(|part| shape(part, key));
        }
        _ => key.push(usize::from(*filter == BoundExpr::True)),
    }
}

impl SentScan {
    pub(crate) fn of(scan: &ScanExec) -> Result<Self> {
        let (mut columns, mut specs, mut residuals, mut deletes) =
            (Distinct::new(), Distinct::new(), Distinct::new(), Distinct::new());
        let mut send = |task: &ScanTask| {
            let (it, mut residual) = (task.parts(), Vec::new());
            shape(&it.residual, &mut residual);
            let places = (
                columns.place(Arc::as_ptr(&it.columns), &it.columns),
                specs.place(it.spec.id(), &it.spec),
                residuals.place(residual, &it.residual),
                it.deletes.iter().map(|group| deletes.place(Arc::as_ptr(group), group)).collect(),
            );
            let facts = (it.file_size, it.record_count, it.byte_range.clone(), it.sequence_number, it.first_row_id);
            SentTask(it.path.clone(), it.format, facts, it.partition.clone(), it.nan_free.clone(), places)
        };
        let partitions = scan.partitions.iter().map(|tasks| tasks.iter().map(&mut send).collect()).collect();
        let shown = scan.columns.named().map(|(name, field)| Ok((name, sastrugi_spec::Schema::new([field])?)));
        let skipped = scan.tasks().filter_map(|task| scan.skipped.get_key_value(task.path()));
        Ok(Self {
            skipped: skipped
                .map(|(file, rows)| Ok((file.clone(), hex::encode(rows.encode()?))))
                .collect::<Result<_>>()?,
            task_version: TaskVersion,
            origin: scan.origin.clone(),
            description: scan.description.clone(),
            shown: shown.collect::<Result<_>>()?,
            limit: scan.limit,
            planning_counts: scan.planning_counts.clone(),
            columns: columns.1,
            specs: specs.1,
            residuals: residuals.1,
            deletes: deletes.1,
            partitions,
        })
    }

    pub(crate) fn into_scan(mut self, catalogs: Arc<dyn Catalogs>) -> Result<ScanExec> {
        let sent = std::mem::take(&mut self.partitions).into_iter();
        let partitions: Option<Arc<[Arc<[ScanTask]>]>> =
            sent.map(|tasks| tasks.into_iter().map(|task| self.task(task)).collect()).collect();
        let partitions = partitions.ok_or_else(|| Error::invalid("a task refers to a part that its plan lacks"))?;
        let shown = self.shown.into_iter().filter_map(|(name, only)| Some((name, only.fields().first()?.clone())));
        let (columns, origin) = (Columns::new(shown), self.origin.clone());
        let reader = async move {
            let (lake, name) = origin.connect(&*catalogs).await?;
            Ok(reader_of(lake.load_table(name).await?.storage()))
        };
        let decode = |(file, rows)| Ok((file, DeletionVector::decode(&hex::decode(rows).map_err(Error::invalid)?)?));
        Ok(ScanExec {
            skipped: Arc::new(self.skipped.into_iter().map(decode).collect::<Result<_>>()?),
            origin: self.origin,
            description: self.description,
            properties: properties(&columns, partitions.len()),
            statistics: Arc::new(Statistics::new_unknown(columns.schema())),
            columns,
            partitions,
            limit: self.limit,
            takes_dynamic_filters: false,
            dynamic_filters: Vec::new(),
            reader: reader.boxed().shared(),
            planning_counts: self.planning_counts,
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    fn task(&self, SentTask(path, format, facts, partition, nan_free, places): SentTask) -> Option<ScanTask> {
        let (file_size, record_count, byte_range, sequence_number, first_row_id) = facts;
        let (columns, spec, residual, deletes) = places;
        Some(ScanTask::from_parts(TaskParts {
            version: self.task_version,
            path,
            format,
            file_size,
            record_count,
            byte_range,
            split_offsets: Vec::new(),
            spec: self.specs.get(spec)?.clone(),
            partition,
            sequence_number,
            first_row_id,
            columns: self.columns.get(columns)?.clone(),
            residual: self.residuals.get(residual)?.clone(),
            nan_free,
            deletes: deletes.into_iter().map(|place| self.deletes.get(place).cloned()).collect::<Option<_>>()?,
        }))
    }
}
