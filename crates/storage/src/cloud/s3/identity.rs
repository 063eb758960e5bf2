//! Finding the AWS keys to sign with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::cloud::gateway::BUCKET;
use crate::cloud::settings::{Layer, Origin, Settings};
use crate::cloud::tokens::{no_token, token_retries};
use crate::cloud::transport::Transport;
use crate::settings_file::read_settings_file;

pub(super) enum Identity {
    Keys(Arc<AwsCredential>),
    Profile {
        file: PathBuf,
        name: String,
    },
    /// A role, whose keys `object_store` fetches and renews given these settings.
    Role(Vec<(Key, String)>),
}

pub(super) struct Found {
    /// `None` for anonymous access.
    pub(super) identity: Option<Identity>,
    pub(super) kind: &'static str,
    pub(super) origin: Origin,
    pub(super) expires_at_ms: Option<i64>,
}

impl Found {
    fn new(identity: Option<Identity>, kind: &'static str, origin: Origin) -> Self {
        Self { identity, kind, origin, expires_at_ms: None }
    }
}

impl Identity {
    pub(super) fn find(settings: &Settings<'_>) -> Result<Option<Found>> {
        for layer in settings.layers() {
            if let Some(found) = in_layer(settings, layer)? {
                return Ok(Some(found));
            }
        }
        if let Some((role, kind)) = role(settings)? {
            return Ok(Some(Found::new(Some(Self::Role(role)), kind, Origin::Environment)));
        }
        // The default profile comes last, as only reading its file would tell whether it has keys.
        let default = credentials_file(settings).filter(|file| file.is_file());
        let default = default.map(|file| Self::Profile { file, name: "default".to_owned() });
        Ok(default.map(|profile| Found::new(Some(profile), "the keys of the default profile", Origin::Environment)))
    }

    pub(super) async fn keys(&self, transport: &Transport) -> Result<Arc<AwsCredential>> {
        let connections = &transport.connections;
        let keys = match self {
            Self::Keys(keys) => Arc::clone(keys),
            Self::Profile { file, name } => {
                let (key, file, name) = (vec![file.display().to_string(), name.clone()], file.clone(), name.clone());
                connections.shared(key, move || read_profile(&file, &name).map(Arc::new)).await?
            }
            Self::Role(role) => {
                let mut builder = AmazonS3Builder::new().with_bucket_name(BUCKET).with_retry(token_retries());
                if role.iter().any(|(name, _)| *name == Key::RoleArn) {
                    builder = builder.with_http_connector(transport.network.clone());
                }
                let mut key = [transport.network.key(), vec!["aws".to_owned()]].concat();
                for (name, value) in role {
                    builder = builder.with_config(*name, value);
                    key.extend([name.as_ref().to_owned(), value.clone()]);
                }
                let make = move || Ok(Arc::clone(builder.build().map_err(no_token)?.credentials()));
                connections.shared(key, make).await?.get_credential().await.map_err(no_token)?
            }
        };
        // The signer panics on anything that cannot be a header.
        if !keys.token.iter().chain([&keys.key_id]).all(|text| text.chars().all(|c| c.is_ascii_graphic())) {
            return Err(Error::invalid("the AWS key id or session token holds a space or an unusual character"));
        }
        Ok(keys)
    }
}

fn in_layer(settings: &Settings<'_>, layer: Layer<'_>) -> Result<Option<Found>> {
    if layer.flag(&["s3.anonymous"])? == Some(true) {
        return Ok(Some(Found::new(None, "no credential, as asked by `s3.anonymous`", layer.origin)));
    }
    // Going on under another identity than the one asked for would be worse than failing.
    if !layer.origin.is_catalog() && layer.get(&["s3.role-arn", "client.role-arn", "client.assume-role.arn"]).is_some()
    {
        return Err(Error::unsupported("assuming a role (`s3.role-arn`)"));
    }
    let key_id = layer.secret(&["s3.access-key-id", "client.access-key-id"])?;
    let token = layer.secret(&["s3.session-token", "client.session-token"])?.map(str::to_owned);
    match (key_id, layer.get(&["s3.secret-access-key", "client.secret-access-key"])) {
        (Some(key_id), Some(secret_key)) => {
            let kind = if token.is_some() { "a session token" } else { "an access key" };
            let keys = AwsCredential { key_id: key_id.to_owned(), secret_key: secret_key.to_owned(), token };
            let found = Found::new(Some(Identity::Keys(Arc::new(keys))), kind, layer.origin);
            Ok(Some(Found { expires_at_ms: layer.expiry(&["s3.session-token-expires-at-ms"]), ..found }))
        }
        (None, None) => {
            let name = layer.get(&["s3.profile-name", "client.profile-name"]).filter(|_| !layer.origin.is_catalog());
            let profile = |name: &str| {
                let file = credentials_file(settings).unwrap_or_else(|| "~/.aws/credentials".into());
                Found::new(Some(Identity::Profile { file, name: name.to_owned() }), "a profile's keys", layer.origin)
            };
            Ok(name.map(profile))
        }
        _ => Err(Error::invalid(format_args!(
            "the keys {} lack one of `s3.access-key-id` and `s3.secret-access-key`",
            layer.origin
        ))),
    }
}

