//! Files that are cut short or damaged.

use sastrugi_avro::{Codec, Header};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::{ColumnMetrics, ManifestReader, read_manifest_list};
use sastrugi_spec::{Error, ErrorKind, FieldId, Result, SpecId, Type};
use serde_json::json;

use super::fixtures::{Committed, LOCATION, Table, file, files};

/// Two existing entries and an added one, each in its own block.
fn sample(codec: Codec) -> Committed {
    let table = Table::partitioned_by(V3, &[Type::String]);
    let metrics = ColumnMetrics::new().with_value_count(300).with_lower_bound(vec![1]).with_upper_bound(vec![2, 3]);
    let file = file("f.parquet", 300).partition(SpecId(0), [Some("eu".into())].into_iter().collect());
    let file =
        file.column_metrics([(FieldId(1), metrics.clone()), (FieldId(2), metrics)]).split_offsets([4]).build().unwrap();
    let mut writer = table.writer(2);
    table.append(1, &[file.clone(), file.clone()]).entries().iter().for_each(|entry| writer.keep(entry).unwrap());
    writer.add(&file).unwrap();
    table.commit(2, writer).edit(|file| (file.codec, file.header) = (codec, Vec::new()))
}

/// Counts the live entries of other bytes for the same manifest, on both paths.
fn live_counter(committed: &Committed) -> impl Fn(&[u8]) -> [Result<usize>; 2] {
    let (manifest, partition_type) = (committed.manifest(), committed.partition_type.clone());
    move |bytes| match ManifestReader::new(&manifest, &partition_type, bytes) {
        Err(error) => [Err(error.clone()), Err(error)],
        Ok(reader) => {
            let mut planned = 0;
            let planning = reader.for_each_live(&[FieldId(1)], |_| {
                planned += 1;
                Ok(())
            });
            let whole = reader.entries().map(|entries| entries.iter().filter(|entry| entry.is_live()).count());
            [planning.map(|()| planned), whole]
        }
    }
}

/// Each bit of the blocks, and one of every few bytes of the header, whose schema is slow to parse again.
fn with_each_bit_flipped(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let header_bits = Header::parse(file).unwrap().size() * 8;
    (0..header_bits).step_by(131).chain(header_bits..file.len() * 8).map(|bit| {
        let mut damaged = file.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        damaged
    })
}

#[test]
fn a_manifest_cut_anywhere_is_an_error_that_names_it() {
    for committed in [Codec::Null, Codec::Deflate].map(sample) {
        let count = live_counter(&committed);
        for len in 0..committed.bytes.len() {
            for error in count(&committed.bytes[..len]).map(Result::unwrap_err) {
                assert_eq!((error.kind(), error.file()), (ErrorKind::CorruptFile, Some(LOCATION)), "{len}");
            }
        }
    }
}

#[test]
fn a_manifest_cut_between_blocks_fails_before_any_entry_is_given() {
    let cut = sample(Codec::Deflate).edit(|file| file.records.truncate(2));
    let expected = format!("{LOCATION}: it has 2 entries but its manifest list counts 3, so it may be cut short");
    assert_eq!(cut.reader().unwrap_err().to_string(), expected);
}

#[test]
fn more_entries_than_the_list_counts_are_all_read() {
    let committed = sample(Codec::Null).edit_list(|list| list.records[0]["existing_files_count"] = json!(0));
    assert_eq!(committed.entries().len(), 3);
}

#[test]
fn a_flipped_bit_never_loses_a_live_entry() {
    for committed in [Codec::Null, Codec::Deflate, Codec::Snappy].map(sample) {
        let count = live_counter(&committed);
        for outcome in with_each_bit_flipped(&committed.bytes).flat_map(|damaged| count(&damaged)) {
            match outcome {
                Ok(live) => assert_eq!(live, 3),
                Err(error) => assert_eq!(error.file(), Some(LOCATION)),
            }
        }
    }
}

#[test]
fn our_list_cut_anywhere_or_with_a_flipped_bit_never_loses_a_manifest() {
    let table = Table::unpartitioned(V2);
    let list = table.list(3).write([1, 2].map(|snapshot| table.append(snapshot, &files(&[1])).manifest())).unwrap();
    for len in 0..list.bytes().len() {
        assert_eq!(read_manifest_list("list.avro", &list.bytes()[..len]).unwrap_err().file(), Some("list.avro"));
    }
    for damaged in with_each_bit_flipped(list.bytes()) {
        assert!(read_manifest_list("list.avro", &damaged).ok().is_none_or(|manifests| manifests.len() == 2));
    }
}

#[test]
fn a_list_and_a_manifest_are_not_taken_for_each_other() {
    let committed = Table::unpartitioned(V2).append(1, &[]);
    assert!(read_manifest_list("l", &committed.bytes).unwrap_err().to_string().contains("not a manifest list"));
    assert!(Committed { bytes: committed.list.clone(), ..committed }.error().to_string().contains("not a manifest"));
}

#[test]
fn an_error_of_the_visitor_ends_the_reading_and_is_not_blamed_on_the_file() {
    let mut calls = 0;
    let outcome = sample(Codec::Null).reader().unwrap().for_each_live(&[], |_| {
        calls += 1;
        Err(Error::invalid("enough"))
    });
    assert_eq!((calls, outcome.unwrap_err().to_string()), (1, "enough".to_owned()));
}
