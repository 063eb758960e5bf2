//! The changes that a view can undergo.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Schema;
use crate::view::{ViewVersion, ViewVersionId};

/// One change to a view's metadata.
///
/// A schema or version that is added gets the next free id, whichever it came with, or the id of an equal one that
/// the view has. [`LAST_ADDED`](Self::LAST_ADDED) refers to it later in the same commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[non_exhaustive]
pub enum ViewUpdate {
    /// States the view's uuid, which cannot change.
    AssignUuid {
        /// The uuid.
        uuid: Uuid,
    },
    /// Moves the view to a later format version.
    UpgradeFormatVersion {
        /// The version. Only 1 exists.
        format_version: i32,
    },
    /// Adds a schema for versions to use.
    AddSchema {
        /// The schema.
        schema: Schema,
    },
    /// Changes where new metadata files go.
    SetLocation {
        /// The folder.
        location: String,
    },
    /// Sets properties.
    SetProperties {
        /// The keys and their new values.
        updates: BTreeMap<String, String>,
    },
    /// Removes properties.
    RemoveProperties {
        /// The keys.
        removals: Vec<String>,
    },
    /// Adds a version, without making it current.
    AddViewVersion {
        /// The version, with at most one query for each dialect.
        view_version: ViewVersion,
    },
    /// Chooses the current version.
    SetCurrentViewVersion {
        /// The version.
        view_version_id: ViewVersionId,
    },
}

impl ViewUpdate {
    /// In place of an id: the schema or version that the same commit added last.
    pub const LAST_ADDED: i32 = super::TableUpdate::LAST_ADDED;
}
