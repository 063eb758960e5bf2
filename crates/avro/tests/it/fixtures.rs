//! Files made by hand, and a reader and writer of the oracle's values built on the crate's primitives.

use apache_avro::types::Value;
use proptest::test_runner::{Config, RngSeed};
use sastrugi_avro::{Codec, Decoder, Encoder, Header, Kind, Limits, Reader, Result, Schema, Writer};

pub(crate) const CODECS: [Codec; 4] = [Codec::Null, Codec::Deflate, Codec::Snappy, Codec::Zstandard];

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub(crate) fn parse(json: &str) -> Schema {
    Schema::parse(json, Limits::default()).unwrap()
}

pub(crate) fn encoded(write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut encoder = Encoder::default();
    write(&mut encoder);
    encoder.as_bytes().to_vec()
}

/// A file of one block, whose stored bytes are exactly `data`.
pub(crate) fn file_with_block(schema: &str, codec: Codec, count: i64, data: &[u8]) -> Vec<u8> {
    let header = Writer::new(schema, codec, []).unwrap().finish().unwrap();
    encoded(|file| {
        file.fixed(&header);
        file.long(count);
        file.bytes(data);
        file.fixed(&header[header.len() - 16..]);
    })
}

pub(crate) fn read_all(file: &[u8]) -> Result<Vec<Value>> {
    read_within(file, Limits::default())
}

pub(crate) fn read_within(file: &[u8], limits: Limits) -> Result<Vec<Value>> {
    let header = Header::parse(file)?;
    let schema = header.schema(limits)?;
    let mut reader = Reader::new(&header, file, limits);
    let mut values = Vec::new();
    while let Some(mut records) = reader.next_block()? {
        while let Some(record) = records.next_record()? {
            values.push(decode(record, &schema)?);
        }
    }
    Ok(values)
}

pub(crate) fn decode(decoder: &mut Decoder<'_>, schema: &Schema) -> Result<Value> {
    let no_such_index = || sastrugi_avro::Error::corrupt("no such index");
    Ok(match schema.kind() {
        Kind::Null => Value::Null,
        Kind::Boolean => Value::Boolean(decoder.boolean()?),
        Kind::Int => Value::Int(decoder.int()?),
        Kind::Long => Value::Long(decoder.long()?),
        Kind::Float => Value::Float(decoder.float()?),
        Kind::Double => Value::Double(decoder.double()?),
        Kind::Bytes => Value::Bytes(decoder.bytes()?.to_vec()),
        Kind::String => Value::String(decoder.string()?.to_owned()),
        Kind::Fixed(len) => Value::Fixed(*len, decoder.fixed(*len)?.to_vec()),
        Kind::Enum(symbols) => {
            let index = decoder.int()? as u32;
            Value::Enum(index, symbols.get(index as usize).ok_or_else(no_such_index)?.clone())
        }
        Kind::Union(branches) => {
            let index = decoder.int()? as u32;
            Value::Union(index, Box::new(decode(decoder, branches.get(index as usize).ok_or_else(no_such_index)?)?))
        }
        Kind::Record(fields) => {
            let fields = fields.iter().map(|field| Ok((field.name().to_owned(), decode(decoder, field.schema())?)));
            Value::Record(fields.collect::<Result<_>>()?)
        }
        Kind::Array(array) => {
            let mut items = Vec::new();
            decoder.items(|item| decode(item, array.items()).map(|value| items.push(value)))?;
            Value::Array(items)
        }
        Kind::Map(map) => {
            let mut entries = std::collections::HashMap::new();
            decoder.items(|entry| {
                entries.insert(entry.string()?.to_owned(), decode(entry, map.values())?);
                Ok(())
            })?;
            Value::Map(entries)
        }
    })
}

pub(crate) fn encode(encoder: &mut Encoder, value: &Value) {
    match value {
        Value::Null => {}
        Value::Boolean(value) => encoder.boolean(*value),
        Value::Int(value) => encoder.int(*value),
        Value::Long(value) => encoder.long(*value),
        Value::Float(value) => encoder.float(*value),
        Value::Double(value) => encoder.double(*value),
        Value::Bytes(value) => encoder.bytes(value),
        Value::String(value) => encoder.string(value),
        Value::Fixed(_, value) => encoder.fixed(value),
        Value::Enum(index, _) => encoder.long((*index).into()),
        Value::Union(index, value) => {
            encoder.long((*index).into());
            encode(encoder, value);
        }
        Value::Record(fields) => fields.iter().for_each(|(_, value)| encode(encoder, value)),
        Value::Array(items) => encoder.items(items, encode),
        Value::Map(entries) => encoder.items(entries, |entry, (key, value)| {
            entry.string(key);
            encode(entry, value);
        }),
        other => panic!("no test makes {other:?}"),
    }
}
