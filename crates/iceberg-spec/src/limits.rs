//! Limits of size and nesting. Input past one of them is refused with an error that names the limit.

/// The most bytes that a table or view metadata file may hold, after decompression.
pub const MAX_METADATA_BYTES: usize = 1 << 30;

/// The most bytes that one reply of a REST catalog may hold, after decompression, unless its settings allow more.
pub const MAX_CATALOG_REPLY_BYTES: usize = 256 << 20;

/// The most bytes that one Avro block, Puffin blob or Puffin footer may hold, after decompression.
pub const MAX_BLOCK_BYTES: usize = 1 << 30;

/// How deep structs, lists and maps may nest in a schema.
pub const MAX_TYPE_DEPTH: usize = 32;

/// How deep `AND`, `OR`, `NOT` and parentheses may nest in a filter. A chain of one operator counts as one level.
pub const MAX_FILTER_DEPTH: usize = 128;

/// How deep the objects and arrays of a variant that is written may nest.
pub const MAX_VARIANT_DEPTH: usize = 128;

/// The most bytes that one row of a CSV or JSON input file may hold.
pub const MAX_INPUT_ROW_BYTES: usize = 128 << 20;

/// The most columns that a CSV or JSON input file may have.
pub const MAX_INPUT_COLUMNS: usize = 100_000;

/// How deep arrays and objects may nest in JSON input that is stored as a variant.
pub const MAX_INPUT_JSON_DEPTH: usize = 128;
