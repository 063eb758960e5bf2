//! The properties that apply to one location, in layers by who gave them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use sastrugi_spec::{Error, Result};

use super::Clouds;
use super::address::{Address, Fit};
use super::grants::Grant;

/// Each variable, and the property that it stands for. Of two for one property, the first wins. A variable with no
/// property of its own is looked up by its name.
const VARIABLES: &[(&str, &str)] = &[
    ("SASTRUGI_INSTANCE_CREDENTIALS", "storage.instance-credentials"),
    ("AWS_ACCESS_KEY_ID", "s3.access-key-id"),
    ("AWS_SECRET_ACCESS_KEY", "s3.secret-access-key"),
    ("AWS_SESSION_TOKEN", "s3.session-token"),
    ("AWS_REGION", "s3.region"),
    ("AWS_DEFAULT_REGION", "s3.region"),
    ("AWS_ENDPOINT_URL_S3", "s3.endpoint"),
    ("AWS_ENDPOINT_URL", "s3.endpoint"),
    ("AWS_PROFILE", "s3.profile-name"),
    ("AWS_CA_BUNDLE", "storage.ca-file"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "gcs.credentials-file"),
    ("GOOGLE_OAUTH_ACCESS_TOKEN", "gcs.oauth2.token"),
    ("AZURE_STORAGE_CONNECTION_STRING", "adls.connection-string"),
    ("AZURE_STORAGE_ACCOUNT_NAME", "adls.account-name"),
    ("AZURE_STORAGE_ACCOUNT", "adls.account-name"),
    ("AZURE_STORAGE_ACCOUNT_KEY", "adls.account-key"),
    ("AZURE_STORAGE_KEY", "adls.account-key"),
    ("AZURE_STORAGE_SAS_TOKEN", "adls.sas-token"),
    ("AZURE_TENANT_ID", "adls.tenant-id"),
    ("AZURE_CLIENT_ID", "adls.client-id"),
    ("AZURE_CLIENT_SECRET", "adls.client-secret"),
    ("AZURE_FEDERATED_TOKEN_FILE", "adls.federated-token-file"),
    ("AZURE_AUTHORITY_HOST", "adls.authority-host"),
];

pub(super) fn environment_properties(variables: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let set = |(variable, property): &(&str, &str)| {
        Some((property.to_string(), variables.get(*variable).filter(|value| !value.is_empty())?.clone()))
    };
    VARIABLES.iter().rev().filter_map(set).collect()
}

/// Who gave a property.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Vended,
    TableConfig,
    Properties,
    Environment,
}

impl Origin {
    pub(super) fn is_catalog(self) -> bool {
        matches!(self, Self::Vended | Self::TableConfig)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vended => "vended by the catalog",
            Self::TableConfig => "from the catalog's config for the table",
            Self::Properties => "from the storage properties",
            Self::Environment => "from the environment",
        })
    }
}

/// The properties that one party gave. A credential is taken from one layer, never pieced together from several.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    pub(super) origin: Origin,
    /// Whether it was given for the location's own bucket.
    #[cfg_attr(not(feature = "azure"), allow(dead_code))]
    pub(super) names_bucket: bool,
    properties: &'a BTreeMap<String, String>,
}

impl<'a> Layer<'a> {
    /// The value of the first of `names` that is set. Stray white space goes, and an empty value counts as unset.
    pub(super) fn get(&self, names: &[impl AsRef<str>]) -> Option<&'a str> {
        let properties = self.properties;
        names.iter().find_map(|name| Some(properties.get(name.as_ref())?.trim()).filter(|value| !value.is_empty()))
    }

    pub(super) fn flag(&self, names: &[&str]) -> Result<Option<bool>> {
        self.parsed(names, "true or false")
    }

    /// A value that will go in a header. `object_store` panics on one that cannot.
    pub(super) fn secret(&self, names: &[&str]) -> Result<Option<&'a str>> {
        match self.get(names) {
            Some(value) if !value.chars().all(|c| c.is_ascii_graphic()) => {
                let name = names.first().copied().unwrap_or_default();
                Err(Error::invalid(format_args!("`{name}` {} holds a space or an unusual character", self.origin)))
            }
            value => Ok(value),
        }
    }

    /// An expiry that cannot be read only costs a refused request, after which the credential is renewed anyway.
    /// Polaris and its kin also state one for every cloud, and sometimes only that.
    pub(super) fn expiry(&self, names: &[impl AsRef<str>]) -> Option<i64> {
        self.get(names).or_else(|| self.get(&["expiration-time"]))?.parse().ok()
    }

    fn parsed<T: FromStr>(&self, names: &[&str], expected: &str) -> Result<Option<T>> {
        let Some((name, value)) = names.iter().find_map(|name| Some((name, self.get(&[name])?))) else {
            return Ok(None);
        };
        let misfit = |_| Error::invalid(format_args!("`{name}` must be {expected}, not {value:?}"));
        value.to_ascii_lowercase().parse().map(Some).map_err(misfit)
    }
}

