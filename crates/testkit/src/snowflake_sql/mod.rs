//! A stand-in for Snowflake's SQL API and session protocol, with the cloud storage behind results and stages.
//!
//! It runs no SQL: a closure answers each statement. What it has is the protocol around that: logins, tokens that
//! expire, copies of a request told apart by its id, polling, cancelling, chunked results and uploads. It is written
//! from Snowflake's documentation and the behaviour of its drivers, and is no proof of what the service does.
//!
//! ```
//! use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};
//!
//! # async fn start() {
//! let snowflake = SqlStandIn::start(|statement| match statement.text.as_str() {
//!     "SHOW DATABASES" => Reply::rows(["name"], [["ANALYTICS"]]),
//!     _ => Reply::error("001003", "42000", "syntax error"),
//! })
//! .await;
//! # }
//! ```

mod api;
mod reply;
mod session;
mod stage;
mod stand_in;
mod state;

pub use reply::{Cell, Column, Reply};
pub use stage::Cloud;
pub use stand_in::{Binding, Executed, SqlStandIn};
