//! A stand-in for Snowflake's Horizon catalog, in front of any REST catalog on 127.0.0.1.
//!
//! It verifies key-pair JWTs, and shows what Snowflake documents and users have recorded of the service: tokens that
//! expire, credentials only on request and without the right to delete, 429 on bursts, refused locations and staged
//! creates, and both refusals of a commit that follows another too soon. It is no proof of what the service does.

mod files;
mod identity;
mod refusals;
mod server;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use server::Server;
use tempfile::TempDir;

use crate::keys::{TestKey, write_key_file};
use crate::rest::{Access, Listener, StandIn};

/// The account, as a JWT must name it.
pub const ACCOUNT: &str = "MYORG-MYACCOUNT";
/// The one user.
pub const USER: &str = "ETL";
/// The user's one role, which is its default.
pub const ROLE: &str = "LOADER";
/// The one database. It starts with the schema `PUBLIC`.
pub const DATABASE: &str = "ANALYTICS";
/// The user's programmatic access token.
pub const ACCESS_TOKEN: &str = "programmatic-access-token";
/// An external OAuth token of the user.
pub const OAUTH_TOKEN: &str = "external-oauth-token";

/// Sets up a [`HorizonStandIn`].
#[derive(Debug)]
#[must_use]
pub struct HorizonBuilder {
    upstream: Option<String>,
    token_life: Duration,
    credential_life: Duration,
    commit_window: Duration,
    burst: usize,
}

impl HorizonBuilder {
    /// Stands in front of the catalog at this origin, which must ask for no credential and have no prefix. By default
    /// it is a [`StandIn`] with tables in its own S3.
    pub fn upstream(self, origin: &str) -> Self {
        Self { upstream: Some(origin.trim_end_matches('/').to_owned()), ..self }
    }

    /// Sets how long an access token lasts. The default is an hour.
    pub fn token_life(self, token_life: Duration) -> Self {
        Self { token_life, ..self }
    }

    /// Sets how long vended credentials are said to last. The default is 19 minutes, as in the recording.
    pub fn credential_life(self, credential_life: Duration) -> Self {
        Self { credential_life, ..self }
    }

    /// Sets how soon after a change to a table its next commit is refused. The default is half a second.
    pub fn commit_window(self, commit_window: Duration) -> Self {
        Self { commit_window, ..self }
    }

    /// Sets how many table loads it takes within a second. The default is 16.
    pub fn burst(self, burst: usize) -> Self {
        Self { burst, ..self }
    }

    /// Starts the server, which knows the user by the [shared](TestKey::shared) key.
    pub async fn start(self) -> HorizonStandIn {
        let own = match self.upstream {
            Some(_) => None,
            None => Some(StandIn::builder().access(Access::VendedS3).start().await),
        };
        let upstream = self.upstream.clone().or_else(|| Some(own.as_ref()?.origin().to_owned())).unwrap();
        let server = Arc::new(Server::new(self, upstream.clone(), TestKey::shared().public.clone()));
        let schema = server.client.post(format!("{upstream}/v1/namespaces"));
        let status = schema.json(&json!({ "namespace": ["PUBLIC"], "properties": {} })).send().await.unwrap().status();
        assert!(status == 200 || status == 409, "the upstream catalog answered {status}");

        let (serving, folder) = (server.clone(), tempfile::tempdir().unwrap());
        let listener = Listener::start(move |request| {
            let server = serving.clone();
            async move { server.serve(request).await }
        });
        HorizonStandIn {
            listener: listener.await,
            key_file: write_key_file(folder.path()),
            _folder: folder,
            server,
            own,
        }
    }
}

/// Horizon, for the account, user, role and database that this module's constants name.
#[derive(Debug)]
pub struct HorizonStandIn {
    listener: Listener,
    server: Arc<Server>,
    key_file: PathBuf,
    _folder: TempDir,
    own: Option<StandIn>,
}

impl HorizonStandIn {
    /// Starts to set one up.
    pub fn builder() -> HorizonBuilder {
        HorizonBuilder {
            upstream: None,
            token_life: Duration::from_secs(3600),
            credential_life: Duration::from_secs(19 * 60),
            commit_window: Duration::from_millis(500),
            burst: 16,
        }
    }

    /// The file of the user's private key.
    pub fn key_file(&self) -> &Path {
        &self.key_file
    }

    /// The catalog behind it, unless that is another server.
    pub fn upstream(&self) -> &StandIn {
        self.own.as_ref().expect("the upstream catalog is another server")
    }

    /// Makes every access token that it has issued invalid.
    pub fn revoke_tokens(&self) {
        self.server.identities.revoke();
    }

    /// How many requests it has refused for this reason, which is one of `token`, `burst`, `quick commit 409`,
    /// `quick commit 500`, `unsupported` and `delete`.
    pub fn refused(&self, reason: &str) -> usize {
        self.refusals().iter().filter(|refusal| **refusal == reason).count()
    }

    /// The reason for each refusal so far.
    pub fn refusals(&self) -> Vec<&'static str> {
        self.server.refusals.lock().unwrap().clone()
    }
}

impl Deref for HorizonStandIn {
    type Target = Listener;

    fn deref(&self) -> &Listener {
        &self.listener
    }
}
