//! What other engines need of the files that we write, and what the writers refuse.

use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent::{EqualityDeletes, PositionDeletes};
use sastrugi_spec::manifest::{DataFile, ManifestCodec, ManifestContent, ManifestListWriter};
use sastrugi_spec::{ErrorKind, FieldId, FileFormat, Schema, SnapshotId, SortOrderId, SpecId, Type, Value};
use serde_json::{Value as Json, json};

use super::fixtures::{LOCATION, Parsed, Table, file, file_in, files, vector};

fn header(bytes: &[u8]) -> Json {
    Parsed::new(bytes).header.into_iter().collect()
}

fn ids(record: &Json) -> Json {
    record["fields"].as_array().unwrap().iter().map(|field| field["field-id"].clone()).collect()
}

#[test]
fn a_manifests_header_has_every_key_of_the_spec() {
    let mut table = Table::partitioned_by(V2, &[Type::Int]);
    (table.schema, table.spec) = (table.schema.with_id(4), table.spec.with_id(3));
    let mut header = header(&table.append(1, &[]).bytes);
    let mut take_json = |key| header.as_object_mut().unwrap().remove(key).unwrap().as_str().unwrap().to_owned();

    assert_eq!(serde_json::from_str::<Schema>(&take_json("schema")).unwrap(), table.schema);
    let fields = json!([{"name": "p0", "transform": "identity", "source-id": 1, "field-id": 1000}]);
    assert_eq!(serde_json::from_str::<Json>(&take_json("partition-spec")).unwrap(), fields);
    assert_eq!(header, json!({"schema-id": "4", "partition-spec-id": "3", "format-version": "2", "content": "data"}));
}

#[test]
fn a_delete_manifest_is_marked_in_its_header_and_in_the_list() {
    let committed = Table::unpartitioned(V3).append(6, &[vector().build().unwrap()]);
    assert_eq!(header(&committed.bytes)["content"], "deletes");
    assert_eq!(Parsed::new(&committed.list).records[0]["content"], 1);
    let expected = json!({
        "snapshot-id": "6", "parent-snapshot-id": "null", "sequence-number": "6", "first-row-id": "6000",
        "format-version": "3", "sastrugi.record-count": "1",
    });
    assert_eq!(header(&committed.list), expected);
}

#[test]
fn each_version_writes_its_own_fields() {
    let written = |version| {
        let committed = Table::unpartitioned(version).append(1, &files(&[1]));
        let (mut manifest, list) = (Parsed::new(&committed.bytes), Parsed::new(&committed.list));
        assert_eq!([&manifest.schema["name"], &list.schema["name"]], ["manifest_entry", "manifest_file"]);
        [ids(&list.schema), ids(&manifest.schema), ids(&manifest.field(2)["type"])].map(|ids| ids.to_string())
    };
    let v1 = [
        "[500,501,502,503,504,505,506,512,513,514,507,519]",
        "[0,1,2]",
        "[100,101,102,103,104,105,108,109,110,137,125,128,131,132,140]",
    ];
    let v2 = [
        "[500,501,502,517,515,516,503,504,505,506,512,513,514,507,519]",
        "[0,1,3,4,2]",
        "[134,100,101,102,103,104,108,109,110,137,125,128,131,132,135,140,143]",
    ];
    let v3 = [
        "[500,501,502,517,515,516,503,504,505,506,512,513,514,507,519,520]",
        "[0,1,3,4,2]",
        "[134,100,101,102,103,104,108,109,110,137,125,128,131,132,135,140,142,143,144,145]",
    ];
    assert_eq!([V1, V2, V3].map(written), [v1, v2, v3]);
}

#[test]
fn primitives_are_bare_and_maps_are_marked() {
    let mut manifest = Parsed::new(&Table::unpartitioned(V2).append(1, &files(&[1])).bytes);
    assert_eq!(*manifest.field(103), json!({"name": "record_count", "type": "long", "field-id": 103}));
    let pair = json!({"type": "record", "name": "k126_v127", "fields": [
        {"name": "key", "type": "int", "field-id": 126}, {"name": "value", "type": "bytes", "field-id": 127},
    ]});
    let map = json!({"type": "array", "logicalType": "map", "items": pair});
    assert_eq!(
        *manifest.field(125),
        json!({"name": "lower_bounds", "type": ["null", map], "default": null, "field-id": 125})
    );
    assert_eq!(manifest.field(135)["type"][1], json!({"type": "array", "items": "int", "element-id": 136}));
}

