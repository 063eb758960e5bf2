//! The deleted positions of one data file.

use std::ops::Range;

use roaring::{RoaringBitmap, RoaringTreemap};

use crate::{Error, Result};

const MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// A set of row positions, and the `deletion-vector-v1` blob that stores it.
///
/// ```
/// use sastrugi_spec::puffin::DeletionVector;
///
/// let mut deleted = DeletionVector::from_iter([0, 1, 2]);
/// deleted.insert(5_000_000_000);
/// let again = DeletionVector::decode(&deleted.encode()?)?;
/// assert_eq!(again.runs().collect::<Vec<_>>(), [0..3, 5_000_000_000..5_000_000_001]);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeletionVector(RoaringTreemap);

impl Eq for DeletionVector {}

impl DeletionVector {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Decodes exactly one blob: length, magic bytes, bitmaps and checksum.
    ///
    /// The blob does not say how many positions it should hold, so compare [`len`](Self::len) with the record count
    /// of its manifest entry.
    ///
    /// # Errors
    /// If any of those four parts is wrong. The caller adds the file's name.
    pub fn decode(blob: &[u8]) -> Result<Self> {
        let (length, rest) = blob.split_first_chunk().ok_or_else(|| corrupt("is cut short"))?;
        let (body, checksum) = rest.split_last_chunk().ok_or_else(|| corrupt("is cut short"))?;
        let bitmaps = body.strip_prefix(&MAGIC).ok_or_else(|| corrupt("does not start with its magic bytes"))?;
        let length = u32::from_be_bytes(*length);
        if u64::from(length) != body.len() as u64 {
            return Err(corrupt(format_args!("states a length of {length} bytes, but has {}", body.len())));
        }
        if crc32fast::hash(body) != u32::from_be_bytes(*checksum) {
            return Err(corrupt("does not match its checksum"));
        }
        decode_bitmaps(bitmaps).map(Self)
    }

    /// Encodes the blob.
    ///
    /// # Errors
    /// If a position is 2⁶³ or more, or the blob would pass 2 GiB. The format allows neither.
    pub fn encode(&self) -> Result<Vec<u8>> {
        if let Some(position) = self.last().filter(|last| i64::try_from(*last).is_err()) {
            return Err(Error::invalid(format!("the position {position} is too large for a deletion vector")));
        }
        let mut bitmaps = self.0.clone();
        bitmaps.optimize();
        let length = i32::try_from(MAGIC.len() + bitmaps.serialized_size())
            .map_err(|_| Error::invalid("a deletion vector cannot be larger than 2 GiB"))?;

        let mut body = MAGIC.to_vec();
        bitmaps.serialize_into(&mut body).map_err(|cause| Error::invalid(cause.to_string()))?;
        Ok([&length.to_be_bytes(), body.as_slice(), &crc32fast::hash(&body).to_be_bytes()].concat())
    }

    /// Adds a position, and tells whether it is new.
    pub fn insert(&mut self, position: u64) -> bool {
        self.0.insert(position)
    }

    /// Adds every position of `other`.
    pub fn union_with(&mut self, other: &Self) {
        self.0 |= &other.0;
    }

    /// The positions that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// Whether the position is in the set.
    pub fn contains(&self, position: u64) -> bool {
        self.0.contains(position)
    }

    /// The number of positions.
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    /// The number of positions within `range`.
    pub fn len_in(&self, range: Range<u64>) -> u64 {
        self.0.range_cardinality(range)
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The greatest position.
    pub fn last(&self) -> Option<u64> {
        self.0.max()
    }

    /// The positions, ascending.
    pub fn iter(&self) -> impl Iterator<Item = u64> + Send + '_ {
        self.0.iter()
    }

    /// The longest runs of consecutive positions, ascending.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + Send + '_ {
        self.runs_in(0..u64::MAX)
    }

    /// The runs cut to `range`, such as the rows of one row group. Those before it cost nothing.
    pub fn runs_in(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + Send + '_ {
        let Range { start, end } = range;
        let mut pieces =
            (self.0.bitmaps())
                .filter_map(move |(key, bitmap)| {
                    let base = u64::from(key) << 32;
                    let mut positions = bitmap.range(u32::try_from(start.saturating_sub(base)).ok()?..);
                    let runs = std::iter::from_fn(move || positions.next_range());
                    Some(runs.map(move |run| {
                        base + u64::from(*run.start())..(base + u64::from(*run.end())).saturating_add(1)
                    }))
                })
                .flatten()
                .take_while(move |run| run.start < end)
                .peekable();
        // A run can go on from one bitmap into the next.
        std::iter::from_fn(move || {
            let mut run = pieces.next()?;
            while let Some(next) = pieces.next_if(|next| next.start == run.end) {
                run.end = next.end;
            }
            Some(run.start..run.end.min(end))
        })
    }
}

impl Extend<u64> for DeletionVector {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, positions: I) {
        self.0.extend(positions);
    }
}

impl FromIterator<u64> for DeletionVector {
    fn from_iter<I: IntoIterator<Item = u64>>(positions: I) -> Self {
        Self(positions.into_iter().collect())
    }
}

/// `RoaringTreemap`'s own decoder lets a repeated key replace the earlier bitmap, which would bring rows back.
fn decode_bitmaps(bytes: &[u8]) -> Result<RoaringTreemap> {
    let (count, mut rest) = bytes.split_first_chunk().ok_or_else(|| corrupt("is cut short"))?;
    let mut bitmaps: Vec<(u32, RoaringBitmap)> = Vec::new();
    for _ in 0..u64::from_le_bytes(*count) {
        let (key, after) = rest.split_first_chunk().ok_or_else(|| corrupt("is cut short"))?;
        rest = after;
        let key = u32::from_le_bytes(*key);
        if i32::try_from(key).is_err() || bitmaps.last().is_some_and(|(previous, _)| *previous >= key) {
            return Err(corrupt("has a key that is negative or out of order"));
        }
        let bitmap = RoaringBitmap::deserialize_from(&mut rest);
        bitmaps.push((key, bitmap.map_err(|cause| corrupt(format_args!("has a bad bitmap: {cause}")))?));
    }
    if !rest.is_empty() {
        return Err(corrupt("has bytes after its last bitmap"));
    }
    // Java writes an empty bitmap for each unused key below the greatest.
    Ok(RoaringTreemap::from_bitmaps(bitmaps.into_iter().filter(|(_, bitmap)| !bitmap.is_empty())))
}

fn corrupt(fault: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("the deletion vector {fault}"))
}
