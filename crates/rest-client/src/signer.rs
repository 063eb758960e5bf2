//! Having the catalog sign requests to storage.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use sastrugi_catalog::TableName;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::{RemoteSigner, SignRequest, SignedRequest};
use serde::Deserialize;
use serde_json::json;

use crate::access::SigningConfig;
use crate::auth::Bearer;
use crate::operation::Operation;
use crate::properties::Properties;
use crate::routes::{Target, below, parse_url};
use crate::session::Session;
use crate::transport::{header_name, header_value};

/// Where signers were before the protocol had an operation for it.
const OLD_ENDPOINT: &str = "v1/aws/s3/sign";

#[derive(Debug)]
pub(crate) struct Signer {
    session: Session,
    name: TableName,
    /// `None` for the table's own `sign` route.
    endpoint: Option<Url>,
    headers: HeaderMap,
    properties: Properties,
}

#[derive(Deserialize)]
struct Signed {
    uri: String,
    headers: BTreeMap<String, Vec<String>>,
}

impl Signer {
    pub(crate) fn new(
        session: &Session,
        name: &TableName,
        settings: &Properties,
        table_token: Option<&str>,
        config: SigningConfig,
    ) -> Result<Self> {
        let transport = &session.server.transport;
        let base = settings.first_of(&["signer.uri", "s3.signer.uri"]).map(|uri| parse_url("signer.uri", uri));
        let endpoint = match (base.transpose()?, settings.first_of(&["signer.endpoint", "s3.signer.endpoint"])) {
            (_, Some(url)) if url.contains("://") => Some(parse_url("signer.endpoint", url)?),
            (None, None) => None,
            (base, path) => Some(below(base.as_ref().unwrap_or(transport.base()), path.unwrap_or(OLD_ENDPOINT))),
        };
        let mut headers = HeaderMap::new();
        for (name, values) in config.headers.iter().flatten() {
            for value in values {
                headers.append(header_name(name)?, header_value(name, value)?);
            }
        }
        let mut session = session.clone();
        if headers.contains_key(AUTHORIZATION) {
            session.auth = None;
        } else if endpoint.as_ref().is_some_and(|endpoint| !transport.trusts(endpoint)) {
            // The server may send its own token where it likes, but not the user's.
            session.auth = table_token.map(|token| Arc::new(Bearer::new(token)) as _);
        }
        Ok(Self { session, name: name.clone(), endpoint, headers, properties: config.properties })
    }

    fn ensure_client_may_call(&self, endpoint: &Url) -> Result<()> {
        let transport = &self.session.server.transport;
        if transport.trusts(endpoint) || !transport.has_users_client() {
            return Ok(());
        }
        let origin = endpoint.origin().ascii_serialization();
        let message =
            format!("the catalog's signer is at {origin}, which would get what your HTTP client adds to requests");
        Err(Error::new(ErrorKind::Unauthorized, message).with_hint("to allow that, add it to rest.trusted-origins"))
    }
}

#[async_trait]
impl RemoteSigner for Signer {
    async fn sign(&self, request: &SignRequest) -> Result<SignedRequest> {
        // `provider` is left out for S3, since older signers refuse fields that they do not know.
        let mut body = json!({
            "region": request.region(),
            "method": request.method(),
            "uri": request.uri(),
            "headers": request.headers(),
        });
        if request.provider() != "s3" {
            body["provider"] = json!(request.provider());
        }
        if let Some(text) = request.body() {
            body["body"] = json!(text);
        }
        if !self.properties.0.is_empty() {
            body["properties"] = json!(self.properties.0);
        }

        let mut sign = self.session.request(Operation::SIGN_REQUEST, Target::Object(&self.name))?.json(&body)?;
        if let Some(endpoint) = &self.endpoint {
            self.ensure_client_may_call(endpoint)?;
            sign.call.url = endpoint.clone();
        }
        sign.call.headers.extend(self.headers.clone());
        let keys = request.headers().iter().filter(|(name, _)| name.to_ascii_lowercase().ends_with("customer-key"));
        sign.call.secrets = keys.flat_map(|(_, values)| values).map(|key| key.as_str().into()).collect();

        let reply = sign.send().await.map_err(|error| match error.kind() {
            // A reader would take this for a missing file.
            ErrorKind::NotFound => error.with_kind(ErrorKind::Unauthorized),
            _ => error,
        });
        let signed: Signed =
            reply.map_err(|error| error.context("the catalog did not sign the request"))?.json().await?;
        Ok(SignedRequest::new(signed.uri, signed.headers))
    }
}
