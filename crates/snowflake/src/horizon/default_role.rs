//! Finding the user's default role, since Horizon issues no token without one.
//!
//! This is one request of the SQL API, made here so that Horizon needs neither the SQL client nor Arrow.

use std::time::Duration;

use sastrugi_rest_client::reqwest_0_13::{Client, redirect};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::compute;
use secrecy::ExposeSecret;
use serde_json::{Value as Json, json};

use crate::config::{Config, Credential, missing};
use crate::dialect::Identifier;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) async fn ask(config: &Config) -> Result<Identifier> {
    let failed = |error: Error| error.context(format_args!("{}; and the user's default is not known", missing("role")));
    current_role(config).await.map_err(failed)
}

async fn current_role(config: &Config) -> Result<Identifier> {
    let (token, kind) = match config.credential() {
        Credential::AccessToken(token) => (token.clone(), "PROGRAMMATIC_ACCESS_TOKEN"),
        _ => (config.jwt()?, "KEYPAIR_JWT"),
    };
    let unavailable = |error| Error::new(ErrorKind::Unavailable, "cannot reach the SQL API").with_source(error);
    let builder = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
    let client = compute(move || builder.build().map_err(unavailable)).await?;
    let request = client
        .post(format!("{}/api/v2/statements", config.url()))
        .bearer_auth(token.expose_secret())
        .header("X-Snowflake-Authorization-Token-Type", kind)
        .header("Accept", "application/json")
        .header("User-Agent", concat!("sastrugi/", env!("CARGO_PKG_VERSION")))
        .json(&json!({ "statement": "SELECT CURRENT_ROLE()" }));
    let reply = request.send().await.map_err(unavailable)?;
    let status = reply.status();
    let body: Json = reply.json().await.unwrap_or_default();
    match body["data"][0][0].as_str() {
        Some(role) if status == 200 => Identifier::exact(role),
        _ => {
            let said = body["message"].as_str().unwrap_or("no role").replace(token.expose_secret(), "[redacted]");
            let kind = match status.as_u16() {
                401 | 403 => ErrorKind::Unauthorized,
                429 | 500.. => ErrorKind::Unavailable,
                _ => ErrorKind::InvalidInput,
            };
            Err(Error::new(kind, format_args!("the SQL API answered {status}: {said:.500}")))
        }
    }
}
