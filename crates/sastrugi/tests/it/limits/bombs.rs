//! Small files that ask for far more than the cap on memory, or than the stack holds.

use std::fmt::Debug;
use std::io::Write;

use sastrugi::prelude::*;
use sastrugi::spec::limits::*;
use sastrugi::spec::manifest::read_manifest_list;
use sastrugi::spec::puffin::{DeletionVector, PuffinReader};
use sastrugi::spec::table::TableMetadata;
use sastrugi::spec::view::ViewMetadata;
use sastrugi::spec::{NameMapping, ScanTask, Type, Value};
use sastrugi::{ErrorKind, Result};
use sastrugi_avro::{Codec, Encoder, Writer};
use serde_json::json;

use super::within;

/// In MiB: a quarter of what a file may decompress to.
const CAP: usize = 256;
const PIECE: usize = 1 << 20;
/// Enough pieces for four times what a file may decompress to.
const PIECES: usize = 4 * (MAX_METADATA_BYTES / PIECE);

#[track_caller]
fn assert_past<T: Debug>(outcome: Result<T>, limit: usize) {
    let error = outcome.unwrap_err();
    let is_final = matches!(error.kind(), ErrorKind::CorruptFile | ErrorKind::InvalidInput);
    assert!(is_final && error.to_string().contains(&format!("limit of {limit}")), "{error:?}");
}

fn zstd_bomb() -> Vec<u8> {
    zstd::bulk::compress(&vec![b' '; PIECE], 1).unwrap().repeat(PIECES)
}

/// Raw deflate. A flush ends each piece on a whole byte.
fn deflate_bomb() -> Vec<u8> {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&vec![b' '; PIECE]).and_then(|()| encoder.flush()).unwrap();
    encoder.get_ref().repeat(PIECES)
}

/// A frame of independent blocks of up to 4 MiB, with no checksums.
fn lz4_bomb() -> Vec<u8> {
    let block = lz4_flex::block::compress(&vec![b' '; PIECE]);
    let blocks = [&(block.len() as u32).to_le_bytes(), &block[..]].concat().repeat(PIECES);
    [&[0x04, 0x22, 0x4d, 0x18, 0x60, 0x70, 0x73], &blocks[..], &[0; 4]].concat()
}

fn avro_file(schema: &str, codec: Codec, block: &[u8]) -> Vec<u8> {
    let header = Writer::new(schema, codec, []).unwrap().finish().unwrap();
    let mut frame = Encoder::default();
    frame.long(1);
    frame.bytes(block);
    [&header, frame.as_bytes(), &header[header.len() - 16..]].concat()
}

/// The schema of a manifest list with more fields, of these types.
fn list_schema(namespace: &str, more: impl IntoIterator<Item = serde_json::Value>) -> String {
    let known =
        [json!({"name": "manifest_path", "type": "string"}), json!({"name": "partition_spec_id", "type": "int"})];
    let fields = Vec::from_iter(known.into_iter().chain(more.into_iter().map(|ty| json!({"name": "f", "type": ty}))));
    json!({"type": "record", "name": "r", "namespace": namespace, "fields": fields}).to_string()
}

fn puffin_file(blobs: &[u8], footer: &[u8], flags: u8) -> Vec<u8> {
    [b"PFA1", blobs, b"PFA1", footer, &(footer.len() as u32).to_le_bytes(), &[flags, 0, 0, 0], b"PFA1"].concat()
}

#[test]
fn compressed_metadata_past_the_limit_is_refused() {
    within(CAP, async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.gz.metadata.json");
        std::fs::write(&path, [&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0], &deflate_bomb()[..]].concat()).unwrap();
        assert_past(Table::open(path.to_str().unwrap()).await, MAX_METADATA_BYTES);
        assert_past(ViewMetadata::from_bytes(&zstd_bomb()), MAX_METADATA_BYTES);
    });
}

#[test]
fn a_stored_file_of_metadata_past_the_limit_is_refused_unread() {
    within(CAP, async || {
        let (warehouse, table) = sastrugi_testkit::orders().await;
        let snapshot = table.metadata().current_snapshot().unwrap();
        let manifests = table.manifests(snapshot).await.unwrap();

        for location in [manifests[0].path(), snapshot.manifest_list().unwrap(), table.metadata_location().unwrap()] {
            let file = std::fs::File::options().write(true).open(location.trim_start_matches("file://")).unwrap();
            file.set_len(MAX_METADATA_BYTES as u64 + 1).unwrap();
            let table = Table::load(warehouse.reopen().await, &warehouse.name("orders")).await;
            let outcome = async { table?.scan().collect().await }.await;
            assert_eq!(outcome.as_ref().unwrap_err().file(), Some(location));
            assert_past(outcome, MAX_METADATA_BYTES);
        }
    });
}

#[test]
fn an_avro_block_past_the_limit_is_refused_under_every_codec() {
    within(CAP, async || {
        // Snappy states its size first, here 2³⁰ + 1, and needs a twenty-second of that to be believed.
        let snappy = [&[0x81, 0x80, 0x80, 0x80, 0x04], &vec![0; 48 << 20][..]].concat();
        for (codec, block) in
            [(Codec::Snappy, snappy), (Codec::Deflate, deflate_bomb()), (Codec::Zstandard, zstd_bomb())]
        {
            assert_past(read_manifest_list("l.avro", &avro_file(&list_schema("", []), codec, &block)), MAX_BLOCK_BYTES);
        }
    });
}

