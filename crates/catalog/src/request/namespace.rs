use std::collections::{BTreeMap, BTreeSet};

use crate::Namespace;

/// Changes to the properties of a namespace. For each key, the last step that names it counts.
#[derive(Debug, Clone)]
pub struct UpdateNamespaceRequest {
    namespace: Namespace,
    updates: BTreeMap<String, String>,
    removals: BTreeSet<String>,
}

impl UpdateNamespaceRequest {
    /// A request that changes nothing yet.
    pub fn new(namespace: Namespace) -> Self {
        Self { namespace, updates: BTreeMap::new(), removals: BTreeSet::new() }
    }

    /// Sets a property.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let key = key.into();
        self.removals.remove(&key);
        self.updates.insert(key, value.into());
        self
    }

    /// Removes a property, if it is there.
    #[must_use]
    pub fn remove(mut self, key: impl Into<String>) -> Self {
        let key = key.into();
        self.updates.remove(&key);
        self.removals.insert(key);
        self
    }

    /// The namespace to change.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The properties to set.
    pub fn updates(&self) -> &BTreeMap<String, String> {
        &self.updates
    }

    /// The properties to remove. None of them is also set.
    pub fn removals(&self) -> &BTreeSet<String> {
        &self.removals
    }
}
