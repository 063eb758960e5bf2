//! Well-known binary as well-known text.
//!
//! The `wkb` crate's reader allocates for whatever count it reads and recurses without limit, so one damaged value
//! would end the process.

use std::fmt::Write;

use sastrugi::spec::limits::MAX_TYPE_DEPTH;

const SHAPES: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
const DIMENSIONS: [(&str, usize); 4] = [("", 2), (" Z", 3), (" M", 3), (" ZM", 4)];

/// `None` unless the bytes are exactly one shape in ISO WKB.
pub(super) fn from_wkb(bytes: &[u8]) -> Option<String> {
    let mut reader = Reader { bytes, little_endian: true, text: String::new() };
    reader.shape(true, 0)?;
    reader.bytes.is_empty().then_some(reader.text)
}

struct Reader<'a> {
    bytes: &'a [u8],
    little_endian: bool,
    text: String,
}

impl Reader<'_> {
    /// The next bytes, least significant first.
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.bytes.split_first_chunk()?;
        let mut first = *first;
        self.bytes = rest;
        if !self.little_endian {
            first.reverse();
        }
        Some(first)
    }

    fn shape(&mut self, named: bool, depth: usize) -> Option<()> {
        self.little_endian = self.take().filter(|[order]| *order < 2 && depth <= MAX_TYPE_DEPTH)? == [1];
        let code = u32::from_le_bytes(self.take()?) as usize;
        let (name, (suffix, axes)) = (SHAPES.get((code % 1000).checked_sub(1)?)?, *DIMENSIONS.get(code / 1000)?);
        if named {
            self.text.extend([name, suffix, " "]);
        }
        match code % 1000 {
            1 => {
                let start = self.text.len();
                self.text.push('(');
                let is_empty = self.position(axes)?;
                self.text.push(')');
                if is_empty {
                    self.text.replace_range(start.., "EMPTY");
                }
                Some(())
            }
            2 => self.line(axes),
            3 => self.sequence(|reader| reader.line(axes)),
            kind => self.sequence(|reader| reader.shape(kind == 7, depth + 1)),
        }
    }

    fn line(&mut self, axes: usize) -> Option<()> {
        self.sequence(|reader| reader.position(axes).map(drop))
    }

    /// Returns whether every coordinate is NaN, which is how an empty point is stored.
    fn position(&mut self, axes: usize) -> Option<bool> {
        (0..axes).try_fold(true, |all_nan, axis| {
            let coordinate = f64::from_le_bytes(self.take()?);
            write!(self.text, "{}{coordinate}", if axis == 0 { "" } else { " " }).ok()?;
            Some(all_nan && coordinate.is_nan())
        })
    }

    fn sequence(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let count = u32::from_le_bytes(self.take()?);
        for index in 0..count {
            self.text.push_str(if index == 0 { "(" } else { ", " });
            item(self)?;
        }
        self.text.push_str(if count == 0 { "EMPTY" } else { ")" });
        Some(())
    }
}
