//! A field that is to be added to a table.

use sastrugi_spec::{ColumnPath, Error, Field, FieldId, Result, Type, Value};

/// A field for [`UpdateSchema::add_field`](crate::UpdateSchema::add_field).
///
/// A name such as `place.zip` puts it inside a struct; one that has a dot of its own needs `"double quotes"`. The ids
/// inside a nested type are ignored, since the table assigns them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewField {
    pub(super) path: ColumnPath,
    ty: Type,
    required: bool,
    doc: Option<String>,
    default: Option<Value>,
}

impl NewField {
    /// A field that may be null.
    pub fn optional(name: impl Into<ColumnPath>, ty: Type) -> Self {
        Self { path: name.into(), ty, required: false, doc: None, default: None }
    }

    /// A field that is never null. It needs a [default](Self::with_default), for the rows that the table has.
    pub fn required(name: impl Into<ColumnPath>, ty: Type) -> Self {
        Self { required: true, ..Self::optional(name, ty) }
    }

    /// Sets the value of existing rows, and of later ones that are written without the field. It needs format 3.
    ///
    /// Text and numbers take the field's type where nothing is lost, so `"2024-01-31"` serves for a date. The default
    /// of a struct is an empty [`Value::Struct`], which stands for the defaults of its fields.
    #[must_use]
    pub fn with_default(self, value: impl Into<Value>) -> Self {
        Self { default: Some(value.into()), ..self }
    }

    /// Sets the comment.
    #[must_use]
    pub fn with_doc(self, doc: impl Into<String>) -> Self {
        Self { doc: Some(doc.into()), ..self }
    }

    /// The field under its own name, without an id yet.
    pub(super) fn to_field(&self, name: &str) -> Result<Field> {
        let default = self.default.as_ref().map(|value| as_default(value, &self.ty)).transpose()?;
        let field = Field::optional(FieldId(0), name, self.ty.clone())
            .with_required(self.required)
            .with_initial_default(default.clone())
            .with_write_default(default);
        Ok(self.doc.iter().fold(field, Field::with_doc))
    }
}

/// A caller's value as the default of a field of type `ty`.
pub(super) fn as_default(value: &Value, ty: &Type) -> Result<Value> {
    let is_number = |ty: &Type| matches!(ty, Type::Int | Type::Long | Type::Decimal { .. }) || ty.is_floating();
    match (value, ty) {
        _ if !ty.is_ordered() && !ty.is_nested() => {
            Err(Error::invalid(format_args!("the default of a {ty} column must be null")))
        }
        (Value::Struct(fields), Type::Struct(_)) if !fields.is_empty() => {
            Err(Error::invalid("the default of a struct must be empty: give the defaults to its fields"))
        }
        (Value::String(text), _) => Value::parse(text, ty),
        _ if is_number(ty) && value.natural_type().is_some_and(|own| is_number(&own)) => {
            value.clone().promote(ty).or_else(|_| Value::parse(&value.to_string(), ty))
        }
        _ => value.clone().promote(ty),
    }
}
