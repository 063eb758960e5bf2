//! Footers and blobs.

use sastrugi_spec::puffin::{
    BlobCodec, BlobMetadata, DeletionVector, FooterCodec, PuffinFile, PuffinReader, PuffinWriter,
};
use sastrugi_spec::{ErrorKind, FieldId, Result, SnapshotId};
use serde_json::{Value as Json, json};

const LOCATION: &str = "s3://lake/stats.puffin";
const CONTENTS: &[u8] = b"a sketch, a sketch, a sketch, a sketch";

fn sketch() -> BlobMetadata {
    BlobMetadata::new(BlobMetadata::THETA_SKETCH, [FieldId(3)], SnapshotId(9), 2)
}

fn sample(footer: FooterCodec, codecs: &[BlobCodec]) -> PuffinFile {
    let mut writer = PuffinWriter::new().with_footer_codec(footer).with_property("owner", "tests");
    for codec in codecs {
        writer.add_blob(sketch().with_codec(*codec).with_property("ndv", "4"), CONTENTS).unwrap();
    }
    writer.finish().unwrap()
}

fn by_hand(blobs: &[u8], footer: &Json) -> Vec<u8> {
    let payload = footer.to_string();
    [b"PFA1", blobs, b"PFA1", payload.as_bytes(), &(payload.len() as u32).to_le_bytes(), &[0; 4], b"PFA1"].concat()
}

/// The footer of one blob of `length` bytes, with `changes`.
fn footer_of_one(length: usize, changes: Json) -> Json {
    let mut blob =
        json!({"type": "x", "fields": [], "snapshot-id": 1, "sequence-number": 1, "offset": 4, "length": length});
    blob.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"blobs": [blob]})
}

fn payload(file: &PuffinFile) -> Json {
    let bytes = file.bytes();
    serde_json::from_slice(&bytes[bytes.len() - file.footer_size() as usize + 4..bytes.len() - 12]).unwrap()
}

fn read_all(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    let reader = PuffinReader::new(LOCATION, file)?;
    reader.blobs().iter().map(|blob| Ok(reader.blob(blob, file)?.into_owned())).collect()
}

#[test]
fn blobs_come_back_under_every_codec() {
    for footer in [FooterCodec::Uncompressed, FooterCodec::Lz4] {
        let file = sample(footer, &[BlobCodec::Uncompressed, BlobCodec::Lz4, BlobCodec::Zstd]);
        let reader = PuffinReader::new(LOCATION, file.bytes()).unwrap();
        assert_eq!((reader.blobs(), reader.properties()["owner"].as_str()), (file.blobs(), "tests"));
        assert_eq!(read_all(file.bytes()).unwrap(), [CONTENTS; 3]);
        assert_eq!(file.bytes()[file.bytes().len() - 8], u8::from(footer == FooterCodec::Lz4));
    }
    assert!(read_all(sample(FooterCodec::Uncompressed, &[]).bytes()).unwrap().is_empty());
}

#[test]
fn an_empty_blob_comes_back_under_every_codec() {
    let mut writer = PuffinWriter::new();
    for codec in [BlobCodec::Uncompressed, BlobCodec::Lz4, BlobCodec::Zstd] {
        writer.add_blob(sketch().with_codec(codec), &[]).unwrap();
    }
    assert_eq!(read_all(writer.finish().unwrap().bytes()).unwrap(), [b""; 3]);
}

#[test]
fn compressed_frames_state_their_contents_size() {
    let file = sample(FooterCodec::Uncompressed, &[BlobCodec::Lz4, BlobCodec::Zstd]);
    let [lz4, zstd] = [0, 1].map(|i| &file.bytes()[file.blobs()[i].offset() as usize..]);
    assert_eq!(lz4[6..14], (CONTENTS.len() as u64).to_le_bytes());
    assert_eq!(zstd::zstd_safe::get_frame_content_size(zstd).unwrap(), Some(CONTENTS.len() as u64));
}

#[test]
fn the_footer_is_read_from_any_tail_that_holds_it() {
    let file = sample(FooterCodec::Lz4, &[BlobCodec::Zstd]);
    let size = file.bytes().len();
    for len in 0..=size {
        let tail = &file.bytes()[size - len..];
        assert_eq!(PuffinReader::footer_size(LOCATION, tail).ok(), (len >= 12).then_some(file.footer_size()));
        assert_eq!(PuffinReader::from_tail(LOCATION, tail, size as u64).is_ok(), len as u64 >= file.footer_size());
    }
}

