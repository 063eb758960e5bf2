use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use sastrugi_arrow::{StringLayout, from_arrow_schema, from_arrow_schema_for, to_arrow_field, to_arrow_schema};
use sastrugi_spec::{ErrorKind, Field, FormatVersion, ListType, MapType, Schema, StructType, Type};

const LEAVES: &str = "boolean;int;long;float;double;decimal(38, 10);date;time;timestamp;timestamptz;timestamp_ns;\
    timestamptz_ns;string;uuid;fixed[16];binary;geometry;geometry(EPSG:3857);geography;geography(EPSG:4269, karney);\
    variant;unknown";

fn string_map() -> Type {
    Type::Map(MapType::new(103, Type::String, Field::optional(104, "value", Type::String)))
}

fn imported(data_type: DataType) -> sastrugi_spec::Result<String> {
    let schema = from_arrow_schema(&ArrowSchema::new(vec![ArrowField::new("c", data_type, true)]))?;
    Ok(schema.fields()[0].ty().to_string())
}

#[test]
fn every_type_survives_the_way_to_arrow_and_back_in_every_layout() {
    let leaves = (1..).zip(LEAVES.split(';')).map(|(id, ty)| Field::optional(id, ty, ty.parse().unwrap()));
    let list = Type::List(ListType::new(Field::required(101, "element", Type::Struct(StructType::new(leaves)))));
    let schema = Schema::new([Field::required(100, "list", list), Field::optional(102, "map", string_map())]).unwrap();
    for layout in [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary] {
        assert_eq!(from_arrow_schema(&to_arrow_schema(&schema, layout)).unwrap(), schema.with_fresh_ids());
    }
}

#[test]
fn map_keys_carry_their_id_and_are_never_dictionaries() {
    let map = to_arrow_field(&Field::optional(102, "map", string_map()), StringLayout::Dictionary);
    let DataType::Map(entry, false) = map.data_type() else { panic!("{map}") };
    let DataType::Struct(halves) = entry.data_type() else { panic!("{entry}") };
    assert_eq!((entry.name().as_str(), halves[0].data_type()), ("key_value", &DataType::Utf8));
    assert_eq!(halves[0].metadata()["PARQUET:field_id"], "103");
    assert!(matches!(halves[1].data_type(), DataType::Dictionary(..)));
}

#[test]
fn other_arrow_types_become_the_narrowest_type_that_holds_them() {
    let item = Arc::new(ArrowField::new("item", DataType::UInt32, true));
    for (data_type, expected) in [
        (DataType::UInt16, "int"),
        (DataType::UInt64, "decimal(20, 0)"),
        (DataType::Float16, "float"),
        (DataType::Decimal64(5, -3), "decimal(8, 0)"),
        (DataType::Date64, "date"),
        (DataType::Time32(TimeUnit::Second), "time"),
        (DataType::Timestamp(TimeUnit::Second, Some("Asia/Tokyo".into())), "timestamptz"),
        (DataType::Dictionary(DataType::Int8.into(), DataType::LargeBinary.into()), "binary"),
        (DataType::FixedSizeList(item, 3), "list<long>"),
    ] {
        assert_eq!(imported(data_type).unwrap(), expected);
    }
}

#[test]
fn a_type_that_iceberg_lacks_is_refused_with_its_full_name() {
    let inner = ArrowField::new("wait", DataType::Duration(TimeUnit::Second), true);
    let error = imported(DataType::Struct(vec![inner].into())).unwrap_err();
    assert_eq!((error.kind(), error.field()), (ErrorKind::Unsupported, Some("c.wait")));
    assert_eq!(imported(DataType::Decimal256(39, 0)).unwrap_err().field(), Some("c"));
    let deep = (0..100).fold(DataType::Int32, |inner, _| DataType::new_list(inner, true));
    assert!(imported(deep).unwrap_err().to_string().contains("limit"));
}

#[test]
fn older_format_versions_get_microseconds_and_refuse_newer_types() {
    let of = |data_type| ArrowSchema::new(vec![ArrowField::new("c", data_type, true)]);
    let schema = from_arrow_schema_for(&of(DataType::Timestamp(TimeUnit::Nanosecond, None)), FormatVersion::V2);
    assert_eq!(schema.unwrap().fields()[0].ty(), &Type::Timestamp);
    assert_eq!(from_arrow_schema_for(&of(DataType::Null), FormatVersion::V2).unwrap_err().field(), Some("c"));
}

#[test]
fn a_crs_is_reduced_to_its_name_and_an_unknown_one_stays_unknown() {
    let cases = [
        (r#"{"crs":{"id":{"authority":"EPSG","code":2056}}}"#, "geometry(EPSG:2056)"),
        (r#"{"crs":"OGC:CRS84"}"#, "geometry"),
        ("{}", "geometry(SRID:0)"),
        (r#"{"edges":"spherical"}"#, "geography"),
    ];
    for (parameters, expected) in cases {
        let metadata = HashMap::from([
            ("ARROW:extension:name".to_owned(), "geoarrow.wkb".to_owned()),
            ("ARROW:extension:metadata".to_owned(), parameters.to_owned()),
        ]);
        let field = ArrowField::new("c", DataType::LargeBinary, true).with_metadata(metadata);
        let schema = from_arrow_schema(&ArrowSchema::new(vec![field])).unwrap();
        assert_eq!(schema.fields()[0].ty().to_string(), expected);
    }
}
