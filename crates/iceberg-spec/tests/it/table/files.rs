use std::io::Write;

use sastrugi_spec::ErrorKind::{CorruptFile, InvalidInput};
use sastrugi_spec::limits::MAX_JSON_DEPTH;

use super::*;

fn encodings(text: &[u8]) -> [Vec<u8>; 3] {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(text).unwrap();
    [gzip.finish().unwrap(), zstd::encode_all(text, 3).unwrap(), [b"\xef\xbb\xbf", text].concat()]
}

#[test]
fn compression_is_told_by_the_first_bytes() {
    for file in encodings(document(json!({})).to_string().as_bytes()) {
        assert_eq!(TableMetadata::from_bytes(&file).unwrap(), table(json!({})));
    }
}

#[test]
fn property_turns_on_gzip_and_the_file_name_says_so() {
    let gzip = table(json!({"properties": {"write.metadata.compression-codec": "GZIP"}}));
    let bytes = gzip.to_bytes().unwrap();
    assert_eq!(bytes[..2], [0x1f, 0x8b]);
    assert_eq!(TableMetadata::from_bytes(&bytes).unwrap(), gzip);
    let location = gzip.new_file_location(7);
    assert!(
        location.starts_with("s3://lake/t/metadata/00007-") && location.ends_with(".gz.metadata.json"),
        "{location}"
    );

    let elsewhere = table(json!({"properties": {"write.metadata.path": "s3://meta/t/"}})).new_file_location(123_456);
    assert!(elsewhere.starts_with("s3://meta/t/123456-") && !elsewhere.contains(".gz"), "{elsewhere}");
}

#[test]
fn file_cut_anywhere_is_corrupt() {
    for file in encodings(document(json!({})).to_string().as_bytes()) {
        for length in 0..file.len() {
            assert_fails(TableMetadata::from_bytes(&file[..length]), CorruptFile, "metadata");
        }
    }
}

#[test]
fn deep_nesting_is_an_error_and_no_stack_overflow() {
    let file = format!(r#"{{"format-version": 2, "future": {}{}}}"#, "[".repeat(200_000), "]".repeat(200_000));
    assert_fails(TableMetadata::from_bytes(file.as_bytes()), CorruptFile, "recursion limit");
}

#[test]
fn json_nests_exactly_as_deep_as_the_limit_says() {
    let of_depth = |depth| load(&document(json!({"future": (1..depth).fold(json!(0), |inner, _| json!([inner]))})));
    of_depth(MAX_JSON_DEPTH).unwrap();
    assert_fails(of_depth(MAX_JSON_DEPTH + 1), CorruptFile, &format!("deeper than the limit of {MAX_JSON_DEPTH}"));
}

#[test]
fn extreme_numbers_never_panic_a_commit() {
    for extreme in [i64::MIN, i64::MAX] {
        let mut file = document(json!({
            "format-version": 3, "next-row-id": extreme, "last-sequence-number": extreme, "last-updated-ms": extreme,
        }));
        file["snapshot-log"][1]["timestamp-ms"] = json!(extreme);
        let table = load(&file).unwrap();
        assert!(table.apply(&on_main(snapshot(&table, 30).row_range(i64::MAX, 5).timestamp_ms(!extreme))).is_err());
        assert_eq!(table.apply(&[]).unwrap().snapshots().len(), 2);
    }
}

#[test]
fn serde_gives_the_same_json_as_the_file() {
    let table = table(json!({}));
    assert_eq!(serde_json::to_value(&table).unwrap(), written(&table));
    assert_eq!(serde_json::from_value::<TableMetadata>(written(&table)).unwrap(), table);
}

#[test]
fn metadata_log_keeps_the_latest_files() {
    let mut table = table(json!({"properties": {"write.metadata.previous-versions-max": "2"}}));
    let mut times = Vec::new();
    for file in ["a", "b", "c"] {
        times.push(table.last_updated_ms());
        table = table.next_version(file, &[]).unwrap();
    }
    let log: Vec<_> = table.metadata_log().iter().map(|entry| (entry.path(), entry.timestamp_ms())).collect();
    assert_eq!(log, [("b", times[1]), ("c", times[2])]);

    let updates = [("write.metadata.previous-versions-max".to_owned(), "0".to_owned())].into();
    assert_eq!(table.next_version("d", &[TableUpdate::SetProperties { updates }]).unwrap().metadata_log().len(), 1);
}

#[test]
fn metadata_log_holds_a_hundred_files_by_default() {
    let table = (0..120).fold(table(json!({})), |table, n| table.next_version(&n.to_string(), &[]).unwrap());
    assert_eq!((table.metadata_log().len(), table.metadata_log()[0].path()), (100, "20"));
}

#[test]
fn every_update_moves_the_time_forward_even_if_the_clock_is_behind() {
    for start in [2000, i64::MAX / 2] {
        let first = table(json!({"last-updated-ms": start})).apply(&[]).unwrap();
        assert!(start < first.last_updated_ms());
        assert!(first.last_updated_ms() < first.apply(&[]).unwrap().last_updated_ms());
    }
}

#[test]
fn properties_that_would_break_the_next_commit_are_refused() {
    for (key, value) in [
        ("format-version", "3"),
        ("write.metadata.compression-codec", "lzo"),
        ("write.metadata.previous-versions-max", ""),
    ] {
        let updates = json!([{"action": "set-properties", "updates": {key: value}}]);
        assert_fails(apply(&table(json!({})), updates), InvalidInput, key);
    }
}
