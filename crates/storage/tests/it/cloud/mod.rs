//! Every storage here has a loopback endpoint, a credential and an environment of its own.

mod azure;
mod credentials;
mod destinations;
mod faults;
mod hosts;
mod keys;
mod s3;
mod server;
mod vending;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sastrugi_spec::Result;
use sastrugi_storage::{CredentialSource, Storage, StorageCredential};

use self::server::Server;

const PART: usize = 8 << 20;
const AZURE: &str = "abfss://lake@acct.dfs.core.windows.net";
const FOLDERS: [&str; 3] = ["s3://lake", "gs://lake", AZURE];

/// A storage that knows where the server is, for a catalog to give credentials to.
fn pointed_at(server: &Server) -> Storage {
    let endpoints = ["s3.endpoint", "gcs.service.host", "adls.endpoint"].map(|name| (name, server.url()));
    Storage::from_properties(endpoints).with_environment([("AWS_EC2_METADATA_DISABLED", "true")])
}

/// A storage with a credential of its own for each cloud.
fn storage(server: &Server) -> Storage {
    pointed_at(server).with_properties([
        ("s3.access-key-id", "own-key"),
        ("s3.secret-access-key", "own-secret"),
        ("gcs.oauth2.token", "own-token"),
        ("adls.sas-token.acct.dfs.core.windows.net", "sv=1&sig=own-sas"),
    ])
}

/// A credential for every cloud, which the server sees as `name`.
fn vended(prefix: &str, name: &str) -> StorageCredential {
    StorageCredential::new(prefix, vended_properties(name))
}

fn vended_properties(name: &str) -> Vec<(&'static str, String)> {
    vec![
        ("s3.access-key-id", name.to_owned()),
        ("s3.secret-access-key", "hidden-secret".to_owned()),
        ("s3.session-token", "hidden-token".to_owned()),
        ("gcs.oauth2.token", name.to_owned()),
        ("adls.sas-token.acct.dfs.core.windows.net", format!("sv=1&sig={name}")),
    ]
}

/// Gives the answer that it was last told to, and counts how often it is asked.
#[derive(Debug)]
struct Source {
    answer: Mutex<Result<Vec<StorageCredential>>>,
    calls: AtomicUsize,
}

impl Source {
    fn new(answer: Result<Vec<StorageCredential>>) -> Arc<Self> {
        Arc::new(Self { answer: Mutex::new(answer), calls: 0.into() })
    }

    fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }
}

#[async_trait]
impl CredentialSource for Source {
    async fn credentials(&self) -> Result<Vec<StorageCredential>> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        tokio::task::yield_now().await;
        self.answer.lock().unwrap().clone()
    }
}

/// Bytes in which a piece out of place shows.
fn patterned(length: usize) -> bytes::Bytes {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes.into()
}
