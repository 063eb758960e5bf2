//! The unit of work that planning hands to reading.

pub(crate) mod deletes;

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

pub use deletes::DeleteFile;
use serde::{Deserialize, Serialize};

use crate::expr::BoundExpr;
use crate::{FieldId, FileFormat, NameMapping, Partition, PartitionSpec, Schema, SpecId};

/// One data file, or a part of one, with all that it takes to read it: columns, filter, deletes and partition values.
///
/// A task holds no credentials. It can be serialised with any self-describing format, such as JSON, and read in another
/// process. The serialised form has a version, and one that is not known is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ScanTask(TaskParts);

/// The contents of a [`ScanTask`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(hidden)]
pub struct TaskParts {
    /// Comes first, so that it is checked before a field of a later version can fail to parse.
    pub version: TaskVersion,
    pub path: String,
    pub format: FileFormat,
    pub file_size: u64,
    pub record_count: u64,
    pub byte_range: Option<Range<u64>>,
    pub split_offsets: Vec<u64>,
    pub spec: PartitionSpec,
    pub partition: Partition,
    pub sequence_number: i64,
    pub first_row_id: Option<i64>,
    pub columns: Arc<TaskColumns>,
    pub residual: BoundExpr,
    /// Columns of the residual in which the manifest counted no NaN. Parquet's own statistics cannot say so.
    pub nan_free: Vec<FieldId>,
    pub deletes: Vec<Arc<deletes::DeleteGroup>>,
}

impl TaskParts {
    /// Every row of a file, with no delete applied and no value taken from its partition.
    pub fn whole_file(
        path: &str,
        format: FileFormat,
        file_size: u64,
        record_count: u64,
        projection: Schema,
        name_mapping: Option<NameMapping>,
    ) -> Self {
        let tested = projection.select([]);
        Self {
            version: TaskVersion,
            path: path.to_owned(),
            format,
            file_size,
            record_count,
            byte_range: None,
            split_offsets: Vec::new(),
            spec: PartitionSpec::new(0, []),
            partition: Partition::default(),
            sequence_number: 0,
            first_row_id: None,
            columns: Arc::new(TaskColumns { projection, tested, name_mapping, partition_fields: Vec::new() }),
            residual: BoundExpr::True,
            nan_free: Vec::new(),
            deletes: Vec::new(),
        }
    }
}

/// What all the tasks of one scan know about columns.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(hidden)]
pub struct TaskColumns {
    /// The columns to return.
    pub projection: Schema,
    /// The columns of the filter and the keys of equality deletes, even those dropped from the table since.
    pub tested: Schema,
    pub name_mapping: Option<NameMapping>,
    /// For each field of `_partition`: its id in the partition specs, and its id in the two schemas above.
    pub partition_fields: Vec<(FieldId, FieldId)>,
}

/// The only version of the serialised form so far.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct TaskVersion;

impl From<TaskVersion> for u32 {
    fn from(_: TaskVersion) -> Self {
        1
    }
}

impl TryFrom<u32> for TaskVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match u32::from(Self) {
            known if known == version => Ok(Self),
            known => Err(format!("scan task version {version} is not supported: this reader knows version {known}")),
        }
    }
}

impl ScanTask {
    #[doc(hidden)]
    pub fn from_parts(parts: TaskParts) -> Self {
        Self(parts)
    }

    #[doc(hidden)]
    pub fn parts(&self) -> &TaskParts {
        &self.0
    }

    /// The same file and deletes, with other columns and another filter.
    #[doc(hidden)]
    #[must_use]
    pub fn reshaped(&self, projection: &Schema, residual: BoundExpr) -> Self {
        let TaskColumns { tested, name_mapping, partition_fields, .. } = &*self.0.columns;
        let columns = Arc::new(TaskColumns {
            projection: projection.clone(),
            tested: tested.clone(),
            name_mapping: name_mapping.clone(),
            partition_fields: partition_fields.clone(),
        });
        Self(TaskParts { residual, columns, ..self.0.clone() })
    }