pub(super) struct Settings<'a> {
    pub(super) clouds: &'a Clouds,
    pub(super) address: &'a Address,
    /// From the most specific to the least.
    layers: Vec<Layer<'a>>,
}

impl<'a> Settings<'a> {
    pub(super) fn new(clouds: &'a Clouds, grant: &'a Grant, address: &'a Address) -> Self {
        let fitting = grant.credentials.iter().filter_map(|vended| Some((address.fit(vended.prefix())?, vended)));
        let mut vended: Vec<_> = fitting.collect();
        vended.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        let vended = vended.into_iter().map(|(fit, vended)| Layer {
            origin: Origin::Vended,
            names_bucket: matches!(fit, Fit::Key(_)),
            properties: vended.properties(),
        });
        let general = [
            (Origin::TableConfig, &*clouds.access.table),
            (Origin::Properties, &*clouds.access.own),
            (Origin::Environment, &clouds.environment),
        ];
        let general = general.map(|(origin, properties)| Layer { origin, names_bucket: false, properties });
        Self { clouds, address, layers: vended.chain(general).collect() }
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = Layer<'a>> + Clone {
        self.layers.iter().copied()
    }

    /// The layers that the user gave. Only these may name a local file, a proxy or an identity of this machine.
    pub(super) fn own_layers(&self) -> impl Iterator<Item = Layer<'a>> + Clone {
        self.layers().filter(|layer| !layer.origin.is_catalog())
    }

    #[cfg(any(feature = "s3", feature = "gcs"))]
    pub(super) fn get(&self, names: &[&str]) -> Option<&'a str> {
        self.layers().find_map(|layer| layer.get(names))
    }

    pub(super) fn own(&self, names: &[&str]) -> Option<&'a str> {
        self.own_layers().find_map(|layer| layer.get(names))
    }

    pub(super) fn variable(&self, name: &str) -> Option<&'a str> {
        self.clouds.access.environment.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    #[cfg(feature = "s3")]
    pub(super) fn flag(&self, names: &[&str]) -> Result<Option<bool>> {
        self.parsed(names, "true or false")
    }

    pub(super) fn parsed<T: FromStr>(&self, names: &[&str], expected: &str) -> Result<Option<T>> {
        self.layers().find_map(|layer| layer.parsed(names, expected).transpose()).transpose()
    }

    /// A time, under names that count seconds or one that counts milliseconds.
    pub(super) fn duration(&self, seconds: &[&str], milliseconds: &str) -> Result<Option<Duration>> {
        const DAY: f64 = 86_400.0;
        let (name, value) = match self.parsed::<f64>(seconds, "a number of seconds")? {
            Some(value) => (seconds.first().copied().unwrap_or_default(), Some(value)),
            None => (milliseconds, self.parsed::<f64>(&[milliseconds], "a number")?.map(|value| value / 1000.0)),
        };
        match value {
            Some(value) if value > 0.0 => Ok(Some(Duration::from_secs_f64(value.min(DAY)))),
            Some(_) => Err(Error::invalid(format_args!("`{name}` must be above zero"))),
            None => Ok(None),
        }
    }

    /// Whether the user lets the machine's metadata service be asked for credentials.
    pub(super) fn may_ask_instance(&self) -> Result<bool> {
        let allowed = self.own_layers().find_map(|layer| layer.flag(&["storage.instance-credentials"]).transpose());
        Ok(allowed.transpose()? == Some(true))
    }
}
