//! Moving an Iceberg table in Snowflake from format version 2 to 3, and back again.
//!
//! [`Upgrade`] first finds what stands in the way and what will follow, and rehearses on a clone. There is no
//! downgrade, so [`Restore`] puts a clone from before the upgrade in the table's place.
//!
//! ```
//! use sastrugi_snowflake::Config;
//! use sastrugi_snowflake::sql::Client;
//! use sastrugi_snowflake::upgrade::{LaterChanges, Restore, Upgrade};
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let account = sastrugi_testkit::snowflake_tables::Account::start().await;
//! let config = Config::builder().account("myorg-myaccount").access_token("token");
//! # let config = config.url(account.url());
//! let client = Client::connect(&config.build()?).await?;
//! let table = "analytics.shop.orders".parse()?;
//!
//! let plan = Upgrade::new(&client, &table).plan().await?;
//! assert!(plan.blockers().is_empty(), "{plan}");
//! let upgraded = Upgrade::new(&client, &table).await?;
//! assert!(upgraded.restore_point_ms().is_some());
//!
//! let restored = Restore::new(&client, &table).later_changes(LaterChanges::Apply).await?;
//! assert_eq!(restored.backup().name().as_str(), "ORDERS_BACKUP");
//! # Ok(()) }
//! ```

mod blockers;
mod changes;
mod consequences;
mod history;
mod plan;
mod restore;
mod restore_report;
mod run;
mod streams;
mod swap;
mod table;
mod upgrade_report;

pub use changes::Difference;
pub use plan::{Blocker, BlockerKind, Consequence, ConsequenceKind, UpgradePlan};
pub use restore::{LaterChanges, Restore};
pub use restore_report::RestoreReport;
pub use run::Upgrade;
pub use upgrade_report::UpgradeReport;
