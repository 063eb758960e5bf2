//! What a commit demands of the metadata that it is applied to.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::TableUpdate;
use crate::table::{MAIN_BRANCH, SnapshotRef, TableMetadata};
use crate::view::ViewMetadata;
use crate::{Error, ErrorKind, FieldId, Result, SchemaId, SnapshotId, SortOrderId, SpecId};

/// A condition on a table's current metadata, without which a commit is refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[non_exhaustive]
pub enum TableRequirement {
    /// The table does not exist yet.
    AssertCreate,
    /// The name still belongs to the same table.
    AssertTableUuid {
        /// The table's uuid.
        uuid: Uuid,
    },
    /// A branch or a tag has not moved.
    AssertRefSnapshotId {
        /// The name of the branch or tag.
        #[serde(rename = "ref")]
        name: String,
        /// Its snapshot, or `None` if it must not exist.
        snapshot_id: Option<SnapshotId>,
    },
    /// No column was added.
    AssertLastAssignedFieldId {
        /// The table's last column id.
        last_assigned_field_id: FieldId,
    },
    /// The current schema is the same.
    AssertCurrentSchemaId {
        /// The current schema.
        current_schema_id: SchemaId,
    },
    /// No partition field was added.
    AssertLastAssignedPartitionId {
        /// The table's last partition field id.
        last_assigned_partition_id: FieldId,
    },
    /// The default partition spec is the same.
    AssertDefaultSpecId {
        /// The default spec.
        default_spec_id: SpecId,
    },
    /// The default sort order is the same.
    AssertDefaultSortOrderId {
        /// The default order.
        default_sort_order_id: SortOrderId,
    },
}

impl TableRequirement {
    /// The requirements under which `updates`, prepared against `base`, mean the same when a catalog applies them.
    /// Each is stated once, with the value that it has in `base`.
    pub fn for_updates(base: &TableMetadata, updates: &[TableUpdate]) -> Vec<Self> {
        let schema = || Self::AssertCurrentSchemaId { current_schema_id: base.current_schema().id() };
        let spec = || Self::AssertDefaultSpecId { default_spec_id: base.default_spec().id() };
        let unmoved = |name: &str| Self::AssertRefSnapshotId {
            name: name.to_owned(),
            snapshot_id: base.refs().get(name).map(SnapshotRef::snapshot_id),
        };
        // A commit to any branch could start to use a schema or a spec that is being removed.
        let no_new_snapshot = || base.refs().keys().map(String::as_str).chain([MAIN_BRANCH]).map(unmoved);

        let mut all: Vec<Self> = base.uuid().map(|uuid| Self::AssertTableUuid { uuid }).into_iter().collect();
        for update in updates {
            match update {
                TableUpdate::SetSnapshotRef { name, .. } | TableUpdate::RemoveSnapshotRef { name } => {
                    all.push(unmoved(name));
                }
                TableUpdate::AddSchema { .. } => {
                    all.push(Self::AssertLastAssignedFieldId { last_assigned_field_id: base.last_column_id() });
                }
                TableUpdate::SetCurrentSchema { .. } | TableUpdate::AddSortOrder { .. } => all.push(schema()),
                TableUpdate::AddSpec { .. } => all.extend([
                    schema(),
                    Self::AssertLastAssignedPartitionId { last_assigned_partition_id: base.last_partition_id() },
                ]),
                TableUpdate::SetDefaultSpec { .. } => all.push(spec()),
                TableUpdate::SetDefaultSortOrder { .. } => {
                    all.push(Self::AssertDefaultSortOrderId { default_sort_order_id: base.default_sort_order().id() });
                }
                TableUpdate::RemoveSchemas { .. } => all.extend(no_new_snapshot().chain([schema()])),
                TableUpdate::RemovePartitionSpecs { .. } => all.extend(no_new_snapshot().chain([spec()])),
                _ => {}
            }
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|requirement| seen.insert(requirement.clone()));
        all
    }

    /// Checks the requirement against a table's current metadata, or against `None` if there is no such table.
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] if the table has changed. [`ErrorKind::AlreadyExists`] or [`ErrorKind::NotFound`] if
    /// it should not be there, or should.
    pub fn check(&self, table: Option<&TableMetadata>) -> Result<()> {
        let Some(table) = table else {
            return if *self == Self::AssertCreate { Ok(()) } else { Err(Error::not_found("there is no such table")) };
        };
        match self {
            Self::AssertCreate => Err(Error::new(ErrorKind::AlreadyExists, "the table already exists")),
            Self::AssertTableUuid { uuid } => unchanged("the table's uuid", Some(*uuid), table.uuid()),
            Self::AssertRefSnapshotId { name, snapshot_id } => {
                let found = table.refs().get(name).map(SnapshotRef::snapshot_id);
                unchanged(format_args!("the snapshot of {name:?}"), *snapshot_id, found)
            }
            Self::AssertLastAssignedFieldId { last_assigned_field_id: id } => {
                unchanged("the last column id", Some(*id), Some(table.last_column_id()))
            }
            Self::AssertCurrentSchemaId { current_schema_id: id } => {
                unchanged("the current schema", Some(*id), Some(table.current_schema().id()))
            }
            Self::AssertLastAssignedPartitionId { last_assigned_partition_id: id } => {
                unchanged("the last partition field id", Some(*id), Some(table.last_partition_id()))
            }
            Self::AssertDefaultSpecId { default_spec_id: id } => {
                unchanged("the default partition spec", Some(*id), Some(table.default_spec().id()))
            }
            Self::AssertDefaultSortOrderId { default_sort_order_id: id } => {
                unchanged("the default sort order", Some(*id), Some(table.default_sort_order().id()))
            }
        }
    }
}

/// A condition on a view's current metadata, without which a commit is refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ViewRequirement {
    /// The name still belongs to the same view.
    AssertViewUuid {
        /// The view's uuid.
        uuid: Uuid,
    },
}

impl ViewRequirement {
    /// Fails with [`ErrorKind::Conflict`] if the requirement does not hold of a view's current metadata.
    pub fn check(&self, view: &ViewMetadata) -> Result<()> {
        match self {
            Self::AssertViewUuid { uuid } => unchanged("the view's uuid", Some(*uuid), Some(view.uuid())),
        }
    }
}

fn unchanged<T: PartialEq + Display>(what: impl Display, expected: Option<T>, found: Option<T>) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    let [expected, found] = [expected, found].map(|value| value.map_or_else(|| "none".to_owned(), |v| v.to_string()));
    Err(Error::new(ErrorKind::Conflict, format_args!("{what} has changed from {expected} to {found}")))
}
