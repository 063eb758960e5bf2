//! Asking another API on a catalog's host, under the catalog's settings for proxies, certificates, retries and limits.

use std::collections::BTreeMap;

use reqwest::Method;
use sastrugi_spec::Result;
use serde_json::Value as Json;

use crate::auth::Auth;
use crate::properties::Properties;
use crate::routes::parse_url;
use crate::transport::{Call, Effect, Transport, http_client};

/// Posts a question, of which a second copy does no harm, and gives the answer.
pub async fn post_json(settings: BTreeMap<String, String>, url: &str, auth: &dyn Auth, body: &Json) -> Result<Json> {
    let (settings, url) = (Properties(settings).with_headers_folded(), parse_url("uri", url)?);
    let transport = Transport::new(http_client(None, &settings).await?, url.clone(), &settings, &settings)?;
    let call = Call::new(Method::POST, url, Effect::None).with_body("application/json", body.to_string());
    transport.send(&call, Some(auth)).await?.json().await
}
