//! Field ids for files that were written without any.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lookup::Lookup;
use super::{Field, Schema};
use crate::internal::Extra;
use crate::table::file::with_json_cause;
use crate::{Error, FieldId, Result};

/// Gives field ids, by name, to the columns of files that have none, such as those migrated from Hive. Cheap to clone.
///
/// ```
/// use sastrugi_spec::{FieldId, NameMapping};
///
/// let mapping: NameMapping = r#"[{"field-id": 1, "names": ["id", "record_id"]}]"#.parse()?;
/// assert_eq!(mapping.find("record_id").and_then(|field| field.id()), Some(FieldId(1)));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct NameMapping(Arc<[MappedField]>, #[serde(skip)] Arc<Lookup<String>>);

/// The names that one field goes by in files, and the mapping of what is nested in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MappedField {
    #[serde(rename = "field-id", default, skip_serializing_if = "Option::is_none")]
    id: Option<FieldId>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fields: Option<NameMapping>,
    #[serde(flatten)]
    extra: Extra,
}

impl NameMapping {
    /// Maps each of a schema's names to its id.
    pub fn from_schema(schema: &Schema) -> Self {
        Self::from_fields(schema.fields())
    }

    fn from_fields(fields: &[Field]) -> Self {
        let mapped = fields.iter().map(|field| MappedField {
            id: Some(field.id()),
            names: vec![field.name().to_owned()],
            fields: field.ty().is_nested().then(|| Self::from_fields(field.ty().children())),
            extra: Extra::default(),
        });
        Self(mapped.collect(), Arc::default())
    }

    /// This mapping with the names and fields that `schema` has gained.
    ///
    /// A name stays with the id that has it, even if the schema has given it to another field since. Otherwise the
    /// files would show the values of a dropped or renamed column as those of its namesake.
    #[must_use]
    pub fn extended_to(&self, schema: &Schema) -> Self {
        self.extended(schema.fields())
    }

    fn extended(&self, fields: &[Field]) -> Self {
        let taken: HashSet<&str> = self.0.iter().flat_map(|field| &field.names).map(String::as_str).collect();
        let places: HashMap<FieldId, usize> =
            self.0.iter().enumerate().filter_map(|(place, field)| Some((field.id?, place))).collect();
        let mut mapped = self.0.to_vec();
        for field in fields {
            let is_free = !taken.contains(field.name());
            let Some(known) = places.get(&field.id()).and_then(|place| mapped.get_mut(*place)) else {
                mapped.extend(Self::from_fields(std::slice::from_ref(field)).0.iter().filter(|_| is_free).cloned());
                continue;
            };
            known.names.extend(is_free.then(|| field.name().to_owned()));
            if field.ty().is_nested() {
                known.fields = Some(known.fields.take().unwrap_or_default().extended(field.ty().children()));
            }
        }
        Self(mapped.into(), Arc::default())
    }

    /// The fields at this level.
    pub fn fields(&self) -> &[MappedField] {
        &self.0
    }

    /// The field at this level that goes by `name`.
    pub fn find(&self, name: &str) -> Option<&MappedField> {
        let fields = self.0.iter().enumerate();
        let names = fields.flat_map(|(position, field)| field.names.iter().map(move |name| (name.clone(), position)));
        self.0.get(self.1.position(name, names)?)
    }
}

impl MappedField {
    /// The id, or `None` for a column that files have and the table does not.
    pub fn id(&self) -> Option<FieldId> {
        self.id
    }

    /// Every name that the field has in files.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The mapping of a struct's fields, a list's `element`, or a map's `key` and `value`.
    pub fn nested(&self) -> Option<&NameMapping> {
        self.fields.as_ref()
    }
}

impl std::str::FromStr for NameMapping {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|error| with_json_cause(Error::invalid("the name mapping is malformed"), error))
    }
}

/// The JSON form, as [`NAME_MAPPING`](crate::table::properties::NAME_MAPPING) holds it.
impl std::fmt::Display for NameMapping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| std::fmt::Error)?)
    }
}
