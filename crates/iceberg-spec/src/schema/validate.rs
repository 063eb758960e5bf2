//! What a format version allows in a schema.

use super::{Field, Schema, Type};
use crate::value::text::MICROS_PER_DAY;
use crate::{Error, FormatVersion, Result, Value};

const EDGE_ALGORITHMS: [&str; 5] = ["spherical", "vincenty", "thomas", "andoyer", "karney"];

impl Schema {
    /// Checks that a table of this format version may be given this schema.
    ///
    /// # Errors
    /// Names the first column with a type or a default that the version lacks, a default of the wrong type, a reserved
    /// id, or that is unfit to be an identifier field.
    pub fn validate(&self, version: FormatVersion) -> Result<()> {
        let name = |id| self.path(id).map_or_else(|| format!("with id {id}"), |path| path.to_string());
        for field in self.all_fields() {
            validate_field(field, version).map_err(|error| error.with_field(name(field.id())))?;
        }
        for &id in self.identifier_field_ids.iter() {
            let fit = self.positions(id).is_some()
                && self.ancestry(id).is_some_and(|fields| fields.iter().all(|field| field.is_required()))
                && self.field(id).is_some_and(|field| field.ty().is_primitive() && !field.ty().is_floating());
            if !fit {
                let rule =
                    "an identifier field must be a required primitive, not a float, and inside required structs only";
                return Err(Error::invalid(rule).with_field(name(id)));
            }
        }
        Ok(())
    }
}

fn validate_field(field: &Field, version: FormatVersion) -> Result<()> {
    let ty = field.ty();
    if field.id().is_reserved() {
        return Err(Error::invalid(format_args!("id {} is reserved for metadata columns", field.id())));
    }
    if ty.first_version() > version {
        let needed = ty.first_version();
        return Err(Error::invalid(format_args!("{ty} needs format version {needed}, and the table has {version}")));
    }
    if let Type::Decimal { precision, scale } = ty {
        Type::decimal(*precision, *scale)?;
    }
    if let Type::Geography { algorithm: Some(name), .. } = ty
        && !EDGE_ALGORITHMS.iter().any(|known| known.eq_ignore_ascii_case(name))
    {
        let known = EDGE_ALGORITHMS.join(", ");
        return Err(Error::invalid(format_args!("there is no edge algorithm {name:?}: use one of {known}")));
    }
    // Iceberg Java ends the name at these characters, and then cannot load the table.
    if matches!(ty, Type::Geometry { crs: Some(crs) } if crs.contains(')'))
        || matches!(ty, Type::Geography { crs: Some(crs), .. } if crs.contains(','))
    {
        return Err(Error::invalid("a CRS must be named, as in EPSG:4326, and not spelled out"));
    }
    if *ty == Type::Unknown && field.is_required() {
        return Err(Error::invalid("a column of type unknown must be optional"));
    }
    if field.initial_default().is_some() && version < FormatVersion::V3 {
        return Err(Error::invalid(format_args!("a default needs format version 3, and the table has {version}")));
    }
    for default in [field.initial_default(), field.write_default()].into_iter().flatten() {
        if !ty.is_ordered() && !ty.is_nested() {
            return Err(Error::invalid(format_args!("the default of a {ty} column must be null")));
        }
        if !default.fits(ty) || matches!(default, Value::Time(micros) if !(0..MICROS_PER_DAY).contains(micros)) {
            return Err(Error::invalid(format_args!("the default {default} is not of type {ty}")));
        }
    }
    Ok(())
}
