//! The description of a data file or a delete file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ColumnMetrics, DataFileBuilder, MetricsView};
use crate::{Error, FieldId, FileFormat, Partition, Result, SortOrderId, SpecId};

/// What a file of a table holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FileContent {
    /// Rows.
    #[default]
    Data = 0,
    /// The positions of deleted rows: a position delete file or a deletion vector.
    PositionDeletes = 1,
    /// The keys of deleted rows.
    EqualityDeletes = 2,
}

/// A data file, a delete file or a deletion vector, as a manifest describes it.
///
/// It serialises, so that many machines can write files and one can commit them.
///
/// ```
/// use sastrugi_spec::manifest::{ColumnMetrics, DataFile};
/// use sastrugi_spec::{FieldId, FileFormat, Partition, SpecId, Value};
///
/// let file = DataFile::builder("s3://lake/data/region=eu/a.parquet", FileFormat::Parquet)
///     .partition(SpecId(0), Partition::from_iter([Some(Value::from("eu"))]))
///     .record_count(1000)
///     .file_size(48_213)
///     .column_metrics([(FieldId(1), ColumnMetrics::new().with_null_count(0))])
///     .build()?;
/// assert_eq!(file.metrics(FieldId(1)).null_count(), Some(0));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DataFile {
    pub(super) content: FileContent,
    pub(super) file_path: String,
    pub(super) file_format: FileFormat,
    pub(super) spec_id: SpecId,
    pub(super) partition: Partition,
    pub(super) record_count: u64,
    pub(super) file_size_in_bytes: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) column_metrics: BTreeMap<FieldId, ColumnMetrics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) key_metadata: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) split_offsets: Vec<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) equality_ids: Vec<FieldId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) sort_order_id: Option<SortOrderId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) first_row_id: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) referenced_data_file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content_offset: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content_size_in_bytes: Option<u64>,
}

impl DataFile {
    /// Starts the description of the file at `path`. Unless told otherwise, it holds data and is unpartitioned.
    pub fn builder(path: impl Into<String>, format: FileFormat) -> DataFileBuilder {
        DataFileBuilder::new(path.into(), format)
    }

    /// What the file holds.
    pub fn content(&self) -> FileContent {
        self.content
    }

    /// Its location. Several deletion vectors can share one.
    #[doc(alias = "file_path")]
    pub fn path(&self) -> &str {
        &self.file_path
    }

    /// Its format.
    #[doc(alias = "file_format")]
    pub fn format(&self) -> FileFormat {
        self.file_format
    }

    /// The partition spec that it was written with.
    pub fn spec_id(&self) -> SpecId {
        self.spec_id
    }

    /// Its partition under that spec.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// The number of rows, or of positions in a deletion vector.
    pub fn record_count(&self) -> u64 {
        self.record_count
    }

    /// The size of the whole file. Some tables record a wrong one.
    #[doc(alias = "file_size_in_bytes")]
    pub fn file_size(&self) -> u64 {
        self.file_size_in_bytes
    }

    /// The metrics of every column that has any, by ascending id.
    pub fn column_metrics(&self) -> impl ExactSizeIterator<Item = (FieldId, &ColumnMetrics)> + Clone {
        self.column_metrics.iter().map(|(id, metrics)| (*id, metrics))
    }

    /// The counts and bounds of one column, as far as they are known.
    pub fn metrics(&self, column: FieldId) -> MetricsView<'_> {
        self.column_metrics.get(&column).map(ColumnMetrics::view).unwrap_or_default()
    }

    /// What is needed to decrypt the file, if it is encrypted.
    pub fn key_metadata(&self) -> Option<&[u8]> {
        self.key_metadata.as_deref()
    }

    /// The offsets at which the file can be split, such as those of its row groups. Empty if they are not known.
    pub fn split_offsets(&self) -> &[i64] {
        &self.split_offsets
    }

    /// The key columns of an equality delete file.
    pub fn equality_ids(&self) -> &[FieldId] {
        &self.equality_ids
    }

    /// The order that its rows are sorted in.
    pub fn sort_order_id(&self) -> Option<SortOrderId> {
        self.sort_order_id
    }

    /// The `_row_id` of a data file's first row, once a commit to a format 3 table has given it one.
    pub fn first_row_id(&self) -> Option<i64> {
        self.first_row_id
    }

    /// The one data file that all these position deletes are for, if it is recorded. It always is for a vector.
    pub fn referenced_data_file(&self) -> Option<&str> {
        self.referenced_data_file.as_deref()
    }

    /// Where a deletion vector starts in its Puffin file.
    pub fn content_offset(&self) -> Option<u64> {
        self.content_offset
    }

    /// The size of a deletion vector.
    #[doc(alias = "content_size_in_bytes")]
    pub fn content_size(&self) -> Option<u64> {
        self.content_size_in_bytes
    }

    /// Whether this is a deletion vector.
    pub fn is_deletion_vector(&self) -> bool {
        self.content == FileContent::PositionDeletes && self.file_format == FileFormat::Puffin
    }

    /// Checks the spec's rules for a file that is to be added to a table.
    pub(super) fn validate(&self) -> Result<()> {
        let vector_parts = [self.content_offset.is_some(), self.content_size_in_bytes.is_some()];
        let counts = self.column_metrics.values().flat_map(|m| [m.size, m.value_count, m.null_count, m.nan_count]);
        let sizes =
            [Some(self.record_count), Some(self.file_size_in_bytes), self.content_offset, self.content_size_in_bytes];

        let fault = if self.file_path.is_empty() {
            "a file needs a location"
        } else if counts.chain(sizes).flatten().any(|number| i64::try_from(number).is_err()) {
            "a size or a count is too large for a manifest"
        } else if (self.content == FileContent::EqualityDeletes) == self.equality_ids.is_empty() {
            "equality delete files need equality ids, and other files may not have them"
        } else if self.file_format == FileFormat::Puffin && !self.is_deletion_vector() {
            "a Puffin file can only be added as a deletion vector"
        } else if vector_parts != [self.is_deletion_vector(); 2] {
            "deletion vectors need a content offset and size, and other files may not have them"
        } else if self.is_deletion_vector() && self.referenced_data_file.is_none() {
            "a deletion vector needs a referenced data file"
        } else if self.content != FileContent::PositionDeletes && self.referenced_data_file.is_some() {
            "only position deletes may have a referenced data file"
        } else if self.content == FileContent::PositionDeletes && self.sort_order_id.is_some() {
            "position deletes may not have a sort order"
        } else if !self.split_offsets.is_sorted() || self.split_offsets.first().is_some_and(|first| *first < 0) {
            "split offsets must ascend from 0 or more"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault).with_file(&self.file_path))
    }
}
