//! The Avro schemas that we write. Some engines go by record names and by the order of fields, so both are Java's.

use serde_json::{Value as Json, json};

use crate::FormatVersion::{self, V1, V2, V3};
use crate::manifest::fields::{FieldDef, Shape, entry, file, list, summary};

/// The schema of a manifest list.
pub(super) fn manifest_file(version: FormatVersion) -> String {
    let count = if version == V1 { optional } else { required };
    let summary_fields = [summary::CONTAINS_NAN, summary::LOWER_BOUND, summary::UPPER_BOUND].map(optional);
    let summary = record("r508", [required(summary::CONTAINS_NULL)].into_iter().chain(summary_fields));
    let summaries = json!({"type": "array", "items": summary, "element-id": summary::ELEMENT_ID});

    let mut fields = Vec::from([list::PATH, list::LENGTH, list::SPEC_ID].map(required));
    if version >= V2 {
        fields.extend([list::CONTENT, list::SEQUENCE_NUMBER, list::MIN_SEQUENCE_NUMBER].map(required));
    }
    fields.push(required(list::ADDED_SNAPSHOT_ID));
    fields.extend([list::ADDED_FILES, list::EXISTING_FILES, list::DELETED_FILES].map(count));
    fields.extend([list::ADDED_ROWS, list::EXISTING_ROWS, list::DELETED_ROWS].map(count));
    fields
        .extend([optional_field(list::PARTITIONS.id, list::PARTITIONS.name, summaries), optional(list::KEY_METADATA)]);
    if version >= V3 {
        fields.push(optional(list::FIRST_ROW_ID));
    }
    record("manifest_file", fields).to_string()
}

/// The schema of a manifest whose partition record has these fields.
pub(super) fn manifest_entry(version: FormatVersion, partition_fields: Vec<Json>) -> String {
    let mut fields = vec![required(entry::STATUS)];
    if version == V1 {
        fields.push(required(entry::SNAPSHOT_ID));
    } else {
        fields.extend([entry::SNAPSHOT_ID, entry::SEQUENCE_NUMBER, entry::FILE_SEQUENCE_NUMBER].map(optional));
    }
    fields.push(required_field(entry::DATA_FILE.id, entry::DATA_FILE.name, data_file(version, partition_fields)));
    record("manifest_entry", fields).to_string()
}

fn data_file(version: FormatVersion, partition_fields: Vec<Json>) -> Json {
    let since = |first: FormatVersion, field: Json| (version >= first).then_some(field);
    let fields = [
        since(V2, required(file::CONTENT)),
        since(V1, required(file::PATH)),
        since(V1, required(file::FORMAT)),
        since(V1, required_field(file::PARTITION.id, file::PARTITION.name, record("r102", partition_fields))),
        since(V1, required(file::RECORD_COUNT)),
        since(V1, required(file::SIZE)),
        (version == V1).then(|| required(file::BLOCK_SIZE)),
        since(V1, optional(file::COLUMN_SIZES)),
        since(V1, optional(file::VALUE_COUNTS)),
        since(V1, optional(file::NULL_COUNTS)),
        since(V1, optional(file::NAN_COUNTS)),
        since(V1, optional(file::LOWER_BOUNDS)),
        since(V1, optional(file::UPPER_BOUNDS)),
        since(V1, optional(file::KEY_METADATA)),
        since(V1, optional(file::SPLIT_OFFSETS)),
        since(V2, optional(file::EQUALITY_IDS)),
        since(V1, optional(file::SORT_ORDER_ID)),
        since(V3, optional(file::FIRST_ROW_ID)),
        since(V2, optional(file::REFERENCED_DATA_FILE)),
        since(V3, optional(file::CONTENT_OFFSET)),
        since(V3, optional(file::CONTENT_SIZE)),
    ];
    record("r2", fields.into_iter().flatten())
}

fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({"type": "record", "name": name, "fields": Json::from_iter(fields)})
}

fn required(def: FieldDef) -> Json {
    required_field(def.id, def.name, shape(def.shape))
}

fn optional(def: FieldDef) -> Json {
    optional_field(def.id, def.name, shape(def.shape))
}

fn required_field(id: i32, name: &str, ty: Json) -> Json {
    json!({"name": name, "type": ty, "field-id": id})
}

pub(super) fn optional_field(id: i32, name: &str, ty: Json) -> Json {
    let ty = if ty == "null" { ty } else { json!(["null", ty]) };
    json!({"name": name, "type": ty, "default": null, "field-id": id})
}

fn shape(shape: Shape) -> Json {
    match shape {
        Shape::Primitive(name) => json!(name),
        Shape::List { element_id, element } => json!({"type": "array", "items": element, "element-id": element_id}),
        Shape::Map { key_id, value } => {
            let value_id = key_id + 1;
            let pair = [required_field(key_id, "key", json!("int")), required_field(value_id, "value", json!(value))];
            json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key_id}_v{value_id}"), pair)})
        }
        Shape::Nested => Json::Null,
    }
}