#[test]
fn one_file_holds_many_vectors_at_offsets_from_its_first_byte() {
    let vectors = [DeletionVector::from_iter([1, 2]), DeletionVector::from_iter([70_000])];
    let mut writer = PuffinWriter::new();
    let blobs = [0, 1].map(|i| writer.add_deletion_vector(&format!("f{i}.parquet"), &vectors[i]).unwrap());
    let file = writer.finish().unwrap();

    for (blob, vector) in blobs.iter().zip(&vectors) {
        assert_eq!(
            DeletionVector::decode(&file.bytes()[blob.offset() as usize..blob.range().end as usize]).unwrap(),
            *vector
        );
    }
    let expected = json!({
        "type": "deletion-vector-v1", "fields": [2_147_483_645], "snapshot-id": -1, "sequence-number": -1,
        "offset": 4, "length": blobs[0].length(), "properties": {"referenced-data-file": "f0.parquet", "cardinality": "2"},
    });
    assert_eq!(payload(&file)["blobs"][0], expected);
    assert!(PuffinWriter::new().add_blob(blobs[0].clone().with_codec(BlobCodec::Zstd), &[]).is_err());
}

#[test]
fn a_vector_is_checked_against_its_type_and_cardinality() {
    let stored = DeletionVector::from_iter([1, 2]).encode().unwrap();
    let read = |blob_type: &str, cardinality: &str| {
        let footer =
            footer_of_one(stored.len(), json!({"type": blob_type, "properties": {"cardinality": cardinality}}));
        let reader = PuffinReader::new(LOCATION, &by_hand(&stored, &footer)).unwrap();
        reader.deletion_vector(&reader.blobs()[0], &stored).map_err(|error| error.to_string())
    };
    assert_eq!(read("deletion-vector-v1", "2").unwrap().len(), 2);
    let expected =
        format!("{LOCATION}: blob at byte 4: the deletion vector holds 2 positions, but its cardinality is 3");
    assert_eq!(read("deletion-vector-v1", "3").unwrap_err(), expected);
    assert!(read("other", "2").is_err());
}

#[test]
fn unknown_keys_survive_a_rewrite() {
    let mut footer = footer_of_one(2, json!({"later": {"a": [1]}, "properties": null, "compression-codec": null}));
    (footer["newer"], footer["properties"]) = (json!(true), json!({"created-by": "another", "kept": "yes"}));
    let reader = PuffinReader::new(LOCATION, &by_hand(b"ab", &footer)).unwrap();

    let mut writer = PuffinWriter::replacing(&reader);
    writer.add_blob(reader.blobs()[0].clone(), b"ab").unwrap();
    let again = payload(&writer.finish().unwrap());
    assert_eq!(
        json!([again["newer"], again["blobs"][0]["later"], again["properties"]["kept"]]),
        json!([true, {"a": [1]}, "yes"])
    );
    assert!(again["properties"]["created-by"].as_str().unwrap().starts_with("Sastrugi"));
}

#[test]
fn unknown_codecs_and_flags_are_refused_by_name() {
    let file = by_hand(b"ab", &footer_of_one(2, json!({"compression-codec": "brotli"})));
    assert_eq!(PuffinReader::new(LOCATION, &file).unwrap().blobs().len(), 1);
    assert!(read_all(&file).unwrap_err().to_string().ends_with("\"brotli\" is not supported"));

    let mut flagged = sample(FooterCodec::Uncompressed, &[]).into_bytes();
    let flags = flagged.len() - 8;
    flagged[flags] = 2;
    assert!(read_all(&flagged).unwrap_err().to_string().contains("unknown flags [02, 00, 00, 00]"));
}

#[test]
fn a_blob_must_lie_between_the_magic_and_the_footer() {
    for changes in [json!({"offset": 3}), json!({"length": 3}), json!({"offset": u64::MAX}), json!({"length": -1})] {
        assert!(PuffinReader::new(LOCATION, &by_hand(b"ab", &footer_of_one(2, changes))).is_err());
    }
}

#[test]
fn a_compressed_blob_that_stops_early_is_an_error() {
    for (codec, name) in [(BlobCodec::Lz4, "lz4"), (BlobCodec::Zstd, "zstd")] {
        let file = sample(FooterCodec::Uncompressed, &[codec]);
        let stored = &file.bytes()[4..file.blobs()[0].range().end as usize];
        for len in 0..stored.len() {
            let cut = by_hand(&stored[..len], &footer_of_one(len, json!({"compression-codec": name})));
            assert!(read_all(&cut).is_err(), "{name} {len}");
        }
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error_that_names_it() {
    for footer in [FooterCodec::Uncompressed, FooterCodec::Lz4] {
        let file = sample(footer, &[BlobCodec::Uncompressed]).into_bytes();
        for len in 0..file.len() {
            let error = read_all(&file[..len]).unwrap_err();
            assert_eq!((error.kind(), error.file()), (ErrorKind::CorruptFile, Some(LOCATION)));
        }
    }
}

#[test]
fn a_flipped_bit_never_changes_what_a_checksum_covers() {
    let file = sample(FooterCodec::Lz4, &[BlobCodec::Lz4, BlobCodec::Zstd]).into_bytes();
    for bit in 0..file.len() * 8 {
        let mut damaged = file.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read_all(&damaged).ok().is_none_or(|blobs| blobs == [CONTENTS; 2]), "{bit}");
    }
}
