//! Where requests go.

use sastrugi_spec::{Error, Result};

use super::settings::Layers;
use crate::Account;

/// The account's host, unless a source gives `url` or `host`. The strongest that does decides.
pub(super) fn base_url(layers: &Layers, account: &Account) -> Result<String> {
    let source = layers.first_with(&["url", "host"]).map(|(_, source)| source);
    let given = |key| source?.get(key);
    if let Some(source) = source {
        // A token names no account, so at another account's host it would quietly work on that one's tables.
        source.ensure_given_for(account, if given("url").is_some() { "url" } else { "host" })?;
    }
    let (key, url) = match given("url") {
        Some(url) if url.contains("://") => ("url", url.to_owned()),
        Some(url) => ("url", format!("https://{url}")),
        None => {
            let protocol = layers.get_for(account, "protocol").unwrap_or("https");
            let host = given("host").unwrap_or(account.host());
            let port = match layers.get_for(account, "port").map(str::parse::<u16>) {
                Some(Err(_)) => return Err(Error::invalid("the Snowflake setting port is not a port number")),
                Some(Ok(port)) if (protocol, port) != ("https", 443) => format!(":{port}"),
                _ => String::new(),
            };
            let start = if host.contains("://") { String::new() } else { format!("{protocol}://") };
            ("host or protocol", format!("{start}{}{port}", host.trim_end_matches('/')))
        }
    };
    let is_odd = |c: char| !c.is_ascii_graphic() || "@?#\\".contains(c);
    match url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest.trim_end_matches('/'))) {
        Some((scheme, rest))
            if ["http", "https"].contains(&scheme.as_str()) && !rest.is_empty() && !rest.contains(is_odd) =>
        {
            Ok(format!("{scheme}://{rest}"))
        }
        _ => Err(Error::invalid(format_args!(
            "the Snowflake setting {key} must give an http(s) URL with no login, query or spaces"
        ))),
    }
}
