//! CSV, JSON Lines and Parquet files as rows for an Iceberg table.
//!
//! [`Import`] streams files as Arrow batches of a table's schema, and can infer that schema for a new table. It takes
//! text as people and spreadsheets save it, and works out the format, the encoding, the delimiter, the header and the
//! spelling of dates and numbers. Where a file can be read in two ways it stops, and names the setting that decides.
//!
//! ```
//! use futures::TryStreamExt;
//! use sastrugi_import::Import;
//! use sastrugi_spec::Type;
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! let text = "Sales in March\n\nZip;Day;Total\n00731;01.03.2024;1.200,50\n10115;15.03.2024;17,25\n";
//! let import = Import::new().reader("sales.csv", text.as_bytes());
//!
//! let schema = import.infer_schema().await?;
//! let types: Vec<_> = schema.fields().iter().map(|field| field.ty().clone()).collect();
//! assert_eq!(types, [Type::String, Type::Date, Type::Double]);
//!
//! let batches: Vec<_> = import.read(&schema).try_collect().await?;
//! assert_eq!(batches[0].num_rows(), 2);
//! # Ok(()) }
//! ```
//!
//! # Settings
//!
//! None is needed until an error or a [note](ImportReport::notes) asks for it. Messages name a setting as the
//! `sastrugi` command spells it.
//!
//! | In a message | Method |
//! |---|---|
//! | `--input-format`, `--encoding` | [`Import::input_format`], [`Import::encoding`] |
//! | `--delimiter`, `--quoting` | [`Import::delimiter`], [`Import::quoting`] |
//! | `--header-line`, `--no-header` | [`Import::header`] |
//! | `--footer-rows`, `--keep-blank-rows` | [`Import::footer_rows`], [`Import::blank_rows`] |
//! | `--null` | [`Import::null`] |
//! | `--date-order`, `--decimal-mark` | [`Import::date_order`], [`Import::decimal_mark`] |
//! | `--ignore-unknown-columns` | [`Import::unknown_columns`] |

mod cell;
mod column;
mod csv;
mod decode;
mod import;
mod infer;
mod int96;
mod json;
mod names;
mod options;
mod parquet_file;
mod profile;
mod report;
mod scalar;
mod source;
mod spelling;
mod text_file;
mod variant;

pub use import::{Import, ImportStream};
pub use options::{BlankRows, DateOrder, DecimalMark, Header, InputFormat, Padding, Quoting, UnknownColumns};
pub use report::ImportReport;

/// What Sastrugi's crates share with each other. No promise of stability covers it.
#[doc(hidden)]
pub mod internal {
    pub use crate::names::respell_fields;
    pub use crate::scalar::parse_geometry;
}
