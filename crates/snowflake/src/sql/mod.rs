//! SQL in Snowflake, over its SQL API or its drivers' session protocol, with results as Arrow.
//!
//! ```
//! use futures::TryStreamExt;
//! use sastrugi_snowflake::Config;
//! use sastrugi_snowflake::sql::{Client, Statement};
//! # use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let stand_in = SqlStandIn::start(|_| Reply::rows(["NAME"], [["Ada"]])).await;
//! let config = Config::builder().account("myorg-myaccount").user("me").password("secret");
//! # let config = config.url(stand_in.url());
//! let client = Client::connect(&config.build()?).await?;
//!
//! let mut rows = client.query(Statement::new("SELECT name FROM people WHERE id = ?").bind(7)).await?;
//! while let Some(batch) = rows.try_next().await? {
//!     assert_eq!(batch.num_rows(), 1);
//! }
//! client.close().await;
//! # Ok(()) }
//! ```
//!
//! # Types
//!
//! A column's Arrow type follows from its declared type, whatever the transport and the format of the result. Its field
//! is nullable, and names Snowflake's type in the metadata key `snowflake.type`.
//!
//! | Snowflake | Arrow |
//! |---|---|
//! | `NUMBER(P, 0)` of up to 18 digits | `Int64` |
//! | any other `NUMBER(P, S)` | `Decimal128(P, S)` |
//! | `FLOAT`, `BOOLEAN`, `DATE`, `BINARY` | `Float64`, `Boolean`, `Date32`, `Binary` |
//! | `TIME`, `TIMESTAMP_NTZ` | `Time64`, `Timestamp`: microseconds up to precision 6, else nanoseconds |
//! | `TIMESTAMP_LTZ`, `TIMESTAMP_TZ` | the same, in the zone `+00:00`. See [`Statement::keep_offsets`] |
//! | `VARIANT`, `OBJECT`, `ARRAY`, `MAP` | `Utf8`, extension `arrow.json`, with `null` for Snowflake's `undefined` |
//! | `VECTOR` | `FixedSizeList` of `Int32` or `Float32` |
//! | intervals | `Interval(YearMonth)`, `Interval(MonthDayNano)` |
//! | `VARCHAR`, `DECFLOAT` and the rest | `Utf8` |

mod api;
mod client;
mod effect;
mod error;
mod http;
mod on_drop;
mod reply;
mod result;
mod rows;
mod session;
mod settings;
mod stage;
mod statement;

pub use client::{Client, Connect, Transport};
#[cfg(feature = "upgrade")]
pub(crate) use effect::without_leading_comments;
pub use error::SqlError;
#[cfg(feature = "loader")]
pub(crate) use on_drop::OnDrop;
pub use rows::{Outcome, Rows, TextRow};
pub use stage::StagePath;
pub use statement::Statement;

/// What the tests need of the inside. No promise of stability covers it.
#[doc(hidden)]
pub mod internal {
    pub use super::result::offline::{decode_arrow_chunk, decode_json_chunk};
    pub use super::stage::upload_url;
}
