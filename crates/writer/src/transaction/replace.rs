//! Giving an existing table a new definition.

use std::collections::HashMap;

use sastrugi_catalog::CreateTableRequest;
use sastrugi_spec::table::{MAIN_BRANCH, SnapshotRef, TableMetadata, properties};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{
    ColumnPath, Error, ErrorKind, Field, FieldId, FormatVersion, PartitionField, PartitionSpec, Result, Schema,
    Transform, Type,
};

use crate::evolve::{names, same_term};

/// `kept` gets the columns that keep their ids in the first plan. The transaction's files hold those ids, so every
/// later plan must give the same.
pub(super) fn plan(
    table: &TableMetadata,
    definition: &CreateTableRequest,
    kept: &mut Option<Vec<(FieldId, Option<ColumnPath>)>>,
) -> Result<(Vec<TableRequirement>, Vec<TableUpdate>)> {
    let mut updates = Vec::new();
    let mut properties = definition.properties().clone();
    let asked = properties.remove(properties::FORMAT_VERSION).map(|text| text.parse::<FormatVersion>()).transpose()?;
    let format_version = asked.unwrap_or(table.format_version());
    if format_version != table.format_version() {
        updates.push(TableUpdate::UpgradeFormatVersion { format_version });
    }
    let main = table.refs().get(MAIN_BRANCH).map(SnapshotRef::snapshot_id);
    updates.extend(main.map(|_| TableUpdate::RemoveSnapshotRef { name: MAIN_BRANCH.to_owned() }));

    let schema = renumbered_schema(table, definition.schema())?;
    let kept = kept.get_or_insert_with(|| {
        let ids = schema.all_fields().map(Field::id).filter(|id| *id <= table.last_column_id());
        ids.map(|id| (id, schema.path(id))).collect()
    });
    if let Some((id, _)) = kept.iter().find(|(id, path)| schema.path(*id) != *path) {
        let message = format!("another commit has changed the column with id {id}, which the new table was to keep");
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    names::check(&schema, Some(table.current_schema()), table.specs())?;
    let spec = definition.partition_spec().cloned().unwrap_or_default().with_fresh_ids(definition.schema(), &schema)?;
    let spec = renumbered_spec(table, &spec, format_version)?;
    let order = definition.sort_order().cloned().unwrap_or_default().with_fresh_ids(definition.schema(), &schema)?;

    // To Java's catalogs, adding what the table has already does not make it the last one added.
    let known = table.schemas().iter().find(|known| known.same_columns(&schema)).map(Schema::id);
    updates.extend(known.is_none().then_some(TableUpdate::AddSchema { schema }));
    updates.push(TableUpdate::SetCurrentSchema { schema_id: known.unwrap_or(TableUpdate::LAST_ADDED.into()) });
    let known = table.specs().iter().find(|known| known.is_equivalent_to(&spec)).map(PartitionSpec::id);
    updates.extend(known.is_none().then_some(TableUpdate::AddSpec { spec }));
    updates.push(TableUpdate::SetDefaultSpec { spec_id: known.unwrap_or(TableUpdate::LAST_ADDED.into()) });
    let known = table.sort_orders().iter().find(|known| known.fields() == order.fields()).map(|known| known.id());
    updates.extend(known.is_none().then_some(TableUpdate::AddSortOrder { sort_order: order }));
    updates.push(TableUpdate::SetDefaultSortOrder { sort_order_id: known.unwrap_or(TableUpdate::LAST_ADDED.into()) });

    updates.extend(definition.location().map(|location| TableUpdate::SetLocation { location: location.to_owned() }));
    updates.extend((!properties.is_empty()).then_some(TableUpdate::SetProperties { updates: properties }));
    Ok((vec![TableRequirement::AssertRefSnapshotId { name: MAIN_BRANCH.to_owned(), snapshot_id: main }], updates))
}

/// Older snapshots stay readable only if no id changes its meaning.
fn renumbered_schema(table: &TableMetadata, given: &Schema) -> Result<Schema> {
    let mut last = table.last_column_id();
    let count = i32::try_from(given.all_fields().count()).unwrap_or(i32::MAX);
    last.0.checked_add(count).ok_or_else(|| Error::invalid("no column id is left"))?;
    let old = by_name(table.current_schema().fields());
    let schema =
        Schema::new(given.fields().iter().map(|field| renumbered(field, &old, &mut last)).collect::<Vec<_>>())?;
    let identifier = |id: &FieldId| {
        let field = given.path(*id).and_then(|path| schema.find(&path));
        field
            .map(Field::id)
            .ok_or_else(|| Error::invalid(format_args!("the identifier field {id} is not in the schema")))
    };
    let identifiers = given.identifier_field_ids().iter().map(identifier).collect::<Result<Vec<_>>>()?;
    Ok(schema.with_identifier_field_ids(identifiers))
}

fn by_name(fields: &[Field]) -> HashMap<&str, &Field> {
    fields.iter().map(|field| (field.name(), field)).collect()
}

fn renumbered(field: &Field, old_siblings: &HashMap<&str, &Field>, last: &mut FieldId) -> Field {
    let old = old_siblings.get(field.name()).copied().filter(|old| continues(old.ty(), field.ty()));
    let id = old.map(Field::id).unwrap_or_else(|| {
        last.0 += 1;
        *last
    });
    let old_children = by_name(old.map_or(&[], |old| old.ty().children()));
    field.clone().with_id(id).with_type(field.ty().map_children(|child| renumbered(child, &old_children, last)))
}

fn continues(old: &Type, new: &Type) -> bool {
    match (old, new) {
        (Type::Struct(_), Type::Struct(_)) => true,
        // A list or a map cannot be read with another element, key or value than it was written with.
        (Type::List(_), Type::List(_)) | (Type::Map(_), Type::Map(_)) => {
            old.children().iter().zip(new.children()).all(|(old, new)| continues(old.ty(), new.ty()))
        }
        (Type::Date, _) => old == new,
        _ => old == new || old.promotes_to(new),
    }
}

fn renumbered_spec(table: &TableMetadata, given: &PartitionSpec, version: FormatVersion) -> Result<PartitionSpec> {
    let with = |field: &PartitionField, id: FieldId, name: &str, transform: &Transform| {
        let source = field
            .source_id()
            .ok_or_else(|| Error::unsupported("replacing a table with a transform of several columns"))?;
        Ok::<_, Error>(PartitionField::new(id, name, transform.clone(), source))
    };
    let (mut fields, mut new): (_, Vec<_>) = (Vec::new(), given.fields().iter().collect());
    // Format 1 knows a field by its position, so one that goes leaves a void in its place.
    for old in table.default_spec().fields().iter().filter(|_| version == FormatVersion::V1) {
        fields.push(match new.iter().position(|field| same_term(field, old)).map(|at| new.remove(at)) {
            Some(field) => with(field, old.id(), field.name(), field.transform())?,
            None if *old.transform() == Transform::Void => old.clone(),
            None => with(old, old.id(), &format!("{}_{}", old.name(), old.id()), &Transform::Void)?,
        });
    }
    let mut last = table.last_partition_id();
    for field in new {
        let earlier = table.specs().iter().flat_map(PartitionSpec::fields).filter(|old| same_term(old, field));
        let id = match earlier.max_by_key(|old| old.name() == field.name()).filter(|_| version > FormatVersion::V1) {
            Some(old) => old.id(),
            None => {
                last.0 = last.0.checked_add(1).ok_or_else(|| Error::invalid("no partition field id is left"))?;
                last
            }
        };
        fields.push(with(field, id, field.name(), field.transform())?);
    }
    Ok(PartitionSpec::new(0, fields))
}
