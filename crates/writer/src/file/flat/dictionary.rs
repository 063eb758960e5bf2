//! A chunk's distinct values, and whether keys into them are worth it.

use super::Kind;
use super::plain::{SLACK, texts};

/// If the chunk's first values are all but all different, there are too many for a dictionary to pay.
const SAMPLE: usize = 1024;
const MOST_DISTINCT_NUMBERS: usize = 1000;
/// Strings are longer, so their dictionary pays up to its limit. 50,000 of them repeat ten times in a sample.
const MOST_DISTINCT_TEXTS: usize = 1020;
/// Numbers that come in short runs and never again, as sorted keys do, compress several times better plain.
const MOST_RUNS_IN_SAMPLE: usize = SAMPLE / 16;
/// Values that collide this often were made to. They are stored plain, which bounds the time.
const LONGEST_PROBE: usize = 256;
/// 2^64 over the golden ratio, which spreads evenly spaced numbers with next to no collision.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
/// A string of up to this many words is known by them alone.
const WORDS: usize = 3;

pub(super) struct Dictionary {
    kind: Kind,
    /// The values as the dictionary page has them.
    plain: Vec<u8>,
    numbers: Table<u64>,
    texts: Table<Text>,
    /// Where each of `texts` is in `plain`.
    starts: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Text {
    length: u64,
    /// The value's start, or for a long one its hash.
    words: [u64; WORDS],
}

trait Key: Copy + Eq {
    fn hash(&self) -> u64;
}

impl Key for u64 {
    #[inline]
    fn hash(&self) -> u64 {
        (self ^ (self >> 32)).wrapping_mul(SPREAD)
    }
}

impl Key for Text {
    #[inline]
    fn hash(&self) -> u64 {
        self.words.iter().fold(self.length, |hash, word| (hash ^ word).hash())
    }
}

/// Open addressing, at most a quarter full while it is small, and half full after.
struct Table<K> {
    /// One more than an index into `keys`, or 0.
    slots: Vec<u32>,
    shift: u32,
    keys: Vec<K>,
}

impl<K: Key> Table<K> {
    fn new() -> Self {
        Self { slots: Vec::new(), shift: 63, keys: Vec::new() }
    }

    /// The index of the entry that has this key and passes `is_same`, which is the next free one if it is new.
    #[inline]
    fn index_of(&mut self, key: K, is_same: impl Fn(usize) -> bool) -> Option<u32> {
        let mut slot = (key.hash() >> self.shift) as usize;
        for _ in 0..LONGEST_PROBE {
            let index = (*self.slots.get(slot).unwrap_or(&0) as usize).wrapping_sub(1);
            match self.keys.get(index) {
                Some(other) if *other == key && is_same(index) => return Some(index as u32),
                Some(_) => slot = (slot + 1) & (self.slots.len() - 1),
                None => return Some(self.add(key, slot)),
            }
        }
        None
    }

    fn add(&mut self, key: K, slot: usize) -> u32 {
        self.keys.push(key);
        let count = self.keys.len();
        if count * if count < 1 << 14 { 4 } else { 2 } > self.slots.len() {
            self.grow();
        } else {
            self.slots[slot] = count as u32;
        }
        count as u32 - 1
    }

    #[cold]
    fn grow(&mut self) {
        let size = (self.slots.len() * 4).max(256);
        (self.slots, self.shift) = (vec![0; size], 64 - size.ilog2());
        for (number, key) in (1..).zip(&self.keys) {
            let mut slot = (key.hash() >> self.shift) as usize;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (size - 1);
            }
            self.slots[slot] = number;
        }
    }

    fn memory(&self) -> usize {
        self.slots.len() * 4 + self.keys.capacity() * size_of::<K>()
    }
}

