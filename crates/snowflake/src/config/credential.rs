//! Choosing the credential among the settings.

use std::env;
use std::path::PathBuf;

use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::SecretString;

use super::missing;
use super::settings::Layers;
use crate::{Account, PrivateKey, text_file};

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "sql"), allow(dead_code))]
pub(crate) enum Credential {
    KeyPair(PrivateKey),
    /// A programmatic access token.
    AccessToken(SecretString),
    OAuth(SecretString),
    Password(SecretString),
}

#[derive(Clone, Copy)]
enum Kind {
    KeyPair,
    AccessToken,
    OAuth,
    Password,
}

const KEY: &[&str] = &["private_key_file", "private_key"];
const TOKEN: &[&str] = &["token", "token_file_path"];
const PASSWORD: &[&str] = &["password"];

impl Kind {
    fn named(authenticator: &str) -> Result<Option<Self>> {
        Ok(Some(match authenticator.to_ascii_lowercase().as_str() {
            // The drivers' default, which a key overrides.
            "snowflake" => return Ok(None),
            "snowflake_jwt" => Self::KeyPair,
            "programmatic_access_token" => Self::AccessToken,
            "oauth" => Self::OAuth,
            "username_password_mfa" => Self::Password,
            _ => {
                let advice = "use snowflake_jwt, programmatic_access_token, oauth or snowflake";
                let message = format!("the Snowflake authenticator {authenticator:?} is not supported; {advice}");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }))
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::KeyPair => KEY,
            // The drivers also take such a token in place of the password.
            Self::AccessToken => &["token", "token_file_path", "password"],
            Self::OAuth => TOKEN,
            Self::Password => PASSWORD,
        }
    }

    /// The strongest source that has a credential decides, so that a key given in code beats a password in a file.
    fn choose(layers: &Layers) -> Result<Self> {
        let strongest = layers.first_with(&[KEY, TOKEN, PASSWORD].concat());
        if let Some((rank, source)) = layers.first_with(&["authenticator"]) {
            let named = Self::named(source.get("authenticator").unwrap_or_default());
            let kind = match strongest {
                Some((stronger, settings)) if stronger < rank => {
                    named.ok().flatten().filter(|kind| settings.has_any(kind.keys()))
                }
                _ => named?,
            };
            if let Some(kind) = kind {
                return Ok(kind);
            }
        }
        match strongest {
            Some((_, settings)) if settings.has_any(KEY) => Ok(Self::KeyPair),
            Some((_, settings)) if settings.has_any(TOKEN) => Ok(Self::AccessToken),
            Some(_) => Ok(Self::Password),
            None => Err(Error::invalid(format_args!("{}; a token or a password serves too", missing(KEY[0])))),
        }
    }
}

impl Credential {
    pub(super) fn choose(layers: &Layers, account: &Account) -> Result<Self> {
        let kind = Kind::choose(layers)?;
        let (_, source) = layers.first_with(kind.keys()).ok_or_else(|| missing(kind.keys()[0]))?;
        // A key stays here, and what it signs is good only for the account in it.
        if !matches!(kind, Kind::KeyPair) {
            source.ensure_given_for(account, if source.has_any(TOKEN) { "token" } else { "password" })?;
        }
        let password = source.get("password").unwrap_or_default();
        let token = || match (source.get("token"), source.get("token_file_path")) {
            (Some(token), _) => Ok(token.into()),
            (None, Some(path)) => match text_file::read_text(&expand_home(path))?.trim() {
                "" => Err(Error::invalid("the token file is empty").with_file(path)),
                token => Ok(token.into()),
            },
            (None, None) => Ok(password.trim().into()),
        };
        let passphrase = layers.get("private_key_passphrase");
        Ok(match kind {
            Kind::KeyPair => Self::KeyPair(match source.get("private_key_file") {
                // An error would repeat it as the name of a file.
                Some(path) if path.contains("-----BEGIN") || path.len() > 1024 => {
                    return Err(Error::invalid("private_key_file holds a key, not a path: give it as private_key"));
                }
                Some(path) => PrivateKey::from_file(expand_home(path), passphrase)?,
                None => PrivateKey::from_bytes(source.get("private_key").unwrap_or_default(), passphrase)?,
            }),
            Kind::AccessToken => Self::AccessToken(token()?),
            Kind::OAuth => Self::OAuth(token()?),
            Kind::Password => Self::Password(password.into()),
        })
    }
}

pub(super) fn expand_home(path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}
