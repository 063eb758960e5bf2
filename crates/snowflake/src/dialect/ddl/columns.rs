//! Columns and partition terms in Iceberg DDL.

use sastrugi_spec::{Error, Field, FieldId, PartitionField, Result, Schema, Transform, Type};

use crate::dialect::{Identifier, SqlType, literal, string_literal};

pub(super) fn column_list(schema: &Schema) -> Result<String> {
    let column = |field: &Field| column(field).map_err(|error| error.with_field(field.name()));
    let mut parts = schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?;
    if !schema.identifier_field_ids().is_empty() {
        let keys =
            schema.identifier_field_ids().iter().map(|id| Ok(top_level(schema, *id, "a primary key")?.to_string()));
        parts.push(format!("PRIMARY KEY ({})", keys.collect::<Result<Vec<_>>>()?.join(", ")));
    }
    Ok(parts.join(", "))
}

fn column(field: &Field) -> Result<String> {
    let mut sql = format!("{} {}", Identifier::exact(field.name())?, nullable_type(field)?);
    if let Some(default) = field.write_default() {
        sql = format!("{sql} DEFAULT {}", literal(default)?);
    }
    if let Some(doc) = field.doc() {
        sql = format!("{sql} COMMENT {}", string_literal(doc));
    }
    Ok(sql)
}

fn nullable_type(field: &Field) -> Result<String> {
    Ok(format!("{}{}", iceberg_type(field.ty())?, if field.is_required() { " NOT NULL" } else { "" }))
}

/// Iceberg's own spellings where Snowflake takes them: `NUMBER(10,0)` would make a decimal, and `FLOAT` has 32 bits.
fn iceberg_type(ty: &Type) -> Result<String> {
    Ok(match ty {
        Type::Int | Type::Long | Type::Float | Type::Double | Type::String | Type::Binary => {
            ty.to_string().to_ascii_uppercase()
        }
        Type::Fixed(length) => format!("FIXED({length})"),
        Type::Struct(ty) => {
            let field = |field: &Field| Ok(format!("{} {}", Identifier::exact(field.name())?, nullable_type(field)?));
            format!("OBJECT({})", ty.fields().iter().map(field).collect::<Result<Vec<_>>>()?.join(", "))
        }
        Type::List(ty) => format!("ARRAY({})", nullable_type(ty.element())?),
        Type::Map(ty) => format!("MAP({}, {})", iceberg_type(ty.key().ty())?, nullable_type(ty.value())?),
        _ => match SqlType::from_iceberg(ty)? {
            mapped if mapped.losses().is_empty() => mapped.ty().to_string(),
            _ => return Err(Error::unsupported(format_args!("{ty} in Snowflake's DDL"))),
        },
    })
}

/// The term for a partition field, or `None` for one that was dropped.
pub(super) fn partition_term(field: &PartitionField, schema: &Schema) -> Result<Option<String>> {
    let unsupported = || Error::unsupported(format_args!("the transform {} in Snowflake", field.transform()));
    let column = || top_level(schema, field.source_id().ok_or_else(unsupported)?, "a partition");
    Ok(Some(match field.transform() {
        Transform::Void => return Ok(None),
        Transform::Identity => column()?.to_string(),
        Transform::Bucket(count) => format!("BUCKET({count}, {})", column()?),
        Transform::Truncate(width) => format!("TRUNCATE({width}, {})", column()?),
        time @ (Transform::Year | Transform::Month | Transform::Day | Transform::Hour) => {
            format!("{}({})", time.to_string().to_ascii_uppercase(), column()?)
        }
        _ => return Err(unsupported()),
    }))
}

fn top_level(schema: &Schema, id: FieldId, purpose: &str) -> Result<Identifier> {
    match schema.fields().iter().find(|field| field.id() == id) {
        Some(field) => Identifier::exact(field.name()),
        None => {
            Err(Error::invalid(format_args!("{purpose} in Snowflake needs a top-level column, and field {id} is none")))
        }
    }
}
