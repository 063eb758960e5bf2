//! Checking Parquet's Thrift messages before the `parquet` crate decodes them.
//!
//! The crate allocates for the lengths that they claim and recurses as deep as a schema nests, and a failure of either
//! ends the process. It also reads a field of an unexpected type as the type that it expects, where Thrift readers are
//! meant to skip it, and so loses its place. Dremio has written such footers.

mod shapes;

use std::borrow::Cow;

use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Result};

pub(super) use self::shapes::{BLOOM_FILTER_HEADER, COLUMN_INDEX, OFFSET_INDEX, Shape};
use self::shapes::{FOOTER, PAGE_HEADER, SCHEMA_ELEMENT};

/// A list or a map takes two levels of groups, and a shredded variant has levels of its own.
const MAX_SCHEMA_DEPTH: usize = 4 * MAX_TYPE_DEPTH;
const MAX_MESSAGE_DEPTH: usize = 32;

const STOP: u8 = 0;
const STRUCT: u8 = 12;

/// The footer, without any field whose type is not the one that Parquet gives it.
pub(super) fn checked_footer(footer: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !Walk::through(footer, &FOOTER, None)?.has_foreign_field {
        return Ok(footer.into());
    }
    Ok(Walk::through(footer, &FOOTER, Some(Vec::new()))?.copy.unwrap_or_default().into())
}

/// Checks the message that `bytes` start with.
pub(super) fn check(bytes: &[u8], shape: &Shape) -> Result<()> {
    Walk::strictly(bytes, shape).map(drop)
}

/// What the start of a page says of it.
pub(super) struct PageHeader {
    pub(super) length: usize,
    pub(super) kind: i64,
    pub(super) uncompressed_size: i64,
    pub(super) compressed_size: i64,
}

pub(super) fn page_header(bytes: &[u8]) -> Result<PageHeader> {
    let Walk { rest, noted: [kind, uncompressed_size, compressed_size], .. } = Walk::strictly(bytes, &PAGE_HEADER)?;
    Ok(PageHeader { length: bytes.len() - rest.len(), kind, uncompressed_size, compressed_size })
}

/// Takes a number that has seven bits in each byte off the front.
pub(super) fn varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(rest.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

/// A pass over a message in the compact encoding.
struct Walk<'a> {
    rest: &'a [u8],
    /// What has been passed, less the foreign fields.
    copy: Option<Vec<u8>>,
    has_foreign_field: bool,
    noted: [i64; 3],
}

impl<'a> Walk<'a> {
    fn through(bytes: &'a [u8], shape: &Shape, copy: Option<Vec<u8>>) -> Result<Self> {
        let mut walk = Self { rest: bytes, copy, has_foreign_field: false, noted: [0; 3] };
        walk.value(STRUCT, shape, 0).map(|()| walk)
    }

    fn strictly(bytes: &'a [u8], shape: &Shape) -> Result<Self> {
        let walk = Self::through(bytes, shape, None)?;
        if walk.has_foreign_field { Err(Error::corrupt("a field is of the wrong type")) } else { Ok(walk) }
    }

