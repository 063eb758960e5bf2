//! The environment: variables, and the connection files that Snowflake's own tools read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, Result};
use toml::{Table, Value};

use super::credential::expand_home;
use super::settings::Settings;
use crate::text_file;

#[derive(Clone)]
pub(super) struct Environment(pub(super) BTreeMap<String, String>);

impl Environment {
    /// What stands behind the settings given in code, strongest first.
    pub(super) fn layers(&self, explicit: &Settings) -> Result<Vec<Settings>> {
        let mut general = Settings::default();
        general.set("private_key_passphrase", self.get("PRIVATE_KEY_PASSPHRASE").unwrap_or_default());
        let general = self.add_prefixed("SNOWFLAKE_", general);

        let files = self.folder().map_or_else(|| Ok(Files::default()), |folder| Files::read(&folder))?;
        let asked = explicit.get("connection");
        let by_variable = general.get("connection").or(self.get("SNOWFLAKE_DEFAULT_CONNECTION_NAME"));
        let named = asked.or(by_variable).or(files.default.as_deref());
        let name = named.unwrap_or("default");
        let mut connection = self.connection(name, &files);
        if let Some(name) =
            named.filter(|_| connection.is_none() && (asked.is_some() || explicit.get("account").is_none()))
        {
            let hint = name_hint(name, files.connections.keys().map(String::as_str));
            return Err(Error::not_found(format_args!("there is no Snowflake connection {name:?}{hint}")));
        }

        // One account's password and host must not go with another account's name.
        if let (None, Some(account)) = (asked, explicit.account()?) {
            let owner = |layers: &[Settings; 2]| layers.iter().find_map(|layer| layer.account().transpose());
            let is_ours =
                |layers: &[Settings; 2]| owner(layers).map(|own| own.is_ok_and(|own| own.name() == account.name()));
            if connection.as_ref().is_none_or(|layers| is_ours(layers) == Some(false)) {
                let all = files.connections.keys().filter_map(|name| self.connection(name, &files));
                let mut ours = all.filter(|layers| is_ours(layers) == Some(true));
                connection = ours.next().filter(|_| ours.next().is_none());
            }
        }
        Ok(connection.into_iter().flatten().chain([general]).collect())
    }

    /// A connection's own variables, and its section of the file.
    fn connection(&self, name: &str, files: &Files) -> Option<[Settings; 2]> {
        let prefix = format!("SNOWFLAKE_CONNECTIONS_{}_", name.to_uppercase());
        let section = files.connections.get(name);
        let exists = section.is_some() || self.0.keys().any(|variable| variable.starts_with(&prefix));
        exists.then(|| [self.add_prefixed(&prefix, Settings::default()), section.cloned().unwrap_or_default()])
    }

    fn add_prefixed(&self, prefix: &str, mut settings: Settings) -> Settings {
        for (variable, value) in self.0.iter().filter(|(_, value)| !value.is_empty()) {
            if let Some(key) = variable.strip_prefix(prefix) {
                settings.set(key, value);
            }
        }
        settings
    }

    fn get(&self, variable: &str) -> Option<&str> {
        self.0.get(variable).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn folder(&self) -> Option<PathBuf> {
        if let Some(folder) = self.get("SNOWFLAKE_HOME") {
            return Some(expand_home(folder));
        }
        let home = self.get("HOME").or(self.get("USERPROFILE")).map(Path::new);
        let platform = if cfg!(windows) {
            self.get("LOCALAPPDATA").map(PathBuf::from)
        } else if cfg!(target_os = "macos") {
            home.map(|home| home.join("Library/Application Support"))
        } else {
            self.get("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(home?.join(".config")))
        };
        let own = home.map(|home| home.join(".snowflake")).filter(|folder| folder.is_dir());
        own.or_else(|| Some(platform?.join("snowflake")))
    }
}

#[derive(Default)]
struct Files {
    default: Option<String>,
    connections: BTreeMap<String, Settings>,
}

impl Files {
    fn read(folder: &Path) -> Result<Self> {
        let mut config = read_table(&folder.join("config.toml"))?.unwrap_or_default();
        let default = config.get("default_connection_name").and_then(Value::as_str).map(str::to_owned);
        let mut sections = match (read_table(&folder.join("connections.toml"))?, config.remove("connections")) {
            (Some(sections), _) | (None, Some(Value::Table(sections))) => sections,
            (None, _) => Table::new(),
        };
        // Sections that were moved over from config.toml often keep their `connections.` prefix.
        if let Some(Value::Table(moved)) = sections.get("connections").cloned()
            && moved.values().all(Value::is_table)
        {
            sections.remove("connections");
            sections.extend(moved);
        }
        let connections =
            sections.iter().filter_map(|(name, section)| Some((name.clone(), settings(section.as_table()?))));
        let default = default.or_else(|| Some(sections.get("default_connection_name")?.as_str()?.to_owned()));
        Ok(Self { default, connections: connections.collect() })
    }
}

fn settings(section: &Table) -> Settings {
    let mut settings = Settings::default();
    for (key, value) in section {
        match value {
            Value::String(text) => settings.set(key, text),
            Value::Integer(number) => settings.set(key, &number.to_string()),
            Value::Boolean(flag) => settings.set(key, &flag.to_string()),
            _ => {}
        }
    }
    settings
}

/// No error quotes the file, which holds secrets.
fn read_table(path: &Path) -> Result<Option<Table>> {
    if !path.is_file() {
        return Ok(None);
    }
    #[cfg(unix)]
    check_permissions(path)?;
    let text = text_file::read_text(path)?;
    let table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let number = before.matches('\n').count();
        let advice = match text.lines().nth(number).unwrap_or_default() {
            line if line.contains(['“', '”', '‘', '’', '\u{a0}']) => {
                "; it has a curly quote or a no-break space"
            }
            line if line.contains('\\') => "; put text with backslashes in single quotes",
            _ => "",
        };
        Error::invalid(format_args!("line {}: {}{advice}", number + 1, error.message())).with_file(path.display())
    })?;
    Ok(Some(table))
}

/// Whoever can write the file can choose the host that gets the credentials.
#[cfg(unix)]
fn check_permissions(path: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let mode = path.metadata().map_or(0, |metadata| metadata.permissions().mode());
    if mode & 0o022 != 0 {
        return Err(Error::invalid("other users can change it; run `chmod 600` on it").with_file(path.display()));
    }
    if mode & 0o044 != 0 {
        tracing::warn!(file = %path.display(), "other users can read this file of Snowflake credentials");
    }
    Ok(())
}
