//! SQL on Iceberg tables across machines, with the answers of [`sastrugi_datafusion::Session`].
//!
//! A [`Client`] sends a statement to a [`Coordinator`], which plans it and commits what it writes. [`Worker`]s read and
//! write the data files. Every process connects to the catalogs for itself, under the same names.
//!
//! ```
//! use futures::TryStreamExt;
//! use sastrugi_cluster::{Client, Coordinator, Worker};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let lake = sastrugi::connect(folder.path());
//! let worker = Worker::builder().catalog("lake", lake.clone()).start().await?;
//! let coordinator = Coordinator::builder().catalog("lake", lake).worker(worker.url()).start().await?;
//!
//! let client = Client::builder(coordinator.url()).label("nightly report").connect().await?;
//! client.sql("CREATE SCHEMA shop").await?;
//! client.sql("CREATE TABLE shop.orders AS SELECT * FROM (VALUES (1, 80), (2, 250)) AS v(id, total)").await?;
//! let batches: Vec<_> = client.sql("SELECT id FROM shop.orders WHERE total > 100").await?.try_collect().await?;
//! assert_eq!(batches[0].num_rows(), 1);
//! # Ok(()) }
//! ```
//!
//! Servers listen on the loopback interface unless they have a secret or TLS. They log each statement, scan and write
//! through `tracing`, at the level `INFO`.
//!
//! A statement whose worker is lost runs again on the others, unless a row has been sent. A write commits only after
//! every worker has finished, so it is never short and never applied twice. The coordinator speaks Arrow Flight SQL, so
//! other clients of that protocol can send it statements too.

mod activity;
mod caller;
mod catalogs;
mod client;
mod coordinator;
mod failure;
mod net;
mod plan;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::{Client, ClientBuilder, Rows};
pub use coordinator::{Coordinator, CoordinatorBuilder};
pub use worker::{Worker, WorkerBuilder};

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
