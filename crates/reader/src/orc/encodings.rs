//! The run-length encodings of bytes, booleans and integers.
//!
//! Integers wrap, as they do in the writers: a run's step need not fit in 64 bits.

use arrow_buffer::BooleanBuffer;
use sastrugi_spec::{Error, Result};

use super::compression::ByteStream;

/// Decodes a stream one run at a time.
pub(super) trait Encoding {
    type Value;

    fn read_run(&mut self, stream: &mut ByteStream, values: &mut Vec<Self::Value>) -> Result<()>;
}

/// The values of a stream. Looking ahead lets a batch be sized before it is decoded.
pub(super) struct Runs<E: Encoding> {
    stream: ByteStream,
    encoding: E,
    values: Vec<E::Value>,
    taken: usize,
}

impl<E: Encoding> Runs<E> {
    pub(super) fn new(stream: ByteStream, encoding: E) -> Self {
        Self { stream, encoding, values: Vec::new(), taken: 0 }
    }

    pub(super) fn peek(&mut self, count: usize) -> Result<&[E::Value]> {
        if self.values.len() - self.taken < count {
            self.values.drain(..std::mem::take(&mut self.taken));
            while self.values.len() < count {
                self.encoding.read_run(&mut self.stream, &mut self.values)?;
            }
        }
        Ok(&self.values[self.taken..][..count])
    }

    pub(super) fn take(&mut self, count: usize) -> Result<&[E::Value]> {
        self.peek(count)?;
        self.taken += count;
        Ok(&self.values[self.taken - count..self.taken])
    }
}

pub(super) struct TinyInts;

impl Encoding for TinyInts {
    type Value = u8;

    fn read_run(&mut self, stream: &mut ByteStream, values: &mut Vec<u8>) -> Result<()> {
        match stream.byte()? {
            repeats @ 0..0x80 => values.resize(values.len() + usize::from(repeats) + 3, stream.byte()?),
            literals => stream.read_into(values, 0x100 - usize::from(literals))?,
        }
        Ok(())
    }
}

/// Eight to a byte, from the highest bit down.
#[derive(Default)]
pub(super) struct Booleans(Vec<u8>);

impl Encoding for Booleans {
    type Value = bool;

    fn read_run(&mut self, stream: &mut ByteStream, values: &mut Vec<bool>) -> Result<()> {
        TinyInts.read_run(stream, &mut self.0)?;
        values.extend(self.0.drain(..).flat_map(|byte| std::array::from_fn::<_, 8, _>(|bit| byte << bit >= 0x80)));
        Ok(())
    }
}

pub(super) fn pack(bits: &[bool]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(bits.len(), |index| bits[index])
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    One,
    Two,
}

pub(super) struct Integers {
    sign: Sign,
    version: Version,
    packed: Vec<u8>,
}

impl Encoding for Integers {
    type Value = i64;

    fn read_run(&mut self, stream: &mut ByteStream, values: &mut Vec<i64>) -> Result<()> {
        let header = stream.byte()?;
        match (self.version, header >> 6) {
            (Version::One, 0 | 1) => {
                let step = stream.byte()?.cast_signed().into();
                values.extend(progression(self.varint(stream)?, step, usize::from(header) + 3));
            }
            (Version::One, _) => {
                for _ in 0..0x100 - usize::from(header) {
                    values.push(self.varint(stream)?);
                }
            }
            (Version::Two, 0) => {
                let value = self.sign.decode(big_endian(stream, (header >> 3) + 1)?);
                values.resize(values.len() + usize::from(header & 7) + 3, value);
            }
            (Version::Two, kind) => {
                let (width_code, count) =
                    (header >> 1 & 31, usize::from(header & 1) << 8 | usize::from(stream.byte()?));
                match kind {
                    1 => {
                        let sign = self.sign;
                        values
                            .extend(self.unpack(stream, count + 1, width(width_code))?.map(|value| sign.decode(value)));
                    }
                    2 => self.read_patched(stream, count + 1, width(width_code), values)?,
                    _ => self.read_deltas(stream, count + 1, width_code, values)?,
                }
            }
        }
        Ok(())
    }
}

impl Integers {
    pub(super) fn new(sign: Sign, version: Version) -> Self {
        Self { sign, version, packed: Vec::new() }
    }

    fn varint(&self, stream: &mut ByteStream) -> Result<i64> {
        Ok(self.sign.decode(varint(stream)? as u64))
    }