#[test]
fn avro_blocks_that_together_pass_the_limit_are_refused() {
    within(CAP, async || {
        let schema = list_schema("", [json!({"type": "fixed", "name": "padding", "size": PIECE - 2})]);
        let file = avro_file(&schema, Codec::Zstandard, &zstd::bulk::compress(&vec![0; PIECE], 1).unwrap());
        assert_eq!(read_manifest_list("l.avro", &file).unwrap().len(), 1);
        let (header, block) = file.split_at(sastrugi_avro::Header::parse(&file).unwrap().size());
        assert_past(read_manifest_list("l.avro", &[header, &block.repeat(PIECES)].concat()), MAX_METADATA_BYTES);
    });
}

#[test]
fn an_avro_schema_takes_memory_for_its_text_and_not_for_what_it_repeats() {
    within(CAP, async || {
        let read = |schema: &str| read_manifest_list("l.avro", &avro_file(schema, Codec::Null, &[0, 0]));
        let doubling = (1..40).map(|level| {
            let half = if level == 1 { json!(["null", "int"]) } else { json!(format!("r{}", level - 1)) };
            let fields = ["a", "b"].map(|name| json!({"name": name, "type": half}));
            json!({"type": "record", "name": format!("r{level}"), "fields": fields})
        });
        assert_past(read(&list_schema("", doubling)), MAX_AVRO_TYPES);
        assert_past(read(&format!("{}{}", "[".repeat(20_000), "]".repeat(20_000))), MAX_AVRO_DEPTH);

        let many = (0..2000).map(|number| json!({"type": "fixed", "name": format!("f{number}"), "size": 0}));
        assert_eq!(read(&list_schema(&"n".repeat(PIECE), many)).unwrap().len(), 1);
    });
}

#[test]
fn a_puffin_footer_or_blob_past_the_limit_is_refused() {
    within(CAP, async || {
        assert_past(PuffinReader::new("a.puffin", &puffin_file(&[], &lz4_bomb(), 1)), MAX_BLOCK_BYTES);

        let bomb = zstd_bomb();
        let footer = json!({"blobs": [{"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1,
            "sequence-number": -1, "offset": 4, "length": bomb.len(), "compression-codec": "zstd"}]});
        let reader = PuffinReader::new("a.puffin", &puffin_file(&bomb, footer.to_string().as_bytes(), 0)).unwrap();
        assert_past(reader.deletion_vector(&reader.blobs()[0], &bomb), MAX_BLOCK_BYTES);
    });
}

#[test]
fn a_deletion_vector_takes_memory_for_its_bytes_and_not_for_its_positions() {
    within(CAP, async || {
        // All 2³² positions, as 65,536 containers of one run each. As plain bits they would take 512 MiB.
        let keys = Vec::from_iter((0..=u16::MAX).flat_map(|key| [key, u16::MAX]).flat_map(u16::to_le_bytes));
        let runs = [1, 0, 0, 0, 0xff, 0xff].repeat(1 << 16);
        let bitmap = [&[0x3b, 0x30, 0xff, 0xff], &[0xff; 1 << 13][..], &keys, &vec![0; 4 << 16], &runs].concat();
        let decode = |bitmaps: u64| {
            let body = [&[0xd1, 0xd3, 0x39, 0x64], &bitmaps.to_le_bytes()[..], &[0; 4], &bitmap].concat();
            let mut checksum = flate2::Crc::new();
            checksum.update(&body);
            DeletionVector::decode(
                &[&(body.len() as u32).to_be_bytes(), &body[..], &checksum.sum().to_be_bytes()].concat(),
            )
        };
        let vector = decode(1).unwrap();
        assert_eq!((vector.len(), vector.runs().count()), (1 << 32, 1));
        assert!(decode(u64::MAX).unwrap_err().to_string().contains("cut short"));
    });
}

#[test]
fn nesting_past_a_limit_is_refused_wherever_it_stands() {
    within(CAP, async || {
        let nested = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
        let column = |rest: String| format!(r#"{{"schemas": [{{"fields": [{{"id": 1, "name": "c", {rest}}}]}}]}}"#);
        let ty = format!(r#""type": {}"#, nested(r#"{"type": "list", "element": "#, "}"));
        let default = format!(r#""initial-default": {}"#, nested("[", "]"));
        for file in [column(ty.clone()), column(default), format!(r#"{{"properties": {}}}"#, nested(r#"{"k":"#, "}"))] {
            assert_past(TableMetadata::from_bytes(file.as_bytes()), MAX_JSON_DEPTH);
            assert_past(ViewMetadata::from_bytes(file.as_bytes()), MAX_JSON_DEPTH);
        }
        assert_past(nested(r#"[{"fields": "#, "}]").parse::<NameMapping>(), MAX_JSON_DEPTH);
        let footer = nested(r#"{"future": "#, "}");
        assert_past(PuffinReader::new("a.puffin", &puffin_file(&[], footer.as_bytes(), 0)), MAX_JSON_DEPTH);
        assert_past(Type::parse_nested(&nested("list<", ">")), MAX_TYPE_DEPTH);

        let task = format!(r#"{{"version": 1, "columns": {{"projection": {{"fields": [{{{ty}}}]}}}}}}"#);
        assert!(serde_json::from_str::<ScanTask>(&task).unwrap_err().to_string().contains("recursion limit"));
        let value = nested(r#"{"list": ["#, "]}");
        assert!(serde_json::from_str::<Value>(&value).unwrap_err().to_string().contains("recursion limit"));

        let (_warehouse, table) = sastrugi_testkit::orders().await;
        let built = (0..100_000).fold(col("id").eq(0), |inner, key| !inner.or(col("id").eq(key)));
        assert_past(table.scan().filter(built).count().await, MAX_FILTER_DEPTH);
        assert_past(table.delete(nested("(", ")")).await, MAX_FILTER_DEPTH);
    });
}
