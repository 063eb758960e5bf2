//! Google Cloud Storage.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use object_store::ObjectStore;
use object_store::client::HttpRequest;
use object_store::gcp::GoogleCloudStorageBuilder;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::endpoint::{Endpoint, Holder, in_path};
use super::gateway::{BUCKET, ENDPOINT, Gateway};
use super::settings::{Layer, Origin, Settings};
use super::tokens::{no_token, token_retries};
use super::transport::Transport;
use super::{Anonymous, Authorizer, Route, Service};
use crate::failure::{from_store, own_cause};

const HOST: &str = "storage.googleapis.com";

pub(super) struct Gcs;

impl Service for Gcs {
    fn store(&self, settings: &Settings<'_>, gateway: Gateway) -> Result<Arc<dyn ObjectStore>> {
        // Writing without the key that was asked for would leave the data less protected than its owner believes.
        if settings.get(&["gcs.encryption-key", "gcs.decryption-key"]).is_some() {
            return Err(Error::unsupported("a customer's key on Google Cloud Storage (`gcs.encryption-key`)"));
        }
        let builder = GoogleCloudStorageBuilder::new().with_base_url(ENDPOINT).with_bucket_name(BUCKET);
        let builder = builder.with_skip_signature(true).with_bearer_token("").with_retry(gateway.retry());
        Ok(Arc::new(builder.with_http_connector(gateway).build().map_err(from_store)?))
    }

    fn route(&self, settings: &Settings<'_>) -> Result<Option<Route>> {
        let Some((identity, kind, origin, expires_at_ms)) = find_identity(settings)? else { return Ok(None) };
        let endpoint = Endpoint {
            property: "gcs.service.host",
            given_in: &|layer| layer.get(&["gcs.service.host"]).map(str::to_owned),
            is_clouds_host: &|host| host == HOST,
        };
        let given = endpoint.choose(settings, Holder::of(origin, identity.is_none()))?;
        let url = given.map_or_else(|| endpoint.parse(HOST), Ok)?;
        let payer = settings.layers().find_map(|layer| layer.secret(&["gcs.user-project"]).transpose()).transpose()?;
        let authorizer: Box<dyn Authorizer> = match identity {
            Some(identity) => Box::new(Bearer { identity, payer: payer.map(str::to_owned) }),
            None => Box::new(Anonymous),
        };
        Ok(Some(Route { bucket_url: in_path(&url, &settings.address.bucket), authorizer, kind, origin, expires_at_ms }))
    }

    fn advice(&self) -> &'static str {
        "set `gcs.oauth2.token` or GOOGLE_APPLICATION_CREDENTIALS, `gcs.no-auth=true` for a public bucket, or \
         `storage.instance-credentials=true` for this machine's service account"
    }
}

#[derive(Clone)]
enum Identity {
    Token(String),
    /// The file of a service account or of a user's login.
    File(String),
    /// The JSON text of a service account's key.
    Key(String),
    Instance,
}

type Found = (Option<Identity>, &'static str, Origin, Option<i64>);

fn find_identity(settings: &Settings<'_>) -> Result<Option<Found>> {
    if let Some(found) = settings.layers().find_map(|layer| in_layer(layer).transpose()) {
        return found.map(Some);
    }
    let home = settings.variable("HOME").map(|home| Path::new(home).join(".config"));
    let folder = settings.variable("APPDATA").map(Into::into).or(home);
    let login = folder.map(|folder| folder.join("gcloud").join("application_default_credentials.json"));
    Ok(match login.filter(|file| file.is_file()) {
        Some(file) => {
            let identity = Identity::File(file.display().to_string());
            Some((Some(identity), "a token of the gcloud login", Origin::Environment, None))
        }
        None if settings.may_ask_instance()? => {
            Some((Some(Identity::Instance), "a token of the instance's service account", Origin::Environment, None))
        }
        None => None,
    })
}

fn in_layer(layer: Layer<'_>) -> Result<Option<Found>> {
    let own = |name| layer.get(&[name]).filter(|_| !layer.origin.is_catalog()).map(str::to_owned);
    let (identity, kind) = if layer.flag(&["gcs.no-auth"])? == Some(true) {
        (None, "no credential, as asked by `gcs.no-auth`")
    } else if let Some(token) = layer.secret(&["gcs.oauth2.token"])? {
        (Some(Identity::Token(token.to_owned())), "an OAuth2 token")
    } else if let Some(key) = own("gcs.credentials-json") {
        (Some(Identity::Key(key)), "a token of the service account")
    } else if let Some(file) = own("gcs.credentials-file") {
        (Some(Identity::File(file)), "a token of the credentials file")
    } else {
        return Ok(None);
    };
    Ok(Some((identity, kind, layer.origin, layer.expiry(&["gcs.oauth2.token-expires-at"]))))
}

struct Bearer {
    identity: Identity,
    /// The project that pays for a requester-pays bucket.
    payer: Option<String>,
}

impl Bearer {
    async fn token(&self, transport: &Transport) -> Result<String> {
        let builder = GoogleCloudStorageBuilder::new().with_bucket_name(BUCKET).with_retry(token_retries());
        let remote = |builder: GoogleCloudStorageBuilder| builder.with_http_connector(transport.network.clone());
        let (name, builder) = match &self.identity {
            Identity::Token(token) => return Ok(token.clone()),
            Identity::File(file) => (file.as_str(), remote(builder).with_application_credentials(file)),
            Identity::Key(json) => (json.as_str(), remote(builder).with_service_account_key(json)),
            Identity::Instance => ("", builder),
        };
        // The parser's own message can quote the key.
        let unusable = |error| {
            let message = "the Google credentials cannot be read as a service account's key or a user's login";
            own_cause(&error).unwrap_or_else(|| Error::new(ErrorKind::Unauthorized, message))
        };
        let make = move || Ok(Arc::clone(builder.build().map_err(unusable)?.credentials()));
        let key = [transport.network.key(), vec!["gcs".to_owned(), name.to_owned()]].concat();
        let source = transport.connections.shared(key, make).await?;
        Ok(source.get_credential().await.map_err(no_token)?.bearer.clone())
    }
}

#[async_trait]
impl Authorizer for Bearer {
    async fn authorize(&self, request: &mut HttpRequest, transport: &Transport) -> Result<()> {
        let header = |text: &str| HeaderValue::try_from(text).map_err(|_| Error::invalid("the token cannot be sent"));
        let mut token = header(&format!("Bearer {}", self.token(transport).await?))?;
        token.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, token);
        if let Some(project) = &self.payer {
            request.headers_mut().insert("x-goog-user-project", header(project)?);
        }
        Ok(())
    }
}
