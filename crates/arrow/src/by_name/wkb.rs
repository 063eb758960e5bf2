//! Checks that bytes are one geometry in ISO well-known binary.

/// How deep collections may nest. Readers of WKB recurse, and real data nests two or three deep.
const MAX_DEPTH: usize = 32;

const POINT: u32 = 1;
const LINE_STRING: u32 = 2;
const POLYGON: u32 = 3;
const COLLECTION: u32 = 7;

/// Says what is wrong with `bytes`, if anything.
pub(super) fn check(bytes: &[u8]) -> Result<(), &'static str> {
    let mut cursor = Cursor { rest: bytes, big_endian: false };
    cursor.geometry(None, 0)?;
    if cursor.rest.is_empty() { Ok(()) } else { Err("bytes follow the geometry") }
}

struct Cursor<'a> {
    rest: &'a [u8],
    big_endian: bool,
}

impl Cursor<'_> {
    fn geometry(&mut self, expected: Option<u32>, depth: usize) -> Result<(), &'static str> {
        if depth > MAX_DEPTH {
            return Err("collections nest too deeply");
        }
        self.big_endian = match self.take()? {
            [0] => true,
            [1] => false,
            _ => return Err("the first byte is no byte order"),
        };
        let code = self.number()?;
        if expected.is_some_and(|expected| expected != code) {
            return Err("a multi-geometry has a member of another type");
        }
        let dimensions = match code / 1000 {
            0 => 2,
            1 | 2 => 3,
            3 => 4,
            _ => return Err("the geometry type is not an ISO code (extended WKB must be converted first)"),
        };
        match code % 1000 {
            POINT => self.skip_points(1, dimensions),
            LINE_STRING => self.line(dimensions),
            POLYGON => (0..self.number()?).try_for_each(|_| self.line(dimensions)),
            // The multi-geometries follow their members' codes in the same order.
            4..=6 => (0..self.number()?).try_for_each(|_| self.geometry(Some(code - 3), depth + 1)),
            COLLECTION => (0..self.number()?).try_for_each(|_| self.geometry(None, depth + 1)),
            _ => Err("the geometry type is unknown"),
        }
    }

    fn line(&mut self, dimensions: u64) -> Result<(), &'static str> {
        let points = self.number()?;
        self.skip_points(points, dimensions)
    }

    fn skip_points(&mut self, points: u32, dimensions: u64) -> Result<(), &'static str> {
        let length = usize::try_from(u64::from(points) * dimensions * 8).ok();
        self.rest = length.and_then(|length| self.rest.get(length..)).ok_or("it ends early")?;
        Ok(())
    }

    fn number(&mut self) -> Result<u32, &'static str> {
        let bytes = self.take()?;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], &'static str> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or("it ends early")?;
        self.rest = rest;
        Ok(*bytes)
    }
}
