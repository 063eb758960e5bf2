//! Looks after Apache Iceberg tables.
//!
//! | Action | Job |
//! |---|---|
//! | [`Compact`] | Rewrites small data files and those with deletes; sorts or z-orders them |
//! | [`RewriteManifests`], [`RewriteDeletes`] | Merge manifests, and position delete files |
//! | [`Expire`] | Removes old snapshots, and deletes the files that only they needed |
//! | [`Clean`] | Deletes the files that failed writes have left |
//! | [`Erase`] | Removes rows from every branch, from history and from storage, and proves it |
//! | [`Verify`] | Checks a table for damage |
//! | [`Analyze`] | Records counts of distinct values, and partition statistics |
//! | [`Upgrade`] | Moves a table to a later format version, with deletion vectors and row ids |
//!
//! An action is a builder that runs when awaited, on the newest version of its table. Each has a [`Progress`] to watch
//! and gives a report. Each that writes has a `dry_run`, and its report holds the next
//! [`Table`](sastrugi_catalog::Table). [`Health`] tells which are worth running.
//!
//! ```
//! use sastrugi_maintenance::TableMaintenanceExt;
//! use sastrugi_reader::TableScanExt;
//! use sastrugi_writer::TableWriteExt;
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let (_warehouse, table) = sastrugi_testkit::orders().await;
//! let table = table.append(table.scan().collect().await?).await?;
//! assert!(table.compact().dry_run().await?.to_string().starts_with("would rewrite 2 data files"));
//!
//! let table = table.compact().await?.into_table();
//! let table = table.expire().keep(1).older_than_ms(i64::MAX).await?.into_table();
//! assert!(table.verify().deep().await?.findings().is_empty());
//! # Ok(()) }
//! ```

mod action;
mod clean;
mod compact;
mod erase;
mod expire;
mod files;
mod health;
mod positions;
mod progress;
mod rewrite_deletes;
mod rewrite_manifests;
mod statistics;
mod table_ext;
mod text;
mod upgrade;
mod verify;
mod whole_files;

pub use clean::{Clean, CleanReport};
pub use compact::{Compact, CompactReport};
pub use erase::{Erase, EraseReport};
pub use expire::{Expire, ExpireReport};
pub use files::{KeepReason, KeptFile};
pub use health::{Advice, Health};
pub use progress::Progress;
pub use rewrite_deletes::RewriteDeletes;
pub use rewrite_manifests::{RewriteManifests, RewriteReport};
pub use statistics::{Analyze, AnalyzeReport};
pub use table_ext::TableMaintenanceExt;
pub use upgrade::{BranchUpgrade, Upgrade, UpgradeReport};
pub use verify::{Finding, FindingKind, Verify, VerifyReport};

/// Shared with the other Sastrugi crates. Not covered by any stability promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::text::counted;
}
