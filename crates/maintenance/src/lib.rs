//! Looks after Apache Iceberg tables.
//!
//! | Action | Job |
//! |---|---|
//! | [`Upgrade`] | Moves a table to a later format version, with deletion vectors and row ids |
//!
//! An action is a builder that runs when awaited, on the newest version of its table. Each has a `dry_run` that
//! writes nothing, has a [`Progress`] to watch, and gives a report that holds the next
//! [`Table`](sastrugi_catalog::Table).
//!
//! ```
//! use sastrugi_maintenance::TableMaintenanceExt;
//! use sastrugi_spec::FormatVersion;
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let (_warehouse, table) = sastrugi_testkit::orders().await;
//! let rehearsal = table.upgrade(FormatVersion::V3).dry_run().await?;
//! assert!(rehearsal.to_string().starts_with("would upgrade db.orders from format version 2 to 3"));
//!
//! let table = table.upgrade(FormatVersion::V3).await?.into_table();
//! assert_eq!(table.metadata().format_version(), FormatVersion::V3);
//! # Ok(()) }
//! ```

mod progress;
mod table_ext;
mod upgrade;

pub use progress::Progress;
pub use table_ext::TableMaintenanceExt;
pub use upgrade::{BranchUpgrade, Upgrade, UpgradeReport};
