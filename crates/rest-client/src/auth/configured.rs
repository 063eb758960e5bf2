//! Choosing an [`Auth`] from settings.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use reqwest::Url;
use sastrugi_spec::{Error, Result};

use super::{Auth, AuthRequest, AwsCredentials, Bearer, OAuth2, Refusal, SigV4, TokenType};
use crate::properties::Properties;

#[derive(Clone, Copy)]
enum Kind {
    None,
    OAuth2,
    SigV4,
}

/// Only the user's own settings may be given: a server must not choose where a secret is sent.
pub(crate) fn from_settings(settings: &Properties, base: &Url) -> Result<Option<Arc<dyn Auth>>> {
    let kinds = [("none", Kind::None), ("oauth2", Kind::OAuth2), ("sigv4", Kind::SigV4)];
    let implied = if settings.flag("rest.sigv4-enabled")? == Some(true) { Kind::SigV4 } else { Kind::OAuth2 };
    Ok(match settings.choice("rest.auth.type", &kinds)?.unwrap_or(implied) {
        Kind::None => None,
        Kind::SigV4 => Some(Arc::new(sigv4(settings, base)?)),
        Kind::OAuth2 => {
            let own = bearer_or_client(settings);
            exchange(settings, settings, own.as_ref()).or(own)
        }
    })
}

/// The identity for a table's own requests, if the table came with a token.
pub(crate) fn for_table(
    config: &Properties,
    settings: &Properties,
    session: Option<&Arc<dyn Auth>>,
) -> Option<Arc<dyn Auth>> {
    let token = config.get("token").map(|token| Arc::new(Bearer::new(token)) as _);
    let table = token.or_else(|| exchange(config, settings, session))?;
    Some(match session {
        Some(session) => Arc::new(UntilRefused { table, session: Arc::clone(session), spent: AtomicBool::new(false) }),
        None => table,
    })
}

/// Applies the settings that all token requests share.
pub(crate) fn with_token_settings(mut auth: OAuth2, settings: &Properties, actor: Option<&Arc<dyn Auth>>) -> OAuth2 {
    if let Some(endpoint) = settings.get("oauth2-server-uri") {
        auth = auth.endpoint(endpoint);
    }
    if let Some(actor) = actor {
        auth = auth.actor(Arc::clone(actor));
    }
    let given = ["scope", "audience", "resource"].into_iter().filter_map(|name| Some((name, settings.0.get(name)?)));
    given.fold(auth, |auth, (name, value)| auth.parameter(name, value))
}

fn bearer_or_client(settings: &Properties) -> Option<Arc<dyn Auth>> {
    let token = settings.get("token");
    let Some(credential) = settings.get("credential") else { return Some(Arc::new(Bearer::new(token?))) };
    let (id, secret) = credential.split_once(':').unwrap_or(("", credential));
    let auth = with_token_settings(OAuth2::client_credentials(id, secret), settings, None);
    Some(Arc::new(token.into_iter().fold(auth, OAuth2::starting_with)))
}

fn exchange(tokens: &Properties, settings: &Properties, actor: Option<&Arc<dyn Auth>>) -> Option<Arc<dyn Auth>> {
    let (subject, kind) = TokenType::ALL.into_iter().find_map(|kind| Some((tokens.get(kind.urn())?, kind)))?;
    Some(Arc::new(with_token_settings(OAuth2::token_exchange(subject, kind), settings, actor)))
}

fn sigv4(settings: &Properties, base: &Url) -> Result<SigV4> {
    let in_host = match base.host_str().unwrap_or_default().split('.').collect::<Vec<_>>()[..] {
        [service @ ("glue" | "s3tables"), region, "amazonaws", ..] => Some((service, region)),
        _ => None,
    };
    let service = settings.get("rest.signing-name").or(in_host.map(|it| it.0)).unwrap_or("execute-api");
    let region = (settings.get("rest.signing-region").or(in_host.map(|it| it.1)).or(settings.get("client.region")))
        .map(str::to_owned)
        .or_else(|| variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")))
        .ok_or_else(|| Error::invalid("SigV4 needs a region: set rest.signing-region or AWS_REGION"))?;

    // The parts of a key all come from one place.
    let in_settings = |group| {
        let parts = ["access-key-id", "secret-access-key", "session-token"];
        key(parts.map(|part| settings.get(&format!("{group}.{part}")).map(str::to_owned)))
    };
    let key = (in_settings("rest").or_else(|| in_settings("client")))
        .or_else(|| key(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable)))
        .ok_or_else(|| {
            Error::invalid("SigV4 needs a key: set rest.access-key-id and rest.secret-access-key, or AWS's variables")
        })?;
    Ok(SigV4::new(service, region, key))
}

fn key([id, secret, token]: [Option<String>; 3]) -> Option<AwsCredentials> {
    Some(token.iter().fold(AwsCredentials::new(&id?, &secret?), |key, token| key.with_session_token(token)))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A table's token cannot be renewed, so once it has expired the identity that loaded the table takes over.
#[derive(Debug)]
struct UntilRefused {
    table: Arc<dyn Auth>,
    session: Arc<dyn Auth>,
    spent: AtomicBool,
}

#[async_trait]
impl Auth for UntilRefused {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        let current = if self.spent.load(Ordering::Relaxed) { &self.session } else { &self.table };
        current.authorize(request).await
    }

    fn refused(&self, request: &AuthRequest) -> Refusal {
        self.spent.store(true, Ordering::Relaxed);
        self.session.refused(request);
        Refusal::Renewable
    }
}
