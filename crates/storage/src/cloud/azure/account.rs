//! Which storage account a property was given for.

use crate::cloud::address::Account;
use crate::cloud::settings::Layer;

pub(super) fn host(account: &Account, service: &str) -> String {
    format!("{}.{service}.{}", account.name, account.suffix)
}

/// The names under which `property` is given for one account. A bare account name means the public cloud.
pub(super) fn scoped(property: &str, account: &Account) -> Vec<String> {
    let bare = (account.suffix == Account::PUBLIC_SUFFIX).then(|| account.name.clone());
    let hosts = [host(account, "dfs"), host(account, "blob")].into_iter().chain(bare);
    hosts.map(|host| format!("{property}.{host}")).collect()
}

/// A field of the layer's `adls.connection-string`.
pub(super) fn connection_field<'a>(layer: Layer<'a>, name: &str) -> Option<&'a str> {
    let mut fields = layer.get(&["adls.connection-string"])?.split(';').filter_map(|field| field.split_once('='));
    fields.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// The account that the layer's unscoped properties are for.
pub(super) fn account_of(layer: Layer<'_>) -> Option<Account> {
    match layer.get(&["adls.account-host", "adls.account-name", "adls.auth.shared-key.account.name"]) {
        Some(host) => Account::parse(host),
        None => {
            let suffix = connection_field(layer, "EndpointSuffix").unwrap_or(Account::PUBLIC_SUFFIX);
            Account::parse(&format!("{}.blob.{suffix}", connection_field(layer, "AccountName")?))
        }
    }
}

pub(super) fn is_for(layer: Layer<'_>, account: &Account) -> bool {
    layer.names_bucket || account_of(layer).as_ref() == Some(account)
}
