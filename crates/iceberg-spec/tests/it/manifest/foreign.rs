//! Files as other writers lay them out.

use sastrugi_avro::Codec;
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{ColumnMetrics, FileContent, ManifestContent, ManifestFile};
use sastrugi_spec::{ErrorKind, FieldId, FileFormat, SnapshotId, SpecId, Type, Value};
use serde_json::{Value as Json, json};

use super::fixtures::{Committed, LOCATION, Parsed, Table, file, files, vector};

/// Two equality delete files with partitions, metrics and lists.
fn sample() -> Committed {
    let metrics = |n: u64| {
        let counts = ColumnMetrics::new().with_size(900 * n).with_value_count(9).with_null_count(n).with_nan_count(0);
        counts.with_lower_bound(vec![n as u8]).with_upper_bound(vec![200; 70])
    };
    let in_partition = |region: &str| {
        file(region, 9)
            .content(FileContent::EqualityDeletes)
            .equality_ids([FieldId(1), FieldId(2)])
            .partition(SpecId(0), [Some(region.into()), Some(Value::Long(4))].into_iter().collect())
            .column_metrics((1..4).map(|n| (FieldId(n), metrics(n as u64))))
            .split_offsets([4, 1000])
            .build()
            .unwrap()
    };
    Table::partitioned_by(V2, &[Type::String, Type::Long]).append(5, &["eu", "us"].map(in_partition))
}

/// Checks that a change of layout, to the manifest and to its list, changes nothing that is read.
fn assert_harmless(change: impl Fn(&mut Parsed) + Copy) {
    let (ours, theirs) = (sample(), sample().edit(change).edit_list(change));
    assert_eq!((theirs.manifest(), theirs.entries()), (ours.manifest(), ours.entries()));
}

#[test]
fn every_codec_is_read() {
    for codec in [Codec::Null, Codec::Deflate, Codec::Snappy, Codec::Zstandard] {
        assert_harmless(|file| file.codec = codec);
    }
}

#[test]
fn a_file_is_read_by_its_own_schema_and_not_by_its_header_keys() {
    assert_harmless(|file| file.header.clear());
    let wrong = [("format-version", "1"), ("schema", "{\"type\": \"record\"}"), ("partition-spec", "[]")];
    assert_harmless(|file| file.header = wrong.map(|(key, value)| (key.into(), value.into())).into());
    assert_eq!(sample().manifest().content(), ManifestContent::Deletes);
}

#[test]
fn fields_are_matched_by_id_whatever_their_names() {
    let swap = |file: &mut Parsed| {
        file.field(503)["name"] = json!("manifest_length");
        file.field(501)["name"] = json!("added_snapshot_id");
        let record = &mut file.records[0];
        (record["manifest_length"], record["added_snapshot_id"]) = (json!(5), record["manifest_length"].clone());
    };
    assert_eq!(sample().edit_list(swap).manifest(), sample().manifest());
}

#[test]
fn fields_without_ids_are_matched_by_name() {
    assert_harmless(Parsed::remove_ids);
    let early_names = sample().edit_list(|list| {
        list.field(504)["name"] = json!("added_data_files_count");
        list.records[0]["added_data_files_count"] = json!(2);
        list.remove_ids();
    });
    assert_eq!(early_names.manifest(), sample().manifest());
}

#[test]
fn the_order_of_fields_and_of_union_branches_is_free() {
    assert_harmless(|file| file.everywhere(|json| json.as_array_mut().into_iter().for_each(|all| all.reverse())));
}

#[test]
fn unknown_fields_are_skipped_even_under_a_known_name() {
    let extra = json!({"name": "first_row_id", "field-id": 9999, "type": {"type": "array", "items": "string"}});
    let theirs = sample().edit(|file| {
        file.field(2)["type"]["fields"].as_array_mut().unwrap().insert(2, extra);
        file.records.iter_mut().for_each(|record| record["data_file"]["first_row_id"] = json!(["a", "bc"]));
    });
    assert_eq!(theirs.entries(), sample().entries());
}

#[test]
fn required_values_may_be_declared_optional_and_ints_as_longs() {
    assert_harmless(|file| {
        file.everywhere(|json| match json {
            Json::String(name) if name == "int" => *json = json!("long"),
            Json::Object(field) if field.contains_key("field-id") && !field["type"].is_array() => {
                field["type"] = json!(["null", field["type"]]);
            }
            _ => {}
        });
    });
}

#[test]
fn null_and_negative_metrics_are_unknown() {
    let theirs = sample().edit(|file| {
        file.field(127)["type"] = json!(["null", "bytes"]);
        file.records[0]["data_file"]["lower_bounds"][0]["value"] = Json::Null;
        file.records[0]["data_file"]["null_value_counts"][0]["value"] = json!(-1);
    });
    let entries = theirs.entries();
    let (first, second) = (entries[0].data_file().metrics(FieldId(1)), entries[0].data_file().metrics(FieldId(2)));
    assert_eq!((first.lower_bound(), first.null_count(), first.value_count()), (None, None, Some(9)));
    assert_eq!((second.lower_bound(), second.null_count()), (Some([2].as_slice()), Some(2)));
}

