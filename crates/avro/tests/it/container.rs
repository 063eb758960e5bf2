//! Headers, blocks and codecs.

use apache_avro::types::Value;
use sastrugi_avro::{Codec, ErrorKind, Header, Limits, Reader, Writer};

use crate::fixtures::{CODECS, encoded, file_with_block, read_all, read_within};

const STRING: &str = r#""string""#;

/// Twelve strings in four blocks.
fn sample(codec: Codec) -> Vec<u8> {
    let mut writer = Writer::new(STRING, codec, []).unwrap();
    for i in 0..12 {
        writer.append(|record| record.string(&format!("record {i}, record {i}"))).unwrap();
        if i % 3 == 2 {
            writer.end_block().unwrap();
        }
    }
    writer.finish().unwrap()
}

fn stored_data(file: &[u8]) -> &[u8] {
    let mut block = sastrugi_avro::Decoder::new(&file[Header::parse(file).unwrap().size()..]);
    block.long().and_then(|_| block.bytes()).unwrap()
}

#[test]
fn a_cut_is_an_error_unless_it_falls_between_blocks() {
    for file in CODECS.map(sample) {
        let header = Header::parse(&file).unwrap();
        let starts: Vec<_> = header.blocks(&file).map(|block| block.unwrap().range().start as usize).collect();
        for len in 0..file.len() {
            match starts.iter().position(|start| *start == len) {
                Some(blocks) => assert_eq!(read_all(&file[..len]).unwrap().len(), 3 * blocks),
                None => assert_eq!(read_all(&file[..len]).unwrap_err().kind(), ErrorKind::Truncated, "{len}"),
            }
        }
    }
}

#[test]
fn a_flipped_bit_never_loses_a_record() {
    for file in CODECS.map(sample) {
        for bit in 0..file.len() * 8 {
            let mut damaged = file.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(read_all(&damaged).ok().is_none_or(|records| records.len() == 12), "{bit}");
        }
    }
}

#[test]
fn a_wrong_sync_marker_names_its_block() {
    let mut file = sample(Codec::Null);
    let last = Header::parse(&file).unwrap().blocks(&file).last().unwrap().unwrap().range().start;
    *file.last_mut().unwrap() ^= 1;
    let expected = format!("Avro block at byte {last}: the sync marker is not the header's");
    assert_eq!(read_all(&file).unwrap_err().to_string(), expected);
}

#[test]
fn snappy_blocks_are_checked_against_their_checksum() {
    let mut file = sample(Codec::Snappy);
    let checksum = file.len() - 17;
    file[checksum] ^= 1;
    assert!(read_all(&file).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn a_compressed_stream_that_stops_early_is_an_error() {
    for codec in CODECS {
        let file = sample(codec);
        let data = stored_data(&file);
        assert_eq!(read_all(&file_with_block(STRING, codec, 3, data)).unwrap().len(), 3);
        for len in 0..data.len() {
            assert!(read_all(&file_with_block(STRING, codec, 3, &data[..len])).is_err(), "{codec:?} {len}");
        }
    }
}

#[test]
fn bytes_after_a_deflate_stream_are_ignored() {
    let data = [stored_data(&sample(Codec::Deflate)), b"abc"].concat();
    assert_eq!(read_all(&file_with_block(STRING, Codec::Deflate, 3, &data)).unwrap().len(), 3);
}

#[test]
fn a_zstandard_block_may_be_several_frames_of_unknown_size() {
    let frame = |text| zstd::encode_all(encoded(|record| record.string(text)).as_slice(), 1).unwrap();
    let file = file_with_block(STRING, Codec::Zstandard, 2, &[frame("a"), frame("b")].concat());
    assert_eq!(read_all(&file).unwrap(), ["a", "b"].map(Value::from));
}

#[test]
fn a_zstandard_block_is_a_plain_frame() {
    assert_eq!(zstd::decode_all(stored_data(&sample(Codec::Zstandard))).unwrap(), stored_data(&sample(Codec::Null)));
}

#[test]
fn a_block_holds_exactly_the_records_that_it_counts() {
    for count in [-1, 0, 2, 4, i64::MAX] {
        assert!(read_all(&file_with_block(r#""long""#, Codec::Null, count, &[2, 4, 6])).is_err(), "{count}");
    }
    assert_eq!(read_all(&file_with_block(r#""null""#, Codec::Null, 5, &[])).unwrap().len(), 5);
    assert!(read_all(&file_with_block(r#""null""#, Codec::Null, i64::MAX, &[])).is_err());
}

#[test]
fn decompression_stops_at_the_limit() {
    const SIZE: usize = 300_000;
    for codec in CODECS {
        let mut writer = Writer::new(STRING, codec, []).unwrap();
        (0..2).for_each(|_| writer.append(|record| record.string(&"x".repeat(SIZE - 3))).unwrap());
        let file = writer.finish().unwrap();

        let limits = Limits::default().with_block_size(SIZE).with_total_size(2 * SIZE as u64);
        assert_eq!(read_within(&file, limits).unwrap().len(), 2);
        for tighter in
            [limits.with_block_size(SIZE - 1), limits.with_block_size(9), limits.with_total_size(SIZE as u64)]
        {
            assert_eq!(read_within(&file, tighter).unwrap_err().kind(), ErrorKind::LimitExceeded, "{codec:?}");
        }
    }
}

#[test]
fn other_files_and_other_codecs_are_refused_by_name() {
    assert!(Header::parse(b"PAR1").unwrap_err().to_string().contains("not an Avro file"));
    let header = encoded(|file| {
        file.fixed(b"Obj\x01");
        file.items([["avro.codec", "bzip2"]], |entry, pair| pair.iter().for_each(|text| entry.string(text)));
        file.fixed(&[0; 16]);
    });
    let error = Header::parse(&header).unwrap_err();
    assert_eq!((error.kind(), error.to_string().contains("bzip2")), (ErrorKind::Unsupported, true));
    assert!(Writer::new(STRING, Codec::Null, [("avro.codec", "bzip2")]).is_err());
}

#[test]
fn each_block_belongs_to_exactly_one_split() {
    let file = sample(Codec::Deflate);
    let header = Header::parse(&file).unwrap();
    for split_size in 1..file.len() {
        let mut records = 0;
        for start in (0..file.len()).step_by(split_size) {
            let window = start.saturating_sub(16);
            let first = window + header.find_block(&file[window..]).unwrap();
            let mut reader = Reader::starting_at(&header, &file[first..], first as u64, Limits::default());
            while reader.offset() < (start + split_size) as u64 {
                let Some(block) = reader.next_block().unwrap() else { break };
                records += block.remaining();
            }
        }
        assert_eq!(records, 12, "{split_size}");
    }
}

#[test]
fn a_block_that_is_measured_before_it_is_kept_meets_the_same_limit() {
    const SIZE: usize = 33 << 20;
    for codec in [Codec::Deflate, Codec::Zstandard] {
        let mut writer = Writer::new(STRING, codec, []).unwrap();
        writer.append(|record| record.fixed(&vec![7; SIZE])).unwrap();
        let file = writer.finish().unwrap();
        let header = Header::parse(&file).unwrap();
        let read = |limit| {
            let mut reader = Reader::new(&header, &file, Limits::default().with_block_size(limit));
            reader.next_block().map(|records| records.unwrap().as_bytes() == vec![7; SIZE])
        };
        assert!(read(SIZE).unwrap());
        assert_eq!(read(SIZE - 1).unwrap_err().kind(), ErrorKind::LimitExceeded);
    }
}
