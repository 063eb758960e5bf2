//! JSON in the variant encoding.
//!
//! `parquet-variant-json` takes every number through a double, which would change ids and amounts with many digits.

use std::collections::HashSet;

use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4, VariantDecimal8, VariantDecimal16,
};
use sastrugi_spec::limits::MAX_INPUT_JSON_DEPTH;
use sastrugi_spec::{Error, Result, Type, Value};

use crate::cell::{self, Cell, shown};

/// The metadata and the value.
pub(crate) fn encode(cell: &Cell<'_>) -> Result<(Vec<u8>, Vec<u8>)> {
    let mut builder = VariantBuilder::new();
    append(cell, &mut builder, 0)?;
    builder.try_finish().map_err(Error::invalid)
}

fn append(cell: &Cell<'_>, builder: &mut impl VariantBuilderExt, depth: usize) -> Result<()> {
    if depth > MAX_INPUT_JSON_DEPTH {
        return Err(Error::invalid(format_args!("it nests deeper than the limit of {MAX_INPUT_JSON_DEPTH} levels")));
    }
    match cell {
        Cell::Null => builder.append_value(Variant::Null),
        Cell::Field(_) | Cell::String(_) => builder.append_value(cell.text()),
        Cell::Boolean(text) => builder.append_value(*text == "true"),
        Cell::Number(text) => builder.append_value(number(text)?),
        Cell::Array(text) => {
            let mut list = builder.try_new_list().map_err(Error::invalid)?;
            for element in cell::elements(text)? {
                append(&element, &mut list, depth + 1)?;
            }
            list.finish();
        }
        Cell::Object(text) => {
            let mut object = builder.try_new_object().map_err(Error::invalid)?;
            let (entries, mut keys) = (cell::entries(text)?, HashSet::new());
            for (key, value) in &entries {
                if !keys.insert(key) {
                    return Err(Error::invalid(format_args!("the key {} is there twice", shown(key))));
                }
                append(value, &mut ObjectFieldBuilder::new(key, &mut object), depth + 1)?;
            }
            object.finish();
        }
    }
    Ok(())
}

/// The narrowest integer or exact decimal, or else a double.
fn number(text: &str) -> Result<Variant<'static, 'static>> {
    if let Ok(whole) = text.parse::<i64>() {
        let narrow = i8::try_from(whole).map(Variant::from).or_else(|_| i16::try_from(whole).map(Variant::from));
        return Ok(narrow.or_else(|_| i32::try_from(whole).map(Variant::from)).unwrap_or(Variant::from(whole)));
    }
    let decimal = || {
        let scale = u8::try_from(text.split_once('.').map_or(0, |(_, fraction)| fraction.len())).ok()?;
        match Value::parse(text, &Type::decimal(38, scale).ok()?).ok()? {
            Value::Decimal { unscaled, .. } if !text.contains(['e', 'E']) => {
                let small = || VariantDecimal4::try_new(unscaled.try_into().ok()?, scale).ok().map(Variant::from);
                let medium = || VariantDecimal8::try_new(unscaled.try_into().ok()?, scale).ok().map(Variant::from);
                small().or_else(medium).or_else(|| VariantDecimal16::try_new(unscaled, scale).ok().map(Variant::from))
            }
            _ => None,
        }
    };
    let double = || text.parse::<f64>().ok().filter(|value| value.is_finite()).map(Variant::from);
    decimal().or_else(double).ok_or_else(|| Error::invalid(format_args!("{} is out of range", shown(text))))
}
