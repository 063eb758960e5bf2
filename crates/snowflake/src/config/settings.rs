//! Settings by name, and the order of the places that they come from.

use std::collections::BTreeMap;
use std::fmt;

use sastrugi_spec::{Error, Result};
use secrecy::{ExposeSecret, SecretString};

use crate::Account;

/// Other drivers' names for a setting, and ours.
const ALIASES: [(&str, &str); 10] = [
    ("accountname", "account"),
    ("username", "user"),
    ("rolename", "role"),
    ("warehousename", "warehouse"),
    ("dbname", "database"),
    ("schemaname", "schema"),
    ("private_key_path", "private_key_file"),
    ("private_key_raw", "private_key"),
    ("private_key_file_pwd", "private_key_passphrase"),
    ("connection_name", "connection"),
];

/// Space around these is part of them.
const VERBATIM: [&str; 2] = ["password", "private_key_passphrase"];

/// The settings of one source. An empty value counts as none. `Debug` shows only the names.
#[derive(Clone, Default)]
pub(super) struct Settings(BTreeMap<String, SecretString>);

impl Settings {
    pub(super) fn set(&mut self, key: &str, value: &str) {
        let key = key.trim().to_ascii_lowercase().replace('-', "_");
        let key = key.strip_prefix("snowflake.").unwrap_or(&key);
        let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, ours)| ours);
        match if VERBATIM.contains(&key) { value } else { value.trim() } {
            "" => self.0.remove(key),
            value => self.0.insert(key.to_owned(), value.into()),
        };
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(ExposeSecret::expose_secret)
    }

    pub(super) fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.contains_key(*key))
    }

    pub(super) fn account(&self) -> Result<Option<Account>> {
        self.get("account").map(|text| Account::in_region(text, self.get("region"))).transpose()
    }

    /// Fails if this source, from which `key` is about to be taken, names another account.
    pub(super) fn ensure_given_for(&self, account: &Account, key: &str) -> Result<()> {
        self.other_account(account).map_or(Ok(()), |owner| {
            Err(Error::invalid(format_args!(
                "the Snowflake setting {key} was given with the account {owner}, not {account}: unset it, or give a \
                 {key} where you name {account}"
            )))
        })
    }

    fn other_account(&self, account: &Account) -> Option<Account> {
        self.account().ok().flatten().filter(|owner| owner.name() != account.name())
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The sources, strongest first.
pub(super) struct Layers(pub(super) Vec<Settings>);

impl Layers {
    /// The rank of the first source that has one of `keys`, and that source.
    pub(super) fn first_with(&self, keys: &[&str]) -> Option<(usize, &Settings)> {
        self.0.iter().enumerate().find(|(_, settings)| settings.has_any(keys))
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|settings| settings.get(key))
    }

    pub(super) fn account(&self) -> Result<Option<Account>> {
        let Some((rank, source)) = self.first_with(&["account"]) else { return Ok(None) };
        let text = source.get("account").unwrap_or_default();
        // A weaker source's region belongs to its own account, unless that is this one.
        let applies = |(other, settings): &(usize, &Settings)| {
            *other <= rank || settings.get("account").is_none_or(|own| own.eq_ignore_ascii_case(text))
        };
        let region = self.0.iter().enumerate().filter(applies).find_map(|(_, settings)| settings.get("region"));
        Account::in_region(text, region).map(Some)
    }

    /// Like [`get`](Self::get), among the sources that name no other account.
    pub(super) fn get_for(&self, account: &Account, key: &str) -> Option<&str> {
        self.0.iter().filter(|source| source.other_account(account).is_none()).find_map(|source| source.get(key))
    }

    pub(super) fn merged(&self) -> Settings {
        Settings(self.0.iter().rev().flat_map(|settings| settings.0.clone()).collect())
    }
}
