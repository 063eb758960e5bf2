//! Snowflake as a peer of Sastrugi: its Iceberg catalog, its SQL, and the way from one to the other.
//!
//! **Nothing here has run against a Snowflake account.** It is written from Snowflake's documentation and its users'
//! reports, and tested against stand-ins and Snowflake's Python connector.
//!
//! Everything starts from a [`Config`], which says who signs in to which [`Account`].
//!
//! ```
//! use sastrugi_snowflake::Config;
//!
//! # let folder = tempfile::tempdir()?;
//! # let key_file = sastrugi_testkit::keys::write_key_file(folder.path());
//! let config = Config::builder()
//!     .account("xy12345.eu-central-1")
//!     .user("etl")
//!     .private_key_file(key_file)
//!     .database("analytics")
//!     .build()?;
//! assert_eq!(config.url(), "https://xy12345.eu-central-1.snowflakecomputing.com");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! Each part is a feature, and none is on by default. Without any, the crate needs no runtime, HTTP client or Arrow.
//!
//! | Module | Job | Feature |
//! |---|---|---|
//! | [`dialect`] | Names, literals, filters, types and the Iceberg DDL, as text | none; `arrow` adds Arrow's types |
//! | `horizon` | The catalog of the Iceberg tables that Snowflake manages | `horizon` |
//! | `sql` | Statements, with results as Arrow | `sql` |
//! | `loader` | Atomic loads of Arrow batches into Snowflake's own tables | `loader` |
//! | `upgrade` | The upgrade of a table to format version 3, and its restore | `upgrade` |
//! | `check` | Whether Snowflake can read a table of any catalog | `check` |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod account;
#[cfg(feature = "check")]
pub mod check;
mod config;
pub mod dialect;
#[cfg(feature = "horizon")]
pub mod horizon;
mod key;
#[cfg(feature = "loader")]
pub mod loader;
#[cfg(feature = "sql")]
pub mod sql;
mod text_file;
#[cfg(feature = "upgrade")]
pub mod upgrade;

pub use account::Account;
pub use config::{Config, ConfigBuilder};
pub use key::PrivateKey;
