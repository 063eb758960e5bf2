//! Variant columns in any layout, shredded or not.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, StructArray, make_array};
use arrow_schema::{DataType, Fields};
use parquet_variant_compute::{VariantArray, unshred_variant};

use super::misfit::{Fit, Misfit};
use super::{first_rejected, mask, plain};
use crate::variant_bytes::{decode_variant, screen};

/// The encoding of the variant value null, which is what a row with no value in either half stands for.
const VARIANT_NULL: &[u8] = &[0];

/// The same for a column of a data file, where a misfit is the file's fault.
pub(crate) fn from_stored(stored: &StructArray, target: &Fields) -> sastrugi_spec::Result<ArrayRef> {
    conform(stored, target).map_err(Misfit::into_corruption)
}

pub(super) fn conform(input: &StructArray, target: &Fields) -> Fit<ArrayRef> {
    if let Some(other) =
        input.column_names().into_iter().find(|name| !["metadata", "value", "typed_value"].contains(name))
    {
        return Err(Misfit::of_column(format_args!(
            "a variant is a struct of metadata and value, but this has {other}"
        )));
    }
    let mut metadata = binary_part(input, "metadata")?;
    if let Some(row) = first_rejected(input, |row| metadata.is_valid(row)) {
        return Err(Misfit::at(row, "the variant has no metadata"));
    }
    let mut value = match input.column_by_name("typed_value") {
        Some(_) => binary_part(&unshred(input, &metadata)?, "value")?,
        None => binary_part(input, "value")?,
    };
    if value.null_count() > input.null_count() {
        value = value.iter().map(|value| value.or(Some(VARIANT_NULL))).collect();
    }
    for row in (0..input.len()).filter(|&row| input.is_valid(row)) {
        decode_variant(metadata.value(row), value.value(row))
            .map_err(|error| Misfit::at(row, format_args!("the variant is malformed: {error}")))?;
    }
    for part in [&mut metadata, &mut value] {
        *part = BinaryArray::try_new(part.offsets().clone(), part.values().clone(), None)?;
    }
    Ok(Arc::new(StructArray::try_new(
        target.clone(),
        vec![Arc::new(metadata), Arc::new(value)],
        input.nulls().cloned(),
    )?))
}

/// Unshredding decodes the `value` fields at every level, so they are screened beforehand.
fn screen_residuals(shredded: &dyn Array) -> Result<(), String> {
    let Some(group) = shredded.as_struct_opt() else {
        let data = shredded.to_data();
        return data.child_data().iter().try_for_each(|child| screen_residuals(&make_array(child.clone())));
    };
    binary_part(group, "value").iter().flatten().flatten().try_for_each(screen)?;
    group.columns().iter().try_for_each(|child| screen_residuals(child))
}

fn unshred(input: &StructArray, metadata: &BinaryArray) -> Fit<StructArray> {
    screen_residuals(input).map_err(|error| Misfit::of_column(format_args!("a variant is malformed: {error}")))?;
    let parts = input.fields().iter().zip(input.columns()).map(|(field, part)| {
        let part: ArrayRef = if field.name() == "metadata" { Arc::new(metadata.clone()) } else { part.clone() };
        (Arc::new(field.as_ref().clone().with_data_type(part.data_type().clone())), part)
    });
    let (fields, parts): (Vec<_>, Vec<_>) = parts.unzip();
    let shredded = StructArray::try_new(fields.into(), parts, input.nulls().cloned())?;
    Ok(unshred_variant(&VariantArray::try_new(&shredded)?)?.into_inner())
}

/// One half of the variant, null wherever the variant is.
fn binary_part(input: &StructArray, name: &str) -> Fit<BinaryArray> {
    let part = input.column_by_name(name).map(plain).transpose()?;
    let part = part
        .filter(|part| matches!(part.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView))
        .ok_or_else(|| Misfit::of_column(format_args!("a variant needs a binary field named {name}")))?;
    Ok(arrow_cast::cast(&mask(part, input.nulls())?, &DataType::Binary)?.as_binary().clone())
}
