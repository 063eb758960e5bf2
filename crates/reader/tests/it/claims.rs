//! Numbers in a Parquet file for which the `parquet` crate would allocate or recurse, and so end the process.

use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page};
use parquet::file::metadata::ParquetMetaDataReader;
use sastrugi_spec::{ErrorKind, FileFormat};
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;
use crate::pages::{data_page, dictionary_page, file_of, longs, table_of};

/// `i32::MAX` as a varint.
const MOST: [u8; 5] = [0xff, 0xff, 0xff, 0xff, 0x07];
const LEAF: &[u8] = b"\x15\x04\x25\x02\x18\x01c\x00";
const GROUP_OF_ONE: &[u8] = b"\x35\x02\x18\x01g\x15\x02\x00";
const ROOT_OF_ONE: &[u8] = b"\x48\x01m\x15\x02\x00";

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number > 0x7f {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// A file that is only a footer, with these schema elements. `rest` follows the number of rows.
fn footer_of(elements: &[&[u8]], rest: &[u8]) -> Vec<u8> {
    let schema = [b"\x15\x02\x19\xfc".to_vec(), varint(elements.len() as u64), elements.concat()].concat();
    let footer = [&schema[..], b"\x16\x00", rest, b"\x00"].concat();
    [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: sastrugi_spec::Result<T>, reason: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::CorruptFile && error.file().is_some(), "{error:#}");
    assert!(format!("{error:#}").contains(reason), "{error:#}");
}

#[tokio::test]
async fn a_footer_is_checked_before_it_is_believed() {
    let no_groups = b"\x19\x0c";
    let nested = |depth| footer_of(&[vec![ROOT_OF_ONE], vec![GROUP_OF_ONE; depth], vec![LEAF]].concat(), no_groups);
    let plain = |rest: &[&[u8]]| footer_of(&[ROOT_OF_ONE, LEAF], &rest.concat());
    let cases = [
        (nested(127), None),
        (nested(100_000), Some("deeper than the limit of 128")),
        (footer_of(&[b"\x48\x01m\x15\xfe\xff\xff\xff\x0f\x00", LEAF], no_groups), Some("more fields than the schema")),
        (plain(&[b"\x19\xfc", &MOST]), Some("longer than")),
        // The same list again, and then in the guise of a string, which the crate would still read as a list.
        (plain(&[no_groups, b"\x09\x08\xfc", &MOST]), Some("longer than")),
        (plain(&[no_groups, b"\x08\x08\xfc", &MOST, &[0; 8]]), Some("longer than")),
        // Fields of a later version of the format: a map, a uuid, and an extension.
        (plain(&[no_groups, b"\xfb\x01\x58\x02\x01x\x1d", &[7; 16], b"\x08\xff\xff\x01\x01x"]), None),
    ];
    for (bytes, reason) in cases {
        let mut fixture = Fixture::new(schema("a long, b long")).await;
        let file = fixture.add(fixture.file(FileFormat::Parquet, bytes, 0).await).await;
        let scanned = fixture.scan().select(["b"]).collect().await;
        match reason {
            None => assert_eq!(scanned.unwrap(), []),
            Some(reason) => {
                assert_refused(scanned, reason);
                assert_error(fixture.table.add_files([file.path()]).await, ErrorKind::InvalidInput, reason);
            }
        }
    }
}

#[tokio::test]
async fn an_offset_index_is_checked_before_it_is_believed() {
    let mut fixture = Fixture::new(schema("c long")).await;
    let mut bytes = parquet_bytes(&batch(&fixture.schema(), &numbered(0..9)), layout(9, 3));
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    let start = footer.row_group(0).column(0).offset_index_offset().unwrap() as usize;
    bytes[start..start + 7].copy_from_slice(&[&b"\x19\xfc"[..], &MOST].concat());
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 9).await).await;
    assert_refused(fixture.scan().filter("c = 4").collect().await, "longer than");
}

