//! Azure Blob Storage and Data Lake Storage, both through the blob service.
//!
//! An Azure location names its own host. So each credential is tied to the account that it was given for, and only
//! Microsoft's own hosts get a token that would work for any account.

mod account;
mod identity;

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::azure::MicrosoftAzureBuilder;
use reqwest::Url;
use sastrugi_spec::{Error, Result};

use self::account::{account_of, connection_field, host, is_for, scoped};
use self::identity::{Signed, find_identity};
use super::address::Account;
use super::endpoint::{Endpoint, Holder, in_path};
use super::gateway::{BUCKET, ENDPOINT, Gateway};
use super::settings::{Layer, Settings};
use super::{Anonymous, Authorizer, Route, Service};
use crate::failure::from_store;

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
        let url = account_url(settings, &account, Holder::of(origin, identity.is_none()))?;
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

fn account_url(settings: &Settings<'_>, account: &Account, holder: Holder) -> Result<Url> {
    let endpoint = Endpoint {
        property: "adls.endpoint",
        given_in: &|layer| endpoint_in(layer, account),
        is_clouds_host: &|given| ["blob", "dfs"].iter().any(|service| given == host(account, service)),
    };
    let given = endpoint.choose(settings, holder)?.filter(|url| !endpoint.is_clouds_own(url));
    given.map_or_else(|| endpoint.parse(&host(account, "blob")), Ok)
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
