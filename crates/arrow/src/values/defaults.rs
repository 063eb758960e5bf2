//! The values that defaults stand for.

use sastrugi_spec::{Field, Type, Value};

/// A field's default, in which each struct's missing fields have been given their own defaults.
///
/// `which` is [`Field::initial_default`] or [`Field::write_default`].
pub fn complete_default(field: &Field, which: fn(&Field) -> Option<&Value>) -> Option<Value> {
    which(field).map(|value| complete(value, field.ty(), which))
}

fn complete(value: &Value, ty: &Type, which: fn(&Field) -> Option<&Value>) -> Value {
    let inner = |value: &Option<Value>, field: &Field| value.as_ref().map(|value| complete(value, field.ty(), which));
    match (value, ty) {
        (Value::Struct(given), Type::Struct(ty)) => {
            let fields = ty.fields().iter().map(|field| match given.iter().find(|(id, _)| *id == field.id()) {
                Some((id, value)) => (*id, inner(value, field)),
                None => (field.id(), complete_default(field, which)),
            });
            Value::Struct(fields.collect())
        }
        (Value::List(list), Type::List(ty)) => Value::List(list.iter().map(|item| inner(item, ty.element())).collect()),
        (Value::Map(map), Type::Map(ty)) => Value::Map(
            map.iter().map(|(key, value)| (complete(key, ty.key().ty(), which), inner(value, ty.value()))).collect(),
        ),
        _ => value.clone(),
    }
}
