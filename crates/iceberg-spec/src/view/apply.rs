//! Creating a view's metadata, and applying updates to it.

use std::cmp::Reverse;
use std::collections::HashSet;

use uuid::Uuid;

use super::metadata::{Document, FORMAT_VERSION, check_format_version};
use super::{ViewLogEntry, ViewMetadata, ViewRepresentation, ViewVersion, ViewVersionId};
use crate::ambient::now_ms;
use crate::table::properties;
use crate::update::{ViewUpdate, checked_location, next_id, or_last_added, register_schema};
use crate::{Error, Result, Schema, SchemaId};

const VERSIONS_KEPT: &str = "version.history.num-entries";
const DEFAULT_VERSIONS_KEPT: usize = 10;

impl ViewMetadata {
    /// A new view in the folder `location`. Its first version is bound to `schema`, whatever schema id it names.
    pub fn new(location: impl Into<String>, schema: Schema, version: ViewVersion) -> Result<Self> {
        let blank = Document { view_uuid: Uuid::new_v4(), format_version: FORMAT_VERSION, ..Document::default() };
        Draft::new(blank).apply(&[
            ViewUpdate::SetLocation { location: location.into() },
            ViewUpdate::AddSchema { schema },
            ViewUpdate::AddViewVersion { view_version: version.with_schema_id(ViewUpdate::LAST_ADDED.into()) },
            ViewUpdate::SetCurrentViewVersion { view_version_id: ViewUpdate::LAST_ADDED.into() },
        ])
    }

    /// The metadata that results from `updates`, applied in order. Old versions past `version.history.num-entries`
    /// (by default 10) are forgotten.
    pub fn apply(&self, updates: &[ViewUpdate]) -> Result<Self> {
        Draft::new(self.document.clone()).apply(updates)
    }
}

struct Draft {
    view: Document,
    last_schema: Option<SchemaId>,
    last_version: Option<ViewVersionId>,
    added_versions: HashSet<ViewVersionId>,
}

impl Draft {
    fn new(view: Document) -> Self {
        Self { view, last_schema: None, last_version: None, added_versions: HashSet::new() }
    }

    fn apply(mut self, updates: &[ViewUpdate]) -> Result<ViewMetadata> {
        let original = self.view.current_version_id;
        updates.iter().try_for_each(|update| self.update(update))?;
        let current = self.view.current_version_id;
        if current != original {
            let added = self.view.version(current).filter(|_| self.added_versions.contains(&current));
            let since = added.map_or_else(now_ms, ViewVersion::timestamp_ms);
            self.view.version_log.push(ViewLogEntry::new(since, current));
        }
        self.forget_old_versions();
        self.view.resolve()
    }

    fn update(&mut self, update: &ViewUpdate) -> Result<()> {
        match update {
            ViewUpdate::AssignUuid { uuid } if *uuid == self.view.view_uuid => {}
            ViewUpdate::AssignUuid { uuid } => {
                let kept = self.view.view_uuid;
                return Err(Error::invalid(format_args!("cannot change the view's uuid from {kept} to {uuid}")));
            }
            ViewUpdate::UpgradeFormatVersion { format_version } => check_format_version((*format_version).into())?,
            ViewUpdate::AddSchema { schema } => {
                self.last_schema = Some(register_schema(&mut self.view.schemas, schema)?)
            }
            ViewUpdate::SetLocation { location } => self.view.location = checked_location(location)?,
            ViewUpdate::SetProperties { updates } => {
                properties::validate(updates)?;
                if let Some(value) = updates.get(VERSIONS_KEPT).filter(|value| !matches!(value.parse::<i32>(), Ok(1..)))
                {
                    return Err(Error::invalid(format_args!(
                        "{VERSIONS_KEPT} must be a positive number, not {value:?}"
                    )));
                }
                self.view.properties.extend(updates.clone());
            }
            ViewUpdate::RemoveProperties { removals } => {
                removals.iter().for_each(|key| drop(self.view.properties.remove(key)));
            }
            ViewUpdate::AddViewVersion { view_version } => self.add_version(view_version.clone())?,
            ViewUpdate::SetCurrentViewVersion { view_version_id } => {
                let id = or_last_added(*view_version_id, self.last_version, "version")?;
                if self.view.version(id).is_none() {
                    return Err(Error::invalid(format_args!("the view has no version with id {id}")));
                }
                self.view.current_version_id = id;
            }
        }
        Ok(())
    }

    fn add_version(&mut self, mut version: ViewVersion) -> Result<()> {
        version.schema_id = or_last_added(version.schema_id, self.last_schema, "schema")?;
        if self.view.schema(version.schema_id).is_none() {
            return Err(Error::invalid(format_args!("the view has no schema with id {}", version.schema_id)));
        }
        check_representations(version.representations())?;
        if let Some(known) = self.view.versions.iter().find(|known| known.defines_the_same_as(&version)) {
            self.last_version = Some(known.id());
            return Ok(());
        }
        version.version_id = ViewVersionId(next_id(self.view.versions.iter().map(|version| version.id().0), 1)?);
        self.last_version = Some(version.id());
        self.added_versions.insert(version.id());
        self.view.versions.push(version);
        Ok(())
    }

    /// The current version and those of this commit stay, however few are to be kept.
    fn forget_old_versions(&mut self) {
        let view = &mut self.view;
        let limit = properties::retained(&view.properties, VERSIONS_KEPT, DEFAULT_VERSIONS_KEPT);
        let must_stay = |id: &ViewVersionId| *id == view.current_version_id || self.added_versions.contains(id);
        let mut ids: Vec<ViewVersionId> = view.versions.iter().map(ViewVersion::id).collect();
        ids.sort_by_key(|id| Reverse((must_stay(id), *id)));
        let gone: HashSet<ViewVersionId> = ids.into_iter().skip(limit).filter(|id| !must_stay(id)).collect();
        view.versions.retain(|version| !gone.contains(&version.id()));
        // A log with a gap would show the wrong version for the time in the gap.
        if let Some(last) = view.version_log.iter().rposition(|entry| gone.contains(&entry.version_id())) {
            view.version_log.drain(..=last);
        }
    }
}

fn check_representations(representations: &[ViewRepresentation]) -> Result<()> {
    if representations.is_empty() || representations.iter().any(ViewRepresentation::is_incomplete) {
        return Err(Error::invalid("a view version needs a query and its dialect"));
    }
    let mut seen = HashSet::new();
    match representations.iter().filter_map(ViewRepresentation::dialect).find(|d| !seen.insert(d.to_lowercase())) {
        Some(dialect) => Err(Error::invalid(format_args!("a view version has two queries in the dialect {dialect:?}"))),
        None => Ok(()),
    }
}
