//! Reading a connection URL.

use std::error::Error as _;
use std::fmt;

use percent_encoding::percent_decode_str;
use sastrugi_spec::{Error, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Check, Tls};

/// What the user gave. `Debug` shows none of it.
#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) url: String,
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
}

pub(super) struct Server {
    /// A URL with no user and no password.
    pub(super) name: String,
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Login {
    pub(super) fn resolve(&self) -> Result<Server> {
        let is_postgres = |scheme: &str| {
            let scheme = scheme.strip_prefix("jdbc:").unwrap_or(scheme);
            // SQLAlchemy, and so PyIceberg, names its driver after a plus.
            matches!(scheme.split('+').next(), Some("postgres" | "postgresql"))
        };
        let (_, rest) = (self.url.split_once("://").filter(|(scheme, _)| is_postgres(&scheme.to_ascii_lowercase())))
            .ok_or_else(|| Error::invalid("a PostgreSQL URL starts with postgres://"))?;
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        // Part of the password would be taken for the host or the database, and so be shown in errors.
        let has_bare_password =
            query.split('&').any(|pair| pair.split('=').next().is_some_and(|key| key.contains('@')));
        if has_bare_password || address.split_once(['@', '/']).is_some_and(|(_, after)| after.contains('@')) {
            return Err(Error::invalid("in a PostgreSQL URL, write @, / and ? in a password as %40, %2F and %3F"));
        }
        let (mode, tls, passed_on) = take_tls(query)?;
        let mut config: Config = format!("postgres://{address}?{passed_on}").parse().map_err(unreadable)?;
        config.ssl_mode(mode);
        if let Some(user) = self.user.clone().or_else(|| config.get_user().is_none().then(|| variable("PGUSER"))?) {
            config.user(user);
        }
        let unset = config.get_password().is_none();
        if let Some(password) = self.password.clone().or_else(|| unset.then(|| variable("PGPASSWORD"))?) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("sastrugi");
        }
        Ok(Server { name: name(&config)?, config, tls })
    }
}

/// Splits off the parameters that the driver leaves to its caller.
fn take_tls(query: &str) -> Result<(SslMode, Tls, String)> {
    let (mut mode, mut tls, mut others) = (None, Tls::default(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match key {
            "sslmode" => mode = value,
            "sslrootcert" => tls.roots = value,
            "sslcert" => tls.certificate = value,
            "sslkey" => tls.key = value,
            // The driver takes the first bare @ for the end of the user's name.
            _ => others.push(pair.replace('@', "%40")),
        }
    }
    let system_roots = tls.roots.take_if(|roots| roots == "system").is_some();
    let mode = mode.or_else(|| variable("PGSSLMODE"));
    // As in libpq, naming an authority is enough to have it checked.
    let least = if tls.roots.is_some() { Check::Authority } else { Check::Nothing };
    let (mode, check) = match mode.as_deref() {
        Some("verify-full") => (SslMode::Require, Check::AuthorityAndHost),
        None if system_roots => (SslMode::Require, Check::AuthorityAndHost),
        Some(_) if system_roots => return Err(Error::invalid("sslrootcert=system needs sslmode=verify-full")),
        Some("verify-ca") if tls.roots.is_none() => return Err(Error::invalid("sslmode=verify-ca needs sslrootcert")),
        Some("verify-ca" | "require") => (SslMode::Require, least),
        None | Some("prefer" | "allow") => (SslMode::Prefer, least),
        Some("disable") => (SslMode::Disable, Check::Nothing),
        Some(other) => {
            let modes = "disable, prefer, require, verify-ca or verify-full";
            return Err(Error::invalid(format_args!("sslmode must be {modes}, not {other:?}")));
        }
    };
    Ok((mode, Tls { check, ..tls }, others.join("&")))
}

fn name(config: &Config) -> Result<String> {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(host)) => host.clone(),
        #[cfg(unix)]
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => return Err(Error::invalid("the PostgreSQL URL names no host")),
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    Ok(format!("postgres://{host}:{port}/{}", config.get_dbname().unwrap_or_default()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn unreadable(error: tokio_postgres::Error) -> Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    Error::invalid(format_args!("the PostgreSQL URL cannot be read: {cause}"))
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}
