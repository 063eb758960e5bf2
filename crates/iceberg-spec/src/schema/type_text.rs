//! Nested types as people type them.

use super::{ColumnPath, Field, ListType, MapType, StructType, Type};
use crate::limits::MAX_TYPE_DEPTH;
use crate::{Error, Result};

impl Type {
    /// Reads any type from the text that [`Display`](std::fmt::Display) writes, where `FromStr` takes only those that
    /// table metadata spells as text. Nested fields are optional, unless `not null` follows, and get ids from 1.
    ///
    /// ```
    /// use sastrugi_spec::Type;
    ///
    /// let ty = Type::parse_nested("struct<tags: list<string not null>, prices: map<date, decimal(9, 2)>>")?;
    /// assert_eq!(ty.children()[1].ty().to_string(), "map<date, decimal(9, 2)>");
    /// assert!(ty.children()[0].ty().children()[0].is_required());
    /// # Ok::<(), sastrugi_spec::Error>(())
    /// ```
    pub fn parse_nested(text: &str) -> Result<Self> {
        parse(text, 0, &mut 0)
    }
}

fn parse(text: &str, depth: usize, last_id: &mut i32) -> Result<Type> {
    let Some((kind, inside)) = text.trim().strip_suffix('>').and_then(|text| text.split_once('<')) else {
        return text.parse();
    };
    if depth >= MAX_TYPE_DEPTH {
        return Err(Error::invalid(format_args!("types nest deeper than the limit of {MAX_TYPE_DEPTH}")));
    }
    let mut field = |name: &str, text: &str| {
        *last_id = last_id.saturating_add(1);
        let (id, required) = (*last_id, without_not_null(text));
        let ty = parse(required.unwrap_or(text), depth + 1, last_id)?;
        Ok::<_, Error>(Field::optional(id, name, ty).with_required(required.is_some()))
    };
    let malformed =
        || Error::invalid(format_args!("{text:?} is none of struct<NAME: TYPE, …>, list<TYPE> and map<TYPE, TYPE>"));
    match (kind.trim().to_ascii_lowercase().as_str(), split(inside, ',').as_slice()) {
        ("list", [element]) => Ok(Type::List(ListType::new(field("element", element)?))),
        ("map", [key, value]) => {
            let key = field("key", key)?;
            Ok(Type::Map(MapType::new(key.id(), key.ty().clone(), field("value", value)?)))
        }
        ("struct", fields) => {
            let fields = fields.iter().map(|text| match split(text, ':').as_slice() {
                [name, ty] => field(&ColumnPath::from(name.trim()).parts().join("."), ty),
                _ => Err(malformed()),
            });
            Ok(Type::Struct(StructType::new(fields.collect::<Result<Vec<_>>>()?)))
        }
        _ => Err(malformed()),
    }
}

fn without_not_null(text: &str) -> Option<&str> {
    const NOT_NULL: &str = " not null";
    let text = text.trim_end();
    let (ty, end) = text.split_at_checked(text.len().checked_sub(NOT_NULL.len())?)?;
    end.eq_ignore_ascii_case(NOT_NULL).then_some(ty)
}

/// Splits where `separator` stands outside brackets and quotes.
fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quoted) = (0_isize, false);
    let parts = text.split(|character| {
        match character {
            '"' => quoted = !quoted,
            '<' | '(' if !quoted => depth += 1,
            '>' | ')' if !quoted => depth -= 1,
            _ => {}
        }
        character == separator && depth == 0 && !quoted
    });
    parts.collect()
}
