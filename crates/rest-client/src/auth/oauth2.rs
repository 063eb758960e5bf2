//! OAuth2: the client credentials grant, and token exchange (RFC 8693).

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use sastrugi_spec::{ErrorKind, Result};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::token::{Token, TokenCache};
use super::{Auth, AuthRequest, Refusal, Secret, TokenType};
use crate::routes::{below, encode, parse_url};
use crate::transport::{Call, Effect, Transport, header_name, header_value};

enum Grant {
    ClientCredentials { id: Option<String>, secret: Secret },
    Exchange { subject: Secret, kind: TokenType },
}

/// Obtains access tokens from a token endpoint, and renews them before they expire and after a 401.
///
/// All callers share one token, and one request for the next. Secrets go in the form, never in a `Basic` header.
///
/// ```
/// use sastrugi_rest_client::RestCatalog;
/// use sastrugi_rest_client::auth::OAuth2;
/// # use sastrugi_testkit::rest::StandIn;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let server = StandIn::builder().client("etl", "hunter2").start().await;
/// let auth = OAuth2::client_credentials("etl", "hunter2").scope("PRINCIPAL_ROLE:ALL");
/// let catalog = RestCatalog::builder(server.uri()).auth(auth).connect().await?;
/// assert!(!format!("{catalog:?}").contains("hunter2"));
/// # Ok(()) }
/// ```
#[must_use]
pub struct OAuth2 {
    grant: Grant,
    actor: Option<Arc<dyn Auth>>,
    endpoint: Option<String>,
    parameters: BTreeMap<String, String>,
    headers: Vec<(String, String)>,
    tokens: TokenCache,
}

#[derive(Deserialize)]
struct TokenReply {
    access_token: String,
    /// Some providers send the number as a string.
    #[serde(default)]
    expires_in: Json,
}

impl OAuth2 {
    /// The client credentials grant.
    pub fn client_credentials(id: impl Into<String>, secret: impl Into<Secret>) -> Self {
        Self::new(Grant::ClientCredentials { id: Some(id.into()).filter(|id| !id.is_empty()), secret: secret.into() })
    }

    /// The client credentials grant with no `client_id`, for servers where the secret says who the client is.
    pub fn client_secret(secret: impl Into<Secret>) -> Self {
        Self::client_credentials("", secret)
    }

    /// Exchanges a token that identifies someone for an access token.
    pub fn token_exchange(subject: impl Into<Secret>, kind: TokenType) -> Self {
        Self::new(Grant::Exchange { subject: subject.into(), kind })
    }

    fn new(grant: Grant) -> Self {
        let parameters = BTreeMap::from([("scope".to_owned(), "catalog".to_owned())]);
        Self { grant, actor: None, endpoint: None, parameters, headers: Vec::new(), tokens: TokenCache::default() }
    }

    /// Authorises token requests as `actor`. In an exchange, its bearer token is also the `actor_token`.
    pub fn actor(self, actor: impl Auth) -> Self {
        Self { actor: Some(Arc::new(actor)), ..self }
    }

