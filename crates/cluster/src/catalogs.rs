//! A process's connections to its catalogs, kept apart by caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use async_trait::async_trait;
use sastrugi::{Connect, Lake};
use sastrugi_datafusion::internal::Catalogs;
use sastrugi_spec::{Error, Result};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use crate::lock;
use crate::net::{Digest, digest};

/// How to reach each catalog, by name. The first is the default one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Named(Vec<(String, Connect)>);

impl Named {
    pub(crate) fn set(&mut self, name: String, connect: Connect) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, earlier)) => *earlier = connect,
            None => self.0.push((name, connect)),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With a token, no credential of the cluster's own is left in them.
    pub(crate) fn signed_in(&self, token: Option<&SecretString>) -> impl Iterator<Item = (String, Connect)> {
        self.0.iter().cloned().map(move |(name, connect)| match token {
            Some(token) => (name, connect.bearer_token(token.expose_secret())),
            None => (name, connect),
        })
    }
}

/// The connections of one identity, each made on first use.
#[derive(Debug)]
pub(crate) struct Lakes(HashMap<String, (Connect, OnceCell<Lake>)>);

impl Lakes {
    fn new(named: &Named, token: Option<&SecretString>) -> Arc<Self> {
        let lakes = named.signed_in(token).map(|(name, connect)| (name, (connect.existing(), OnceCell::new())));
        Arc::new(Self(lakes.collect()))
    }
}

#[async_trait]
impl Catalogs for Lakes {
    async fn lake(&self, name: &str) -> Result<Lake> {
        let missing = || Error::not_found(format_args!("a worker has no catalog named {name}"));
        let (connect, lake) = self.0.get(name).ok_or_else(missing)?;
        lake.get_or_try_init(|| connect.clone().into_future()).await.cloned()
    }
}

/// A worker's connections. Those of a token last only while a task of that token runs.
#[derive(Debug)]
pub(crate) struct Connections {
    named: Named,
    own: Arc<Lakes>,
    by_token: Mutex<HashMap<Digest, Weak<Lakes>>>,
}

impl Connections {
    pub(crate) fn new(named: Named) -> Self {
        Self { own: Lakes::new(&named, None), named, by_token: Mutex::default() }
    }

    pub(crate) fn of(&self, token: Option<&SecretString>) -> Arc<Lakes> {
        let Some(token) = token else { return Arc::clone(&self.own) };
        let mut by_token = lock(&self.by_token);
        by_token.retain(|_, lakes| lakes.strong_count() > 0);
        let slot = by_token.entry(digest(token.expose_secret().as_bytes())).or_default();
        let lakes = slot.upgrade().unwrap_or_else(|| Lakes::new(&self.named, Some(token)));
        *slot = Arc::downgrade(&lakes);
        lakes
    }
}
