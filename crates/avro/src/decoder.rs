//! Reading values from Avro's binary encoding.

use crate::limits::MAX_EMPTY_VALUES;
use crate::{Error, ErrorKind, Presence, Result};

/// The bit of each of eight bytes that says that an integer goes on.
const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

/// A cursor over encoded values. The bytes carry no types: the caller follows their schema.
///
/// Every method fails if the bytes end too soon or are not a value of the type asked for.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    rest: &'a [u8],
    /// How many more array items the bytes can plausibly hold.
    item_budget: usize,
}

impl<'a> Decoder<'a> {
    /// A cursor at the start of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, item_budget: bytes.len().saturating_add(MAX_EMPTY_VALUES) }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads a `boolean`.
    #[inline]
    pub fn boolean(&mut self) -> Result<bool> {
        match self.array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            [other] => Err(Error::corrupt(format_args!("{other} is not a boolean"))),
        }
    }

    /// Reads an `int`, or a `long` that fits one.
    #[inline]
    pub fn int(&mut self) -> Result<i32> {
        let value = self.long()?;
        i32::try_from(value).map_err(|_| out_of_range(value, "an int"))
    }

    /// Reads a `long` or an `int`, which are encoded alike; also the index of an enum's symbol or a union's branch.
    #[inline]
    pub fn long(&mut self) -> Result<i64> {
        let zigzag = match *self.rest {
            [low, ref rest @ ..] if low < 0x80 => {
                self.rest = rest;
                u64::from(low)
            }
            [low, high, ref rest @ ..] if high < 0x80 => {
                self.rest = rest;
                u64::from(low & 0x7f) | u64::from(high) << 7
            }
            _ => self.wide_varint()?,
        };
        Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn wide_varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for (index, &byte) in self.rest.iter().take(10).enumerate() {
            if index == 9 && byte > 1 {
                return Err(Error::corrupt("an integer is wider than 64 bits"));
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.fixed(index + 1)?;
                return Ok(value);
            }
        }
        Err(overrun())
    }

    /// Reads a `float`.
    #[inline]
    pub fn float(&mut self) -> Result<f32> {
        self.array().map(f32::from_le_bytes)
    }

    /// Reads a `double`.
    #[inline]
    pub fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    /// Reads `bytes`, or a `string` without checking that it is UTF-8.
    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.length()?;
        self.fixed(len)
    }

    /// Reads a `string`.
    #[inline]
    pub fn string(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| Error::corrupt("a string is not UTF-8"))
    }

    /// Reads a `fixed` of `len` bytes.
    #[inline]
    pub fn fixed(&mut self, len: usize) -> Result<&'a [u8]> {
        let (value, rest) = self.rest.split_at_checked(len).ok_or_else(overrun)?;
        self.rest = rest;
        Ok(value)
    }

    /// Reads whether an optional value is there. If so, it comes next.
    #[inline]
    pub fn is_present(&mut self, presence: Presence) -> Result<bool> {
        match presence {
            Presence::Always => Ok(true),
            Presence::Never => Ok(false),
            _ => match (presence, self.long()?) {
                (Presence::NullFirst, 1) | (Presence::NullSecond | Presence::OnlyValue, 0) => Ok(true),
                (Presence::NullFirst | Presence::OnlyNull, 0) | (Presence::NullSecond, 1) => Ok(false),
                (_, branch) => Err(out_of_range(branch, "a branch of its union")),
            },
        }
    }

    /// Reads an array or a map, calling `item` to read each item, or each key with its value.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while let Some(count) = self.item_block()? {
            for _ in 0..count {
                item(self)?;
            }
        }
        Ok(())
    }

    /// Reads how many items of an array or a map come next, or `None` at its end.
    ///
    /// This is [`items`](Self::items) for callers that handle many at a time.
    #[inline]
    #[doc(hidden)]
    pub fn item_block(&mut self) -> Result<Option<usize>> {
        Ok(self.sized_item_block()?.map(|(count, _)| count))
    }

    /// The number of items that come next, and their size in bytes if the writer gave it.
    #[inline]
    pub(crate) fn sized_item_block(&mut self) -> Result<Option<(usize, Option<usize>)>> {
        let signed = self.long()?;
        if signed == 0 {
            return Ok(None);
        }
        let count = usize::try_from(signed.unsigned_abs()).unwrap_or(usize::MAX);
        self.item_budget = self.item_budget.checked_sub(count).ok_or_else(overrun)?;
        Ok(Some((count, if signed < 0 { Some(self.length()?) } else { None })))
    }

    /// Passes over `count` values of `int` or `long`, eight bytes at a time.
    #[inline]
    #[doc(hidden)]
    pub fn skip_longs(&mut self, mut count: usize) -> Result<()> {
        let mut rest = self.rest;
        while count > 0 {
            let Some((word, after)) = rest.split_first_chunk() else { break };
            // A one in each byte that ends an integer. Multiplying sums, in each byte, the ones up to it.
            let ends = (!u64::from_le_bytes(*word) & CONTINUATION_BITS) >> 7;
            let ends_so_far = ends.wrapping_mul(0x0101_0101_0101_0101);
            let total = (ends_so_far >> 56) as usize;
            if total >= count {
                // The high bit survives the subtraction in the bytes whose sum has reached `count`.
                let reached =
                    ((ends_so_far | CONTINUATION_BITS) - count as u64 * 0x0101_0101_0101_0101) & CONTINUATION_BITS;
                self.rest = rest;
                return self.fixed(reached.trailing_zeros() as usize / 8 + 1).map(drop);
            }
            count -= total;
            rest = after;
        }
        while count > 0 {
            let (byte, after) = rest.split_first().ok_or_else(overrun)?;
            count -= usize::from(*byte < 0x80);
            rest = after;
        }
        self.rest = rest;
        Ok(())
    }

    /// Passes over `count` pairs of an `int` or `long` and `bytes` or a `string`.
    #[inline]
    #[doc(hidden)]
    pub fn skip_keyed_bytes(&mut self, count: usize) -> Result<()> {
        let mut rest = self.rest;
        for _ in 0..count {
            rest = match *rest {
                // A key and a length of one byte each; the length's lowest bit is its sign.
                [key, len, ref after @ ..] if key < 0x80 && len & 0x81 == 0 => {
                    after.get(usize::from(len >> 1)..).ok_or_else(overrun)?
                }
                _ => {
                    self.rest = rest;
                    self.long()?;
                    self.bytes()?;
                    self.rest
                }
            };
        }
        self.rest = rest;
        Ok(())
    }

    #[inline]
    pub(crate) fn length(&mut self) -> Result<usize> {
        let len = self.long()?;
        usize::try_from(len).map_err(|_| out_of_range(len, "a length"))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (value, rest) = self.rest.split_first_chunk().ok_or_else(overrun)?;
        self.rest = rest;
        Ok(*value)
    }
}

#[cold]
fn overrun() -> Error {
    Error::new(ErrorKind::Truncated, "the data ends too soon")
}

#[cold]
pub(crate) fn out_of_range(value: i64, what: &str) -> Error {
    Error::corrupt(format_args!("{value} is not {what}"))
}