    /// Offsets from a base, with the high bits of the few large ones listed apart.
    fn read_patched(&mut self, stream: &mut ByteStream, count: usize, bits: u32, values: &mut Vec<i64>) -> Result<()> {
        let (third, fourth) = (stream.byte()?, stream.byte()?);
        let (base_bytes, patch_bits) = ((third >> 5) + 1, width(third & 31));
        let entry_bits = patch_bits + u32::from(fourth >> 5) + 1;
        let entry_bits = (0..32).map(width).find(|width| *width >= entry_bits);
        let entry_bits = entry_bits.ok_or_else(|| Error::corrupt("a patch is wider than 64 bits"))?;

        // The base is a sign and a magnitude, even in an unsigned stream.
        let (base, sign_bit) = (big_endian(stream, base_bytes)?, 1 << (u32::from(base_bytes) * 8 - 1));
        let magnitude = (base & !sign_bit).cast_signed();
        let base = if base & sign_bit == 0 { magnitude } else { -magnitude };

        let mut index = values.len();
        values.extend(self.unpack(stream, count, bits)?.map(|offset| base.wrapping_add_unsigned(offset)));
        for entry in self.unpack(stream, usize::from(fourth & 31), entry_bits)? {
            let (gap, patch) = (entry >> patch_bits, entry & ((1 << patch_bits) - 1));
            index = index.saturating_add(gap as usize);
            let value = values.get_mut(index).ok_or_else(|| Error::corrupt("a patch lies outside its run"))?;
            *value = value.wrapping_add_unsigned(patch.unbounded_shl(bits));
        }
        Ok(())
    }

    /// A first value and a first step. Later steps are the same, or else are listed without their sign.
    fn read_deltas(&mut self, stream: &mut ByteStream, count: usize, code: u8, values: &mut Vec<i64>) -> Result<()> {
        let (first, step) = (self.varint(stream)?, Sign::Signed.decode(varint(stream)? as u64));
        if code == 0 {
            values.extend(progression(first, step, count));
            return Ok(());
        }
        let listed = count.checked_sub(2).ok_or_else(|| Error::corrupt("a run of steps has only one value"))?;
        let mut value = first.wrapping_add(step);
        values.extend([first, value]);
        values.extend(self.unpack(stream, listed, width(code))?.map(|size| {
            value = if step < 0 { value.wrapping_sub_unsigned(size) } else { value.wrapping_add_unsigned(size) };
            value
        }));
        Ok(())
    }

    /// `count` numbers of `bits` bits each, from the highest bit down.
    fn unpack(&mut self, stream: &mut ByteStream, count: usize, bits: u32) -> Result<impl Iterator<Item = u64>> {
        self.packed.clear();
        stream.read_into(&mut self.packed, (count * bits as usize).div_ceil(8))?;
        // Widths above 30 are whole bytes, so every number lies within the eight bytes from its first.
        self.packed.extend([0; 8]);
        let packed = self.packed.as_slice();
        Ok((0..count).map(move |index| {
            let start = index * bits as usize;
            let word = packed.get(start / 8..).and_then(|rest| rest.first_chunk()).copied().unwrap_or_default();
            u64::from_be_bytes(word) << (start % 8) >> (64 - bits)
        }))
    }
}

impl Sign {
    #[inline]
    fn decode(self, value: u64) -> i64 {
        match self {
            Self::Signed => (value >> 1).cast_signed() ^ -(value & 1).cast_signed(),
            Self::Unsigned => value.cast_signed(),
        }
    }
}

fn progression(first: i64, step: i64, count: usize) -> impl Iterator<Item = i64> {
    (0..count as i64).map(move |index| first.wrapping_add(step.wrapping_mul(index)))
}

/// The number of bits that a five-bit code stands for.
fn width(code: u8) -> u32 {
    match u32::from(code) {
        code @ 0..24 => code + 1,
        code @ 24..28 => 26 + (code - 24) * 2,
        code => 40 + (code - 28) * 8,
    }
}

fn big_endian(stream: &mut ByteStream, bytes: u8) -> Result<u64> {
    (0..bytes).try_fold(0, |value, _| Ok(value << 8 | u64::from(stream.byte()?)))
}

#[inline]
fn varint(stream: &mut ByteStream) -> Result<u128> {
    let mut value = 0;
    for shift in (0..128).step_by(7) {
        let byte = stream.byte()?;
        let bits = u128::from(byte & 0x7f);
        if bits.leading_zeros() < shift {
            break;
        }
        value |= bits << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::corrupt("an integer is wider than 128 bits"))
}

/// The digits of a decimal.
#[inline]
pub(super) fn unscaled(stream: &mut ByteStream) -> Result<i128> {
    varint(stream).map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
}
