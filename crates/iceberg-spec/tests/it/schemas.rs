//! Types, schemas and name mappings.

use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{ErrorKind, Field, FieldId, FormatVersion, NameMapping, Schema, StructType, Type, Value};
use serde_json::{Value as Json, json};

fn nested_json() -> Json {
    json!({"type": "struct", "schema-id": 3, "identifier-field-ids": [10], "from-the-future": 1, "fields": [
        {"id": 10, "name": "id", "required": true, "type": "long", "doc": "the key", "write-default": 7},
        {"id": 20, "name": "place", "required": false, "initial-default": {}, "type": {"type": "struct", "fields": [
            {"id": 21, "name": "city", "required": false, "type": "string", "initial-default": "Oslo", "note": [1]},
            {"id": 22, "name": "post.code", "required": false, "type": "int"},
        ]}},
        {"id": 30, "name": "visits", "required": false, "type": {
            "type": "map", "key-id": 31, "key": "date", "value-id": 32, "value-required": true, "hint": null,
            "value": {"type": "list", "element-id": 33, "element-required": false, "element": {"type": "struct", "fields": [
                {"id": 34, "name": "who", "required": true, "type": "uuid"},
                {"id": 35, "name": "paid", "required": true, "type": "decimal(9, 2)"},
            ]}},
        }},
    ]})
}

fn nested() -> Schema {
    serde_json::from_value(nested_json()).unwrap()
}

fn ids(schema: &Schema) -> Vec<i32> {
    schema.all_fields().map(|field| field.id().0).collect()
}

#[test]
fn types_are_read_with_any_spacing_and_written_in_one_form() {
    let cases = [
        ("decimal(9,2)", "decimal(9, 2)"),
        (" DECIMAL( 38 , 38 ) ", "decimal(38, 38)"),
        ("fixed[ 16 ]", "fixed[16]"),
        ("timestamptz_ns", "timestamptz_ns"),
        ("geometry( srid:4326 )", "geometry(srid:4326)"),
        ("geometry(OGC:CRS84)", "geometry"),
        ("geography(srid:4326)", "geography(srid:4326, spherical)"),
        ("geography(OGC:CRS84,karney)", "geography(OGC:CRS84, karney)"),
    ];
    for (text, canonical) in cases {
        let ty: Type = text.parse().unwrap();
        assert_eq!((ty.to_string().as_str(), canonical.parse::<Type>().unwrap()), (canonical, ty));
    }
}

#[test]
fn malformed_and_unknown_types_are_refused() {
    for text in ["decimal(39,0)", "decimal(0,0)", "decimal(9)", "decimal(9,2))", "fixed[-1]", "fixed[16", "int(4)", ""]
    {
        assert!(text.parse::<Type>().is_err(), "{text}");
    }
    let error = "interval".parse::<Type>().unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("interval"));
}

#[test]
fn only_the_promotions_of_the_spec_are_allowed() {
    let names =
        "int long float double decimal(9,2) decimal(10,2) decimal(10,3) date timestamp timestamp_ns timestamptz string";
    let pairs = names.split(' ').flat_map(|from| names.split(' ').map(move |to| (from, to)));
    let allowed: Vec<_> =
        pairs.filter(|(from, to)| from.parse::<Type>().unwrap().promotes_to(&to.parse().unwrap())).collect();
    let expected = [
        ("int", "long"),
        ("float", "double"),
        ("decimal(9,2)", "decimal(10,2)"),
        ("date", "timestamp"),
        ("date", "timestamp_ns"),
    ];
    assert_eq!(allowed, expected);
    assert!(Type::Unknown.promotes_to(&Type::Variant));
}

#[test]
fn json_survives_with_defaults_and_keys_that_are_not_known() {
    assert_eq!(serde_json::to_value(nested()).unwrap(), nested_json());
    nested().validate(FormatVersion::V3).unwrap();
}

