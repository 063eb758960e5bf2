//! The `deletion-vector-v1` blob.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sastrugi_spec::puffin::DeletionVector;

/// A blob around bitmaps that are already encoded.
fn blob(count: u64, bitmaps: &[Vec<u8>]) -> Vec<u8> {
    let body = [[0xD1, 0xD3, 0x39, 0x64].as_slice(), &count.to_le_bytes(), &bitmaps.concat()].concat();
    [(body.len() as u32).to_be_bytes().as_slice(), &body, &crc32fast::hash(&body).to_be_bytes()].concat()
}

/// A key, and a Roaring bitmap with these values in one array container.
fn bitmap(key: u32, values: &[u16]) -> Vec<u8> {
    let mut words = vec![key, 12346, u32::from(!values.is_empty())];
    if !values.is_empty() {
        // The container's key and cardinality less one, then its offset.
        words.extend([(values.len() as u32 - 1) << 16, 16]);
    }
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .chain(values.iter().flat_map(|value| value.to_le_bytes()))
        .collect()
}

#[test]
fn the_encoding_is_the_specs() {
    let vector = DeletionVector::from_iter([1, 9, (2 << 32) + 5]);
    assert_eq!(vector.encode().unwrap(), blob(2, &[bitmap(0, &[1, 9]), bitmap(2, &[5])]));
    assert_eq!(DeletionVector::new().encode().unwrap(), blob(0, &[]));
    assert!(DeletionVector::from_iter(0..1_000_000).encode().unwrap().len() < 300, "runs are encoded as runs");
}

#[test]
fn empty_bitmaps_for_unused_keys_change_nothing() {
    let decoded = DeletionVector::decode(&blob(3, &[bitmap(0, &[]), bitmap(1, &[7]), bitmap(2, &[])])).unwrap();
    assert_eq!((decoded.last(), &decoded), (Some((1 << 32) + 7), &DeletionVector::from_iter([(1 << 32) + 7])));
}

#[test]
fn malformed_bitmaps_are_errors_even_under_a_good_checksum() {
    let malformed = [
        blob(2, &[bitmap(0, &[1]), bitmap(0, &[2])]),
        blob(2, &[bitmap(1, &[1]), bitmap(0, &[2])]),
        blob(1, &[bitmap(1 << 31, &[1])]),
        blob(1, &[bitmap(0, &[2, 1])]),
        blob(1, &[bitmap(0, &[1]), bitmap(1, &[2])]),
        blob(u64::MAX, &[bitmap(0, &[1])]),
    ];
    for blob in malformed {
        assert!(DeletionVector::decode(&blob).is_err(), "{blob:?}");
    }
}

#[test]
fn every_cut_and_every_flipped_bit_is_an_error() {
    let blob = DeletionVector::from_iter((5..90).chain([70_000, 1 << 33])).encode().unwrap();
    assert!((0..blob.len()).all(|len| DeletionVector::decode(&blob[..len]).is_err()));
    assert!(DeletionVector::decode(&[blob.as_slice(), &[0]].concat()).is_err());
    for bit in 0..blob.len() * 8 {
        let mut damaged = blob.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(DeletionVector::decode(&damaged).is_err(), "{bit}");
    }
}

#[test]
fn a_position_must_fit_63_bits() {
    assert!(DeletionVector::from_iter([i64::MAX as u64]).encode().is_ok());
    assert!(DeletionVector::from_iter([1 << 63]).encode().is_err());
}

/// Positions around the edges of containers and bitmaps.
fn positions() -> impl Strategy<Value = u64> {
    (select(vec![0, (1 << 16) - 40, (1 << 32) - 40, 5 << 32]), 0..80u64).prop_map(|(base, offset)| base + offset)
}

fn sets() -> impl Strategy<Value = BTreeSet<u64>> {
    let dense = prop_oneof![7 => Just(0), 1 => Just(5000u64)].prop_map(|len| (0..len).map(|i| 2 * i));
    (vec((positions(), 1..50u64), 0..8), dense)
        .prop_map(|(runs, dense)| runs.into_iter().flat_map(|(start, len)| start..start + len).chain(dense).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_vector_is_a_set(first in sets(), second in sets(), start in positions(), end in positions()) {
        let mut vector = DeletionVector::from_iter(first.iter().copied());
        vector.union_with(&second.iter().copied().collect());
        let decoded = DeletionVector::decode(&vector.encode().unwrap()).unwrap();
        let expected: Vec<u64> = first.union(&second).copied().collect();
        let within: Vec<u64> = expected.iter().copied().filter(|position| (start..end).contains(position)).collect();
        prop_assert_eq!(&decoded, &vector);

        for vector in [vector, decoded] {
            prop_assert_eq!(&vector.iter().collect::<Vec<_>>(), &expected);
            prop_assert_eq!((vector.len(), vector.len_in(start..end)), (expected.len() as u64, within.len() as u64));
            prop_assert_eq!(vector.contains(start), expected.contains(&start));
            for (runs, positions) in [(Vec::from_iter(vector.runs()), &expected), (vector.runs_in(start..end).collect(), &within)] {
                let longest = positions.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u64);
                prop_assert_eq!(runs, longest.collect::<Vec<_>>());
            }
        }
    }
}
