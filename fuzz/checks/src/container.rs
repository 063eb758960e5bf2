//! Avro files in a loose form, in which a mutation need not keep lengths, sync markers and checksums right.
//!
//! The form is the schema on one line, a byte of flags, a byte that counts the records, and the records.

use sastrugi_avro::{Codec, Header, Limits, Reader, Writer};

use crate::first_line;

pub(crate) const CODECS: [Codec; 4] = [Codec::Null, Codec::Deflate, Codec::Snappy, Codec::Zstandard];
/// The flag that marks a manifest of deletes. The two bits below it choose the codec.
const DELETES: u8 = 4;

/// The file that `input` is or stands for. A number in the place of the schema picks one of `schemas`, so that
/// mutations go to the records.
pub(crate) fn file(input: &[u8], schemas: &[String]) -> Option<Vec<u8>> {
    if input.starts_with(b"Obj") {
        return Some(input.to_vec());
    }
    let (schema, &[flags, count, ref records @ ..]) = first_line(input)? else { return None };
    let schema = schema.parse().ok().and_then(|number: usize| schemas.get(number)).map_or(schema, String::as_str);
    let content = (flags & DELETES != 0).then_some(("content", "deletes"));
    let mut writer = Writer::new(schema, CODECS[usize::from(flags & 3)], content).unwrap();
    for left in (0..count).rev() {
        writer.append(|record| record.fixed(if left == 0 { records } else { &[] })).unwrap();
    }
    Some(writer.finish().unwrap())
}

/// The loose form of a file's first block, under `schema`.
pub(crate) fn loosened(file: &[u8], schema: &str) -> Vec<u8> {
    let header = Header::parse(file).unwrap();
    let flags = if header.get("content") == Some(b"deletes") { DELETES } else { 0 };
    let mut reader = Reader::new(&header, file, Limits::default());
    let records = reader.next_block().unwrap().unwrap();
    [schema.as_bytes(), &[b'\n', flags, records.remaining().try_into().unwrap()], records.as_bytes()].concat()
}

pub(crate) fn schema_of(file: &[u8]) -> String {
    Header::parse(file).unwrap().schema_json().unwrap().to_owned()
}
