//! Repairing footers whose writer gave its own meaning to field ids that Parquet has since taken.
//!
//! Thrift readers are meant to skip a field of an unexpected type. The `parquet` crate reads it as the type it expects,
//! and loses its place. Dremio has written such footers.

const STOP: u8 = 0;
const I32: u8 = 5;
const I64: u8 = 6;
const STRUCT: u8 = 12;
const MAX_DEPTH: usize = 16;

/// The field ids that lead from a footer to a column chunk's metadata.
const COLUMN_METADATA: [i64; 3] = [4, 1, 3];
/// The newer fields of a column chunk's metadata, and their types.
const NEWER_FIELDS: [(i64, u8); 4] = [(14, I64), (15, I32), (16, STRUCT), (17, STRUCT)];

/// The footer without such fields. `None` if it is not Thrift's compact encoding.
pub fn without_foreign_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut copier = Copier { input: footer, output: Vec::with_capacity(footer.len()), path: Vec::new() };
    copier.value(STRUCT, 0).map(|()| copier.output)
}

struct Copier<'a> {
    input: &'a [u8],
    output: Vec<u8>,
    path: Vec<i64>,
}

impl Copier<'_> {
    fn bytes(&mut self, count: usize) -> Option<&[u8]> {
        let bytes = self.input.split_off(..count)?;
        self.output.extend(bytes);
        Some(bytes)
    }

    fn varint(&mut self) -> Option<u64> {
        let length = self.input.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.bytes(length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
    }

    /// Copies one value. A boolean here is an element of a list, since a field's is part of its header.
    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            1..=3 => self.bytes(1).map(drop),
            4..=6 => self.varint().map(drop),
            7 => self.bytes(8).map(drop),
            8 => self.varint().and_then(|length| self.bytes(length.try_into().ok()?).map(drop)),
            9 | 10 => {
                let header = *self.bytes(1)?.first()?;
                let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
                (0..count).try_for_each(|_| self.value(header & 15, depth + 1))
            }
            STRUCT => self.fields(depth + 1),
            _ => None,
        }
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0i64;
        loop {
            let (start, header) = (self.output.len(), *self.bytes(1)?.first()?);
            let kind = header & 15;
            if kind == STOP {
                return Some(());
            }
            id = match header >> 4 {
                0 => self.varint().map(|zigzag| (zigzag >> 1) as i64).filter(|id| *id < 1 << 13)?,
                step => Some(id + i64::from(step)).filter(|id| *id < 1 << 13)?,
            };
            // Ids are written in full, as a step from a field that was left out would be wrong.
            self.output.truncate(start);
            self.output.extend([kind, (id << 1) as u8 | 0x80, (id >> 6) as u8]);
            let foreign =
                self.path == COLUMN_METADATA && NEWER_FIELDS.iter().any(|field| field.0 == id && field.1 != kind);
            if kind > 2 {
                self.path.push(id);
                self.value(kind, depth)?;
                self.path.pop();
            }
            if foreign {
                self.output.truncate(start);
            }
        }
    }
}