    /// Sets the token endpoint: a URL, or a path below the catalog's. The default is `v1/oauth/tokens`.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets the scope. The default is `catalog`, and an empty one is not sent.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        self.parameter("scope", scope)
    }

    /// Adds a field to the form of token requests, such as `audience` or `resource`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Adds a header to token requests.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Uses `token` until the server refuses it.
    pub(super) fn starting_with(self, token: &str) -> Self {
        self.tokens.set(Token::new(token.into(), Instant::now(), None));
        self
    }

    async fn renew(&self, transport: &Arc<Transport>, current: Option<SecretString>) -> Result<Token> {
        let granted = self.request(transport, &self.grant).await;
        match (granted, &self.grant, current) {
            // The subject's token may have expired before the one that it was exchanged for.
            (Err(error), Grant::Exchange { .. }, Some(current)) if error.kind() == ErrorKind::Unauthorized => {
                let grant = Grant::Exchange { subject: current.expose_secret().into(), kind: TokenType::AccessToken };
                self.request(transport, &grant).await
            }
            (granted, ..) => granted,
        }
    }

    async fn request(&self, transport: &Arc<Transport>, grant: &Grant) -> Result<Token> {
        let actor = self.actor_token(transport).await?;
        let refusal = match self.request_as(transport, grant, actor.clone()).await {
            Err(error) if error.kind() == ErrorKind::Unauthorized => error,
            outcome => return outcome,
        };
        // A 401 has the actor renew its token, but the form still held the old one.
        match (actor, self.actor_token(transport).await?) {
            (Some(old), Some(new)) if old.expose_secret() != new.expose_secret() => {
                self.request_as(transport, grant, Some(new)).await
            }
            _ => Err(refusal),
        }
    }

    async fn request_as(
        &self,
        transport: &Arc<Transport>,
        grant: &Grant,
        actor: Option<SecretString>,
    ) -> Result<Token> {
        let call = self.with_form(self.token_call(transport)?, grant, actor).await?;
        let asked_at = Instant::now();
        let reply = transport.send(&call, self.actor.as_deref()).await.map_err(|failure| match failure.status {
            Some(400) => failure.error.with_kind(ErrorKind::Unauthorized),
            _ => failure.error,
        })?;
        let TokenReply { access_token, expires_in } = reply.json().await?;
        if access_token.is_empty() {
            return Err(reply.unusable("the access token is empty"));
        }
        let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok()).filter(|life| *life > 0.0);
        Ok(Token::new(access_token.into(), asked_at, seconds.and_then(|life| Duration::try_from_secs_f64(life).ok())))
    }

    fn token_call(&self, transport: &Transport) -> Result<Call> {
        let url = match self.endpoint.as_deref().unwrap_or("v1/oauth/tokens") {
            url if url.contains("://") => parse_url("oauth2-server-uri", url)?,
            path => below(transport.base(), path),
        };
        let mut call = Call::new(Method::POST, url, Effect::None);
        for (name, value) in &self.headers {
            call.headers.append(header_name(name)?, header_value(name, value)?);
        }
        Ok(call)
    }

    async fn with_form(&self, mut call: Call, grant: &Grant, actor: Option<SecretString>) -> Result<Call> {
        let (mut plain, mut secret) = (Vec::new(), Vec::new());
        match grant {
            Grant::ClientCredentials { id, secret: client_secret } => {
                plain.push(("grant_type", "client_credentials"));
                plain.extend(id.as_deref().map(|id| ("client_id", id)));
                secret.push(("client_secret", client_secret.get().await?));
            }
            Grant::Exchange { subject, kind } => {
                plain.push(("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"));
                plain.push(("subject_token_type", kind.urn()));
                secret.push(("subject_token", subject.get().await?));
                if let Some(token) = actor {
                    plain.push(("actor_token_type", TokenType::AccessToken.urn()));
                    secret.push(("actor_token", token));
                }
            }
        }
        let extra = self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let fields = plain.into_iter().chain(extra.filter(|(_, value)| !value.is_empty()));
        let fields = fields.chain(secret.iter().map(|(name, value)| (*name, value.expose_secret())));
        let form: Vec<String> = fields.map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
        call.secrets = secret.into_iter().map(|(_, value)| value).collect();
        Ok(call.with_body("application/x-www-form-urlencoded", form.join("&")))
    }

    async fn actor_token(&self, transport: &Arc<Transport>) -> Result<Option<SecretString>> {
        let Some(actor) = &self.actor else { return Ok(None) };
        let call = self.token_call(transport)?;
        let mut request = AuthRequest::of(&call, call.url.clone(), Default::default(), transport);
        actor.authorize(&mut request).await?;
        Ok(request.bearer().map(Into::into))
    }
}

#[async_trait]
impl Auth for OAuth2 {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        let transport = Arc::clone(request.transport()?);
        let token = self.tokens.get(|current| self.renew(&transport, current)).await;
        request.set_bearer(token.map_err(|error| error.context("cannot get an access token"))?.expose_secret())
    }

    fn refused(&self, request: &AuthRequest) -> Refusal {
        self.tokens.forget(request.bearer().unwrap_or_default());
        Refusal::Renewable
    }
}

impl fmt::Debug for OAuth2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth2").field("scope", &self.parameters.get("scope")).finish_non_exhaustive()
    }
}
