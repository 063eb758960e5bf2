//! Atomic loads of Arrow batches into Snowflake tables, and reads by partition.
//!
//! A load first does everything that cannot be in a transaction: it creates what is missing, and uploads the rows as
//! Parquet to a temporary stage. One transaction then holds only the delete and a `COPY INTO`, and commits if Snowflake
//! loaded as many rows as were sent. After any failure before that, the table has its old rows.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, Date32Array, Int64Array, RecordBatch};
//! use sastrugi_snowflake::Config;
//! use sastrugi_snowflake::loader::{Loader, Partition};
//! # use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let stand_in = SqlStandIn::start(|statement| match statement.text.split(' ').next() {
//! #     Some("DESCRIBE") => Reply::rows(["name", "type"], [["DAY", "DATE"], ["TOTAL", "NUMBER(19,0)"]]),
//! #     Some("COPY") => Reply::rows(["rows_loaded"], [["2"]]),
//! #     _ => Reply::ok(),
//! # }).await;
//! let config = Config::builder().account("myorg-myaccount").access_token("token").database("analytics");
//! # let config = config.url(stand_in.url());
//! let loader = Loader::new(&config.build()?)?;
//!
//! let batch = RecordBatch::try_from_iter([
//!     ("day", Arc::new(Date32Array::from(vec![19_753, 19_753])) as ArrayRef),
//!     ("total", Arc::new(Int64Array::from(vec![12, 30]))),
//! ])?;
//! let january = Partition::range("day", "2024-01-01", "2024-02-01");
//! let report = loader.replace("shop.orders", [january], batch).await?;
//! assert_eq!(report.rows_loaded(), 2);
//! # Ok(()) }
//! ```

mod column;
mod encode;
mod handle;
mod input;
mod load;
mod partition;
mod plan;
mod read;
mod report;
mod table;
mod transaction;
mod workspace;

pub use handle::Loader;
pub use input::Input;
pub use load::Load;
pub use partition::Partition;
pub use read::Read;
pub use report::{LoadReport, Warning};
