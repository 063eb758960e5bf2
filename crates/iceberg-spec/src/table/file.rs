//! What the metadata files of tables and views have in common: compression, limits, names and string maps.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::io::Write;

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

use super::properties::{METADATA_COMPRESSION, metadata_folder};
use crate::ambient::new_uuid;
use crate::decompress::decompress_within;
use crate::limits::{MAX_JSON_DEPTH, MAX_METADATA_BYTES};
use crate::{Error, Result};

/// The JSON text in a file. File names do not say reliably whether it is compressed, so the first bytes decide.
pub(crate) fn unpack(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let text = match bytes {
        [0x1f, 0x8b, ..] => decompress_within(MAX_METADATA_BYTES, || Ok(MultiGzDecoder::new(bytes))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => decompress_within(MAX_METADATA_BYTES, || zstd::Decoder::with_buffer(bytes)),
        _ if bytes.len() > MAX_METADATA_BYTES => {
            Err(Error::corrupt(format_args!("it is larger than the limit of {MAX_METADATA_BYTES} bytes")))
        }
        [0xef, 0xbb, 0xbf, text @ ..] | text => return Ok(Cow::Borrowed(text)),
    };
    text.map(Cow::Owned).map_err(|error| error.context("unreadable metadata"))
}

/// The contents of a file for `document`, compressed if the properties ask for it.
pub(crate) fn pack(
    document: &impl Serialize,
    properties: &BTreeMap<String, String>,
    size_hint: usize,
) -> Result<Vec<u8>> {
    let unwritable = || Error::invalid("the metadata cannot be written");
    let mut text = Vec::with_capacity(size_hint);
    serde_json::to_writer(&mut text, document).map_err(|error| unwritable().with_source(error))?;
    if text.len() > MAX_METADATA_BYTES {
        return Err(Error::invalid(format_args!("the metadata would pass the limit of {MAX_METADATA_BYTES} bytes")));
    }
    if !wants_gzip(properties) {
        return Ok(text);
    }
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(&text).and_then(|()| gzip.finish()).map_err(|error| unwritable().with_source(error))
}

/// A location that no other writer will pick. Java tells gzip by this ending, not by the contents.
pub(crate) fn new_location(properties: &BTreeMap<String, String>, location: &str, version: u64) -> String {
    let compression = if wants_gzip(properties) { ".gz" } else { "" };
    format!("{}/{version:05}-{}{compression}.metadata.json", metadata_folder(properties, location), new_uuid())
}

fn wants_gzip(properties: &BTreeMap<String, String>) -> bool {
    properties.get(METADATA_COMPRESSION).is_some_and(|codec| codec.eq_ignore_ascii_case("gzip"))
}

/// `error` with the reason that some JSON did not parse. `serde_json` does not say what its limit on nesting is.
pub(crate) fn with_json_cause(error: Error, cause: serde_json::Error) -> Error {
    match cause.to_string().starts_with("recursion limit") {
        true => {
            error.with_source(cause).with_hint(format_args!("JSON nests deeper than the limit of {MAX_JSON_DEPTH}"))
        }
        false => error.with_source(cause),
    }
}

/// The fields that say what a file is. They explain a failure to parse better than the parser can.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Identity {
    pub(crate) format_version: Option<i64>,
    pub(crate) table_uuid: Option<IgnoredAny>,
    pub(crate) view_uuid: Option<IgnoredAny>,
}

impl Identity {
    pub(crate) fn of(text: &[u8]) -> Self {
        serde_json::from_slice(text).unwrap_or_default()
    }
}

/// A map of strings that takes a bare number or boolean as its text, and a null as no entry.
#[derive(Default)]
pub(crate) struct StringMap(pub(crate) BTreeMap<String, String>);

impl<'de> Deserialize<'de> for StringMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for StringMap {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Json>()? {
            let text = match value {
                Json::String(text) => text,
                Json::Null => continue,
                Json::Bool(_) | Json::Number(_) => value.to_string(),
                _ => return Err(de::Error::custom(format_args!("the value of {key:?} is not a string"))),
            };
            self.0.insert(key, text);
        }
        Ok(self)
    }
}

/// For `deserialize_with`: a [`StringMap`], or null.
pub(crate) fn strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    or_default::<D, StringMap>(deserializer).map(|map| map.0)
}

/// For `deserialize_with`: null stands for an empty list or map.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// The ids of a list, which may not have one twice.
pub(crate) fn distinct<Id: Copy + Eq + Hash + std::fmt::Display>(
    what: &str,
    ids: impl Iterator<Item = Id>,
) -> Result<HashSet<Id>> {
    let mut seen = HashSet::new();
    for id in ids {
        if !seen.insert(id) {
            return Err(Error::corrupt(format_args!("two {what} have the id {id}")));
        }
    }
    Ok(seen)
}
