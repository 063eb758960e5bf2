//! Changes to tables and views, and the conditions under which a catalog may apply them.
//!
//! A commit is a list of requirements and a list of updates. Both have the JSON form of the REST catalog protocol.
//! [`TableMetadata::apply`](crate::table::TableMetadata::apply) and
//! [`ViewMetadata::apply`](crate::view::ViewMetadata::apply) carry updates out.
//!
//! ```
//! use sastrugi_spec::table::TableMetadata;
//! use sastrugi_spec::update::{TableRequirement, TableUpdate};
//! use sastrugi_spec::{ErrorKind, Field, Schema, Type};
//!
//! let id = Field::required(1, "id", Type::Long);
//! let table = TableMetadata::builder("s3://lake/orders", Schema::new([id.clone()])?).build()?;
//! let updates = [
//!     TableUpdate::AddSchema { schema: Schema::new([id, Field::optional(2, "note", Type::String)])? },
//!     TableUpdate::SetCurrentSchema { schema_id: TableUpdate::LAST_ADDED.into() },
//! ];
//! let requirements = TableRequirement::for_updates(&table, &updates);
//!
//! // Once one writer has made this change, another that started from the same version is refused.
//! let next = table.apply(&updates)?;
//! let refusal = requirements.iter().try_for_each(|requirement| requirement.check(Some(&next)));
//! assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Conflict);
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```

mod assign;
pub(crate) mod expiry;
mod requirement;
mod table;
mod view;

pub(crate) use assign::{checked_location, next_id, or_last_added, register_schema};
pub use requirement::{TableRequirement, ViewRequirement};
pub use table::TableUpdate;
pub use view::ViewUpdate;
