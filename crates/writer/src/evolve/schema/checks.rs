//! The rules that tie a new schema to the rest of the table.
//!
//! Only what the update itself changes is judged, so that a fault left by another writer can be mended.

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Field, FieldId, FormatVersion, PartitionSpec, Result, Schema, Transform, Type};

use crate::evolve::names;

pub(super) fn against_table(schema: &Schema, table: &TableMetadata) -> Result<()> {
    let old = table.current_schema();
    let named = |schema: &Schema, id: FieldId, error: Error| schema.path(id).into_iter().fold(error, Error::with_field);
    for field in old.all_fields().filter(|field| schema.field(field.id()).is_none()) {
        may_go(field.id(), schema, table).map_err(|error| named(old, field.id(), error))?;
    }
    if schema.fields().is_empty() {
        return Err(Error::invalid("a table needs at least one column"));
    }
    for field in schema.all_fields().filter(|field| old.field(field.id()) != Some(field)) {
        may_change(old.field(field.id()), field, table).map_err(|error| named(schema, field.id(), error))?;
    }
    names::check(schema, Some(old), table.specs())
}

fn may_go(id: FieldId, schema: &Schema, table: &TableMetadata) -> Result<()> {
    let mut partition_fields = table.default_spec().fields().iter().filter(|it| *it.transform() != Transform::Void);
    if let Some(field) = partition_fields.find(|field| field.source_ids().contains(&id)) {
        let name = field.name();
        return Err(Error::invalid(format_args!("the partition field {name:?} is made from it: remove that first")));
    }
    if table.default_sort_order().fields().iter().any(|field| field.source_ids().contains(&id)) {
        return Err(Error::invalid("the table is sorted by it: change the sort order first"));
    }
    if schema.identifier_field_ids().contains(&id) {
        return Err(Error::invalid("it is an identifier field: change those first"));
    }
    Ok(())
}

fn may_change(old: Option<&Field>, new: &Field, table: &TableMetadata) -> Result<()> {
    let version = table.format_version();
    if new.name().is_empty() {
        return Err(Error::invalid("a column needs a name"));
    }
    if matches!(new.ty(), Type::Struct(ty) if ty.fields().is_empty()) {
        return Err(Error::invalid("a struct needs at least one field, since Parquet cannot store an empty one"));
    }
    let had_default = old.is_some_and(|old| old.write_default().is_some());
    if new.write_default().is_some() && !had_default && version < FormatVersion::V3 {
        return Err(Error::invalid(format_args!("a default needs format version 3, and the table has {version}")));
    }
    if old.is_some_and(|old| *old.ty() == Type::Date) && *new.ty() != Type::Date {
        // Files of every spec may still be in the table, with the partition values of dates.
        let keeps_values =
            |it: &Transform| matches!(it, Transform::Year | Transform::Month | Transform::Day | Transform::Void);
        let mut fields = table.specs().iter().flat_map(PartitionSpec::fields);
        if let Some(field) = fields.find(|it| it.source_ids().contains(&new.id()) && !keeps_values(it.transform())) {
            let (ty, name) = (new.ty(), field.name());
            return Err(Error::invalid(format_args!("as {ty} it would change the partition field {name:?}")));
        }
    }
    Ok(())
}

/// Checks that rows written before `field` was added have a value for it wherever they must.
pub(super) fn fills_existing_rows(field: &Field) -> Result<()> {
    let mut pending = vec![field];
    while let Some(field) = pending.pop() {
        match (field.initial_default(), field.ty()) {
            (None, _) if field.is_required() => {
                let name = field.name();
                return Err(Error::invalid(format_args!(
                    "{name:?} is required, so it needs a default for the existing rows (from format version 3 on)"
                )));
            }
            (Some(_), Type::Struct(ty)) => pending.extend(ty.fields()),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn map_key_changed() -> Error {
    Error::invalid("the key of a map cannot change")
}
