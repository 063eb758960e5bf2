//! Limits of size and nesting. Input past one of them is refused, with an error that names the limit.
//!
//! A later release may raise any of these values, and none will lower one. So compare with the constants, and do not
//! count on some input being refused.

// Metadata.

/// The most bytes that a metadata file, a manifest or a manifest list may hold, after decompression.
pub const MAX_METADATA_BYTES: usize = 1 << 30;

/// How deep arrays and objects may nest in a metadata file, a name mapping, a Puffin footer or a catalog's reply.
pub const MAX_JSON_DEPTH: usize = 127;

/// How deep structs, lists and maps may nest in a schema, and so in a default value.
pub const MAX_TYPE_DEPTH: usize = 32;

// Files.

/// The most bytes that one Avro block, Parquet page, Puffin blob or Puffin footer may hold, after decompression.
pub const MAX_BLOCK_BYTES: usize = 1 << 30;

/// How deep records, arrays, maps and unions may nest in the schema of an Avro file.
pub const MAX_AVRO_DEPTH: usize = 128;

/// The most types that the schema of an Avro file may hold, with a named type counted in full at each use.
pub const MAX_AVRO_TYPES: usize = 1 << 20;

/// The most rows that one row group of a Parquet file may have.
pub const MAX_ROW_GROUP_ROWS: i64 = 1 << 32;

/// How deep the objects and arrays of a variant that is written may nest.
pub const MAX_VARIANT_DEPTH: usize = 128;

/// How deep the collections of a geometry may nest.
pub const MAX_GEOMETRY_DEPTH: usize = 32;

// Filters and SQL.

/// How deep `AND`, `OR`, `NOT` and parentheses may nest in a filter. A chain of one operator counts as one level.
pub const MAX_FILTER_DEPTH: usize = 128;

/// How many operators, set operations or joins may follow each other in SQL. `OR` and `UNION ALL` do not count.
pub const MAX_SQL_DEPTH: usize = 200;

/// How deep views may nest in SQL.
pub const MAX_VIEW_DEPTH: usize = 32;

/// The most bytes that one request to a cluster's coordinator may hold.
pub const MAX_STATEMENT_BYTES: usize = 64 << 20;

// CSV and JSON input.

/// The most bytes that one row of a CSV or JSON input file may hold.
pub const MAX_INPUT_ROW_BYTES: usize = 128 << 20;

/// The most columns that a CSV or JSON input file may have.
pub const MAX_INPUT_COLUMNS: usize = 100_000;

/// How deep arrays and objects may nest in JSON input that is stored as a variant.
pub const MAX_INPUT_JSON_DEPTH: usize = 128;

// Servers and settings.

/// The most bytes that one reply of a REST catalog may hold, after decompression, unless its settings allow more.
pub const MAX_CATALOG_REPLY_BYTES: usize = 256 << 20;

/// The most bytes that one reply or result chunk of Snowflake's SQL may hold, after decompression.
pub const MAX_SNOWFLAKE_REPLY_BYTES: usize = 1 << 30;

/// The most bytes in a reply of a cloud store that is not a file's contents, such as a page of a listing.
pub const MAX_STORE_REPLY_BYTES: usize = 64 << 20;

/// The most bytes in the key of a location in a cloud store.
pub const MAX_OBJECT_KEY_BYTES: usize = 4096;

/// The most bytes in a file that holds a key, a token, certificates, credentials or connections.
pub const MAX_SETTINGS_FILE_BYTES: usize = 16 << 20;
