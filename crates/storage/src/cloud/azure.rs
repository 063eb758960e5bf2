//! Azure Blob Storage and Data Lake Storage, both through the blob service.
//!
//! An Azure location names its own host. So each credential is tied to the account that it was given for, and only
//! Microsoft's own hosts get a token that would work for any account.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::azure::{
    AzureAccessKey, AzureAuthorizer, AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder, split_sas,
};
use object_store::client::HttpRequest;
use sastrugi_spec::{Error, Result};

use super::address::Account;
use super::connections::{Connections, no_token, token_retries};
use super::gateway::{BUCKET, ENDPOINT, Gateway};
use super::settings::{Layer, Origin, Settings, endpoint, in_path};
use super::{Anonymous, Authorizer, Route, Service};
use crate::failure::from_store;

const MICROSOFT_SUFFIXES: [&str; 2] = [Account::PUBLIC_SUFFIX, "fabric.microsoft.com"];

pub(super) struct Azure;

impl Service for Azure {
    fn store(&self, _: &Settings<'_>, gateway: Gateway) -> Result<Arc<dyn ObjectStore>> {
        let builder = MicrosoftAzureBuilder::new().with_endpoint(ENDPOINT.to_owned()).with_account("account");
        let builder = builder.with_container_name(BUCKET).with_skip_signature(true).with_bearer_token_authorization("");
        Ok(Arc::new(builder.with_retry(gateway.retry()).with_http_connector(gateway).build().map_err(from_store)?))
    }

    fn route(&self, settings: &Settings<'_>) -> Result<Option<Route>> {
        let unnamed = || Error::invalid("the location names no storage account, so set `adls.account-name`");
        let account = settings.address.account.clone().or_else(|| settings.layers().find_map(account_of));
        let account = account.ok_or_else(unnamed)?;
        let Some((identity, kind, origin, expires_at_ms)) = find_identity(settings, &account)? else { return Ok(None) };
        let given = settings.layers_that_may_direct(origin).find_map(|layer| endpoint_in(layer, &account));
        let url = endpoint("adls.endpoint", &given.unwrap_or_else(|| host(&account, "blob")))?;
        let authorizer: Box<dyn Authorizer> = match identity {
            Some(identity) => Box::new(Signed { identity, account: account.name }),
            None => Box::new(Anonymous),
        };
        Ok(Some(Route { bucket_url: in_path(&url, &settings.address.bucket), authorizer, kind, origin, expires_at_ms }))
    }

    fn advice(&self) -> &'static str {
        "set `adls.sas-token.<host>`, `adls.account-name` with `adls.account-key` or `adls.sas-token`, or a service \
         principal; an account outside core.windows.net must be named in `adls.account-host`"
    }
}

fn host(account: &Account, service: &str) -> String {
    format!("{}.{service}.{}", account.name, account.suffix)
}

/// The names under which `property` is given for one account. A bare account name means the public cloud.
fn scoped(property: &str, account: &Account) -> Vec<String> {
    let bare = (account.suffix == Account::PUBLIC_SUFFIX).then(|| account.name.clone());
    let hosts = [host(account, "dfs"), host(account, "blob")].into_iter().chain(bare);
    hosts.map(|host| format!("{property}.{host}")).collect()
}

/// A field of the layer's `adls.connection-string`.
fn connection_field<'a>(layer: Layer<'a>, name: &str) -> Option<&'a str> {
    let mut fields = layer.get(&["adls.connection-string"])?.split(';').filter_map(|field| field.split_once('='));
    fields.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// The account that the layer's unscoped properties are for.
fn account_of(layer: Layer<'_>) -> Option<Account> {
    match layer.get(&["adls.account-host", "adls.account-name", "adls.auth.shared-key.account.name"]) {
        Some(host) => Account::parse(host),
        None => {
            let suffix = connection_field(layer, "EndpointSuffix").unwrap_or(Account::PUBLIC_SUFFIX);
            Account::parse(&format!("{}.blob.{suffix}", connection_field(layer, "AccountName")?))
        }
    }
}

fn is_for(layer: Layer<'_>, account: &Account) -> bool {
    layer.names_bucket || account_of(layer).as_ref() == Some(account)
}

fn endpoint_in(layer: Layer<'_>, account: &Account) -> Option<String> {
    // For Java, the connection string of one account is its endpoint.
    if let Some(url) = layer.get(&scoped("adls.connection-string", account)) {
        return Some(url.to_owned());
    }
    if !is_for(layer, account) && account_of(layer).is_some() {
        return None;
    }
    let url = layer.get(&["adls.endpoint"]).or_else(|| connection_field(layer, "BlobEndpoint"));
    url.map(str::to_owned).or_else(|| {
        let scheme = layer.get(&["adls.blob-storage-scheme"]).unwrap_or("https");
        Some(match layer.get(&["adls.blob-storage-authority"])? {
            domain if domain.starts_with('.') => format!("{scheme}://{}{domain}", account.name),
            server => format!("{scheme}://{server}/{}", account.name),
        })
    })
}

