//! Snowflake's SQL as text: names, literals, filters, types and the Iceberg DDL. Nothing here sends anything.
//!
//! Names are always quoted and strings escaped, so whatever users typed stays text.
//!
//! ```
//! use sastrugi_snowflake::dialect::{ObjectName, string_literal};
//!
//! let table: ObjectName = r#"shop."Orders""#.parse()?;
//! let sql = format!("DELETE FROM {table} WHERE note = {}", string_literal(r"it's \ late"));
//! assert_eq!(sql, r#"DELETE FROM "SHOP"."Orders" WHERE note = 'it''s \\ late'"#);
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```

#[cfg(feature = "arrow")]
mod arrow_types;
pub mod ddl;
mod filter;
mod iceberg_types;
pub(crate) mod limits;
mod literal;
mod loss;
mod name;
mod sql_type;
mod type_text;

pub use filter::filter;
pub use literal::{literal, string_literal};
pub use loss::{Loss, Mapped};
pub use name::{Identifier, ObjectName};
pub use sql_type::{ObjectField, SqlType};
