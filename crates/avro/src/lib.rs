//! Avro container files, read and written by field id.
//!
//! Iceberg identifies fields by number, and its readers want few of them. So this crate builds no tree of values.
//! It parses the [`Schema`] that a file was written with, and compiles it into [`Step`]s: the fields that you ask
//! for, which you decode straight into your own types, and [`Skip`]s over all the rest. It does no I/O.
//!
//! ```
//! use sastrugi_avro::{Codec, Header, Limits, Reader, Step, Writer};
//!
//! let schema = r#"{"type": "record", "name": "city", "fields": [
//!     {"name": "name", "type": "string", "field-id": 1},
//!     {"name": "people", "type": ["null", "long"], "field-id": 2}
//! ]}"#;
//! let mut writer = Writer::new(schema, Codec::Deflate, [("source", "census")])?;
//! writer.append(|record| {
//!     record.string("Tromsø");
//!     record.optional(Some(78_745), |field, people| field.long(people));
//! })?;
//! let file = writer.finish()?;
//!
//! let header = Header::parse(&file)?;
//! let schema = header.schema(Limits::default())?;
//! let steps = schema.steps(|_, field| match field.id() {
//!     Some(2) => Ok(Some(field.schema().optional()?.0)),
//!     _ => Ok(None),
//! })?;
//!
//! let mut people = 0;
//! let mut reader = Reader::new(&header, &file, Limits::default());
//! while let Some(mut records) = reader.next_block()? {
//!     while let Some(record) = records.next_record()? {
//!         for step in &steps {
//!             match step {
//!                 Step::Read(presence) if record.is_present(*presence)? => people += record.long()?,
//!                 Step::Read(_) => {}
//!                 Step::Skip(skip) => record.skip(skip)?,
//!             }
//!         }
//!     }
//! }
//! assert_eq!(people, 78_745);
//! # Ok::<(), sastrugi_avro::Error>(())
//! ```
//!
//! To share a large file among several readers, see [`Header::find_block`] and [`Reader::starting_at`].
//!
//! Every length and count in a file is checked before it is used, and [`Limits`] bounds what a file can ask for.

mod block;
mod codec;
mod decoder;
mod encoder;
mod error;
mod header;
mod limits;
mod name;
mod parse;
mod reader;
mod schema;
mod steps;
mod writer;

pub use block::{Block, Blocks};
pub use codec::Codec;
pub use decoder::Decoder;
pub use encoder::Encoder;
pub use error::{Error, ErrorKind, Result};
pub use header::Header;
pub use limits::Limits;
pub use name::escape_name;
pub use reader::{Reader, Records};
pub use schema::{ArraySchema, Field, Kind, LogicalType, MapSchema, Presence, Schema, TimeUnit};
pub use steps::{Skip, Step};
pub use writer::Writer;