#[test]
fn no_partitions_are_an_empty_list_and_unknown_offsets_are_null() {
    let table = Table::unpartitioned(V2);
    let committed = table.append(1, &files(&[1]));
    let rewritten = table.list(2).write([committed.manifest()]).unwrap();
    assert_eq!(Parsed::new(rewritten.bytes()).records[0]["partitions"], json!([]));

    let file = &Parsed::new(&committed.bytes).records[0]["data_file"];
    assert_eq!(
        json!([file["split_offsets"], file["equality_ids"], file["file_format"]]),
        json!([null, null, "PARQUET"])
    );
}

#[test]
fn the_length_is_that_of_the_finished_file() {
    let table = Table::unpartitioned(V2);
    for name in ["gzip", "snappy", "ZSTD", "uncompressed"] {
        let mut writer = table.builder().codec(name.parse().unwrap()).build(LOCATION, SnapshotId(1)).unwrap();
        files(&[9; 3000]).iter().for_each(|file| writer.add(file).unwrap());
        let estimate = writer.estimated_size();
        let committed = table.commit(1, writer);
        assert_eq!((committed.manifest().file_size(), committed.entries().len()), (committed.bytes.len() as u64, 3000));
        assert!(estimate.abs_diff(committed.bytes.len() as u64) <= 64 << 10);
    }
    assert!("brotli".parse::<ManifestCodec>().is_err());
}

#[test]
fn a_manifest_holds_one_spec_and_one_kind_and_a_refusal_leaves_it_intact() {
    let table = Table::partitioned_by(V2, &[Type::Int]);
    let partition = || [Some(Value::Int(1))].into_iter().collect();
    let misfits = [
        file("f.parquet", 1).partition(SpecId(1), partition()).build().unwrap(),
        file("f.parquet", 1).partition(SpecId(0), partition()).content(PositionDeletes).build().unwrap(),
        file_in([]),
        file_in([Some("text".into())]),
    ];
    let mut writer = table.writer(1);
    for misfit in misfits {
        let error = writer.add(&misfit).unwrap_err();
        assert_eq!((error.kind(), error.file(), writer.is_empty()), (ErrorKind::InvalidInput, Some("f.parquet"), true));
    }
    writer.add(&file_in([None])).unwrap();
    assert_eq!(table.commit(1, writer).entries().len(), 1);
}

#[test]
fn each_version_takes_its_own_kinds_of_deletes() {
    let writer = |version| {
        Table::unpartitioned(version).builder().content(ManifestContent::Deletes).build(LOCATION, SnapshotId(2))
    };
    let (positions, vector) = (file("d", 1).content(PositionDeletes).build().unwrap(), vector().build().unwrap());
    assert!(writer(V1).is_err());
    assert!(writer(V2).unwrap().add(&vector).is_err());
    assert!(writer(V3).unwrap().add(&positions).is_err());

    let before_the_upgrade = Table::unpartitioned(V2).append(1, &[positions]);
    writer(V3).unwrap().keep(&before_the_upgrade.entries()[0]).unwrap();
    assert!(Table::unpartitioned(V1).list(2).write([before_the_upgrade.manifest()]).is_err());
    assert!(ManifestListWriter::new(V2, SnapshotId(2)).write([before_the_upgrade.manifest()]).is_err());
}

#[test]
fn a_description_must_suit_its_content() {
    let puffin = || DataFile::builder("d", FileFormat::Puffin).record_count(1).file_size(1);
    let unsound = [
        DataFile::builder("f", FileFormat::Parquet).record_count(1),
        DataFile::builder("f", FileFormat::Parquet).file_size(1),
        file("", 1),
        file("f", u64::MAX),
        file("f", 1).content(EqualityDeletes),
        file("f", 1).equality_ids([FieldId(1)]),
        file("f", 1).content_range(4, 4),
        file("f", 1).referenced_data_file("g"),
        file("f", 1).split_offsets([9, 4]),
        file("f", 1).content(PositionDeletes).sort_order_id(SortOrderId(0)),
        puffin(),
        puffin().content(PositionDeletes).content_range(4, 4),
        puffin().content(PositionDeletes).referenced_data_file("g"),
    ];
    for builder in unsound {
        assert!(builder.clone().build().is_err(), "{builder:?}");
    }
}
