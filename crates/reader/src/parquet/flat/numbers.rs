//! Values of a fixed width.

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use bytes::{Buf, Bytes};
use sastrugi_spec::{Error, Result};

use super::column::{Values, gather};
use super::cut_short;
use super::select::{is_dense, spread};

/// How values of type `T` are stored.
pub(super) trait Stored<T>: Send {
    fn width(&self) -> usize;

    /// Appends all the values in `plain`.
    fn extend(&self, out: &mut Vec<T>, plain: &[u8]);

    /// Appends the values at these places in `plain`.
    fn pick(&self, out: &mut Vec<T>, plain: &[u8], places: impl Iterator<Item = usize>) {
        places.for_each(|place| self.extend(out, &plain[place * self.width()..][..self.width()]));
    }
}

/// `N` little-endian bytes, and what makes a value of them.
pub(super) struct Le<const N: usize, T, F: Fn([u8; N]) -> T>(pub(super) F);

impl<const N: usize, T, F: Fn([u8; N]) -> T + Send> Stored<T> for Le<N, T, F> {
    fn width(&self) -> usize {
        N
    }

    fn extend(&self, out: &mut Vec<T>, plain: &[u8]) {
        out.extend(plain.as_chunks().0.iter().map(|bytes| self.0(*bytes)));
    }

    fn pick(&self, out: &mut Vec<T>, plain: &[u8], places: impl Iterator<Item = usize>) {
        let values = plain.as_chunks().0;
        out.extend(places.map(|place| self.0(values[place])));
    }
}

/// A decimal of this many bytes, from 1 to 16.
pub(super) struct BigEndian(pub(super) usize);

impl Stored<i128> for BigEndian {
    fn width(&self) -> usize {
        self.0
    }

    fn extend(&self, out: &mut Vec<i128>, plain: &[u8]) {
        out.extend((0..plain.len()).step_by(self.0).map(|start| {
            // The shift drops whatever follows the value, and extends its sign.
            let wide = plain[start..].first_chunk().copied().unwrap_or_else(|| {
                let mut wide = [0; 16];
                wide[..self.0].copy_from_slice(&plain[start..][..self.0]);
                wide
            });
            i128::from_be_bytes(wide) >> (128 - 8 * self.0)
        }));
    }
}

pub(super) struct Numbers<T: ArrowPrimitiveType, S> {
    /// Any type that has the layout of `T`.
    ty: DataType,
    stored: S,
    dictionary: Vec<T::Native>,
    plain: Bytes,
    out: Vec<T::Native>,
}

impl<T: ArrowPrimitiveType, S: Stored<T::Native>> Numbers<T, S> {
    pub(super) fn new(ty: DataType, stored: S) -> Self {
        Self { ty, stored, dictionary: Vec::new(), plain: Bytes::new(), out: Vec::new() }
    }

    fn first<'a>(&self, count: usize, plain: &'a [u8]) -> Result<&'a [u8]> {
        plain.get(..count.saturating_mul(self.stored.width())).ok_or_else(cut_short)
    }
}

impl<T: ArrowPrimitiveType, S: Stored<T::Native>> Values for Numbers<T, S> {
    fn set_dictionary(&mut self, plain: Bytes, count: usize) -> Result<()> {
        let plain = self.first(count, &plain)?;
        self.dictionary.clear();
        self.stored.extend(&mut self.dictionary, plain);
        Ok(())
    }

    fn set_plain(&mut self, plain: Bytes) {
        self.plain = plain;
    }

    fn skip_plain(&mut self, count: usize) -> Result<()> {
        self.plain.advance(self.first(count, &self.plain)?.len());
        Ok(())
    }

    fn take_plain(&mut self, count: usize, mask: Option<&BooleanBuffer>) -> Result<()> {
        let (plain, width) = (self.first(count, &self.plain)?, self.stored.width());
        match mask {
            None => self.stored.extend(&mut self.out, plain),
            Some(mask) if is_dense(mask) => {
                mask.set_slices()
                    .for_each(|(start, end)| self.stored.extend(&mut self.out, &plain[start * width..end * width]));
            }
            Some(mask) => self.stored.pick(&mut self.out, plain, mask.set_indices()),
        }
        self.skip_plain(count)
    }

    fn take_keys(&mut self, keys: &[u32]) -> Result<()> {
        gather(&mut self.out, &self.dictionary, keys)
    }

    fn reserve(&mut self, count: usize) {
        self.out.reserve_exact(count);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = spread(std::mem::take(&mut self.out), nulls.as_ref().map(NullBuffer::inner));
        let data =
            arrow_array::Array::into_data(PrimitiveArray::<T>::try_new(values.into(), nulls).map_err(Error::corrupt)?);
        data.into_builder().data_type(self.ty.clone()).build().map(make_array).map_err(Error::corrupt)
    }
}