impl Dictionary {
    pub(super) fn new(kind: Kind) -> Self {
        Self { kind, plain: Vec::new(), numbers: Table::new(), texts: Table::new(), starts: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.numbers.keys.len() + self.texts.keys.len()
    }

    pub(super) fn plain(&self) -> &[u8] {
        &self.plain
    }

    pub(super) fn memory(&self) -> usize {
        self.plain.capacity() + self.numbers.memory() + self.texts.memory() + self.starts.capacity() * 4
    }

    pub(super) fn key_width(&self) -> u32 {
        usize::BITS - self.len().saturating_sub(1).leading_zeros()
    }

    /// The keys of the `count` values in the first `length` bytes of `padded`.
    ///
    /// `None` if they are better stored plain. The dictionary then has just the values that it had, and must not be
    /// asked again.
    pub(super) fn keys(&mut self, padded: &[u8], length: usize, count: usize, most_bytes: usize) -> Option<Vec<u32>> {
        let (old_count, old_bytes) = (self.len(), self.plain.len());
        let (mut keys, mut at) = (vec![0; count], 0);
        let all_found = keys.chunks_mut(SAMPLE).enumerate().all(|(number, keys)| {
            let found = match (self.kind, self.kind.width()) {
                (Kind::Bytes, _) => self.find_texts(padded, &mut at, keys),
                (_, 4) => self.find_numbers::<4>(padded, &mut at, keys),
                _ => self.find_numbers::<8>(padded, &mut at, keys),
            };
            let is_hopeless = (old_count, number) == (0, 0) && self.is_hopeless(keys);
            found.is_some() && self.plain.len() <= most_bytes && !is_hopeless
        });
        let pays = old_count > 0 || self.plain.len() + count * self.key_width() as usize / 8 < length;
        if all_found && pays {
            return Some(keys);
        }
        self.numbers.keys.truncate(old_count);
        self.texts.keys.truncate(old_count);
        self.plain.truncate(old_bytes);
        None
    }

    fn is_hopeless(&self, sample: &[u32]) -> bool {
        match self.kind {
            Kind::Bytes => self.len() > MOST_DISTINCT_TEXTS,
            _ => self.len() > MOST_DISTINCT_NUMBERS || (self.len() > MOST_RUNS_IN_SAMPLE && sample.is_sorted()),
        }
    }

    /// The strings that any of these keys stands for.
    pub(super) fn values_among(&self, keys: &[u32]) -> impl Iterator<Item = &[u8]> {
        let mut is_used = vec![false; self.len()];
        keys.iter().for_each(|key| is_used[*key as usize] = true);
        let starts = self.starts.iter().zip(is_used).filter(|(_, is_used)| *is_used);
        starts.filter_map(|(start, _)| texts(&self.plain[*start as usize..]).next())
    }

    fn find_numbers<const N: usize>(&mut self, plain: &[u8], at: &mut usize, keys: &mut [u32]) -> Option<()> {
        let values = plain[*at..].as_chunks::<N>().0;
        *at += N * keys.len();
        let known = self.numbers.keys.len();
        for (key, value) in keys.iter_mut().zip(values) {
            let mut bits = [0; 8];
            bits[..N].copy_from_slice(value);
            *key = self.numbers.index_of(u64::from_le_bytes(bits), |_| true)?;
        }
        self.numbers.keys[known..].iter().for_each(|new| self.plain.extend_from_slice(&new.to_le_bytes()[..N]));
        Some(())
    }

    fn find_texts(&mut self, padded: &[u8], at: &mut usize, keys: &mut [u32]) -> Option<()> {
        /// For each length, the bits of the words that are the value's own.
        const MASKS: [[u64; WORDS]; 8 * WORDS + 1] = {
            let (mut masks, mut length) = ([[0; WORDS]; 8 * WORDS + 1], 1);
            while length <= 8 * WORDS {
                masks[length] = masks[length - 1];
                masks[length][(length - 1) / 8] |= 0xff << ((length - 1) % 8 * 8);
                length += 1;
            }
            masks
        };
        let hasher = ahash::RandomState::with_seeds(1, 2, 3, 4);
        let mut rest = &padded[*at..];
        for key in keys {
            let (length, start) = rest.first_chunk::<{ 4 + SLACK }>()?.split_first_chunk::<4>()?;
            let length = u32::from_le_bytes(*length) as usize;
            let entry;
            (entry, rest) = rest.split_at_checked(4 + length)?;
            *key = match MASKS.get(length) {
                Some(masks) => {
                    let words = std::array::from_fn(|word| u64::from_le_bytes(start.as_chunks().0[word]) & masks[word]);
                    self.texts.index_of(Text { length: length as u64, words }, |_| true)?
                }
                None => {
                    let text = Text { length: length as u64, words: [hasher.hash_one(entry), 0, 0] };
                    self.texts.index_of(text, |index| self.plain[self.starts[index] as usize..].starts_with(entry))?
                }
            };
            if *key as usize == self.starts.len() {
                self.starts.push(self.plain.len() as u32);
                self.plain.extend_from_slice(entry);
            }
        }
        *at = padded.len() - rest.len();
        Some(())
    }
}
