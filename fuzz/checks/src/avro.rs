//! Avro files, whole or in a loose form that has no lengths or checksums to keep right.

use sastrugi_avro::{Decoder, Encoder, Header, Kind, Limits, Reader, Schema, Skip, Step, Writer};

use crate::Target;
use crate::container::{self, CODECS};

/// Values survive being encoded again, skipping ends where reading does, and a split finds each block.
pub const TARGET: Target = Target { name: "avro", check, seeds };

/// How many values of one file are visited. Those of no width can be millions in a few bytes.
const FUEL: usize = 20_000;

fn check(input: &[u8]) -> Option<()> {
    let limits = Limits::default().with_block_size(1 << 20);
    let file = container::file(input, &[])?;
    let header = Header::parse(&file).ok()?;
    let schema = header.schema(limits).ok()?;
    for block in header.blocks(&file).map_while(Result::ok) {
        let start = block.range().start as usize;
        assert_eq!(header.find_block(&file[start - 16..]), Some(16));
        assert_eq!(header.blocks_at(&file[start..], start as u64).next().unwrap().unwrap().range(), block.range());
    }

    let (skip, mut fuel) = (Skip::new(&schema), FUEL);
    let steps = schema.steps(|position, field| Ok((position % 3 == 1).then(|| field.schema().clone())));
    let mut reader = Reader::new(&header, &file, limits);
    while let Some(mut records) = reader.next_block().ok()? {
        while let Some(record) = records.next_record().ok()? {
            // A writer may state a wrong size for items, so on its bytes the two ways need not agree.
            _ = record.clone().skip(&skip);
            let (mut plain, before) = (Encoder::default(), fuel);
            copy(&schema, record, &mut plain, &mut fuel)?;
            check_record(&schema, &skip, steps.as_deref().ok(), plain.as_bytes(), before - fuel);
        }
    }
    Some(())
}

fn check_record(schema: &Schema, skip: &Skip, steps: Option<&[Step<Schema>]>, record: &[u8], values: usize) {
    const AFTER: &[u8] = b"\x81\x01 the next record";
    let bytes = [record, AFTER].concat();
    let [mut read, mut skipped, mut stepped] = [(); 3].map(|()| Decoder::new(&bytes));

    let mut again = Encoder::default();
    copy(schema, &mut read, &mut again, &mut { values }).unwrap();
    assert_eq!((again.as_bytes(), read.remaining()), (record, AFTER));

    skipped.skip(skip).unwrap();
    assert_eq!(skipped.remaining(), AFTER);

    let Some(steps) = steps else { return };
    for step in steps {
        match step {
            Step::Read(field) => copy(field, &mut stepped, &mut again, &mut { values }).unwrap(),
            Step::Skip(skip) => stepped.skip(skip).unwrap(),
        }
    }
    assert_eq!(stepped.remaining(), AFTER);
}

/// Reads one value in the plainest way, and writes it in its shortest form.
fn copy(schema: &Schema, from: &mut Decoder<'_>, to: &mut Encoder, fuel: &mut usize) -> Option<()> {
    *fuel = fuel.checked_sub(1)?;
    match schema.kind() {
        Kind::Null => {}
        Kind::Boolean => to.boolean(from.boolean().ok()?),
        Kind::Int | Kind::Enum(_) => to.int(from.int().ok()?),
        Kind::Long => to.long(from.long().ok()?),
        Kind::Float => to.float(from.float().ok()?),
        Kind::Double => to.double(from.double().ok()?),
        Kind::Bytes => to.bytes(from.bytes().ok()?),
        Kind::String => to.string(from.string().ok()?),
        Kind::Fixed(length) => to.fixed(from.fixed(*length).ok()?),
        Kind::Record(fields) => fields.iter().try_for_each(|field| copy(field.schema(), from, to, fuel))?,
        Kind::Array(array) => copy_items(from, to, |from, to| copy(array.items(), from, to, fuel))?,
        Kind::Map(map) => copy_items(from, to, |from, to| {
            to.string(from.string().ok()?);
            copy(map.values(), from, to, fuel)
        })?,
        Kind::Union(branches) => {
            let index = from.long().ok()?;
            to.long(index);
            copy(branches.get(usize::try_from(index).ok()?)?, from, to, fuel)?;
        }
    }
    Some(())
}

fn copy_items(
    from: &mut Decoder<'_>,
    to: &mut Encoder,
    mut item: impl FnMut(&mut Decoder<'_>, &mut Encoder) -> Option<()>,
) -> Option<()> {
    while let Some(count) = from.item_block().ok()? {
        to.long(count as i64);
        (0..count).try_for_each(|_| item(from, to))?;
    }
    to.long(0);
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let schema = serde_json::json!({"type": "record", "name": "r", "namespace": "n", "fields": [
        {"name": "a", "field-id": 1, "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
        {"name": "b", "type": {"type": "fixed", "name": "f", "size": 2, "logicalType": "decimal", "precision": 4}},
        {"name": "c", "type": {"type": "array", "element-id": 2, "items": "long"}},
        {"name": "d", "type": {"type": "map", "values": ["n.f", "double"]}},
        {"name": "e", "type": {"type": "enum", "name": "e", "symbols": ["x", "y"]}},
        {"name": "f", "type": {"type": "array", "items": {"type": "record", "name": "kv", "fields": [
            {"name": "key", "type": "int"}, {"name": "value", "type": "bytes"}]}}},
        {"name": "g", "type": "boolean"},
    ]})
    .to_string();
    let record = |out: &mut Encoder| {
        out.optional(Some(1 << 50), Encoder::long);
        out.fixed(b"ab");
        out.items([1, -300, i64::MAX, 0, 70_000], Encoder::long);
        out.items(["k"], |out, key| {
            out.string(key);
            out.optional(Some(0.5), Encoder::double);
        });
        out.int(1);
        out.items([1, 200], |out, key| {
            out.int(key);
            out.bytes(b"bound");
        });
        out.boolean(true);
    };
    let file = |codec| {
        let mut writer = Writer::new(&schema, codec, []).unwrap();
        for _ in 0..2 {
            (0..3).for_each(|_| writer.append(record).unwrap());
            writer.end_block().unwrap();
        }
        writer.finish().unwrap()
    };
    let mut seeds = Vec::from(CODECS.map(file));
    seeds.push(container::loosened(&seeds[0], &schema));
    seeds.push([br#"{"type":"array","items":["float","string"]}"#, &b"\n\x00\x01\x01\x06\x02\x02a\x00"[..]].concat());
    seeds
}
