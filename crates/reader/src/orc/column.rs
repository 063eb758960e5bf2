//! Decoding a column's streams into Arrow arrays.
//!
//! Streams hold nothing for a null, nor for a field of a null struct. So a stretch of a column has three sizes: its
//! `rows` in Arrow, the `slots` among them whose parent is not null, and the values that are not null themselves.

use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, BooleanArray, NullArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, TimeUnit};
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use sastrugi_spec::{Error, Result};

use super::compression::ByteStream;
use super::encodings::{Booleans, Integers, Runs, Sign, TinyInts, pack, unscaled};
use super::schema::Node;
use super::strings::Strings;
use super::stripe::Streams;
use super::timestamp::Clock;
use crate::read::plain::shape::{self, Offsets};

/// What each value, null or not, adds to the size of a batch, besides the bytes of a string.
pub(super) const VALUE_BYTES: usize = 8;

/// The bytes that a batch still has room for.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn new(bytes: usize) -> Self {
        Self(bytes)
    }

    /// Takes `bytes`, if there are so many left.
    pub(super) fn spend(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).inspect(|left| self.0 = *left).is_some()
    }
}

pub(super) struct Column {
    name: String,
    data_type: DataType,
    present: Option<Runs<Booleans>>,
    values: Values,
}

enum Values {
    /// A union, which is read only to tell where its parents are null.
    Nothing,
    Boolean(Runs<Booleans>),
    TinyInt(Runs<TinyInts>),
    Int(Runs<Integers>),
    Long(Runs<Integers>),
    Float(ByteStream),
    Double(ByteStream),
    Decimal {
        digits: ByteStream,
        scales: Runs<Integers>,
        scale: i8,
    },
    Timestamp {
        seconds: Runs<Integers>,
        nanos: Runs<Integers>,
        clock: Clock,
        unit: TimeUnit,
    },
    Strings(Strings),
    Struct(Vec<Column>),
    /// A list, with one part, or a map, with two.
    Repeated {
        lengths: Runs<Integers>,
        parts: Vec<Column>,
    },
}

impl Column {
    pub(super) fn new(node: &Node, streams: &Streams) -> Result<Self> {
        let present = streams.has(node, Stream::Present).then(|| streams.bytes(node, Stream::Present));
        Ok(Self {
            name: node.name.clone(),
            data_type: node.data_type.clone(),
            present: present.map(|stream| Runs::new(stream, Booleans::default())),
            values: Values::new(node, streams).map_err(|error| error.with_field(&node.name))?,
        })
    }

