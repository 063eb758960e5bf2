//! Named catalogs, from the config file and the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use sastrugi::storage::internal::read_settings_bytes;
use toml::Value;

use crate::failure::{Failure, Outcome};
use crate::text_file;

pub(crate) type Properties = BTreeMap<String, String>;

const VARIABLE_PREFIX: &str = "SASTRUGI_CATALOG__";

#[derive(Default)]
pub(crate) struct Config {
    /// The name in `default-catalog`.
    pub(crate) default: Option<String>,
    /// By [`folded`] name.
    pub(crate) catalogs: BTreeMap<String, Properties>,
}

impl Config {
    /// The current folder is not searched: a file that came with a download could send credentials elsewhere.
    pub(crate) fn load() -> Outcome<Self> {
        let named = variable("SASTRUGI_CONFIG");
        let mut config = Self::default();
        if let Some(path) = named.clone().or_else(usual_path) {
            let unreadable = |cause: String| Failure::Failed(format!("cannot read {}: {cause}", path.display()));
            match read_settings_bytes(&path) {
                Ok(bytes) => {
                    let text = text_file::decode(&bytes, path.display())?;
                    config = Self::parse(&text, path.parent().unwrap_or(&path)).map_err(unreadable)?;
                }
                Err(error) if named.is_none() && error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(unreadable(error.to_string())),
            }
        }
        for (name, value) in env::vars_os() {
            if let Some(name) = name.to_str().and_then(|name| name.strip_prefix(VARIABLE_PREFIX)) {
                let misfit =
                    || Failure::Failed(format!("{VARIABLE_PREFIX}{name} must end in NAME__PROPERTY, and hold text"));
                let ((catalog, key), value) = name.split_once("__").zip(value.to_str()).ok_or_else(misfit)?;
                let key = key.split("__").map(folded).collect::<Vec<_>>().join(".");
                config.catalogs.entry(folded(catalog)).or_default().insert(key, value.to_owned());
            }
        }
        Ok(config)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Properties> {
        self.catalogs.get(&folded(name))
    }

    /// No error quotes the file, which may hold secrets.
    fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let file: toml::Table = text.parse().map_err(|error| locate(&error, text))?;
        let mut config = Self::default();
        for (key, value) in file {
            match (key.as_str(), value) {
                ("default-catalog", Value::String(name)) => config.default = Some(name),
                ("catalog", Value::Table(catalogs)) => {
                    for (name, settings) in catalogs {
                        let properties =
                            properties_of(settings, folder).map_err(|cause| format!("catalog {name}: {cause}"))?;
                        if config.catalogs.insert(folded(&name), properties).is_some() {
                            return Err(format!("two catalogs are named {name}, but for case, - and _"));
                        }
                    }
                }
                _ => {
                    return Err(format!(
                        "{key} is out of place: write default-catalog = \"NAME\" and [catalog.NAME] sections"
                    ));
                }
            }
        }
        Ok(config)
    }
}

fn locate(error: &toml::de::Error, text: &str) -> String {
    let number = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default().matches('\n').count();
    let advice = match text.lines().nth(number).unwrap_or_default() {
        line if line.contains(|c: char| (c.is_whitespace() && !c.is_ascii()) || "“”‘’".contains(c)) => {
            "; the line has a no-break space or a curly quote"
        }
        line if line.contains('\\') => "; put text with backslashes in single quotes",
        _ => "",
    };
    format!("line {}: {}{advice}", number + 1, error.message())
}

fn properties_of(settings: Value, folder: &Path) -> Result<Properties, String> {
    let Value::Table(settings) = settings else { return Err("write it as a [catalog.NAME] section".to_owned()) };
    let (mut properties, mut pending) = (Properties::new(), Vec::from_iter(settings));
    while let Some((key, value)) = pending.pop() {
        let text = match value {
            // To TOML, `s3.region = …` is a table in a table.
            Value::Table(inner) => {
                pending.extend(inner.into_iter().map(|(inner, value)| (format!("{key}.{inner}"), value)));
                continue;
            }
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            Value::Boolean(flag) => flag.to_string(),
            Value::Array(_) | Value::Datetime(_) => return Err(format!("{key} must be text in quotes")),
        };
        // Only a key with a dot, such as a header's, has a part whose case matters.
        let key = if key.contains('.') { key } else { key.to_lowercase() };
        if folded(&key) == "default-catalog" {
            return Err(format!("{key} must stand above the first section"));
        }
        let is_path = ["uri", "warehouse", "file", "path", "cabundle"].iter().any(|end| key.ends_with(end));
        let in_home = text.strip_prefix("~/").filter(|_| is_path).zip(env::home_dir());
        let text = in_home.map(|(rest, home)| home.join(rest).display().to_string()).unwrap_or(text);
        if properties.insert(key.clone(), text).is_some() {
            return Err(format!("{key} is set twice"));
        }
    }
    if let Some(uri) = properties.get_mut("uri").filter(|uri| !uri.is_empty() && !uri.contains(':')) {
        *uri = folder.join(&*uri).display().to_string();
    }
    Ok(properties)
}

/// A variable's name can hold neither small letters, by custom, nor a dash.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

fn usual_path() -> Option<PathBuf> {
    let folder = variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(folder.join("sastrugi").join("config.toml"))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
