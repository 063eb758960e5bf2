//! Finding the user's default role, since Horizon issues no token without one.
//!
//! This is one request of the SQL API. The REST client makes it, so that Horizon needs neither the SQL client nor Arrow.

use std::collections::BTreeMap;

use async_trait::async_trait;
use sastrugi_rest_client::auth::{Auth, AuthRequest};
use sastrugi_rest_client::internal::post_json;
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::config::{Config, TOKEN_TYPE_HEADER, missing};
use crate::dialect::Identifier;

pub(super) async fn ask(config: &Config, properties: BTreeMap<String, String>) -> Result<Identifier> {
    let failed = |error: Error| error.context(format_args!("{}; and the user's default is not known", missing("role")));
    let (url, body) = (format!("{}/api/v2/statements", config.url()), json!({ "statement": "SELECT CURRENT_ROLE()" }));
    let answer = post_json(properties, &url, &SqlApi(config.clone()), &body).await.map_err(failed)?;
    match answer["data"][0][0].as_str() {
        Some(role) => Identifier::exact(role),
        None if answer["data"].is_array() => Err(Error::invalid("the user has none")),
        None => Err(Error::new(ErrorKind::Unavailable, "the SQL API gave no result in time")),
    }
    .map_err(failed)
}

#[derive(Debug)]
struct SqlApi(Config);

#[async_trait]
impl Auth for SqlApi {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        let (token, token_type) = self.0.api_token()?;
        request.set_header(TOKEN_TYPE_HEADER, token_type)?;
        request.set_header("authorization", &format!("Bearer {}", token.expose_secret()))
    }
}
