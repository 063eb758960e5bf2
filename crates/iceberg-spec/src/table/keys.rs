//! The keys of an encrypted table.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::file::strings;
use crate::internal::Extra;

/// A wrapped key of an encrypted table. It is carried along, and never used.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct EncryptionKey {
    key_id: String,
    /// The spec's field list and its JSON appendix disagree on the name.
    #[serde(alias = "key-metadata")]
    encrypted_key_metadata: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted_by_id: Option<String>,
    #[serde(default, deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
    #[serde(flatten)]
    extra: Extra,
}

impl EncryptionKey {
    /// A key with this id, whose wrapped form is given in base64.
    pub fn new(key_id: impl Into<String>, encrypted_key_metadata: impl Into<String>) -> Self {
        Self {
            key_id: key_id.into(),
            encrypted_key_metadata: encrypted_key_metadata.into(),
            encrypted_by_id: None,
            properties: BTreeMap::new(),
            extra: Extra::default(),
        }
    }

    /// Names the key that wraps this one.
    #[must_use]
    pub fn with_encrypted_by_id(self, key_id: impl Into<String>) -> Self {
        Self { encrypted_by_id: Some(key_id.into()), ..self }
    }

    /// Sets the encryption scheme's own notes.
    #[must_use]
    pub fn with_properties(self, properties: BTreeMap<String, String>) -> Self {
        Self { properties, ..self }
    }

    /// The id.
    pub fn key_id(&self) -> &str {
        &self.key_id
    }

    /// The wrapped key, in base64.
    pub fn encrypted_key_metadata(&self) -> &str {
        &self.encrypted_key_metadata
    }

    /// The key that wraps this one.
    pub fn encrypted_by_id(&self) -> Option<&str> {
        self.encrypted_by_id.as_deref()
    }

    /// The encryption scheme's own notes.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }
}

impl fmt::Debug for EncryptionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncryptionKey").field("key_id", &self.key_id).finish_non_exhaustive()
    }
}