#[tokio::test]
async fn a_page_may_not_claim_to_be_far_larger_than_its_column() {
    let page = CompressedPage::new(data_page(1, Encoding::PLAIN, Encoding::RLE, longs([1])), i32::MAX as usize);
    let mut fixture = Fixture::new(schema("c long")).await;
    let bytes = file_of("required int64 c", 1, Compression::SNAPPY, vec![page]);
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 1).await).await;
    assert_refused(fixture.scan().collect().await, "claims 2147483647 bytes");
}

#[tokio::test]
async fn a_dictionary_may_not_claim_more_values_than_it_has_bytes() {
    let keys = data_page(1, Encoding::RLE_DICTIONARY, Encoding::RLE, vec![1, 2, 0]);
    let fixture =
        table_of("timestamp", "required int96 c", 1, vec![dictionary_page(i32::MAX as u32, vec![0; 12]), keys]);
    assert_refused(fixture.await.scan().collect().await, "claims 2147483647 values");
}

#[tokio::test]
async fn a_list_of_lengths_may_not_claim_more_values_than_its_page() {
    // Blocks of 128 in 4 miniblocks. Two lengths of `first`: a block with no least step and no bits follows it.
    let lengths = |count, first: u8| [vec![0x80, 1, 4], varint(count), vec![first * 2, 0, 0, 0, 0, 0]].concat();
    let levels = [2, 0, 0, 0, 4, 1];
    for (count, reason) in [(2, None), (1 << 45, Some("claims 35184372088832 values"))] {
        let bodies = [
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, [lengths(count, 1), b"ab".to_vec()].concat()),
            (Encoding::DELTA_BYTE_ARRAY, [lengths(count, 0), lengths(2, 1), b"ab".to_vec()].concat()),
            (Encoding::DELTA_BYTE_ARRAY, [lengths(2, 0), lengths(count, 1), b"ab".to_vec()].concat()),
        ];
        for (encoding, body) in bodies {
            let second_version = Page::DataPageV2 {
                buf: [&levels[4..], &body].concat().into(),
                num_values: 2,
                encoding,
                num_nulls: 0,
                num_rows: 2,
                def_levels_byte_len: 2,
                rep_levels_byte_len: 0,
                is_compressed: false,
                statistics: None,
            };
            for page in [data_page(2, encoding, Encoding::RLE, [&levels[..], &body].concat()), second_version] {
                let fixture = table_of("string", "optional binary c (STRING)", 2, vec![page]).await;
                match reason {
                    None => assert_eq!(rows(fixture.scan()).await, [crate::row!["a"], crate::row!["b"]]),
                    Some(reason) => assert_refused(fixture.scan().collect().await, reason),
                }
            }
        }
    }
}

#[tokio::test]
async fn wide_fixed_values_make_short_batches_even_where_they_are_all_null() {
    let nulls = data_page(100, Encoding::PLAIN, Encoding::RLE, vec![3, 0, 0, 0, 0xc8, 1, 0]);
    let fixture = table_of("binary", "optional fixed_len_byte_array(1048576) c", 100, vec![nulls]).await;
    let batches = fixture.scan().in_order().collect().await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.column(0).null_count()).collect::<Vec<_>>(), [32, 32, 32, 4]);
}

/// Taken at its word, the length would change which block each value is looked for in.
#[tokio::test]
async fn a_bloom_filter_whose_recorded_length_is_too_great_hides_no_row() {
    let mut fixture = Fixture::new(schema("c long")).await;
    let settings = layout(100, 100).set_bloom_filter_enabled(true).set_bloom_filter_max_ndv(100);
    let bytes = parquet_bytes(&batch(&fixture.schema(), &numbered(0..100)), settings);
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    let length = footer.row_group(0).column(0).bloom_filter_length().unwrap();
    let bytes = with_chunks(bytes, |chunk| chunk.set_bloom_filter_length(Some(length + 64)));
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 100).await).await;
    for id in (0..100).step_by(10) {
        assert_eq!(ids(fixture.scan().filter(format!("c = {id}"))).await, [id]);
    }
}
