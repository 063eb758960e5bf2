//! Whether every engine will read a foreign file's columns as the table's.

use std::collections::HashMap;

use arrow_schema::{DataType, FieldRef};
use sastrugi_arrow::internal::{field_id, nanos_per_unit};
use sastrugi_spec::internal::name_hint;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::{Error, Field, FieldId, MappedField, NameMapping, Result, Type};

/// Fails for a column of the file that would be lost, or be read as another than its name says. `has_ids` tells
/// whether the file's first column has an id.
pub(super) fn check_names(
    stored: &[FieldRef],
    fields: &[Field],
    mapping: Option<&NameMapping>,
    metadata: &TableMetadata,
    has_ids: bool,
) -> Result<()> {
    let by_id: HashMap<FieldId, &Field> = fields.iter().map(|field| (field.id(), field)).collect();
    let by_name: HashMap<&str, &Field> = fields.iter().map(|field| (field.name(), field)).collect();
    let mut taken = HashMap::new();
    for column in stored {
        check_id(column, has_ids)?;
        let (name, mapped) = (column.name(), mapping.and_then(|mapping| mapping.find(column.name())));
        let refuse = |why: String| Err(Error::invalid(why).with_field(name));
        let id = field_id(column).or_else(|| mapped.and_then(MappedField::id));
        let namesake = by_name.get(name.as_str());
        // The mapping keeps a renamed column's old name, which a later column may have. Only an id tells them apart.
        let is_meant = |field: &&Field| field_id(column).is_some() || namesake.is_none_or(|it| it.id() == field.id());
        let Some(field) = id.and_then(|id| by_id.get(&id).copied()).filter(is_meant) else {
            return match (id, namesake) {
                (Some(id), Some(field)) => {
                    refuse(format!("it would be read as field {id}, but is field {}", field.id()))
                }
                (None, Some(_)) => refuse(format!("the table's {} lacks it", NAME_MAPPING)),
                _ => refuse(format!("the table has no such column{}", name_hint(name, fields.iter().map(Field::name)))),
            };
        };
        if mapped.and_then(MappedField::id) != id && !ever_named(metadata, field.id(), name) {
            return refuse(format!("the file gives it the id {}, which belongs to {}", field.id(), field.name()));
        }
        if let Some(other) = taken.insert(field.id(), name) {
            return refuse(format!("it and {other} would both be read as {}", field.name()));
        }
        check_nested(column.data_type(), field, mapped.and_then(MappedField::nested), metadata, has_ids)?;
    }
    Ok(())
}

fn ever_named(metadata: &TableMetadata, id: FieldId, name: &str) -> bool {
    metadata.schemas().iter().filter_map(|schema| schema.field(id)).any(|field| field.name() == name)
}

/// The children of lists and maps go by their place, since writers name them as they like.
fn check_nested(
    stored: &DataType,
    field: &Field,
    mapping: Option<&NameMapping>,
    metadata: &TableMetadata,
    has_ids: bool,
) -> Result<()> {
    let refuse = |why: &str| Err(Error::invalid(why).with_field(field.name()));
    let children: &[FieldRef] = match (stored, field.ty()) {
        (DataType::Null, _) if field.is_required() => return refuse("it holds only nulls, but the column is required"),
        (DataType::Null, _) => &[],
        (_, Type::Unknown) => return refuse("the table's column has the type unknown, so its values would be lost"),
        (DataType::Struct(stored), Type::Struct(ty)) => {
            return check_names(stored, ty.fields(), mapping, metadata, has_ids);
        }
        (DataType::List(element), Type::List(_)) => std::slice::from_ref(element),
        (DataType::Map(entry, _), Type::Map(_)) => match entry.data_type() {
            DataType::Struct(pair) => pair,
            _ => &[],
        },
        _ => &[],
    };
    for (stored, child) in children.iter().zip(field.ty().children()) {
        check_id(stored, has_ids)?;
        if let Some(id) = field_id(stored).filter(|id| *id != child.id()) {
            let problem = format!("the file gives its {} the id {id}, and the table {}", child.name(), child.id());
            return Err(Error::invalid(problem).with_field(field.name()));
        }
        let mapping = mapping.and_then(|mapping| mapping.find(child.name())).and_then(MappedField::nested);
        check_nested(stored.data_type(), child, mapping, metadata, has_ids)?;
    }
    Ok(())
}

/// Iceberg Java ignores the name mapping for a file that has any id, and reads the columns without one as null.
fn check_id(column: &FieldRef, has_ids: bool) -> Result<()> {
    match field_id(column).is_some() == has_ids {
        true => Ok(()),
        false => Err(Error::invalid("the file gives field ids to only some of its columns").with_field(column.name())),
    }
}

/// Whether values stored as one type are read as the other without loss, and not only by a lenient reader.
pub(super) fn widens(stored: &DataType, wanted: &DataType) -> bool {
    match (stored, wanted) {
        (_, DataType::Int32 | DataType::Int64) => {
            stored.is_signed_integer() && stored.primitive_width() <= wanted.primitive_width()
        }
        (DataType::Decimal128(digits, scale), DataType::Decimal128(precision, wanted)) => {
            scale == wanted && digits <= precision
        }
        (_, DataType::Decimal128(..)) | (DataType::Float16, _) => false,
        (DataType::Date32, _) | (_, DataType::FixedSizeBinary(_)) => stored == wanted,
        // A bare number does not say what it counts.
        _ => nanos_per_unit(wanted).is_none_or(|to| nanos_per_unit(stored).is_some_and(|from| from >= to)),
    }
}
