//! Expressions as values to store in a column.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use sastrugi_arrow::internal::complete_default;
use sastrugi_arrow::repeat_value;
use sastrugi_spec::{Error, Field, Type};

use crate::error::Result;
use crate::functions::{Function, is_variant};
use crate::meaning::retyped;
use crate::provider::arrow_field;

/// A field with nulls allowed wherever Arrow does, and no ids. The writer checks for nulls, and names their column.
pub(crate) fn loosened(field: &ArrowField) -> ArrowField {
    let inner = |field: &FieldRef| Arc::new(loosened(field));
    let data_type = match field.data_type() {
        variant if is_variant(variant) => variant.clone(),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            DataType::List(inner(element))
        }
        DataType::Map(entry, sorted) if let DataType::Struct(pair) = entry.data_type() => {
            let pair = pair.iter().enumerate().map(|(place, field)| loosened(field).with_nullable(place > 0));
            DataType::Map(Arc::new(ArrowField::new_struct(entry.name(), pair.collect::<Vec<_>>(), false)), *sorted)
        }
        // Counts and ranks are unsigned, and would become decimals.
        DataType::UInt64 => DataType::Int64,
        other => other.clone(),
    };
    let mut loose = field.clone().with_data_type(data_type).with_nullable(true);
    loose.metadata_mut().retain(|key, _| key.starts_with("ARROW:"));
    loose
}

fn stored_type(field: &Field) -> DataType {
    loosened(&arrow_field(field)).data_type().clone()
}

/// What a column gets when a statement gives it nothing.
pub(crate) fn default_value(field: &Field) -> Result<Expr> {
    let value = match complete_default(field, Field::write_default) {
        Some(value) => ScalarValue::try_from_array(&repeat_value(Some(&value), arrow_field(field).data_type(), 1)?, 0)?,
        None => ScalarValue::try_new_null(&stored_type(field))?,
    };
    Ok(Expr::Literal(value, None))
}

/// `value` in the type of `field`. The columns of `schema` must have their final types.
pub(crate) fn assigned(value: Expr, field: &Field, schema: &DFSchema) -> Result<Expr> {
    let (from, to) = (value.get_type(schema)?, stored_type(field));
    Ok(match field.ty() {
        // An expression may get another type when its operands are coerced, so it is cast even to the same.
        _ if from == to && (to.is_nested() || matches!(value, Expr::Column(_) | Expr::Literal(..))) => value,
        _ if from.is_null() && matches!(value, Expr::Column(_) | Expr::Literal(..)) => {
            Expr::Literal(ScalarValue::try_new_null(&to)?, None)
        }
        Type::Variant => Function::ToVariant.call([value]),
        Type::Uuid if from.is_string() => Function::ToUuid.call([value]),
        Type::Geometry { .. } | Type::Geography { .. } if from.is_string() => Function::GeomFromText.call([value]),
        ty => {
            let misfit = |cause: String| Error::invalid(cause).with_field(field.name());
            if let Some(stray) = stray_field(&from, ty) {
                return Err(misfit(format!("it has no field {stray:?}")).into());
            }
            let is_converted = is_variant(&from) || from == DataType::FixedSizeBinary(16) && to.is_string();
            if !is_converted && value.clone().cast_to(&to, schema).is_err() {
                return Err(misfit(format!("a value of type {from} cannot be stored as {ty}")).into());
            }
            retyped(cast(value, to), schema).data
        }
    })
}

/// A field of a struct in `given` that `ty` lacks. A cast would drop it without a word.
fn stray_field<'a>(given: &'a DataType, ty: &Type) -> Option<&'a str> {
    match (given, ty) {
        (DataType::Struct(given), Type::Struct(ty)) => {
            given.iter().find_map(|given| match ty.fields().iter().find(|field| field.name() == given.name()) {
                Some(field) => stray_field(given.data_type(), field.ty()),
                None => Some(given.name()),
            })
        }
        (DataType::List(given), Type::List(ty)) => stray_field(given.data_type(), ty.element().ty()),
        (DataType::Map(entry, _), Type::Map(_)) if let DataType::Struct(pair) = entry.data_type() => {
            pair.iter().zip(ty.children()).find_map(|(given, field)| stray_field(given.data_type(), field.ty()))
        }
        _ => None,
    }
}
