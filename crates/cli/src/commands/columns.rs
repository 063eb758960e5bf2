//! The columns of a new table or view.

use sastrugi::spec::{Field, IdentifierCase, Schema, StructType, Type};
use sastrugi::{Error, Result};

#[derive(Clone)]
pub(super) struct Column {
    name: String,
    ty: Type,
    is_required: bool,
}

pub(super) fn column(text: &str) -> Result<Column> {
    const REQUIRED: &str = " not null";
    let (name, ty) = text.rsplit_once('=').ok_or_else(|| Error::invalid("write it as COLUMN=TYPE"))?;
    let ty = ty.trim();
    let parts = ty.split_at_checked(ty.len().saturating_sub(REQUIRED.len()));
    let required = parts.filter(|(_, end)| end.eq_ignore_ascii_case(REQUIRED)).map(|(ty, _)| ty);
    let ty = Type::parse_nested(required.unwrap_or(ty))?;
    Ok(Column { name: name.trim().to_owned(), ty, is_required: required.is_some() })
}

pub(super) fn schema(columns: &[Column], case: IdentifierCase) -> Result<Schema> {
    let fields = columns.iter().map(|Column { name, ty, is_required }| {
        Field::optional(0, case.column_name(name), ty.clone()).with_required(*is_required)
    });
    // The fields of each nested type are numbered from 1, so all get new ids.
    Schema::new(numbered(&Type::Struct(StructType::new(fields)), &mut 0).children().to_vec())
        .map(|it| it.with_fresh_ids())
}

fn numbered(ty: &Type, last: &mut i32) -> Type {
    ty.map_children(|field| {
        let ty = numbered(field.ty(), last);
        *last += 1;
        field.clone().with_id(*last).with_type(ty)
    })
}
