//! How updates to tables and to views both assign ids and locations.

use super::TableUpdate;
use crate::{Error, Result, Schema, SchemaId};

/// One above the highest of `ids`, and at least `first`.
pub(crate) fn next_id(ids: impl Iterator<Item = i32>, first: i32) -> Result<i32> {
    match ids.max() {
        Some(highest) if highest >= first => highest.checked_add(1).ok_or_else(|| Error::invalid("no id is left")),
        _ => Ok(first),
    }
}

/// Reads -1 as the id of what the same commit added last.
pub(crate) fn or_last_added<Id: From<i32> + PartialEq>(id: Id, last_added: Option<Id>, what: &str) -> Result<Id> {
    if id != Id::from(TableUpdate::LAST_ADDED) {
        return Ok(id);
    }
    last_added.ok_or_else(|| Error::invalid(format_args!("-1 means the last {what} added, but this commit added none")))
}

/// The id of `schema` among `schemas`, to which it is added unless one with the same columns is there.
pub(crate) fn register_schema(schemas: &mut Vec<Schema>, schema: &Schema) -> Result<SchemaId> {
    if let Some(known) = schemas.iter().find(|known| known.same_columns(schema)) {
        return Ok(known.id());
    }
    let id = SchemaId(next_id(schemas.iter().map(|schema| schema.id().0), 0)?);
    schemas.push(schema.clone().with_id(id));
    Ok(id)
}

/// A trailing slash would put `//` in the location of every file.
pub(crate) fn checked_location(location: &str) -> Result<String> {
    match location.trim_end_matches('/') {
        "" => Err(Error::invalid("a table or a view needs a location")),
        folder => Ok(folder.to_owned()),
    }
}
