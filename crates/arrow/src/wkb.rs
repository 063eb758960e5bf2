//! Reading ISO well-known binary: to check it, or to spell it as well-known text.
//!
//! The `wkb` crate's reader allocates for whatever count it reads and recurses without limit, so one damaged value
//! would end the process.

use sastrugi_spec::limits::MAX_GEOMETRY_DEPTH;

const SHAPES: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
const DIMENSIONS: [(&str, usize); 4] = [("", 2), (" Z", 3), (" M", 3), (" ZM", 4)];

const POINT: usize = 1;
const LINE_STRING: usize = 2;
const POLYGON: usize = 3;
const COLLECTION: usize = 7;

type Read<T = ()> = Result<T, &'static str>;

/// Says what is wrong with `bytes`, unless they are exactly one shape.
pub(crate) fn check(bytes: &[u8]) -> Read {
    read(bytes, None).map(drop)
}

/// `None` unless the bytes are exactly one shape in ISO WKB.
pub fn wkb_to_text(bytes: &[u8]) -> Option<String> {
    read(bytes, Some(String::new())).ok()?
}

fn read(bytes: &[u8], text: Option<String>) -> Read<Option<String>> {
    let mut reader = Reader { rest: bytes, is_big_endian: false, text };
    reader.shape(None, 0)?;
    if reader.rest.is_empty() { Ok(reader.text) } else { Err("bytes follow the geometry") }
}

struct Reader<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    /// `None` when only checking.
    text: Option<String>,
}

impl<'a> Reader<'a> {
    /// A member of a multi-geometry has an `expected` code, and is spelled without its name.
    fn shape(&mut self, expected: Option<usize>, depth: usize) -> Read {
        if depth > MAX_GEOMETRY_DEPTH {
            return Err("collections nest too deeply");
        }
        self.is_big_endian = match self.take(1)? {
            [order @ (0 | 1)] => *order == 0,
            _ => return Err("the first byte is no byte order"),
        };
        let code = self.number()?;
        if expected.is_some_and(|expected| expected != code) {
            return Err("a multi-geometry has a member of another type");
        }
        let not_iso = "the geometry type is not an ISO code (extended WKB must be converted first)";
        let (suffix, axes) = *DIMENSIONS.get(code / 1000).ok_or(not_iso)?;
        let name = SHAPES.get((code % 1000).wrapping_sub(1)).ok_or("the geometry type is unknown")?;
        if expected.is_none() {
            [name, suffix, " "].into_iter().for_each(|word| self.write(word));
        }
        match code % 1000 {
            POINT => self.points(1, axes, true),
            LINE_STRING => self.line(axes),
            POLYGON => self.sequence(|reader| reader.line(axes)),
            COLLECTION => self.sequence(|reader| reader.shape(None, depth + 1)),
            // The multi-geometries follow their members' codes in the same order.
            _ => self.sequence(|reader| reader.shape(Some(code - 3), depth + 1)),
        }
    }

    fn line(&mut self, axes: usize) -> Read {
        self.number().and_then(|count| self.points(count, axes, false))
    }

    /// A point that stands alone is empty if all of its coordinates are NaN.
    fn points(&mut self, count: usize, axes: usize, is_alone: bool) -> Read {
        let bytes = self.take(count.saturating_mul(axes * 8))?;
        let Some(text) = &mut self.text else { return Ok(()) };
        let decode = if self.is_big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
        let coordinates = || bytes.as_chunks().0.iter().map(|bytes| decode(*bytes));
        if count == 0 || (is_alone && coordinates().all(f64::is_nan)) {
            text.push_str("EMPTY");
            return Ok(());
        }
        for (index, coordinate) in coordinates().enumerate() {
            text.push_str(match (index, index % axes) {
                (0, _) => "(",
                (_, 0) => ", ",
                _ => " ",
            });
            text.push_str(&coordinate.to_string());
        }
        text.push(')');
        Ok(())
    }

    fn sequence(&mut self, mut item: impl FnMut(&mut Self) -> Read) -> Read {
        let count = self.number()?;
        for index in 0..count {
            self.write(if index == 0 { "(" } else { ", " });
            item(self)?;
        }
        self.write(if count == 0 { "EMPTY" } else { ")" });
        Ok(())
    }

    fn write(&mut self, word: &str) {
        self.text.iter_mut().for_each(|text| text.push_str(word));
    }

    fn number(&mut self) -> Read<usize> {
        let (bytes, add) = (self.take(4)?.iter(), |number: usize, byte: &u8| number << 8 | usize::from(*byte));
        Ok(if self.is_big_endian { bytes.fold(0, add) } else { bytes.rfold(0, add) })
    }

    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        self.rest.split_off(..length).ok_or("it ends early")
    }
}
