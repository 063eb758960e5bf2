//! Describing a file that has just been written.

use std::collections::BTreeMap;

use super::{ColumnMetrics, DataFile, FileContent};
use crate::{Error, FieldId, FileFormat, Partition, Result, SortOrderId, SpecId};

/// Builds a [`DataFile`], which has an example. The record count and the file's size must be set.
#[derive(Clone, Debug)]
#[must_use]
pub struct DataFileBuilder {
    file: DataFile,
    record_count: Option<u64>,
    file_size: Option<u64>,
}

impl DataFileBuilder {
    pub(super) fn new(file_path: String, file_format: FileFormat) -> Self {
        let file = DataFile {
            content: FileContent::Data,
            file_path,
            file_format,
            spec_id: SpecId::default(),
            partition: Partition::default(),
            record_count: 0,
            file_size_in_bytes: 0,
            column_metrics: BTreeMap::new(),
            key_metadata: None,
            split_offsets: Vec::new(),
            equality_ids: Vec::new(),
            sort_order_id: None,
            first_row_id: None,
            referenced_data_file: None,
            content_offset: None,
            content_size_in_bytes: None,
        };
        Self { file, record_count: None, file_size: None }
    }

    /// Sets what the file holds.
    pub fn content(mut self, content: FileContent) -> Self {
        self.file.content = content;
        self
    }

    /// Sets the spec that the file was written with, and its partition under that spec.
    pub fn partition(mut self, spec_id: SpecId, partition: Partition) -> Self {
        (self.file.spec_id, self.file.partition) = (spec_id, partition);
        self
    }

    /// Sets the number of rows, or of positions in a deletion vector.
    pub fn record_count(mut self, count: u64) -> Self {
        self.record_count = Some(count);
        self
    }

    /// Sets the size of the whole file.
    #[doc(alias = "file_size_in_bytes")]
    pub fn file_size(mut self, size: u64) -> Self {
        self.file_size = Some(size);
        self
    }

    /// Sets the metrics of some columns.
    pub fn column_metrics(mut self, metrics: impl IntoIterator<Item = (FieldId, ColumnMetrics)>) -> Self {
        self.file.column_metrics.extend(metrics);
        self.file.column_metrics.retain(|_, metrics| *metrics != ColumnMetrics::new());
        self
    }

    /// Sets what is needed to decrypt the file.
    pub fn key_metadata(mut self, key_metadata: impl Into<Vec<u8>>) -> Self {
        self.file.key_metadata = Some(key_metadata.into());
        self
    }

    /// Sets the offsets at which the file can be split, ascending.
    pub fn split_offsets(mut self, offsets: impl IntoIterator<Item = i64>) -> Self {
        self.file.split_offsets = offsets.into_iter().collect();
        self
    }

    /// Sets the key columns of an equality delete file.
    pub fn equality_ids(mut self, ids: impl IntoIterator<Item = FieldId>) -> Self {
        self.file.equality_ids = ids.into_iter().collect();
        self
    }

    /// Sets the order that the rows are sorted in.
    pub fn sort_order_id(mut self, id: SortOrderId) -> Self {
        self.file.sort_order_id = Some(id);
        self
    }

    /// Sets the `_row_id` of the first row, for a file that is in a table already.
    pub fn first_row_id(mut self, id: i64) -> Self {
        self.file.first_row_id = Some(id);
        self
    }

    /// Sets the one data file that all these position deletes are for.
    pub fn referenced_data_file(mut self, path: impl Into<String>) -> Self {
        self.file.referenced_data_file = Some(path.into());
        self
    }

    /// Sets the offset and length of a deletion vector, as its Puffin file's footer gives them.
    pub fn content_range(mut self, offset: u64, size: u64) -> Self {
        (self.file.content_offset, self.file.content_size_in_bytes) = (Some(offset), Some(size));
        self
    }

    /// Makes the description.
    ///
    /// # Errors
    /// If the record count or the size is not set, or the parts do not suit the content: equality deletes with no
    /// ids, say, or a deletion vector with no range.
    pub fn build(self) -> Result<DataFile> {
        let (Some(record_count), Some(file_size_in_bytes)) = (self.record_count, self.file_size) else {
            return Err(Error::invalid("a file needs a record count and a size").with_file(self.file.file_path));
        };
        let file = DataFile { record_count, file_size_in_bytes, ..self.file };
        file.validate().map(|()| file)
    }
}
