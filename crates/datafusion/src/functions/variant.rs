//! Making variants, and reading them by path.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use parquet_variant::{Variant, VariantPath, VariantPathElement};
use parquet_variant_compute::{VariantArrayBuilder, cast_to_variant, json_to_variant};
use parquet_variant_json::VariantToJson;
use sastrugi_arrow::internal::{decode_variant, to_arrow_type};
use sastrugi_arrow::{ConformByName, StringLayout};
use sastrugi_spec::{Error, Field, Schema, Type};

use crate::error::{Result, invalid};

/// By shape, since expressions such as `CASE` lose the name of an extension type.
pub(crate) fn is_variant(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    let is_part = |place: usize, name| fields[place].name() == name && *fields[place].data_type() == DataType::Binary;
    fields.len() == 2 && is_part(0, "metadata") && is_part(1, "value") && !fields[0].is_nullable()
}

/// The variants in the layout that tables have.
fn plain(variants: ArrayRef) -> Result<ArrayRef> {
    let schema = Schema::new([Field::optional(1, "variant", Type::Variant)])?;
    Ok(ConformByName::new(&schema).conform(&RecordBatch::try_from_iter([("variant", variants)])?, 0)?.column(0).clone())
}

fn each(variants: &ArrayRef) -> impl Iterator<Item = Result<Option<Variant<'_, '_>>>> {
    let parts = variants.as_struct_opt().filter(|_| is_variant(variants.data_type()));
    (0..variants.len()).map(move |row| {
        let Some(parts) = parts.filter(|parts| parts.is_valid(row)) else { return Ok(None) };
        let part = |place: usize| parts.column(place).as_binary::<i32>().value(row);
        Ok(Some(decode_variant(part(0), part(1)).map_err(Error::invalid)?))
    })
}

pub(super) fn from_json(texts: StringArray) -> Result<ArrayRef> {
    plain(json_to_variant(&(Arc::new(texts) as ArrayRef))?.into())
}

pub(super) fn from_any(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Null => Ok(new_null_array(&to_arrow_type(&Type::Variant, StringLayout::Plain), values.len())),
        variant if is_variant(variant) => Ok(values.clone()),
        _ => plain(cast_to_variant(values)?.into()),
    }
}

pub(super) fn to_json(variants: &ArrayRef) -> Result<StringArray> {
    each(variants).map(|variant| Ok(variant?.map(|variant| variant.to_json_string()).transpose()?)).collect()
}

/// What each variant has at its path, as `result`. A value that does not convert is an error, or if `lenient` null.
pub(super) fn get(variants: &ArrayRef, paths: &StringArray, result: &DataType, lenient: bool) -> Result<ArrayRef> {
    let (mut last_path, mut found) = (("$", VariantPath::default()), Vec::with_capacity(variants.len()));
    for (variant, path) in each(variants).zip(paths) {
        if let Some(text) = path.filter(|text| *text != last_path.0) {
            last_path = (text, parse_path(text)?);
        }
        found.push(variant?.filter(|_| path.is_some()).and_then(|variant| descend(variant, &last_path.1)));
    }
    if is_variant(result) {
        let mut builder = VariantArrayBuilder::new(found.len());
        builder.extend(found);
        return plain(builder.build().into());
    }
    let found = found.into_iter().map(|variant| variant.filter(|variant| *variant != Variant::Null));
    let plain: ArrayRef = if result.is_binary() {
        let bytes = |variant| match variant {
            Some(Variant::Binary(bytes)) => Ok(Some(bytes.to_vec())),
            Some(Variant::Uuid(uuid)) => Ok(Some(uuid.as_bytes().to_vec())),
            Some(_) if !lenient => invalid("a variant that is not binary cannot be read as binary"),
            _ => Ok(None),
        };
        Arc::new(found.map(bytes).collect::<Result<BinaryArray>>()?)
    } else {
        Arc::new(found.map(|variant| variant.map(text).transpose()).collect::<Result<StringArray>>()?)
    };
    Ok(cast_with_options(&plain, result, &CastOptions { safe: lenient, ..CastOptions::default() })?)
}

fn descend<'m, 'v>(variant: Variant<'m, 'v>, path: &VariantPath<'_>) -> Option<Variant<'m, 'v>> {
    path.iter().try_fold(variant, |variant, step| match step {
        VariantPathElement::Field { name } => variant.get_object_field(name),
        VariantPathElement::Index { index } => variant.get_list_element(*index),
    })
}

/// A string, a date or a time as it is, and anything else as JSON.
fn text(variant: Variant<'_, '_>) -> Result<String> {
    match variant {
        Variant::Float(number) => Ok(number.to_string()),
        Variant::Double(number) => Ok(number.to_string()),
        _ if let Some(text) = variant.as_string() => Ok(text.to_owned()),
        _ => Ok(variant.to_json_string()?.trim_matches('"').to_owned()),
    }
}

/// Reads `$.a.b[0]["c d"]`. The `$` may be left out, and a quote in a quoted name is doubled.
fn parse_path(text: &str) -> Result<VariantPath<'static>> {
    let steps = || {
        let (mut rest, mut steps) = (text.strip_prefix('$').unwrap_or(text), Vec::new());
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('[') {
                Some(inside) if inside.starts_with(['"', '\'']) => {
                    let (name, after) = quoted(inside)?;
                    (VariantPathElement::field(name), after.strip_prefix(']')?)
                }
                Some(inside) => {
                    let (digits, after) = inside.split_once(']')?;
                    (VariantPathElement::index(digits.trim().parse().ok()?), after)
                }
                None => {
                    let name = rest.strip_prefix('.').or(steps.is_empty().then_some(rest))?;
                    let (name, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                    ((!name.is_empty()).then(|| VariantPathElement::field(name.to_owned()))?, after)
                }
            };
            steps.push(step);
            rest = after;
        }
        Some(VariantPath::new(steps))
    };
    Ok(steps().ok_or_else(|| Error::invalid(format_args!("{text:?} is not a path such as $.a[0][\"b c\"]")))?)
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let (quote, mut rest, mut name) = (text.chars().next()?, text.get(1..)?, String::new());
    loop {
        let (part, after) = rest.split_once(quote)?;
        name.push_str(part);
        let Some(more) = after.strip_prefix(quote) else { return Some((name, after)) };
        name.push(quote);
        rest = more;
    }
}
