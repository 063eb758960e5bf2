//! The fields of manifest lists and manifests: their ids, names and shapes, for reading and for writing.

use std::fmt;

/// A field of one of the spec's records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FieldDef {
    pub(super) id: i32,
    pub(super) name: &'static str,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Primitive(&'static str),
    List {
        element_id: i32,
        element: &'static str,
    },
    /// A map from column ids, stored as an array of records. The value's id follows the key's.
    Map {
        key_id: i32,
        value: &'static str,
    },
    /// A record or a list of records, whose fields depend on the file.
    Nested,
}

impl fmt::Display for FieldDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "field {} ({})", self.id, self.name)
    }
}

const fn field(id: i32, name: &'static str, shape: Shape) -> FieldDef {
    FieldDef { id, name, shape }
}

const BOOLEAN: Shape = Shape::Primitive("boolean");
const INT: Shape = Shape::Primitive("int");
const LONG: Shape = Shape::Primitive("long");
const STRING: Shape = Shape::Primitive("string");
const BYTES: Shape = Shape::Primitive("bytes");

/// The record `manifest_file`.
pub(super) mod list {
    use super::{BYTES, FieldDef, INT, LONG, STRING, Shape, field};

    pub(crate) const PATH: FieldDef = field(500, "manifest_path", STRING);
    pub(crate) const LENGTH: FieldDef = field(501, "manifest_length", LONG);
    pub(crate) const SPEC_ID: FieldDef = field(502, "partition_spec_id", INT);
    pub(crate) const CONTENT: FieldDef = field(517, "content", INT);
    pub(crate) const SEQUENCE_NUMBER: FieldDef = field(515, "sequence_number", LONG);
    pub(crate) const MIN_SEQUENCE_NUMBER: FieldDef = field(516, "min_sequence_number", LONG);
    pub(crate) const ADDED_SNAPSHOT_ID: FieldDef = field(503, "added_snapshot_id", LONG);
    pub(crate) const ADDED_FILES: FieldDef = field(504, "added_files_count", INT);
    pub(crate) const EXISTING_FILES: FieldDef = field(505, "existing_files_count", INT);
    pub(crate) const DELETED_FILES: FieldDef = field(506, "deleted_files_count", INT);
    pub(crate) const ADDED_ROWS: FieldDef = field(512, "added_rows_count", LONG);
    pub(crate) const EXISTING_ROWS: FieldDef = field(513, "existing_rows_count", LONG);
    pub(crate) const DELETED_ROWS: FieldDef = field(514, "deleted_rows_count", LONG);
    pub(crate) const PARTITIONS: FieldDef = field(507, "partitions", Shape::Nested);
    pub(crate) const KEY_METADATA: FieldDef = field(519, "key_metadata", BYTES);
    pub(crate) const FIRST_ROW_ID: FieldDef = field(520, "first_row_id", LONG);

    // The names that early writers gave three of those, for lists that have no ids.
    pub(crate) const ADDED_DATA_FILES: FieldDef = field(504, "added_data_files_count", INT);
    pub(crate) const EXISTING_DATA_FILES: FieldDef = field(505, "existing_data_files_count", INT);
    pub(crate) const DELETED_DATA_FILES: FieldDef = field(506, "deleted_data_files_count", INT);
}

/// The record `field_summary`.
pub(super) mod summary {
    use super::{BOOLEAN, BYTES, FieldDef, field};

    pub(crate) const ELEMENT_ID: i32 = 508;
    pub(crate) const CONTAINS_NULL: FieldDef = field(509, "contains_null", BOOLEAN);
    pub(crate) const CONTAINS_NAN: FieldDef = field(518, "contains_nan", BOOLEAN);
    pub(crate) const LOWER_BOUND: FieldDef = field(510, "lower_bound", BYTES);
    pub(crate) const UPPER_BOUND: FieldDef = field(511, "upper_bound", BYTES);
}

/// The record `manifest_entry`.
pub(super) mod entry {
    use super::{FieldDef, INT, LONG, Shape, field};

    pub(crate) const STATUS: FieldDef = field(0, "status", INT);
    pub(crate) const SNAPSHOT_ID: FieldDef = field(1, "snapshot_id", LONG);
    pub(crate) const SEQUENCE_NUMBER: FieldDef = field(3, "sequence_number", LONG);
    pub(crate) const FILE_SEQUENCE_NUMBER: FieldDef = field(4, "file_sequence_number", LONG);
    pub(crate) const DATA_FILE: FieldDef = field(2, "data_file", Shape::Nested);
}

/// The record `data_file`.
pub(super) mod file {
    use super::{BYTES, FieldDef, INT, LONG, STRING, Shape, field};

    const fn map(id: i32, name: &'static str, key_id: i32, value: &'static str) -> FieldDef {
        field(id, name, Shape::Map { key_id, value })
    }

    pub(crate) const CONTENT: FieldDef = field(134, "content", INT);
    pub(crate) const PATH: FieldDef = field(100, "file_path", STRING);
    pub(crate) const FORMAT: FieldDef = field(101, "file_format", STRING);
    pub(crate) const PARTITION: FieldDef = field(102, "partition", Shape::Nested);
    pub(crate) const RECORD_COUNT: FieldDef = field(103, "record_count", LONG);
    pub(crate) const SIZE: FieldDef = field(104, "file_size_in_bytes", LONG);
    pub(crate) const BLOCK_SIZE: FieldDef = field(105, "block_size_in_bytes", LONG);
    pub(crate) const COLUMN_SIZES: FieldDef = map(108, "column_sizes", 117, "long");
    pub(crate) const VALUE_COUNTS: FieldDef = map(109, "value_counts", 119, "long");
    pub(crate) const NULL_COUNTS: FieldDef = map(110, "null_value_counts", 121, "long");
    pub(crate) const NAN_COUNTS: FieldDef = map(137, "nan_value_counts", 138, "long");
    pub(crate) const LOWER_BOUNDS: FieldDef = map(125, "lower_bounds", 126, "bytes");
    pub(crate) const UPPER_BOUNDS: FieldDef = map(128, "upper_bounds", 129, "bytes");
    pub(crate) const KEY_METADATA: FieldDef = field(131, "key_metadata", BYTES);
    pub(crate) const SPLIT_OFFSETS: FieldDef =
        field(132, "split_offsets", Shape::List { element_id: 133, element: "long" });
    pub(crate) const EQUALITY_IDS: FieldDef =
        field(135, "equality_ids", Shape::List { element_id: 136, element: "int" });
    pub(crate) const SORT_ORDER_ID: FieldDef = field(140, "sort_order_id", INT);
    pub(crate) const FIRST_ROW_ID: FieldDef = field(142, "first_row_id", LONG);
    pub(crate) const REFERENCED_DATA_FILE: FieldDef = field(143, "referenced_data_file", STRING);
    pub(crate) const CONTENT_OFFSET: FieldDef = field(144, "content_offset", LONG);
    pub(crate) const CONTENT_SIZE: FieldDef = field(145, "content_size_in_bytes", LONG);
}
