//! From the entries of a data manifest to tasks.

use std::collections::BTreeSet;
use std::sync::Arc;

use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::internal::{TaskColumns, TaskParts, TaskVersion};
use sastrugi_spec::manifest::{EntryView, FileContent};
use sastrugi_spec::{Error, Partition, Result, ScanTask};

use super::ColumnRanges;
use super::delete_index::DeleteIndex;
use super::manifests::Manifest;
use crate::ScanMetrics;
use crate::metrics::Counter;

pub(super) struct Planner {
    pub(super) filter: BoundExpr,
    pub(super) columns: Arc<TaskColumns>,
    pub(super) deletes: DeleteIndex,
    pub(super) ranges: ColumnRanges,
    pub(super) metrics: ScanMetrics,
}

impl Planner {
    pub(super) fn plan_manifest(&self, manifest: &Manifest, bytes: &[u8]) -> Result<Vec<ScanTask>> {
        let mut tasks: Vec<ScanTask> = Vec::new();
        let (mut rows, mut skipped_files, mut skipped_bytes) = (0u64, 0, 0u64);
        let metrics_of: BTreeSet<_> = self.filter.field_ids().into_iter().chain(self.ranges.field_ids()).collect();
        manifest.for_each_live(bytes, &Vec::from_iter(metrics_of), |entry| {
            if entry.content() != FileContent::Data {
                return Err(Error::corrupt(format_args!("a data manifest lists the delete file {}", entry.path())));
            }
            match manifest.evaluator().entry_residual(entry) {
                BoundExpr::False => {
                    skipped_files += 1;
                    skipped_bytes = skipped_bytes.saturating_add(entry.file_size());
                }
                residual => {
                    let repeated =
                        tasks.last().map(ScanTask::partition).filter(|last| last.values() == entry.partition());
                    let partition = repeated.cloned().unwrap_or_else(|| entry.partition().into());
                    rows = rows.saturating_add(entry.record_count());
                    self.ranges.include(entry);
                    tasks.push(self.task(manifest, entry, partition, residual));
                }
            }
            Ok(())
        })?;
        self.metrics.add(Counter::FilesPlanned, tasks.len() as u64);
        self.metrics.add(Counter::RowsPlanned, rows);
        self.metrics.add(Counter::FilesSkipped, skipped_files);
        self.metrics.add(Counter::BytesSkipped, skipped_bytes);
        Ok(tasks)
    }

    fn task(&self, manifest: &Manifest, entry: &EntryView<'_>, partition: Partition, residual: BoundExpr) -> ScanTask {
        let nan_free = match residual {
            BoundExpr::True => Vec::new(),
            _ => residual.field_ids().into_iter().filter(|id| entry.metrics(*id).nan_count() == Some(0)).collect(),
        };
        ScanTask::from_parts(TaskParts {
            version: TaskVersion,
            path: entry.path().to_owned(),
            format: entry.format(),
            file_size: entry.file_size(),
            record_count: entry.record_count(),
            byte_range: None,
            split_offsets: entry.split_offsets().iter().filter_map(|offset| u64::try_from(*offset).ok()).collect(),
            spec: manifest.spec().clone(),
            deletes: self.deletes.groups_for(manifest.spec().id(), entry),
            partition,
            sequence_number: entry.sequence_number(),
            first_row_id: entry.first_row_id(),
            columns: self.columns.clone(),
            residual,
            nan_free,
        })
    }
}