#[test]
fn wrong_sizes_and_format_names_in_any_case_are_read() {
    let theirs = sample().edit_list(|list| list.records[0]["manifest_length"] = json!(7)).edit(|file| {
        file.records[0]["data_file"]["file_size_in_bytes"] = json!(-1);
        file.records[0]["data_file"]["file_format"] = json!("Orc");
    });
    let file = theirs.entries().remove(0).into_data_file();
    assert_eq!((file.file_size(), file.format()), (0, FileFormat::Orc));
}

#[test]
fn an_entry_that_a_scan_could_misapply_is_an_error() {
    let with = |committed: &Committed, name: &str, value: Json| {
        committed.edit(|file| file.records[0]["data_file"][name] = value).error().to_string()
    };
    let (data, vectors) = (Table::unpartitioned(V2).append(1, &files(&[1])), Table::unpartitioned(V3));
    let vectors = vectors.append(1, &[vector().build().unwrap()]);
    assert!(with(&data, "content", json!(1)).ends_with("entry 0: a data manifest lists a delete file"));
    assert!(with(&data, "content", json!(3)).contains("3 is not a kind of file"));
    assert!(with(&data, "record_count", json!(-1)).ends_with("field 103 (record_count): it is negative"));
    assert!(with(&data, "file_format", json!("lance")).contains("\"lance\" is not supported"));
    for other in [&data, &sample()] {
        assert!(with(other, "file_format", json!("puffin")).ends_with("listed only as a deletion vector"));
    }
    assert!(with(&sample(), "content", json!(0)).ends_with("a delete manifest lists a data file"));
    assert!(with(&sample(), "equality_ids", json!([])).ends_with("field 135 (equality_ids) is missing"));
    for name in ["referenced_data_file", "content_offset", "content_size_in_bytes"] {
        assert!(with(&vectors, name, Json::Null).ends_with(&format!("({name}) is missing")));
    }
}

#[test]
fn fields_of_another_kind_of_file_are_ignored() {
    let positions = [file("p.parquet", 1).content(FileContent::PositionDeletes).build().unwrap()];
    let committed = Table::unpartitioned(V2).append(1, &positions).edit(|file| {
        file.records[0]["data_file"]["equality_ids"] = json!([1]);
        file.records[0]["data_file"]["sort_order_id"] = json!(0);
    });
    assert_eq!(committed.entries()[0].data_file(), &positions[0]);

    let data = Table::unpartitioned(V3).append(1, &files(&[1]));
    let strays =
        [("referenced_data_file", json!("a")), ("content_offset", json!(4)), ("content_size_in_bytes", json!(9))];
    let with_strays =
        data.edit(|file| strays.into_iter().for_each(|(name, it)| file.records[0]["data_file"][name] = it));
    assert_eq!(with_strays.entries(), data.entries());
}

#[test]
fn a_missing_mistyped_or_repeated_field_is_named() {
    let error = |change: fn(&mut Parsed)| sample().edit(change).error().to_string();
    assert_eq!(
        error(|file| file.remove_field(103)),
        format!("{LOCATION}: entry 0: field 103 (record_count) is missing")
    );
    assert!(error(|file| file.remove_field(102)).ends_with("field 102 (partition) is missing"));
    assert!(
        error(|file| file.field(103)["type"] = json!("double")).ends_with("record_count: expected long, found double")
    );
    assert!(error(|file| file.field(104)["field-id"] = json!(103)).ends_with("(record_count) is in the schema twice"));
}

#[test]
fn an_encrypted_manifest_is_refused_by_name() {
    let error = sample().edit_list(|list| list.records[0]["key_metadata"] = json!([1, 2])).error();
    assert_eq!((error.kind(), error.to_string().contains("encrypted")), (ErrorKind::Unsupported, true));
    assert_eq!(sample().edit_list(|list| list.records[0]["key_metadata"] = json!([])).entries().len(), 2);
}

#[test]
fn an_inline_manifest_is_described_as_its_list_would() {
    let mut table = Table::unpartitioned(V1);
    table.spec = table.spec.with_id(3);
    let committed = table.append(7, &[file("f", 12).partition(SpecId(3), Default::default()).build().unwrap()]);

    let inspected = ManifestFile::inspect(LOCATION, &committed.bytes, SnapshotId(8)).unwrap();
    assert_eq!(inspected, committed.edit_list(|list| list.records[0]["partitions"] = Json::Null).manifest());
    assert_eq!((inspected.spec_id(), inspected.added_snapshot_id()), (SpecId(3), Some(SnapshotId(7))));
}

#[test]
fn counts_that_an_early_list_lacks_are_completed_before_an_upgrade_writes_them() {
    let ours = Table::unpartitioned(V1).append(7, &files(&[3, 4]));
    let early =
        ours.edit_list(|list| [503, 504, 505, 506, 512, 513, 514].into_iter().for_each(|id| list.remove_field(id)));
    assert!(early.manifest().may_have_live_files() && !early.manifest().is_complete());
    assert_eq!(early.entries(), ours.entries());

    assert_eq!(Table::unpartitioned(V2).list(8).write([early.manifest()]).unwrap_err().file(), Some(LOCATION));
    assert_eq!(early.manifest().completed(&early.bytes, SnapshotId(8)).unwrap(), ours.manifest());
}