    /// Whether the next `rows` of all the columns fit the budget. Nothing is allocated for values that do not.
    pub(super) fn all_fit(columns: &mut [Self], rows: usize, slots: usize, budget: &mut Budget) -> Result<bool> {
        for column in columns {
            if !column.fits(rows, slots, budget).map_err(|error| error.with_field(&column.name))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn fits(&mut self, rows: usize, slots: usize, budget: &mut Budget) -> Result<bool> {
        if !budget.spend(rows.saturating_mul(VALUE_BYTES)) {
            return Ok(false);
        }
        let count = match &mut self.present {
            Some(present) => present.peek(slots)?.iter().filter(|present| **present).count(),
            None => slots,
        };
        match &mut self.values {
            Values::Strings(strings) => Ok(budget.spend(strings.size_of_next(count)?)),
            Values::Struct(fields) => Self::all_fit(fields, rows, count, budget),
            Values::Repeated { lengths, parts } => {
                let items = total(lengths.peek(count)?);
                Self::all_fit(parts, items, items, budget)
            }
            _ => Ok(true),
        }
    }

    /// Decodes the next `rows` of each column, which must have been found to [fit](Self::all_fit).
    pub(super) fn read_all<'a>(
        columns: &'a mut [Self],
        rows: usize,
        parent: Option<&NullBuffer>,
    ) -> Result<Vec<(&'a str, ArrayRef)>> {
        let arrays = columns.iter_mut().map(|column| {
            let array = column.read(rows, parent).map_err(|error| error.with_field(&column.name))?;
            Ok((column.name.as_str(), array))
        });
        arrays.collect()
    }

    fn read(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
        let nulls = self.nulls(rows, parent)?;
        let (valid, data_type) = (nulls.as_ref(), &self.data_type);
        let count = rows - valid.map_or(0, NullBuffer::null_count);
        match &mut self.values {
            Values::Nothing => Ok(Arc::new(NullArray::new(rows))),
            Values::Boolean(runs) => {
                Ok(Arc::new(BooleanArray::new(pack(&spread(runs.take(count)?.to_vec(), valid)), nulls)))
            }
            Values::TinyInt(runs) => {
                let values = runs.take(count)?.iter().map(|byte| byte.cast_signed().into()).collect();
                shape::primitive::<Int32Type>(spread(values, valid), data_type, nulls)
            }
            Values::Int(runs) => {
                let longs = runs.take(count)?;
                if let Some(wide) = longs.iter().find(|value| i32::try_from(**value).is_err()) {
                    return Err(Error::corrupt(format_args!("{wide} is not an int")));
                }
                let values = longs.iter().map(|value| *value as i32).collect();
                shape::primitive::<Int32Type>(spread(values, valid), data_type, nulls)
            }
            Values::Long(runs) => {
                shape::primitive::<Int64Type>(spread(runs.take(count)?.to_vec(), valid), data_type, nulls)
            }
            Values::Float(stream) => {
                let values = floats(stream, count, f32::from_le_bytes)?;
                shape::primitive::<Float32Type>(spread(values, valid), data_type, nulls)
            }
            Values::Double(stream) => {
                let values = floats(stream, count, f64::from_le_bytes)?;
                shape::primitive::<Float64Type>(spread(values, valid), data_type, nulls)
            }
            Values::Decimal { digits, scales, scale } => {
                let values = scales.take(count)?.iter().map(|own| rescale(unscaled(digits)?, *own, (*scale).into()));
                shape::primitive::<Decimal128Type>(spread(values.collect::<Result<_>>()?, valid), data_type, nulls)
            }
            Values::Timestamp { seconds, nanos, clock, unit } => {
                let pairs = seconds.take(count)?.iter().zip(nanos.take(count)?);
                let values = pairs.map(|(seconds, nanos)| clock.ticks(*seconds, *nanos, *unit));
                shape::primitive::<Int64Type>(spread(values.collect::<Result<_>>()?, valid), data_type, nulls)
            }
            Values::Strings(strings) => {
                let (lengths, bytes) = strings.read(count)?;
                shape::binary(offsets(spread(lengths, valid)), bytes, nulls)
            }
            Values::Struct(fields) => shape::structure(Self::read_all(fields, rows, valid)?, nulls, rows),
            Values::Repeated { lengths, parts } => {
                let lengths = lengths.take(count)?;
                let items = Self::read_all(parts, total(lengths), None)?;
                let offsets = offsets(spread(lengths.to_vec(), valid));
                match &items[..] {
                    [(_, elements)] => shape::list(offsets, elements.clone(), nulls),
                    [(_, keys), (_, values)] => shape::map(offsets, keys.clone(), values.clone(), nulls),
                    _ => Err(Error::corrupt("it is neither a list nor a map")),
                }
            }
        }
    }

    fn nulls(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<Option<NullBuffer>> {
        let Some(present) = &mut self.present else { return Ok(parent.cloned()) };
        let slots = present.take(rows - parent.map_or(0, NullBuffer::null_count))?;
        let nulls = NullBuffer::new(pack(&spread(slots.to_vec(), parent)));
        Ok((nulls.null_count() > 0).then_some(nulls))
    }
}

impl Values {
    fn new(node: &Node, streams: &Streams) -> Result<Self> {
        let data = || streams.bytes(node, Stream::Data);
        let signed = |kind| streams.integers(node, kind, Sign::Signed);
        let unsigned = |kind| streams.integers(node, kind, Sign::Unsigned);
        let children = || node.children.iter().map(|child| Column::new(child, streams)).collect::<Result<_>>();
        Ok(match (node.kind, &node.data_type) {
            (Kind::Struct, _) => Self::Struct(children()?),
            (Kind::List | Kind::Map, _) => Self::Repeated { lengths: unsigned(Stream::Length)?, parts: children()? },
            (Kind::Byte, _) => Self::TinyInt(Runs::new(data(), TinyInts)),
            (_, DataType::Boolean) => Self::Boolean(Runs::new(data(), Booleans::default())),
            (_, DataType::Int32 | DataType::Date32) => Self::Int(signed(Stream::Data)?),
            (_, DataType::Int64) => Self::Long(signed(Stream::Data)?),
            (_, DataType::Float32) => Self::Float(data()),
            (_, DataType::Float64) => Self::Double(data()),
            (_, DataType::Utf8 | DataType::Binary) => Self::Strings(Strings::new(node, streams)?),
            (_, DataType::Decimal128(_, scale)) => {
                Self::Decimal { digits: data(), scales: signed(Stream::Secondary)?, scale: *scale }
            }
            (kind, DataType::Timestamp(unit, _)) => Self::Timestamp {
                seconds: signed(Stream::Data)?,
                nanos: unsigned(Stream::Secondary)?,
                clock: if kind == Kind::Timestamp { streams.clock()? } else { Clock::UTC },
                unit: *unit,
            },
            _ => Self::Nothing,
        })
    }
}

/// The sum of some lengths. It is more than any budget if one of them is impossible.
pub(super) fn total(lengths: &[i64]) -> usize {
    lengths.iter().fold(0, |sum, length| usize::try_from(*length).unwrap_or(usize::MAX).saturating_add(sum))
}

fn offsets(lengths: Vec<i64>) -> Offsets {
    let mut offsets = Offsets::default();
    lengths.into_iter().for_each(|length| offsets.push(length as usize));
    offsets
}

/// Puts each value in the place of a row that is not null.
fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut rows = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| rows[row] = value);
    rows
}

fn floats<T, const N: usize>(stream: &mut ByteStream, count: usize, decode: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
    let mut bytes = Vec::new();
    stream.read_into(&mut bytes, count * N)?;
    Ok(bytes.as_chunks().0.iter().copied().map(decode).collect())
}

/// Each value has a scale of its own, as writers drop trailing zeros.
#[inline]
fn rescale(unscaled: i128, from: i64, to: i64) -> Result<i128> {
    let factor = || 10i128.checked_pow(from.abs_diff(to).try_into().ok()?);
    let rescaled = match from.cmp(&to) {
        std::cmp::Ordering::Equal => Some(unscaled),
        std::cmp::Ordering::Less => factor().and_then(|factor| unscaled.checked_mul(factor)),
        std::cmp::Ordering::Greater => factor().filter(|factor| unscaled % factor == 0).map(|factor| unscaled / factor),
    };
    rescaled.ok_or_else(|| Error::corrupt(format_args!("{unscaled} at scale {from} does not fit scale {to}")))
}
