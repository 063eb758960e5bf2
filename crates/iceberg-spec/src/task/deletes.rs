//! The delete files that a task refers to.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::manifest::{DataFile, EntryView, FileContent};
use crate::{FieldId, FileFormat};

/// A position delete file, an equality delete file or a deletion vector, with as much as a reader needs to know of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DeleteFile {
    path: String,
    format: FileFormat,
    file_size: u64,
    record_count: u64,
    sequence_number: i64,
    equality_ids: Vec<FieldId>,
    vector_range: Option<Range<u64>>,
}

impl DeleteFile {
    /// Takes what a reader needs from an entry of a delete manifest.
    #[doc(hidden)]
    pub fn from_entry(entry: &EntryView<'_>) -> Self {
        Self {
            path: entry.path().to_owned(),
            format: entry.format(),
            file_size: entry.file_size(),
            record_count: entry.record_count(),
            sequence_number: entry.sequence_number(),
            equality_ids: sorted(entry.equality_ids()),
            vector_range: range(entry.content_offset(), entry.content_size()),
        }
    }

    /// Takes what a reader needs from the description of a delete file.
    #[doc(hidden)]
    pub fn from_data_file(file: &DataFile, sequence_number: i64) -> Self {
        Self {
            path: file.path().to_owned(),
            format: file.format(),
            file_size: file.file_size(),
            record_count: file.record_count(),
            sequence_number,
            equality_ids: sorted(file.equality_ids()),
            vector_range: range(file.content_offset(), file.content_size()),
        }
    }

    /// Whether it deletes by position or by value. A deletion vector deletes by position.
    pub fn content(&self) -> FileContent {
        if self.equality_ids.is_empty() { FileContent::PositionDeletes } else { FileContent::EqualityDeletes }
    }

    /// The location of the file.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The format of the file. For a deletion vector it is Puffin.
    pub fn format(&self) -> FileFormat {
        self.format
    }

    /// The size of the whole file in bytes, as its manifest records it.
    pub fn file_size(&self) -> u64 {
        self.file_size
    }

    /// How many positions or keys it holds.
    pub fn record_count(&self) -> u64 {
        self.record_count
    }

    /// Its data sequence number.
    pub fn sequence_number(&self) -> i64 {
        self.sequence_number
    }

    /// The key columns of an equality delete file, sorted by id. Otherwise empty.
    pub fn equality_ids(&self) -> &[FieldId] {
        &self.equality_ids
    }

    /// For a deletion vector, where it lies in its file.
    pub fn vector_range(&self) -> Option<Range<u64>> {
        self.vector_range.clone()
    }

    /// What tells it from any other: its location and, since deletion vectors share files, where in that it starts.
    #[doc(hidden)]
    pub fn key(&self) -> (&str, Option<u64>) {
        (self.path(), self.vector_range().map(|range| range.start))
    }

    /// Positions can be deleted in the commit that adds them. Keys only delete what is older.
    #[doc(hidden)]
    pub fn applies_to(&self, data_sequence_number: i64) -> bool {
        self.sequence_number > data_sequence_number
            || (self.sequence_number == data_sequence_number && self.equality_ids.is_empty())
    }
}

fn sorted(ids: &[FieldId]) -> Vec<FieldId> {
    Vec::from_iter(BTreeSet::from_iter(ids.iter().copied()))
}

fn range(offset: Option<u64>, size: Option<u64>) -> Option<Range<u64>> {
    Some(offset?..offset?.saturating_add(size?))
}

/// Delete files of one scope, one kind and one set of keys, shared by the tasks in that scope.
#[derive(Debug, Serialize, Deserialize)]
pub struct DeleteGroup {
    /// Lets a reader load the group once, even from tasks that were serialised one by one.
    /// `None` if the group concerns a single data file.
    pub shared_as: Option<Uuid>,
    /// Sorted by sequence number.
    pub files: Vec<DeleteFile>,
}

impl DeleteGroup {
    /// A group that the tasks of many data files refer to.
    pub fn shared(files: Vec<DeleteFile>) -> Self {
        Self { shared_as: Some(Uuid::new_v4()), ..Self::for_one_file(files) }
    }

    /// A group that concerns a single data file.
    pub fn for_one_file(mut files: Vec<DeleteFile>) -> Self {
        files.sort_by_key(|file| file.sequence_number);
        Self { shared_as: None, files }
    }

    /// The files that apply to a data file of this sequence number.
    pub fn applying_to(&self, data_sequence_number: i64) -> &[DeleteFile] {
        let first = self.files.partition_point(|file| !file.applies_to(data_sequence_number));
        self.files.get(first..).unwrap_or_default()
    }

    /// The key columns that the files share. Empty for position deletes.
    pub fn equality_ids(&self) -> &[FieldId] {
        self.files.first().map_or(&[], DeleteFile::equality_ids)
    }
}