    fn bytes(&mut self, count: u64) -> Result<&'a [u8]> {
        let bytes = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count)).ok_or_else(too_long)?;
        self.copy.iter_mut().for_each(|copy| copy.extend(bytes));
        Ok(bytes)
    }

    fn byte(&mut self) -> Result<u8> {
        self.bytes(1).map(|bytes| bytes[0])
    }

    fn varint(&mut self) -> Result<u64> {
        let mut after = self.rest;
        let number = varint(&mut after).ok_or_else(too_long)?;
        self.bytes((self.rest.len() - after.len()) as u64).map(|_| number)
    }

    fn signed(&mut self) -> Result<i64> {
        self.varint().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// A boolean here is an element of a list, since a field's is part of its header. The crate cannot skip those.
    fn value(&mut self, kind: u8, shape: &Shape, depth: usize) -> Result<()> {
        match (kind, shape) {
            _ if depth > MAX_MESSAGE_DEPTH => Err(Error::corrupt("its values nest too deeply")),
            (1 | 2, Shape::Bool) | (3, _) => self.bytes(1).map(drop),
            (4..=6, Shape::Noted(place)) => self.signed().map(|number| self.noted[*place] = number),
            (4..=6, _) => self.varint().map(drop),
            (7, _) => self.bytes(8).map(drop),
            (8, _) => self.varint().and_then(|length| self.bytes(length)).map(drop),
            (9, Shape::Schema) => self.schema(depth + 1),
            (9 | 10, _) => {
                let element = if let Shape::List(element) = shape { element } else { &Shape::Any };
                let (count, kind) = self.list_header(element)?;
                (0..count).try_for_each(|_| self.value(kind, element, depth + 1))
            }
            (11, _) => {
                let count = self.varint()?;
                let kinds = if count > 0 { self.byte()? } else { 0 };
                let mut halves = (0..count).flat_map(|_| [kinds >> 4, kinds & 15]);
                halves.try_for_each(|kind| self.value(kind, &Shape::Any, depth + 1))
            }
            (STRUCT, _) => self.fields(if let Shape::Struct(known) = shape { known } else { &[] }, depth + 1),
            (13, _) => self.bytes(16).map(drop),
            _ => Err(Error::corrupt("a value is of no known type")),
        }
    }

    /// The number of elements, and their type.
    fn list_header(&mut self, element: &Shape) -> Result<(u64, u8)> {
        let header = self.byte()?;
        match if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() } {
            count if count > self.rest.len() as u64 => Err(too_long()),
            1.. if !element.takes(header & 15) => Err(Error::corrupt("a list is of the wrong type")),
            count => Ok((count, header & 15)),
        }
    }

    fn fields(&mut self, known: &[Shape], depth: usize) -> Result<()> {
        let mut id = 0_i16;
        loop {
            let (start, header) = (self.copy.as_ref().map_or(0, Vec::len), self.byte()?);
            let kind = header & 15;
            id = match header >> 4 {
                _ if kind == STOP => return Ok(()),
                0 => self.signed()? as i16,
                step => id.wrapping_add(step.into()),
            };
            if let Some(copy) = &mut self.copy {
                // Ids are written in full, as a step from a field that was left out would be wrong.
                let zigzag = (id << 1 ^ id >> 15).cast_unsigned();
                copy.splice(start.., [kind, zigzag as u8 | 0x80, (zigzag >> 7) as u8 | 0x80, (zigzag >> 14) as u8]);
            }
            let shape = known.get(usize::from(id.cast_unsigned()).wrapping_sub(1)).unwrap_or(&Shape::Any);
            let is_foreign = !shape.takes(kind);
            if kind > 2 {
                self.value(kind, if is_foreign { &Shape::Any } else { shape }, depth)?;
            }
            if is_foreign {
                self.has_foreign_field = true;
                self.copy.iter_mut().for_each(|copy| copy.truncate(start));
            }
        }
    }

    /// A tree, listed depth first, each of whose elements says how many children it has.
    fn schema(&mut self, depth: usize) -> Result<()> {
        let (count, kind) = self.list_header(&SCHEMA_ELEMENT)?;
        let mut children_left: Vec<i64> = Vec::new();
        for elements_left in (0..count).rev() {
            self.noted[0] = 0;
            self.value(kind, &SCHEMA_ELEMENT, depth)?;
            if !u64::try_from(self.noted[0]).is_ok_and(|children| children <= elements_left) {
                return Err(Error::corrupt("a group has more fields than the schema"));
            }
            if children_left.len() > MAX_SCHEMA_DEPTH {
                return Err(Error::corrupt(format_args!("groups nest deeper than the limit of {MAX_SCHEMA_DEPTH}")));
            }
            children_left.last_mut().into_iter().for_each(|left| *left -= 1);
            children_left.push(self.noted[0]);
            while children_left.pop_if(|left| *left == 0).is_some() {}
        }
        Ok(())
    }
}

#[cold]
fn too_long() -> Error {
    Error::corrupt("a value is longer than the bytes that hold it")
}
