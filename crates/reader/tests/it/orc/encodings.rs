//! Run-length encodings and compression.

use std::sync::Arc;

use arrow_array::{BooleanArray, Float32Array, Int8Array, Int16Array, Int64Array, StringArray};
use orc_rust::compression::CompressionType;
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sastrugi_spec::Value;

use super::files::{column, failure, table, table_of, written};
use crate::fixture::{Row, numbered, raw_batch, rows, schema};

/// Stretches that repeat, climb, scatter, or lie close together but for a few.
///
/// They stay within 24 bits, as the writer can panic on wider ones.
fn runs(random: &mut StdRng, count: usize) -> Vec<i64> {
    let mut values = Vec::new();
    while values.len() < count {
        let (shift, kind) = (random.random_range(51..64), random.random_range(0..5));
        let mut value = random.random::<i64>() >> shift;
        for _ in 0..[1, 4, 30, 600][random.random_range(0..4)] {
            let noise = random.random::<i64>() >> shift;
            value += [0, -3, noise.abs(), 0, 0][kind];
            values.push(match kind {
                3 => noise,
                4 if random.random_ratio(1, 40) => value + noise.abs(),
                4 => value + (noise & 15),
                _ => value,
            });
        }
    }
    values.truncate(count);
    values
}

#[tokio::test]
async fn what_another_writer_encodes_is_read_with_every_codec() {
    use CompressionType::{Lz4, Snappy, Zlib, Zstd};
    for (compression, seed) in [None, Some(Zlib), Some(Snappy), Some(Lz4), Some(Zstd)].into_iter().zip(0..) {
        let longs = runs(&mut StdRng::seed_from_u64(seed), 6000);
        let sparse = || longs.iter().map(|long| (long % 5 != 0).then_some(*long));
        let batch = raw_batch(vec![
            (0, "a", Arc::new(Int64Array::from(longs.clone()))),
            (0, "b", Arc::new(Int8Array::from_iter(sparse().map(|long| Some(long? as i8))))),
            (0, "c", Arc::new(Int16Array::from_iter(sparse().map(|long| Some((long? % 9000) as i16))))),
            (0, "d", Arc::new(BooleanArray::from_iter(sparse().map(|long| Some(long? & 1 == 1))))),
            (0, "e", Arc::new(Float32Array::from_iter(sparse().map(|long| Some(long? as f32))))),
            (0, "f", Arc::new(StringArray::from_iter(sparse().map(|long| Some(long?.to_string()))))),
        ]);
        let expected = longs.iter().zip(sparse()).map(|(long, sparse)| {
            let others: [Value; 5] = [
                i32::from(*long as i8).into(),
                ((long % 9000) as i32).into(),
                (long & 1 == 1).into(),
                (*long as f32).into(),
                long.to_string().into(),
            ];
            [Some((*long).into())].into_iter().chain(others.map(|value| sparse.map(|_| value))).collect::<Row>()
        });
        let bytes = written(&[batch.slice(0, 4001), batch.slice(4001, 1999)], compression);
        let (fixture, _) = table(schema("a long, b int, c int, d boolean, e float, f string"), bytes, 6000).await;
        assert!(rows(fixture.scan().batch_size(333)).await == expected.collect::<Vec<_>>(), "{compression:?}");
    }
}

#[tokio::test]
async fn runs_at_the_edges_of_their_encodings_are_read() {
    let mut far_patch = vec![-1; 300];
    far_patch[299] = 5;
    let cases: [(Vec<u8>, Vec<i64>); 4] = [
        // Direct, 64 bits wide.
        ([&[0x7e, 1][..], &[0xff; 15], &[0xfe]].concat(), vec![i64::MIN, i64::MAX]),
        // A fixed step of `i64::MIN`, whose size does not fit a long.
        ([&[0xc0, 1, 0][..], &[0xff; 9], &[1]].concat(), vec![0, i64::MIN]),
        // Listed steps after a first step of zero go up.
        (vec![0xc2, 3, 10, 0, 0b0111_0000], vec![5, 5, 6, 9]),
        // A negative base, and a patch more than 255 values in.
        ([&[0x81, 43, 7, 0xe2, 0x81][..], &[0; 38], &[255, 0, 44, 3]].concat(), far_patch),
    ];
    for (stream, values) in cases {
        let longs = column(1, "id", Kind::Long).in_second_version().stream(Stream::Data, stream);
        assert_eq!(rows(table_of(schema("id long"), values.len(), [longs]).await.scan()).await, numbered(values));
    }
    let falling = column(1, "id", Kind::Long).stream(Stream::Data, [1, 0xfe, 6]);
    assert_eq!(rows(table_of(schema("id long"), 4, [falling]).await.scan()).await, numbered([3, 1, -1, -3]));
}

#[tokio::test]
async fn integers_are_unpacked_at_every_width() {
    let (mut stream, mut values) = (Vec::new(), Vec::new());
    for (width, code) in (1..=24).chain([26, 28, 30, 32, 40, 48, 56, 64]).zip(0u8..) {
        let packed: Vec<u64> =
            (1..=8u64).map(|seed| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - width)).collect();
        let bits: String = packed.iter().map(|value| format!("{value:0width$b}")).collect();
        stream.extend([0x40 | code << 1, 7]);
        stream.extend((0..width).map(|byte| u8::from_str_radix(&bits[byte * 8..][..8], 2).unwrap()));
        values.extend(packed.iter().map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed()));
    }
    let longs = column(1, "id", Kind::Long).in_second_version().stream(Stream::Data, stream);
    assert_eq!(rows(table_of(schema("id long"), values.len(), [longs]).await.scan()).await, numbered(values));
}

#[tokio::test]
async fn a_short_stream_of_null_flags_is_an_error_and_not_a_column_without_nulls() {
    let ids = column(1, "id", Kind::Long).present("01111111").longs(&[1; 9]);
    let error = failure(&table_of(schema("id long"), 9, [ids]).await).await;
    assert_eq!(error.field(), Some("id"));
}

#[tokio::test]
async fn an_impossible_length_is_refused_before_anything_is_allocated() {
    for length in [1 << 40, i64::MAX, -1] {
        let notes = column(1, "note", Kind::String).lengths(&[length, length]);
        let error = failure(&table_of(schema("note string"), 2, [notes]).await).await;
        assert!(error.to_string().contains("one row decodes to more than the limit"), "{error}");
    }
}

#[tokio::test]
async fn batches_are_bounded_in_bytes_even_where_sizes_jump() {
    let (large, indexes) = ("x".repeat(1 << 20), [vec![0; 500], vec![1; 70], vec![0; 500]].concat());
    let notes = column(1, "note", Kind::String).dictionary(&["", &large], &indexes);
    let batches = table_of(schema("note string"), 1070, [notes]).await.scan().collect().await.unwrap();
    let sizes = batches.iter().map(|batch| arrow_array::cast::as_string_array(batch.column(0)).values().len() >> 20);
    assert_eq!((sizes.clone().sum::<usize>(), sizes.max() <= Some(32)), (70, true));
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 1070);
}
