//! Random schemas and values, exchanged with `apache-avro` in both directions.

use apache_avro::types::Value;
use proptest::collection::{hash_map, vec};
use proptest::prelude::*;
use sastrugi_avro::{Codec, Decoder, Skip, Step, Writer};
use serde_json::json;

use crate::fixtures::{decode, encode, encoded, parse, read_all, seeded};

#[derive(Clone, Debug)]
enum Shape {
    Primitive(&'static str),
    Fixed(usize),
    Enum,
    Optional { null_first: bool, inner: Box<Shape> },
    Array(Box<Shape>),
    Map(Box<Shape>),
    Record(Vec<Shape>),
}

impl Shape {
    fn arbitrary() -> impl Strategy<Value = Self> {
        let primitives = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
        let leaf = prop_oneof![
            8 => proptest::sample::select(primitives.to_vec()).prop_map(Self::Primitive),
            1 => (1..20usize).prop_map(Self::Fixed),
            1 => Just(Self::Enum),
        ];
        let any_shape = leaf.prop_recursive(4, 24, 3, |inner| {
            prop_oneof![
                (any::<bool>(), inner.clone()).prop_map(|(null_first, inner)| match inner {
                    Self::Optional { .. } | Self::Primitive("null") => inner,
                    _ => Self::Optional { null_first, inner: Box::new(inner) },
                }),
                inner.clone().prop_map(|items| Self::Array(Box::new(items))),
                inner.clone().prop_map(|values| Self::Map(Box::new(values))),
                vec(inner, 1..4).prop_map(Self::Record),
            ]
        });
        // The leading long gives every record a width, which the oracle needs.
        vec(any_shape, 1..6).prop_map(|fields| Self::Record([vec![Self::Primitive("long")], fields].concat()))
    }

    fn json(&self, name: &str) -> serde_json::Value {
        match self {
            Self::Primitive(name) => json!(name),
            Self::Fixed(size) => json!({"type": "fixed", "name": name, "size": size}),
            Self::Enum => json!({"type": "enum", "name": name, "symbols": ["S0", "S1", "S2"]}),
            Self::Optional { null_first: true, inner } => json!(["null", inner.json(name)]),
            Self::Optional { null_first: false, inner } => json!([inner.json(name), "null"]),
            Self::Array(items) => json!({"type": "array", "items": items.json(name)}),
            Self::Map(values) => json!({"type": "map", "values": values.json(name)}),
            Self::Record(fields) => {
                let field = |(i, shape): (usize, &Self)| json!({"name": format!("f{i}"), "type": shape.json(&format!("{name}_{i}"))});
                json!({"type": "record", "name": name, "fields": fields.iter().enumerate().map(field).collect::<Vec<_>>()})
            }
        }
    }

