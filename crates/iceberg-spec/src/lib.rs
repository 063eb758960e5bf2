//! The Apache Iceberg format as data and pure functions, for format versions 1, 2 and 3.
//!
//! Nothing here does I/O or needs a runtime: bytes go in and typed values come out, and the other way round.
//!
//! | Subject | Start at |
//! |---|---|
//! | Columns and values | [`Schema`], [`Type`], [`Value`] |
//! | Partitioning and sorting | [`PartitionSpec`], [`Transform`], [`SortOrder`] |
//! | Filters, and pruning with them | [`expr`] |
//! | A snapshot's files | [`manifest`] |
//! | Deletion vectors and statistics files | [`puffin`] |
//! | Metadata files, and changes to them | [`table`], [`view`], [`update`] |
//! | One file to read, with its deletes | [`ScanTask`] |
//! | Failures, and the sizes beyond which input is refused | [`Error`], [`limits`] |
//!
//! ```
//! use sastrugi_spec::{Field, PartitionSpec, Schema, Type, Value};
//!
//! let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "day", Type::Date)])?;
//! let spec = PartitionSpec::parse("month(day)", &schema)?;
//! let month = spec.fields()[0].transform();
//! let partition = month.apply(&Value::parse("2024-02-29", &Type::Date)?)?;
//! assert_eq!(month.describe(partition.as_ref()), "2024-02");
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```

mod ambient;
mod decompress;
mod error;
pub mod expr;
mod extra;
mod format;
mod ids;
mod lexer;
pub mod limits;
pub mod manifest;
mod partition;
pub mod puffin;
mod schema;
mod suggest;
pub mod table;
mod task;
pub mod update;
mod value;
pub mod view;

pub use error::{Error, ErrorKind, Result};
pub use format::{FileFormat, FormatVersion};
pub use ids::{FieldId, SchemaId, SnapshotId, SortOrderId, SpecId};
pub use partition::{
    NullOrder, Partition, PartitionField, PartitionSpec, SortDirection, SortField, SortOrder, Transform,
};
pub use schema::{
    ColumnPath, Field, IdentifierCase, ListType, MapType, MappedField, NameMapping, Schema, StructType, Type,
};
pub use task::{DeleteFile, ScanTask};
pub use value::Value;

/// Shared among the Sastrugi crates, and no part of the public API.
#[doc(hidden)]
pub mod internal {
    pub use crate::ambient::{Ambient, is_simulated, new_uuid, now_ms, simulate};
    pub use crate::decompress::decompress_within;
    pub use crate::expr::assign::{literal_value, parse_assignments};
    pub use crate::expr::stats::ColumnStats;
    pub use crate::extra::Extra;
    pub use crate::manifest::avro::limits as avro_limits;
    pub use crate::partition::kernels::*;
    pub use crate::suggest::{name_hint, nearest_name};
    pub use crate::table::counters::lagging_counters;
    pub use crate::task::deletes::DeleteGroup;
    pub use crate::task::{TaskColumns, TaskParts, TaskVersion};
    pub use crate::update::expiry::{SOURCE_SNAPSHOT_ID, check_against_expiry};
    pub use crate::value::{Scalar, decimal_bytes_needed, decimal_from_bytes};
}