enum Identity {
    Fixed(AzureCredential),
    /// An identity of Microsoft Entra, whose tokens `object_store` fetches and renews given these settings.
    Entra(Vec<(Key, String)>),
}

type Found = (Option<Identity>, &'static str, Origin, Option<i64>);

fn find_identity(settings: &Settings<'_>, account: &Account) -> Result<Option<Found>> {
    let is_trusted =
        MICROSOFT_SUFFIXES.contains(&account.suffix.as_str()) || settings.own_layers().any(|own| is_for(own, account));
    for layer in settings.layers() {
        if let Some((identity, kind)) = in_layer(layer, account, is_trusted || is_for(layer, account))? {
            let names = [scoped("adls.sas-token-expires-at-ms", account), vec!["adls.sas-token-expires-at-ms".into()]];
            return Ok(Some((identity, kind, layer.origin, layer.expiry(&names.concat()))));
        }
    }
    if !is_trusted || !settings.may_ask_instance()? {
        return Ok(None);
    }
    let given = [
        (Key::ClientId, settings.own(&["adls.client-id"])),
        (Key::MsiEndpoint, settings.variable("IDENTITY_ENDPOINT")),
    ];
    Ok(Some((Some(entra("managed_identity", &given)), "a managed identity's token", Origin::Environment, None)))
}

fn in_layer(layer: Layer<'_>, account: &Account, is_trusted: bool) -> Result<Option<(Option<Identity>, &'static str)>> {
    let unscoped = |names: &[&str], field: &str| {
        layer.get(names).or_else(|| connection_field(layer, field)).filter(|_| is_for(layer, account))
    };
    let fixed = |credential, kind| Ok(Some((Some(Identity::Fixed(credential)), kind)));
    let sas = layer.get(&scoped("adls.sas-token", account));
    if let Some(token) = sas.or_else(|| unscoped(&["adls.sas-token"], "SharedAccessSignature")) {
        let pairs = split_sas(token).ok().filter(|_| token.len() < 8192);
        let pairs = pairs.ok_or_else(|| Error::invalid("`adls.sas-token` is not a SAS token"))?;
        return fixed(AzureCredential::SASToken(pairs), "a SAS token");
    }
    if let Some(key) = unscoped(&["adls.account-key", "adls.auth.shared-key.account.key"], "AccountKey") {
        let key = AzureAccessKey::try_new(key).map_err(|_| Error::invalid("`adls.account-key` is not in Base64"))?;
        return fixed(AzureCredential::AccessKey(key), "an account key");
    }
    if !is_trusted {
        return Ok(None);
    }
    if layer.flag(&["adls.anon"])? == Some(true) {
        return Ok(Some((None, "no credential, as asked by `adls.anon`")));
    }
    if let Some(token) = layer.secret(&["adls.token"])? {
        return fixed(AzureCredential::BearerToken(token.to_owned()), "an OAuth2 token");
    }
    Ok(principal(layer)
        .filter(|_| !layer.origin.is_catalog())
        .map(|found| (Some(found), "a service principal's token")))
}

fn principal(layer: Layer<'_>) -> Option<Identity> {
    let (method, proof) = match layer.get(&["adls.client-secret"]) {
        Some(secret) => ("client_secret", (Key::ClientSecret, Some(secret))),
        None => ("workload_identity", (Key::FederatedTokenFile, Some(layer.get(&["adls.federated-token-file"])?))),
    };
    let given = [
        (Key::ClientId, Some(layer.get(&["adls.client-id"])?)),
        (Key::AuthorityId, Some(layer.get(&["adls.tenant-id"])?)),
        (Key::AuthorityHost, layer.get(&["adls.authority-host"]).map(|host| host.trim_end_matches('/'))),
        proof,
    ];
    Some(entra(method, &given))
}

/// The method is named, so that `object_store` tries no other.
fn entra(method: &str, given: &[(Key, Option<&str>)]) -> Identity {
    let given = given.iter().filter_map(|(key, value)| Some((*key, (*value)?.to_owned())));
    Identity::Entra(given.chain([(Key::CredentialType, method.to_owned())]).collect())
}

struct Signed {
    identity: Identity,
    account: String,
}

#[async_trait]
impl Authorizer for Signed {
    async fn authorize(&self, request: &mut HttpRequest, connections: &Connections) -> Result<()> {
        let fetched;
        let credential = match &self.identity {
            Identity::Fixed(credential) => credential,
            Identity::Entra(given) => {
                let mut builder = MicrosoftAzureBuilder::new().with_account("account").with_container_name(BUCKET);
                let mut key = vec!["azure".to_owned()];
                for (name, value) in given {
                    builder = builder.with_config(*name, value);
                    key.extend([name.as_ref().to_owned(), value.clone()]);
                }
                let builder = builder.with_retry(token_retries());
                let make = move || Ok(Arc::clone(builder.build().map_err(no_token)?.credentials()));
                fetched = connections.shared(key, make).await?.get_credential().await.map_err(no_token)?;
                &fetched
            }
        };
        AzureAuthorizer::new(credential, &self.account).try_authorize(request).map_err(from_store)
    }
}
