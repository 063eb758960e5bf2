//! Finding the credential for an account, and adding it to requests.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::azure::{
    AzureAccessKey, AzureAuthorizer, AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder, split_sas,
};
use object_store::client::HttpRequest;
use sastrugi_spec::{Error, Result};

use super::account::{account_of, connection_field, is_for, scoped};
use crate::cloud::Authorizer;
use crate::cloud::address::Account;
use crate::cloud::gateway::BUCKET;
use crate::cloud::settings::{Layer, Origin, Settings};
use crate::cloud::tokens::{no_token, token_retries};
use crate::cloud::transport::Transport;
use crate::failure::from_store;

const PUBLIC_SUFFIXES: [&str; 2] = [Account::PUBLIC_SUFFIX, "fabric.microsoft.com"];
const MANAGED_IDENTITY: &str = "managed_identity";

pub(super) enum Identity {
    Fixed(AzureCredential),
    /// An identity of Microsoft Entra, whose tokens `object_store` fetches and renews given these settings.
    Entra(Vec<(Key, String)>),
}

type Found = (Option<Identity>, &'static str, Origin, Option<i64>);

pub(super) fn find_identity(settings: &Settings<'_>, account: &Account) -> Result<Option<Found>> {
    let is_public = |account: &Account| PUBLIC_SUFFIXES.contains(&account.suffix.as_str());
    let is_named = settings.own_layers().any(|own| is_for(own, account));
    for layer in settings.layers() {
        // A token that came with an account of another cloud is not for the public one.
        let shares_cloud = is_public(account) && account_of(layer).is_none_or(|named| is_public(&named));
        if let Some((identity, kind)) = in_layer(layer, account, is_named || shares_cloud || is_for(layer, account))? {
            let names = [scoped("adls.sas-token-expires-at-ms", account), vec!["adls.sas-token-expires-at-ms".into()]];
            return Ok(Some((identity, kind, layer.origin, layer.expiry(&names.concat()))));
        }
    }
    if !(is_named || is_public(account)) || !settings.may_ask_instance()? {
        return Ok(None);
    }
    let given = [
        (Key::ClientId, settings.own(&["adls.client-id"])),
        (Key::MsiEndpoint, settings.variable("IDENTITY_ENDPOINT")),
    ];
    Ok(Some((Some(entra(MANAGED_IDENTITY, &given)), "a managed identity's token", Origin::Environment, None)))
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

pub(super) struct Signed {
    pub(super) identity: Identity,
    pub(super) account: String,
}

#[async_trait]
impl Authorizer for Signed {
    async fn authorize(&self, request: &mut HttpRequest, transport: &Transport) -> Result<()> {
        let fetched;
        let credential = match &self.identity {
            Identity::Fixed(credential) => credential,
            Identity::Entra(given) => {
                let mut builder = MicrosoftAzureBuilder::new().with_account("account").with_container_name(BUCKET);
                if !given.contains(&(Key::CredentialType, MANAGED_IDENTITY.to_owned())) {
                    builder = builder.with_http_connector(transport.network.clone());
                }
                let mut key = [transport.network.key(), vec!["azure".to_owned()]].concat();
                for (name, value) in given {
                    builder = builder.with_config(*name, value);
                    key.extend([name.as_ref().to_owned(), value.clone()]);
                }
                let builder = builder.with_retry(token_retries());
                let make = move || Ok(Arc::clone(builder.build().map_err(no_token)?.credentials()));
                let source = transport.connections.shared(key, make).await?;
                fetched = source.get_credential().await.map_err(no_token)?;
                &fetched
            }
        };
        // The authorizer panics on a token that cannot be a header.
        if matches!(credential, AzureCredential::BearerToken(token) if token.contains(char::is_control)) {
            return Err(Error::invalid("the Entra token holds a control character"));
        }
        AzureAuthorizer::new(credential, &self.account).try_authorize(request).map_err(from_store)
    }
}