#[test]
fn names_reach_every_depth_and_may_hold_dots() {
    let schema = nested();
    for (name, id) in
        [("place.city", 21), (r#"place."post.code""#, 22), ("visits.key", 31), ("visits.value.element.who", 34)]
    {
        assert_eq!(schema.resolve(&name.into()).unwrap().id(), FieldId(id));
        assert_eq!(schema.path(FieldId(id)).unwrap().to_string(), name);
    }
    assert_eq!((schema.positions(FieldId(22)), schema.positions(FieldId(34))), (Some(vec![1, 1]), None));

    let both = Schema::new([schema.fields()[1].clone(), Field::optional(1, "place.city", Type::Int)]).unwrap();
    assert_eq!(both.resolve(&"place.city".into()).unwrap().id(), FieldId(1));
    assert_eq!(both.resolve(&r#""place"."city""#.into()).unwrap().id(), FieldId(21));
}

#[test]
fn an_unknown_name_gets_the_nearest_one_or_the_choices() {
    let cases = [
        ("ID", r#"did you mean "id"?"#),
        ("place.cty", r#"did you mean "place.city"?"#),
        ("zzz", r#"the choices are "id", "#),
    ];
    for (name, hint) in cases {
        let message = nested().resolve(&name.into()).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(hint), "{message}");
    }
}

#[test]
fn selecting_cuts_structs_down_and_keeps_map_keys() {
    let select = |wanted: &[i32]| ids(&nested().select(wanted.iter().copied().map(FieldId)));
    assert_eq!(select(&[35, 22]), [20, 22, 30, 31, 32, 33, 35]);
    assert_eq!(select(&[20, 99]), [20, 21, 22]);
    assert_eq!(select(&[]), [0; 0]);
}

#[test]
fn fresh_ids_number_a_level_before_what_is_in_it_and_carry_references_along() {
    let mut json = nested_json();
    json["fields"][1]["initial-default"] = json!({"22": 5});
    let fresh = serde_json::from_value::<Schema>(json).unwrap().with_fresh_ids();
    assert_eq!(ids(&fresh), [1, 2, 4, 5, 3, 6, 7, 8, 9, 10]);
    assert_eq!((fresh.identifier_field_ids(), fresh.highest_field_id()), (&[FieldId(1)][..], FieldId(10)));
    assert_eq!(fresh.fields()[1].initial_default().unwrap().to_json(), json!({"5": 5}));
}

#[test]
fn an_id_or_a_name_cannot_be_used_twice() {
    let inner = Type::Struct(StructType::new([Field::optional(1, "a", Type::Int)]));
    for second in [Field::optional(2, "a", Type::Int), Field::optional(2, "b", inner)] {
        let error = Schema::new([Field::optional(1, "a", Type::Int), second]).unwrap_err();
        assert!(error.to_string().contains("used twice"), "{error}");
    }
}

#[test]
fn nesting_up_to_the_limit_survives_json_and_deeper_is_refused() {
    let of_depth = |depth: usize| {
        let wrap = |inner, id| Field::optional(id, "a", Type::Struct(StructType::new([inner])));
        Schema::new([(2..).take(depth).fold(Field::optional(1, "a", Type::Int), wrap)])
    };
    let deepest = of_depth(MAX_TYPE_DEPTH).unwrap();
    let in_a_table = json!({"metadata": {"schemas": [deepest]}}).to_string();
    assert_eq!(serde_json::from_str::<Json>(&in_a_table).unwrap()["metadata"]["schemas"][0], json!(deepest));
    assert_eq!(serde_json::from_str::<Schema>(&json!(deepest).to_string()).unwrap(), deepest);
    assert!(of_depth(MAX_TYPE_DEPTH + 1).unwrap_err().to_string().contains("limit of 32"));
    assert!(serde_json::from_str::<Type>(&r#"{"type":"list","element":"#.repeat(100_000)).is_err());
}

#[test]
fn validation_names_the_column_and_the_rule() {
    let column = |ty: &str| Field::optional(1, "suspect", ty.parse().unwrap());
    let cases = [
        (column("variant"), FormatVersion::V2, "needs format version 3"),
        (column("int").with_initial_default(Value::Int(1)), FormatVersion::V2, "a default needs format version 3"),
        (column("int").with_write_default(Value::Long(1)), FormatVersion::V3, "is not of type int"),
        (column("geometry").with_write_default(Value::Binary(vec![])), FormatVersion::V3, "must be null"),
        (column("time").with_write_default(Value::Time(-1)), FormatVersion::V3, "is not of type time"),
        (column("geography(srid:4326, flat)"), FormatVersion::V3, "no edge algorithm \"flat\""),
        (column("geometry(AXIS[\"latitude (Lat)\"])"), FormatVersion::V3, "must be named"),
        (column("geography(ID[\"EPSG\",4326], karney)"), FormatVersion::V3, "must be named"),
        (column("unknown").with_required(true), FormatVersion::V3, "must be optional"),
        (column("int").with_id(FieldId::POS), FormatVersion::V3, "reserved"),
    ];
    for (field, version, rule) in cases {
        let error = Schema::new([field]).unwrap().validate(version).unwrap_err();
        assert!(error.field() == Some("suspect") && error.to_string().contains(rule), "{error}");
    }
    for id in [20, 21, 34, 99] {
        assert!(nested().with_identifier_field_ids([FieldId(id)]).validate(FormatVersion::V3).is_err(), "{id}");
    }
    let float = Schema::new([Field::required(1, "x", Type::Float)]).unwrap();
    assert!(float.with_identifier_field_ids([FieldId(1)]).validate(FormatVersion::V3).is_err());
}

#[test]
fn a_name_mapping_has_aliases_unmapped_names_and_levels() {
    let json = json!([
        {"field-id": 1, "names": ["id", "record.id"]},
        {"names": ["only_in_files"], "extra": true},
        {"field-id": 3, "names": [], "fields": [{"field-id": 4, "names": ["element"]}]},
    ]);
    let mapping: NameMapping = json.to_string().parse().unwrap();
    assert_eq!(mapping.find("record.id").unwrap().id(), Some(FieldId(1)));
    assert_eq!((mapping.find("only_in_files").unwrap().id(), mapping.find("element")), (None, None));
    assert_eq!(mapping.to_string().parse::<Json>().unwrap(), json);

    let made = NameMapping::from_schema(&nested());
    let inner =
        ["visits", "value", "element"].iter().fold(&made, |level, name| level.find(name).unwrap().nested().unwrap());
    assert_eq!(inner.find("paid").unwrap().id(), Some(FieldId(35)));
}
