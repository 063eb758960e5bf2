//! Writing values in Avro's binary encoding.

/// A buffer of encoded values. It knows no schema: the caller writes what its schema says, in order.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    pub(crate) buffer: Vec<u8>,
}

impl Encoder {
    /// What has been written.
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// Writes a `boolean`.
    #[inline]
    pub fn boolean(&mut self, value: bool) {
        self.buffer.push(value.into());
    }

    /// Writes an `int`.
    #[inline]
    pub fn int(&mut self, value: i32) {
        self.long(value.into());
    }

    /// Writes a `long`; also the index of an enum's symbol or a union's branch.
    #[inline]
    pub fn long(&mut self, value: i64) {
        self.varint(((value << 1) ^ (value >> 63)).cast_unsigned());
    }

    /// Writes a `float`.
    #[inline]
    pub fn float(&mut self, value: f32) {
        self.fixed(&value.to_le_bytes());
    }

    /// Writes a `double`.
    #[inline]
    pub fn double(&mut self, value: f64) {
        self.fixed(&value.to_le_bytes());
    }

    /// Writes `bytes`.
    #[inline]
    pub fn bytes(&mut self, value: &[u8]) {
        self.length(value.len());
        self.fixed(value);
    }

    /// Writes a `string`.
    #[inline]
    pub fn string(&mut self, value: &str) {
        self.bytes(value.as_bytes());
    }

    /// Writes a `fixed`.
    #[inline]
    pub fn fixed(&mut self, value: &[u8]) {
        self.buffer.extend_from_slice(value);
    }

    /// Writes a union of `null` and one type, in that order.
    #[inline]
    pub fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// Writes an array or a map, calling `write` for each item, or each key with its value.
    #[inline]
    pub fn items<I>(&mut self, items: I, mut write: impl FnMut(&mut Self, I::Item))
    where
        I: IntoIterator<IntoIter: Clone>,
    {
        let items = items.into_iter();
        let count = items.clone().count();
        if count > 0 {
            self.length(count);
            items.for_each(|item| write(self, item));
        }
        self.length(0);
    }

    #[inline]
    pub(crate) fn length(&mut self, len: usize) {
        self.varint((len as u64) << 1);
    }

    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.buffer.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.buffer.push(value as u8);
    }
}
