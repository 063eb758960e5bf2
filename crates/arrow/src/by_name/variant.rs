//! Variant columns in any layout, shredded or not.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, StructArray, make_array};
use arrow_schema::{DataType, Fields};
use parquet_variant::Variant;
use parquet_variant_compute::{VariantArray, unshred_variant};
use sastrugi_spec::limits::MAX_VARIANT_DEPTH;

use super::misfit::{Fit, Misfit};
use super::{first_rejected, mask, plain};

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
        check(metadata.value(row), value.value(row))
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

/// The decoder's validation recurses without a limit, so depth is checked first.
fn check(metadata: &[u8], value: &[u8]) -> Result<(), String> {
    if nests_too_deeply(value) {
        return Err(format!("it nests deeper than the limit of {MAX_VARIANT_DEPTH}"));
    }
    Variant::try_new(metadata, value).map(drop).map_err(|error| error.to_string())
}

fn nests_too_deeply(value: &[u8]) -> bool {
    // Each level takes a header, a count and two offsets, so most values are too short to need a walk.
    let mut pending = if value.len() > 4 * MAX_VARIANT_DEPTH { vec![(value, 0)] } else { Vec::new() };
    // A valid value has fewer members than bytes, unless members overlap so that a walk would take for ever.
    let mut visits_left = value.len();
    while let Some((value, depth)) = pending.pop() {
        for member in members(value).into_iter().flatten() {
            if depth == MAX_VARIANT_DEPTH || visits_left == 0 {
                return true;
            }
            visits_left -= 1;
            pending.push((member, depth + 1));
        }
    }
    false
}

/// The bytes from the start of each member of an object or an array. `None` for any other value, or a broken one.
fn members(value: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let (&header, rest) = value.split_first()?;
    let width_at = |shift: u8| usize::from(header >> shift & 3) + 1;
    let (is_large, id_width) = match header & 3 {
        2 => (header & 0x40 != 0, width_at(4)),
        3 => (header & 0x10 != 0, 0),
        _ => return None,
    };
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte));
    let (count, rest) = rest.split_at_checked(if is_large { 4 } else { 1 })?;
    let (count, offset_width) = (number(count), width_at(2));
    let rest = rest.get(count.checked_mul(id_width)?..)?;
    let (offsets, values) = rest.split_at_checked(count.checked_add(1)?.checked_mul(offset_width)?)?;
    Some(offsets.chunks(offset_width).take(count).filter_map(move |offset| values.get(number(offset)..)))
}

/// Unshredding decodes the `value` fields at every level, so they need the same check beforehand.
fn has_deep_residual(shredded: &dyn Array) -> bool {
    let Some(group) = shredded.as_struct_opt() else {
        return shredded.to_data().child_data().iter().any(|child| has_deep_residual(&make_array(child.clone())));
    };
    binary_part(group, "value").is_ok_and(|values| values.iter().flatten().any(nests_too_deeply))
        || group.columns().iter().any(|child| has_deep_residual(child))
}

fn unshred(input: &StructArray, metadata: &BinaryArray) -> Fit<StructArray> {
    if has_deep_residual(input) {
        return Err(Misfit::of_column(format_args!("a variant nests deeper than the limit of {MAX_VARIANT_DEPTH}")));
    }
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
