//! Reads and writes the files of Apache Iceberg tables by location.
//!
//! [`Storage`] picks a store for each location, so one table can span disks, buckets and schemes. By default it
//! serves local paths (`/p`, `p`, `file:/p`, `file:///p`) and `memory://`. With the [features](#features)
//! for clouds, one made by [`Storage::from_properties`] serves those too, under Iceberg's standard property names.
//!
//! A location is a literal string and not a URL: `%2F`, `#`, `?` and `+` are ordinary characters of the name.
//!
//! ```
//! use sastrugi_storage::Storage;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> sastrugi_spec::Result<()> {
//! let storage = Storage::default();
//! storage.write("memory://lake/orders/note.txt", "drifting snow".into()).await?;
//! assert_eq!(storage.read_range("memory://lake/orders/note.txt", 9..13).await?, "snow");
//!
//! // A table that was copied still records where it came from.
//! let copy = storage.relocated("s3://old-bucket/orders", "memory://lake/orders");
//! assert_eq!(copy.size("s3a://old-bucket/orders/note.txt").await?, 13);
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Write a large file as it is made | [`Upload`] |
//! | Take and renew a catalog's credentials | [`StorageCredential`], [`CredentialSource`] |
//! | Have a catalog sign each S3 request | [`RemoteSigner`] |
//! | Add a store of your own | [`Storage::with_object_store_0_14`] |
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `s3` | | `s3://`, for Amazon S3 and compatible stores |
//! | `gcs` | | `gs://`, for Google Cloud Storage |
//! | `azure` | | `abfss://` and `wasbs://`, for Azure's Blob Storage and Data Lake |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod access;
mod blocking;
#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod cloud;
#[cfg(not(any(feature = "s3", feature = "gcs", feature = "azure")))]
#[path = "no_cloud.rs"]
mod cloud;
mod failure;
mod local;
mod location;
mod objects;
mod relocation;
mod routes;
mod settings_file;
mod signing;
mod staged_file;
mod storage;
mod sweep;
mod upload;
mod vending;
mod workers;

/// The version of `object_store` that [`Storage::with_object_store_0_14`] takes.
pub use object_store as object_store_0_14;
pub use signing::{RemoteSigner, SignRequest, SignedRequest};
pub use storage::{Durability, FileInfo, Storage};
pub use upload::Upload;
pub use vending::{CredentialSource, StorageCredential};

/// Shared with the other Sastrugi crates. Not covered by any stability promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::access::without_remote_signer;
    pub use crate::blocking::{compute, contain_panic};
    pub use crate::failure::root_cause;
    pub use crate::location::{absolute, identity, join, local_path};
    pub use crate::settings_file::{read_settings_bytes, read_settings_file};
    pub use crate::storage::{destination, durability, is_local};
    pub use crate::sweep::{Found, delete_under, list_everything, remove_empty_folders};
    pub use crate::workers::{CORES, Workers};
}
