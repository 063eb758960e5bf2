//! The page that is being filled, in plain encoding.

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, downcast_primitive_array};
use arrow_buffer::{NullBuffer, NullBufferBuilder};
use arrow_schema::DataType;
use parquet::errors::{ParquetError, Result};

use super::{FlatColumn, Kind};

/// This many bytes can be loaded from where any value starts.
pub(super) const SLACK: usize = 32;

#[derive(Default)]
pub(super) struct PlainPage {
    bytes: Vec<u8>,
    rows: usize,
    values: usize,
    nulls: Option<NullBufferBuilder>,
}

impl PlainPage {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn values(&self) -> usize {
        self.values
    }

    pub(super) fn memory(&self) -> usize {
        self.bytes.capacity() + self.rows / 8
    }

    pub(super) fn is_full(&self, column: &FlatColumn) -> bool {
        self.rows >= column.page_rows || self.bytes.len() >= column.page_bytes
    }

    pub(super) fn take_nulls(&mut self) -> Option<NullBuffer> {
        self.nulls.take()?.finish()
    }

    /// The values with slack after them, and their length without it. Only [`clear`](Self::clear) may follow.
    pub(super) fn padded(&mut self) -> (&[u8], usize) {
        self.bytes.extend([0; SLACK]);
        (&self.bytes, self.bytes.len() - SLACK)
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        (self.rows, self.values) = (0, 0);
    }

    /// Takes rows from `start` on until it is full, and says how many.
    pub(super) fn fill(&mut self, column: &FlatColumn, array: &dyn Array, start: usize) -> Result<usize> {
        let (room, width) = (column.page_bytes - self.bytes.len(), column.kind.width());
        let mut rows = (array.len() - start).min(column.page_rows - self.rows).min(room.div_ceil(width));
        let text = match array.data_type() {
            DataType::Utf8 => Some(array.as_string::<i32>()).map(|it| (it.value_offsets(), it.value_data())),
            DataType::Binary => Some(array.as_binary::<i32>()).map(|it| (it.value_offsets(), it.value_data())),
            _ => None,
        };
        if let Some((offsets, _)) = text {
            let fit = |count: usize| (offsets[start + count] - offsets[start]) as usize + 4 * count < room;
            if !fit(rows) {
                rows = (1..rows).find(|count| !fit(*count)).unwrap_or(rows);
            }
        }

        let nulls = array.nulls().map(|nulls| nulls.slice(start, rows)).filter(|nulls| nulls.null_count() > 0);
        let runs = nulls.iter().flat_map(NullBuffer::valid_slices).chain(nulls.is_none().then_some((0, rows)));
        let runs = runs.map(|(first, end)| start + first..start + end);
        let bytes = &mut self.bytes;
        match (text, array.as_primitive_opt::<Decimal128Type>(), column.kind) {
            (Some((offsets, data)), _, Kind::Bytes) => {
                runs.for_each(|run| push_texts(bytes, &offsets[run.start..=run.end], data));
            }
            // The precision has been checked, so no digit is lost.
            (_, Some(decimals), Kind::Int32) => {
                runs.for_each(|run| push_narrowed(bytes, &decimals.values()[run], |it| (it as i32).to_le_bytes()));
            }
            (_, Some(decimals), Kind::Int64) => {
                runs.for_each(|run| push_narrowed(bytes, &decimals.values()[run], |it| (it as i64).to_le_bytes()));
            }
            _ => {
                let is_plain = cfg!(target_endian = "little") && array.data_type().primitive_width() == Some(width);
                let values = downcast_primitive_array!(array => Some(array.values().inner()), _ => None);
                let values = values.filter(|_| is_plain && column.kind != Kind::Bytes).ok_or_else(|| {
                    ParquetError::General(format!("{} cannot be stored as {}", array.data_type(), column.ty))
                })?;
                runs.for_each(|run| bytes.extend_from_slice(&values[run.start * width..run.end * width]));
            }
        }

        let validity = self.nulls.get_or_insert_with(|| NullBufferBuilder::new(0));
        match &nulls {
            Some(nulls) => validity.append_buffer(nulls),
            None => validity.append_n_non_nulls(rows),
        }
        self.values += rows - nulls.map_or(0, |nulls| nulls.null_count());
        self.rows += rows;
        Ok(rows)
    }
}

fn push_narrowed<const N: usize>(out: &mut Vec<u8>, values: &[i128], narrow: impl Fn(i128) -> [u8; N]) {
    let start = out.len();
    out.resize(start + N * values.len(), 0);
    out[start..].as_chunks_mut().0.iter_mut().zip(values).for_each(|(to, value)| *to = narrow(*value));
}

/// Appends each value after its length. A copy of a fixed width is several times as fast as a call of `memcpy`.
fn push_texts(out: &mut Vec<u8>, offsets: &[i32], data: &[u8]) {
    const WIDTH: usize = 48;
    let (Some(first), Some(last)) = (offsets.first(), offsets.last()) else { return };
    let mut end = out.len();
    out.resize(end + (last - first) as usize + 4 * (offsets.len() - 1) + WIDTH, 0);
    let bytes = out.as_mut_slice();
    for pair in offsets.windows(2) {
        let (from, length) = (&data[pair[0] as usize..], (pair[1] - pair[0]) as usize);
        let to = &mut bytes[end..][..4 + WIDTH];
        to[..4].copy_from_slice(&(length as u32).to_le_bytes());
        match from.first_chunk::<WIDTH>() {
            Some(from) if length <= WIDTH => to[4..].copy_from_slice(from),
            _ => bytes[end + 4..][..length].copy_from_slice(&from[..length]),
        }
        end += 4 + length;
    }
    out.truncate(end);
}

/// The values of a plain page of strings or bytes.
pub(super) fn texts(mut plain: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = plain.split_first_chunk()?;
        let text;
        (text, plain) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(text)
    })
}