type Role = (Vec<(Key, String)>, &'static str);

/// `object_store` asks the instance unless a set of variables is whole, so a partial set is never passed on.
fn role(settings: &Settings<'_>) -> Result<Option<Role>> {
    let read = |(variable, key): &(&str, Key)| Some((*key, settings.variable(variable)?.to_owned()));
    let whole = |required: &[(&str, Key)], optional: &[(&str, Key)]| {
        let required: Vec<_> = required.iter().map(read).collect::<Option<_>>()?;
        Some(required.into_iter().chain(optional.iter().filter_map(read)).collect())
    };
    let web_identity = [("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile), ("AWS_ROLE_ARN", Key::RoleArn)];
    let sts = [
        ("AWS_ROLE_SESSION_NAME", Key::RoleSessionName),
        ("AWS_ENDPOINT_URL_STS", Key::StsEndpoint),
        ("AWS_REGION", Key::Region),
    ];
    let task = [("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", Key::ContainerCredentialsRelativeUri)];
    let pod = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Key::ContainerCredentialsFullUri),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Key::ContainerAuthorizationTokenFile),
    ];
    if let Some(role) = whole(&web_identity, &sts) {
        return Ok(Some((role, "a web identity's keys")));
    }
    if let Some(role) = whole(&task, &[]).or_else(|| whole(&pod, &[])) {
        return Ok(Some((role, "a container role's keys")));
    }
    let is_disabled =
        settings.variable("AWS_EC2_METADATA_DISABLED").is_some_and(|set| set.eq_ignore_ascii_case("true"));
    let instance = whole(&[], &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", Key::MetadataEndpoint)]);
    let is_allowed = settings.may_ask_instance()? && !is_disabled;
    Ok(instance.filter(|_| is_allowed).map(|role| (role, "the instance role's keys")))
}

fn credentials_file(settings: &Settings<'_>) -> Option<PathBuf> {
    let home = settings.variable("HOME").or_else(|| settings.variable("USERPROFILE"));
    let named = settings.variable("AWS_SHARED_CREDENTIALS_FILE").map(PathBuf::from);
    named.or_else(|| Some(Path::new(home?).join(".aws").join("credentials")))
}

fn read_profile(file: &Path, name: &str) -> Result<AwsCredential> {
    let missing = || {
        let message = format!("{} has no keys for the AWS profile `{name}`", file.display());
        Error::new(ErrorKind::Unauthorized, message)
    };
    let text = read_settings_file(file).map_err(|error| missing().with_source(error))?;
    let lines = text.lines();
    let is_heading =
        |line: &str| line.strip_prefix('[').and_then(|line| line.split(']').next()).map(str::trim) == Some(name);
    let section = lines.skip_while(|line| !is_heading(line)).skip(1).take_while(|line| !line.starts_with('['));
    let entries: Vec<_> = section.filter_map(|line| line.split_once('=')).collect();
    let get = |wanted: &str| {
        entries
            .iter()
            .find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted))
            .map(|(_, value)| bare(value).to_owned())
            .filter(|value| !value.is_empty())
    };
    Ok(AwsCredential {
        key_id: get("aws_access_key_id").ok_or_else(missing)?,
        secret_key: get("aws_secret_access_key").ok_or_else(missing)?,
        token: get("aws_session_token"),
    })
}

/// A value without the comment after it and the quotes around it.
fn bare(value: &str) -> &str {
    let value = [" #", " ;", "\t#", "\t;"].iter().fold(value, |value, mark| value.split(mark).next().unwrap_or(value));
    let value = value.trim();
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}
