//! Apache Iceberg's schemas, values and transforms on Arrow arrays.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, RecordBatch, UInt8Array};
//! use sastrugi_arrow::{ConformByName, value_at};
//! use sastrugi_spec::{Field, Schema, Type, Value};
//!
//! let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "note", Type::String)])?;
//! let input = RecordBatch::try_from_iter([("id", Arc::new(UInt8Array::from(vec![7])) as ArrayRef)])?;
//!
//! let batch = ConformByName::new(&schema).conform(&input, 0)?;
//! assert_eq!(value_at(batch.column(0), 0, &Type::Long)?, Some(Value::Long(7)));
//! assert_eq!(value_at(batch.column(1), 0, &Type::String)?, None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Convert a schema | [`to_arrow_schema`], [`from_arrow_schema`] |
//! | Fit a batch to a table's columns | [`ConformByName`] |
//! | Compute partition values, or test a filter | [`apply_transform`], [`evaluate_filter`] |
//! | Go between arrays and single values | [`value_at`], [`repeat_value`] |
//!
//! # Types
//!
//! A column of an Iceberg type always has the Arrow type in the second column, whatever its files hold. Each field
//! carries its id as `PARQUET:field_id`. [`from_arrow_schema`] reads the table from right to left.
//!
//! | Iceberg | Arrow | Other Arrow types that become it in a new table |
//! |---|---|---|
//! | `boolean` | `Boolean` | |
//! | `int` | `Int32` | `Int8`, `Int16`, `UInt8`, `UInt16` |
//! | `long` | `Int64` | `UInt32` |
//! | `float` | `Float32` | `Float16` |
//! | `double` | `Float64` | |
//! | `decimal(P, S)` | `Decimal128(P, S)` | other decimals of up to 38 digits; `UInt64`, as `decimal(20, 0)` |
//! | `date` | `Date32` | `Date64` |
//! | `time` | `Time64(µs)` | other times |
//! | `timestamp` | `Timestamp(µs)` | seconds and milliseconds |
//! | `timestamptz` | `Timestamp(µs, "+00:00")` | seconds and milliseconds; any zone |
//! | `timestamp_ns` | `Timestamp(ns)` | |
//! | `timestamptz_ns` | `Timestamp(ns, "+00:00")` | any zone |
//! | `string` | `Utf8`, or as [`StringLayout`] says | `LargeUtf8`, `Utf8View` |
//! | `binary` | `Binary`, or as [`StringLayout`] says | `LargeBinary`, `BinaryView` |
//! | `fixed[L]` | `FixedSizeBinary(L)` | |
//! | `uuid` | `FixedSizeBinary(16)`, extension `arrow.uuid` | |
//! | `geometry`, `geography` | `Binary`, extension `geoarrow.wkb`, with `crs` and, for geography, `edges` | large and view layouts; a geometry without `crs` is `geometry(SRID:0)` |
//! | `variant` | `Struct(metadata: Binary, value: Binary)`, extension `arrow.parquet.variant` | shredded variants |
//! | `unknown` | `Null` | |
//! | `struct` | `Struct` | |
//! | `list` | `List(element)` | large, view and fixed-size lists |
//! | `map` | `Map(key_value: Struct(key, value))` | |
//!
//! A dictionary or run-end encoded type counts as the type of its values.

mod by_id;
mod by_name;
mod filter;
mod schema;
mod sieve;
mod transform;
mod values;
mod variant_bytes;
mod wkb;

pub use by_name::ConformByName;
pub use filter::evaluate_filter;
pub use schema::{StringLayout, from_arrow_schema, from_arrow_schema_for, to_arrow_field, to_arrow_schema};
pub use transform::apply_transform;
pub use values::{nested_column, repeat_value, value_at};

/// What Sastrugi's crates share with each other. No promise of stability covers it.
#[doc(hidden)]
pub mod internal {
    pub use crate::by_id::{ConformById, FileContext, Leaf, nanos_per_unit};
    pub use crate::by_name::mask_throughout;
    pub use crate::by_name::{fold_columns, folded_names};
    pub use crate::schema::{field_id, to_arrow_type};
    pub use crate::sieve::{Sieve, key_hashes};
    pub use crate::values::{complete_default, scalar_at, values_to_array};
    pub use crate::variant_bytes::decode_variant;
    pub use crate::wkb::wkb_to_text;
}