    fn values(&self) -> BoxedStrategy<Value> {
        match self.clone() {
            Self::Primitive("null") => Just(Value::Null).boxed(),
            Self::Primitive("boolean") => any::<bool>().prop_map(Value::Boolean).boxed(),
            Self::Primitive("int") => (any::<i32>(), 0..32).prop_map(|(v, shift)| Value::Int(v >> shift)).boxed(),
            Self::Primitive("long") => (any::<i64>(), 0..64).prop_map(|(v, shift)| Value::Long(v >> shift)).boxed(),
            Self::Primitive("float") => any::<f32>().prop_map(Value::Float).boxed(),
            Self::Primitive("double") => any::<f64>().prop_map(Value::Double).boxed(),
            Self::Primitive("bytes") => vec(any::<u8>(), 0..80).prop_map(Value::Bytes).boxed(),
            Self::Primitive(_) => text().prop_map(Value::String).boxed(),
            Self::Fixed(size) => vec(any::<u8>(), size).prop_map(move |bytes| Value::Fixed(size, bytes)).boxed(),
            Self::Enum => (0..3u32).prop_map(|index| Value::Enum(index, format!("S{index}"))).boxed(),
            Self::Optional { null_first, inner } => proptest::option::of(inner.values())
                .prop_map(move |v| Value::Union((v.is_some() == null_first).into(), Box::new(v.unwrap_or(Value::Null))))
                .boxed(),
            Self::Array(items) => vec(items.values(), 0..5).prop_map(Value::Array).boxed(),
            Self::Map(values) => hash_map(text(), values.values(), 0..3).prop_map(Value::Map).boxed(),
            Self::Record(fields) => (fields.iter().map(Self::values).collect::<Vec<_>>())
                .prop_map(|all| Value::Record(all.into_iter().enumerate().map(|(i, v)| (format!("f{i}"), v)).collect()))
                .boxed(),
        }
    }
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn schemas_with_records() -> impl Strategy<Value = (String, Vec<Value>)> {
    Shape::arbitrary().prop_flat_map(|shape| (Just(shape.json("r").to_string()), vec(shape.values(), 0..6)))
}

/// The oracle's zstandard would bring a second `zstd` into the build, so `container` tests that codec.
const CODECS: [Codec; 3] = [Codec::Null, Codec::Deflate, Codec::Snappy];

fn oracle_codec(codec: Codec) -> apache_avro::Codec {
    codec.name().parse().unwrap()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn reads_what_the_oracle_writes((json, records) in schemas_with_records()) {
        let schema = apache_avro::Schema::parse_str(&json).unwrap();
        for codec in CODECS {
            let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), oracle_codec(codec)).unwrap();
            for block in records.chunks(2) {
                writer.extend_from_slice(block).unwrap();
                writer.flush().unwrap();
            }
            prop_assert_eq!(&read_all(&writer.into_inner().unwrap()).unwrap(), &records);
        }
    }

    #[test]
    fn the_oracle_reads_what_is_written((json, records) in schemas_with_records()) {
        for codec in CODECS {
            let mut writer = Writer::new(&json, codec, [("key", "välue")]).unwrap();
            for block in records.chunks(2) {
                block.iter().for_each(|record| writer.append(|encoder| encode(encoder, record)).unwrap());
                writer.end_block().unwrap();
            }
            let file = writer.finish().unwrap();
            let reader = apache_avro::Reader::new(file.as_slice()).unwrap();
            prop_assert_eq!(&reader.user_metadata()["key"], "välue".as_bytes());
            prop_assert_eq!(&reader.map(Result::unwrap).collect::<Vec<_>>(), &records);
        }
    }

    #[test]
    fn steps_read_the_chosen_fields_and_skip_the_rest((json, records) in schemas_with_records(), chosen: u8) {
        let is_chosen = |position: usize| chosen >> position & 1 == 1;
        let steps = parse(&json).steps(|position, field| Ok(is_chosen(position).then(|| field.schema().clone()))).unwrap();
        let bytes = encoded(|encoder| records.iter().for_each(|record| encode(encoder, record)));
        let mut decoder = Decoder::new(&bytes);
        for record in records {
            let mut read = Vec::new();
            for step in &steps {
                match step {
                    Step::Read(schema) => read.push(decode(&mut decoder, schema).unwrap()),
                    Step::Skip(skip) => decoder.skip(skip).unwrap(),
                }
            }
            let Value::Record(fields) = record else { unreachable!() };
            let expected = fields.into_iter().enumerate().filter(|(i, _)| is_chosen(*i)).map(|(_, (_, value))| value);
            prop_assert_eq!(read, expected.collect::<Vec<_>>());
        }
        prop_assert!(decoder.remaining().is_empty());
    }

    #[test]
    fn skipping_a_cut_record_fails((json, records) in schemas_with_records()) {
        let skip = Skip::new(&parse(&json));
        for record in records {
            let bytes = encoded(|encoder| encode(encoder, &record));
            for len in 0..bytes.len() {
                prop_assert!(Decoder::new(&bytes[..len]).skip(&skip).is_err());
            }
        }
    }
}
