//! A quick test that passes every key of a set, and few of the others.

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, downcast_primitive_array};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use arrow_schema::DataType;

const BITS_PER_KEY: usize = 32;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// One bit for the hash of each key in the set.
#[derive(Debug, Default)]
pub struct Sieve {
    words: Vec<u64>,
}

impl Sieve {
    /// The sieve for keys that have these [`key_hashes`].
    pub fn new(hashes: &[u64]) -> Self {
        let mut sieve = Self { words: vec![0; (hashes.len() * BITS_PER_KEY / 64).next_power_of_two()] };
        for hash in hashes {
            let bit = sieve.bit_of(*hash);
            sieve.words[bit / 64] |= 1 << (bit % 64);
        }
        sieve
    }

    /// The rows whose key may be in the set.
    pub fn suspects(&self, hashes: &[u64]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(hashes.len(), |row| {
            let bit = self.bit_of(hashes[row]);
            self.words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
        })
    }

    /// In bytes.
    pub fn memory_size(&self) -> usize {
        self.words.len() * 8
    }

    /// From the high bits, which are the ones that a multiplication mixes.
    fn bit_of(&self, hash: u64) -> usize {
        (hash >> (58 - self.words.len().max(1).ilog2())) as usize
    }
}

/// A hash of each row's key. A column of a type that is not known here has no say, which only costs time.
pub fn key_hashes(columns: &[ArrayRef], rows: usize) -> Vec<u64> {
    let mut hashes = vec![0; rows];
    let hasher = ahash::RandomState::with_seeds(1, 2, 3, 4);
    for column in columns {
        let (column, hashes) = (column.as_ref(), hashes.as_mut_slice());
        let values = downcast_primitive_array!(column => Some(column.values().inner().clone()), _ => None);
        match (column.data_type(), column.data_type().primitive_width().zip(values)) {
            (DataType::Decimal128(..), _) => {
                mix(hashes, column, column.as_primitive::<Decimal128Type>().values().iter().map(|it| *it as u64));
            }
            (_, Some((8, values))) => mix(hashes, column, ScalarBuffer::<u64>::from(values).iter().copied()),
            (_, Some((4, values))) => {
                mix(hashes, column, ScalarBuffer::<u32>::from(values).iter().map(|it| u64::from(*it)))
            }
            (DataType::Utf8, _) => mix(hashes, column, column.as_string::<i32>().iter().map(|it| hasher.hash_one(it))),
            (DataType::Utf8View, _) => {
                mix(hashes, column, column.as_string_view().iter().map(|it| hasher.hash_one(it)))
            }
            (DataType::FixedSizeBinary(_), _) => {
                mix(hashes, column, column.as_fixed_size_binary().iter().map(|it| hasher.hash_one(it)));
            }
            _ => {}
        }
    }
    hashes
}

/// What lies under a null is arbitrary, so it is left out.
fn mix(hashes: &mut [u64], column: &dyn Array, values: impl Iterator<Item = u64>) {
    let add = |(hash, value): (&mut u64, u64)| *hash = (hash.rotate_left(32) ^ value).wrapping_mul(SPREAD);
    match column.nulls() {
        None => hashes.iter_mut().zip(values).for_each(add),
        Some(nulls) => {
            hashes.iter_mut().zip(values.zip(nulls).map(|(value, is_valid)| value * u64::from(is_valid))).for_each(add)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int64Array, StringArray, StringViewArray};

    use super::*;

    #[test]
    fn equal_keys_hash_alike_whatever_lies_under_a_null_or_before_a_slice() {
        let padded = Int64Array::new(vec![9, 1, 77].into(), Some(vec![true, true, false].into())).slice(1, 2);
        let ours: [ArrayRef; 2] = [Arc::new(padded), Arc::new(StringArray::from(vec![None, Some("a")]))];
        let theirs: [ArrayRef; 2] =
            [Arc::new(Int64Array::from(vec![Some(1), None])), Arc::new(StringViewArray::from(vec![None, Some("a")]))];
        assert_eq!(key_hashes(&ours, 2), key_hashes(&theirs, 2));
    }

    #[test]
    fn every_key_of_the_set_passes_and_under_a_twentieth_of_the_others() {
        let all = key_hashes(&[Arc::new(Int64Array::from_iter_values(0..100_000))], 100_000);
        let suspects = Sieve::new(&all.iter().copied().step_by(100).collect::<Vec<_>>()).suspects(&all);
        assert!(suspects.iter().step_by(100).all(|passes| passes));
        assert!(suspects.count_set_bits() < 6000, "{}", suspects.count_set_bits());
    }
}
