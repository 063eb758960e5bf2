//! Tests of storage, on local files, in memory and on a stand-in for the clouds.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cloud;
mod files;
mod locations;
mod uploads;

use futures::TryStreamExt;
use sastrugi_storage::Storage;
use tempfile::TempDir;

/// A folder on disk and one in memory, for what must be the same on both.
fn folders(scratch: &TempDir) -> [String; 2] {
    [scratch.path().to_str().unwrap().to_owned(), "memory://bucket/folder".to_owned()]
}

async fn listed(storage: &Storage, folder: &str) -> Vec<String> {
    let mut all: Vec<_> = storage.list(folder).map_ok(|file| file.location().to_owned()).try_collect().await.unwrap();
    all.sort();
    all
}
