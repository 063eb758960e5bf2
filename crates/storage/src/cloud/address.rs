//! The bucket and key in a location. Anyone who can write a table chooses these, so nothing here is trusted to name
//! a host.

use sastrugi_spec::limits::MAX_OBJECT_KEY_BYTES;
use sastrugi_spec::{Error, Result};

use crate::location::Cloud;

#[derive(Debug, Clone)]
pub(super) struct Address {
    pub(super) cloud: Cloud,
    /// On Azure, the container.
    pub(super) bucket: String,
    pub(super) account: Option<Account>,
    pub(super) key: String,
}

/// An Azure storage account, which is the same under its `dfs` and its `blob` host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Account {
    pub(super) name: String,
    /// Such as `core.windows.net`.
    pub(super) suffix: String,
}

impl Account {
    pub(super) const PUBLIC_SUFFIX: &str = "core.windows.net";

    /// Reads `name`, `name.dfs.suffix` or `name.blob.suffix`.
    pub(super) fn parse(host: &str) -> Option<Self> {
        let host = host.to_ascii_lowercase();
        let (name, suffix) = match host.split_once('.') {
            Some((name, rest)) => (name, rest.strip_prefix("dfs.").or_else(|| rest.strip_prefix("blob."))?),
            None => (host.as_str(), Self::PUBLIC_SUFFIX),
        };
        (is_label(name) && suffix.split('.').all(is_label))
            .then(|| Self { name: name.to_owned(), suffix: suffix.to_owned() })
    }
}

impl Address {
    /// `rest` is what follows the scheme and its slashes.
    pub(super) fn parse(cloud: Cloud, rest: &str) -> Result<Self> {
        let (authority, path) = split_segment(rest);
        let (bucket, host, key) = match authority.split_once('@') {
            Some((container, host)) if cloud == Cloud::Azure => (container, Some(host), path),
            // Snowflake's spelling: `azure://account.blob.core.windows.net/container/key`.
            None if cloud == Cloud::Azure && authority.contains('.') => {
                let (container, key) = split_segment(path);
                (container, Some(authority), key)
            }
            _ => (authority, None, path),
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_' | '$');
        if bucket.len() > 255 || bucket.chars().all(|c| c == '.') || !bucket.chars().all(is_allowed) {
            return Err(Error::invalid(format_args!("{bucket:?} is not the name of a bucket or container")));
        }
        if key.len() > MAX_OBJECT_KEY_BYTES {
            let message = format!("the key has {} bytes, more than the limit of {MAX_OBJECT_KEY_BYTES}", key.len());
            return Err(Error::invalid(message));
        }
        let unknown = |host| Error::invalid(format_args!("{host:?} is not the host of an Azure storage account"));
        let account = host.map(|host| Account::parse(host).ok_or_else(|| unknown(host))).transpose()?;
        Ok(Self { cloud, bucket: bucket.to_owned(), account, key: key.to_owned() })
    }

    /// How closely a credential's prefix fits, if it does. Buckets and hosts must be equal, not merely start alike.
    pub(super) fn fit(&self, prefix: &str) -> Option<Fit> {
        let (scheme, rest) = prefix.split_once(':').unwrap_or((prefix, ""));
        if prefix.is_empty() {
            return Some(Fit::Everything);
        }
        if Cloud::of(scheme) != Some(self.cloud) {
            return None;
        }
        let rest = rest.trim_start_matches('/');
        if rest.is_empty() {
            return Some(Fit::Cloud);
        }
        let prefix = Self::parse(self.cloud, rest).ok()?;
        let inside = self.key.starts_with(&prefix.key) || prefix.key.strip_suffix('/') == Some(&self.key);
        (prefix.bucket == self.bucket && prefix.account == self.account && inside).then_some(Fit::Key(prefix.key.len()))
    }
}

/// What a prefix narrows down to, from the loosest to the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Everything,
    Cloud,
    /// The bucket, and this many bytes of the key.
    Key(usize),
}

/// Whether `text` can stand between two dots of a host name.
pub(super) fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len()) && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn split_segment(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}
