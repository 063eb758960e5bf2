//! Parquet's mix of repeated and bit-packed runs, which holds dictionary keys and definition levels.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytes::Bytes;
use sastrugi_spec::Result;

use super::{cut_short, damaged};

enum Run {
    Repeated(u32),
    /// From this bit of the data on.
    Packed(usize),
}

pub(super) struct Hybrid {
    data: Bytes,
    width: usize,
    /// Where the next run's header is.
    next: usize,
    run: Run,
    left: usize,
}

impl Hybrid {
    pub(super) fn new(data: Bytes, width: u8) -> Result<Self> {
        if width > 32 {
            return Err(damaged("dictionary keys are wider than 32 bits"));
        }
        Ok(Self { data, width: width.into(), next: 0, run: Run::Repeated(0), left: 0 })
    }

    /// Fills `out` with the next values.
    pub(super) fn read(&mut self, mut out: &mut [u32]) -> Result<()> {
        while !out.is_empty() {
            let (run, count) = self.take(out.len())?;
            let (now, rest) = out.split_at_mut(count);
            match run {
                Run::Repeated(value) => now.fill(value),
                Run::Packed(bit) => unpack(&self.data, bit, self.width, now),
            }
            out = rest;
        }
        Ok(())
    }

    pub(super) fn skip(&mut self, mut count: usize) -> Result<()> {
        while count > 0 {
            count -= self.take(count)?.1;
        }
        Ok(())
    }

    /// The first `count` values of one bit each, or `None` if all are set.
    pub(super) fn into_bits(mut self, count: usize) -> Result<Option<BooleanBuffer>> {
        let mut bits = BooleanBufferBuilder::new(0);
        while bits.len() < count {
            match self.take(count - bits.len())? {
                (Run::Repeated(1), length) if length == count => return Ok(None),
                (Run::Repeated(level @ 0..=1), length) => bits.append_n(length, level == 1),
                (Run::Repeated(_), _) => return Err(damaged("a definition level is out of range")),
                (Run::Packed(bit), length) => bits.append_packed_range(bit..bit + length, &self.data),
            }
        }
        Ok(Some(bits.finish()).filter(|bits| bits.count_set_bits() < count))
    }

    /// Up to `most` values of one run, and at least one.
    #[inline]
    fn take(&mut self, most: usize) -> Result<(Run, usize)> {
        while self.left == 0 {
            self.start_run().ok_or_else(cut_short)?;
        }
        let count = self.left.min(most);
        self.left -= count;
        Ok(match &mut self.run {
            Run::Repeated(value) => (Run::Repeated(*value), count),
            Run::Packed(bit) => (Run::Packed(std::mem::replace(bit, *bit + count * self.width)), count),
        })
    }

    #[inline]
    fn start_run(&mut self) -> Option<()> {
        let rest = self.data.get(self.next..)?;
        let length = rest.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
        let (header, rest) = rest.split_at(length);
        let header = header.iter().rev().fold(0_u64, |header, byte| header << 7 | u64::from(byte & 0x7f));
        let count = usize::try_from(header >> 1).ok()?;
        self.next += length;
        if header & 1 == 0 {
            let bytes = rest.get(..self.width.div_ceil(8))?;
            self.next += bytes.len();
            self.run = Run::Repeated(bytes.iter().rev().fold(0, |value, byte| value << 8 | u32::from(*byte)));
            self.left = count;
        } else {
            // Some writers leave the padding of the last group out.
            let bytes = count.saturating_mul(self.width).min(rest.len());
            self.run = Run::Packed(self.next * 8);
            self.left = (bytes * 8).checked_div(self.width).unwrap_or(count.saturating_mul(8));
            self.next += bytes;
        }
        Some(())
    }
}

/// Fills `out` with values of `width` bits from `bit` on. The caller has checked that `data` has them.
fn unpack(data: &[u8], mut bit: usize, width: usize, mut out: &mut [u32]) {
    let one = |bit: usize| {
        let bytes = data.get(bit / 8..).unwrap_or_default().iter().take(5).rev();
        (bytes.fold(0, |word, byte| word << 8 | u64::from(*byte)) >> (bit % 8) & ((1 << width) - 1)) as u32
    };
    while !bit.is_multiple_of(8)
        && let Some(value) = out.split_off_first_mut()
    {
        (*value, bit) = (one(bit), bit + width);
    }
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_groups::<$width, { $width + 8 }>(data.get(bit / 8..).unwrap_or_default(), out),)*
                _ => 0,
            }
        };
    }
    let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    for (index, value) in out.iter_mut().enumerate().skip(done) {
        *value = one(bit + index * width);
    }
}

/// Unpacks eight values at a time while a whole word can be loaded for each, and says how many it did.
fn unpack_groups<const WIDTH: usize, const REACH: usize>(mut data: &[u8], out: &mut [u32]) -> usize {
    let mut done = 0;
    for group in out.as_chunks_mut::<8>().0 {
        let Some(bytes) = data.first_chunk::<REACH>() else { break };
        for (index, value) in group.iter_mut().enumerate() {
            let word = bytes[index * WIDTH / 8..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word));
            *value = word >> (index * WIDTH % 8) & ((1 << WIDTH) - 1);
        }
        (data, done) = (&data[WIDTH..], done + 8);
    }
    done
}