    /// The same task for only the rows that also pass `filter`, which is on top-level columns of the projection.
    #[doc(hidden)]
    pub fn narrowed(mut self, filter: BoundExpr) -> crate::Result<Self> {
        let TaskColumns { projection, tested, name_mapping, partition_fields } = &*self.0.columns;
        let untested = projection.select(filter.field_ids().into_iter().filter(|id| tested.field(*id).is_none()));
        if !untested.fields().is_empty() {
            self.0.columns = Arc::new(TaskColumns {
                projection: projection.clone(),
                tested: Schema::new(tested.fields().iter().chain(untested.fields()).cloned())?,
                name_mapping: name_mapping.clone(),
                partition_fields: partition_fields.clone(),
            });
        }
        self.0.residual = BoundExpr::all([self.0.residual, filter]);
        Ok(self)
    }

    /// The location of the data file.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The format of the data file.
    pub fn format(&self) -> FileFormat {
        self.0.format
    }

    /// The size of the whole file in bytes, as its manifest records it.
    pub fn file_size(&self) -> u64 {
        self.0.file_size
    }

    /// The number of rows in the whole file, before deletes and the filter.
    pub fn record_count(&self) -> u64 {
        self.0.record_count
    }

    /// For a task made by [`split`](Self::split): it reads the row groups, stripes or blocks that start in this range.
    pub fn byte_range(&self) -> Option<Range<u64>> {
        self.0.byte_range.clone()
    }

    /// The id of the partition spec that the file was written with.
    pub fn spec_id(&self) -> SpecId {
        self.0.spec.id()
    }

    /// The partition spec that the file was written with.
    pub fn spec(&self) -> &PartitionSpec {
        &self.0.spec
    }

    /// The file's partition.
    pub fn partition(&self) -> &Partition {
        &self.0.partition
    }

    /// The file's data sequence number, or 0 if a catalog planned the scan.
    pub fn sequence_number(&self) -> i64 {
        self.0.sequence_number
    }

    /// The row id of the file's first row, if the table tracks lineage.
    pub fn first_row_id(&self) -> Option<i64> {
        self.0.first_row_id
    }

    /// The columns that reading the task returns.
    pub fn projection(&self) -> &Schema {
        &self.0.columns.projection
    }

    /// The part of the scan's filter that the file's partition and metrics could not settle.
    pub fn residual(&self) -> &BoundExpr {
        &self.0.residual
    }

    /// The delete files that apply to the data file.
    pub fn deletes(&self) -> impl Iterator<Item = &DeleteFile> {
        self.0.deletes.iter().flat_map(|group| group.applying_to(self.0.sequence_number))
    }

    /// How many rows reading the task returns, if that is known without reading it.
    pub fn exact_row_count(&self) -> Option<u64> {
        let whole =
            self.0.byte_range.is_none() && self.0.residual == BoundExpr::True && self.deletes().next().is_none();
        whole.then_some(self.0.record_count)
    }

    /// Divides the task into ones of about `target_size` bytes each, which together return each of its rows once.
    ///
    /// Where the manifest lists the file's row groups, the cuts fall between them.
    pub fn split(&self, target_size: NonZeroU64) -> impl Iterator<Item = ScanTask> + use<'_> {
        // The recorded size is sometimes too small, so the last part has no end.
        let whole = self.byte_range().unwrap_or(0..u64::MAX);
        let last_byte = whole.end.min(self.0.file_size);
        let mut next = Some(whole.start);
        let mut later_groups = self.0.split_offsets.iter().copied().skip(1);
        std::iter::from_fn(move || {
            let start = next?;
            let target = start.saturating_add(target_size.get());
            let cut = match self.0.split_offsets.is_empty() {
                true => Some(target),
                false => later_groups.find(|offset| *offset >= target),
            };
            next = cut.filter(|cut| *cut < last_byte);
            let range = start..next.unwrap_or(whole.end);
            Some(Self(TaskParts { byte_range: (range != (0..u64::MAX)).then_some(range), ..self.0.clone() }))
        })
    }
}
