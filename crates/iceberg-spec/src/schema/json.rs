//! Schemas and types in their JSON form (appendix C of the table spec).

use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Field, ListType, MapType, Schema, StructType, Type};
use crate::internal::Extra;
use crate::{FieldId, SchemaId, Value};

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.is_nested() {
            return serializer.collect_str(self);
        }
        let mut map = serializer.serialize_map(None)?;
        match self {
            Type::List(list) => {
                map.serialize_entry("type", "list")?;
                map.serialize_entry("element-id", &list.element().id())?;
                map.serialize_entry("element", list.element().ty())?;
                map.serialize_entry("element-required", &list.element().is_required())?;
                list.extra.write(&mut map)?;
            }
            Type::Map(entries) => {
                map.serialize_entry("type", "map")?;
                map.serialize_entry("key-id", &entries.key().id())?;
                map.serialize_entry("key", entries.key().ty())?;
                map.serialize_entry("value-id", &entries.value().id())?;
                map.serialize_entry("value", entries.value().ty())?;
                map.serialize_entry("value-required", &entries.value().is_required())?;
                entries.extra.write(&mut map)?;
            }
            Type::Struct(fields) => {
                map.serialize_entry("type", "struct")?;
                map.serialize_entry("fields", fields.fields())?;
                fields.extra.write(&mut map)?;
            }
            _ => {}
        }
        map.end()
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
enum NestedJson {
    Struct {
        fields: Vec<Field>,
        #[serde(flatten)]
        extra: Extra,
    },
    List {
        element_id: FieldId,
        element: Type,
        element_required: bool,
        #[serde(flatten)]
        extra: Extra,
    },
    Map {
        key_id: FieldId,
        key: Type,
        value_id: FieldId,
        value: Type,
        value_required: bool,
        #[serde(flatten)]
        extra: Extra,
    },
}

impl From<NestedJson> for Type {
    fn from(json: NestedJson) -> Self {
        match json {
            NestedJson::Struct { fields, extra } => Type::Struct(struct_with(fields, extra)),
            NestedJson::List { element_id, element, element_required, extra } => {
                let mut list = ListType::new(Field::optional(element_id, "", element).with_required(element_required));
                list.extra = extra;
                Type::List(list)
            }
            NestedJson::Map { key_id, key, value_id, value, value_required, extra } => {
                let mut map =
                    MapType::new(key_id, key, Field::optional(value_id, "", value).with_required(value_required));
                map.extra = extra;
                Type::Map(map)
            }
        }
    }
}

fn struct_with(fields: Vec<Field>, extra: Extra) -> StructType {
    let mut ty = StructType::new(fields);
    ty.extra = extra;
    ty
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrObject;

        impl<'de> Visitor<'de> for NameOrObject {
            type Value = Type;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a type's name, or a struct, list or map")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Type, E> {
                name.parse().map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Type, A::Error> {
                NestedJson::deserialize(de::value::MapAccessDeserializer::new(map)).map(Type::from)
            }
        }

        deserializer.deserialize_any(NameOrObject)
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id())?;
        map.serialize_entry("name", self.name())?;
        map.serialize_entry("required", &self.is_required())?;
        map.serialize_entry("type", self.ty())?;
        if let Some(doc) = self.doc() {
            map.serialize_entry("doc", doc)?;
        }
        for (key, default) in [("initial-default", self.initial_default()), ("write-default", self.write_default())] {
            if let Some(value) = default {
                map.serialize_entry(key, &value.to_json())?;
            }
        }
        self.extra.write(&mut map)?;
        map.end()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FieldJson {
    id: FieldId,
    name: String,
    required: bool,
    #[serde(rename = "type")]
    ty: Type,
    doc: Option<String>,
    #[serde(default)]
    initial_default: Json,
    #[serde(default)]
    write_default: Json,
    #[serde(flatten)]
    extra: Extra,
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = FieldJson::deserialize(deserializer)?;
        let default = |value: &Json| {
            Value::from_json(value, &json.ty)
                .map_err(|error| de::Error::custom(error.context("default value").with_field(&json.name)))
        };
        let (initial, write) = (default(&json.initial_default)?, default(&json.write_default)?);
        let mut field = Field::optional(json.id, json.name, json.ty)
            .with_required(json.required)
            .with_initial_default(initial)
            .with_write_default(write);
        field.extra = json.extra;
        Ok(json.doc.into_iter().fold(field, Field::with_doc))
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", "struct")?;
        map.serialize_entry("schema-id", &self.id)?;
        if !self.identifier_field_ids.is_empty() {
            map.serialize_entry("identifier-field-ids", &self.identifier_field_ids)?;
        }
        map.serialize_entry("fields", self.fields())?;
        self.columns.extra.write(&mut map)?;
        map.end()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SchemaJson {
    #[serde(rename = "type")]
    _type: Option<de::IgnoredAny>,
    schema_id: Option<SchemaId>,
    identifier_field_ids: Option<Vec<FieldId>>,
    fields: Vec<Field>,
    #[serde(flatten)]
    extra: Extra,
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = SchemaJson::deserialize(deserializer)?;
        let schema = Schema::from_struct(struct_with(json.fields, json.extra)).map_err(de::Error::custom)?;
        Ok(schema
            .with_id(json.schema_id.unwrap_or_default())
            .with_identifier_field_ids(json.identifier_field_ids.unwrap_or_default()))
    }
}
