//! JSON fields that this version does not know.

use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};

/// The unknown fields of a JSON object, kept so that they are written back. Use it with `#[serde(flatten)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extra(Option<Arc<Map<String, Json>>>);

impl Extra {
    /// Adds the fields to an object that is being written.
    pub fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.0.iter().flat_map(|fields| fields.iter()).try_for_each(|(key, value)| map.serialize_entry(key, value))
    }
}

impl From<Map<String, Json>> for Extra {
    fn from(fields: Map<String, Json>) -> Self {
        Self((!fields.is_empty()).then(|| Arc::new(fields)))
    }
}

impl Serialize for Extra {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.write(&mut map)?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Extra {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Map::deserialize(deserializer).map(Self::from)
    }
}
