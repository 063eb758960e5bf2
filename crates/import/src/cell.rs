//! One value of a text file, before it has a type.

use std::borrow::Cow;
use std::fmt;

use sastrugi_spec::{Error, Result};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A value as the file wrote it. Numbers stay text, so that no digit is lost on the way to a decimal.
#[derive(Clone, Debug)]
pub(crate) enum Cell<'a> {
    Null,
    /// A CSV field, which may stand for any type.
    Field(&'a str),
    String(Cow<'a, str>),
    Number(&'a str),
    Boolean(&'a str),
    Array(&'a str),
    Object(&'a str),
}

/// A name and its value, in a row or in an object.
pub(crate) type Entry<'a> = (Cow<'a, str>, Cell<'a>);

impl<'a> Cell<'a> {
    pub(crate) fn from_json(text: &'a str) -> Result<Self> {
        Self::from_raw(serde_json::from_str(text).map_err(|error| not_json(&error, text))?)
    }

    fn from_raw(raw: &'a RawValue) -> Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            Some(b'n') | None => Self::Null,
            Some(b't' | b'f') => Self::Boolean(text),
            Some(b'[') => Self::Array(text),
            Some(b'{') => Self::Object(text),
            Some(b'"') => {
                Self::String(serde_json::from_str::<Key<'_>>(text).map_err(|error| not_json(&error, text))?.0)
            }
            Some(_) => Self::Number(text),
        })
    }

    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Null => "",
            Self::String(text) => text,
            Self::Field(text) | Self::Number(text) | Self::Boolean(text) | Self::Array(text) | Self::Object(text) => {
                text
            }
        }
    }

    /// Whether it is null to a column of any type but string.
    pub(crate) fn is_blank(&self) -> bool {
        self.text().trim_start().is_empty()
    }
}

pub(crate) fn elements(array: &str) -> Result<Vec<Cell<'_>>> {
    serde_json::from_str::<Vec<&RawValue>>(array)
        .map_err(|error| not_json(&error, array))?
        .into_iter()
        .map(Cell::from_raw)
        .collect()
}

/// In the order written, and with any repeated key.
pub(crate) fn entries(object: &str) -> Result<Vec<Entry<'_>>> {
    let entries = serde_json::from_str::<Entries<'_>>(object).map_err(|error| not_json(&error, object))?.0;
    entries.into_iter().map(|(key, value)| Ok((key.0, Cell::from_raw(value)?))).collect()
}

fn not_json(error: &serde_json::Error, json: &str) -> Error {
    // The parser counts lines from the start of the value, which would mislead beside the file's own line.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let near = line.get(line.floor_char_boundary(error.column().saturating_sub(20))..).unwrap_or_default();
    Error::invalid(format_args!("this is not valid JSON: {cause} in {}", shown(near)))
}

/// Text for a message: quoted, escaped, and cut if it is long.
pub(crate) fn shown(text: &str) -> String {
    match text.char_indices().nth(60).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start:?}…"),
        None => format!("{text:?}"),
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
struct Entries<'a>(Vec<(Key<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
