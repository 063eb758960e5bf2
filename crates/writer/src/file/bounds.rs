//! Lower and upper bounds: read from a column chunk, cut to length, and merged.

use std::cmp::Ordering;

use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::geospatial::bounding_box::BoundingBox;
use sastrugi_spec::internal::{Scalar, decimal_from_bytes};
use sastrugi_spec::{Type, Value};

/// The longest bound in a footer, in characters or bytes. Huge ones make files that some readers cannot open.
pub(super) const FOOTER_BOUND_LENGTH: usize = 64;

/// What is known of the values of a column, leaving out nulls and NaNs.
#[derive(Debug)]
pub(super) enum Bounds {
    NoValues,
    /// There is no upper bound if none is short enough.
    Range(Value, Option<Value>),
    /// The range of x, y, z and m.
    Box(Box<[Option<(f64, f64)>; 4]>),
    Unknown,
}

impl Bounds {
    /// The bounds of a chunk that has values.
    pub(super) fn of_chunk(chunk: &ColumnChunkMetaData, ty: &Type, length: usize) -> Self {
        let bounds = match ty {
            Type::Geometry { .. } => chunk.geo_statistics().and_then(|geo| geo.bounding_box()).map(Self::of_box),
            _ if ty.is_ordered() => chunk.statistics().and_then(|statistics| Self::of_range(statistics, ty, length)),
            _ => None,
        };
        bounds.unwrap_or(Self::Unknown)
    }

    fn of_range(statistics: &Statistics, ty: &Type, length: usize) -> Option<Self> {
        fn both<'a, T>(
            values: &'a ValueStatistics<T>,
            scalar: impl Fn(&'a T) -> Scalar<'a>,
        ) -> Option<[Scalar<'a>; 2]> {
            Some([scalar(values.min_opt()?), scalar(values.max_opt()?)])
        }
        let bytes = || Some([statistics.min_bytes_opt()?, statistics.max_bytes_opt()?]);
        let [min, max] = match (statistics, ty) {
            (Statistics::Boolean(values), _) => both(values, |value| Scalar::Integer((*value).into()))?,
            (Statistics::Int32(values), _) => both(values, |value| Scalar::Integer((*value).into()))?,
            (Statistics::Int64(values), _) => both(values, |value| Scalar::Integer((*value).into()))?,
            (Statistics::Float(values), _) => both(values, |value| Scalar::Float((*value).into()))?,
            (Statistics::Double(values), _) => both(values, |value| Scalar::Float(*value))?,
            (_, Type::Decimal { .. }) => {
                let [min, max] = bytes()?.map(decimal_from_bytes);
                [min?, max?].map(Scalar::Integer)
            }
            (_, Type::String | Type::Binary) => {
                let [min, max] = bytes()?;
                let upper = cut_upper(max, ty, length).and_then(|upper| Scalar::Bytes(&upper).to_value(ty));
                return Some(Self::Range(Scalar::Bytes(cut_lower(min, ty, length)).to_value(ty)?, upper));
            }
            _ => bytes()?.map(Scalar::Bytes),
        };
        // In Parquet a bound of zero stands for both zeros. In Iceberg -0.0 comes before 0.0.
        let signed = |bound, zero| if matches!(bound, Scalar::Float(0.0)) { Scalar::Float(zero) } else { bound };
        Some(Self::Range(signed(min, -0.0).to_value(ty)?, signed(max, 0.0).to_value(ty)))
    }

    fn of_box(found: &BoundingBox) -> Self {
        Self::Box(Box::new([
            Some((found.get_xmin(), found.get_xmax())),
            Some((found.get_ymin(), found.get_ymax())),
            found.get_zmin().zip(found.get_zmax()),
            found.get_mmin().zip(found.get_mmax()),
        ]))
    }

    pub(super) fn merge(&mut self, other: Self) {
        let pick = |a: Value, b: Value, wanted| if a.compare(&b) == Some(wanted) { a } else { b };
        *self = match (std::mem::replace(self, Self::Unknown), other) {
            (Self::NoValues, bounds) | (bounds, Self::NoValues) => bounds,
            (Self::Range(lower, upper), Self::Range(other_lower, other_upper)) => Self::Range(
                pick(lower, other_lower, Ordering::Less),
                upper.zip(other_upper).map(|(a, b)| pick(a, b, Ordering::Greater)),
            ),
            (Self::Box(mut ranges), Self::Box(others)) => {
                for (range, other) in ranges.iter_mut().zip(*others) {
                    *range = range.iter().copied().chain(other).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
                }
                Self::Box(ranges)
            }
            _ => Self::Unknown,
        };
    }

    /// The lower and the upper bound as manifests store them.
    pub(super) fn to_bytes(&self) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
        match self {
            Self::NoValues | Self::Unknown => (None, None),
            Self::Range(lower, upper) => (lower.to_bytes().ok(), upper.as_ref().and_then(|it| it.to_bytes().ok())),
            Self::Box(ranges) => {
                // Missing dimensions at the end are left out, and a missing z before an m is NaN.
                let dimensions = ranges.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
                let corner = |end: fn((f64, f64)) -> f64| {
                    ranges.iter().take(dimensions).flat_map(|range| range.map_or(f64::NAN, end).to_le_bytes()).collect()
                };
                (Some(corner(|range| range.0)), Some(corner(|range| range.1)))
            }
        }
    }
}

/// Statistics that are short enough for a footer, if these are not.
pub(super) fn shortened_for_footer(statistics: &Statistics, ty: &Type) -> Option<Statistics> {
    let (min, max) = (statistics.min_bytes_opt()?, statistics.max_bytes_opt()?);
    if min.len().max(max.len()) <= FOOTER_BOUND_LENGTH {
        return None;
    }
    let nulls = statistics.null_count_opt();
    if matches!(statistics, Statistics::FixedLenByteArray(_)) {
        return Some(Statistics::fixed_len_byte_array(None, None, None, nulls, false));
    }
    let Some(upper) = cut_upper(max, ty, FOOTER_BOUND_LENGTH) else {
        return Some(Statistics::byte_array(None, None, None, nulls, false));
    };
    let lower = cut_lower(min, ty, FOOTER_BOUND_LENGTH);
    let (lower_is_exact, upper_is_exact) = (lower == min, upper == max);
    let values = ValueStatistics::new(Some(lower.to_vec().into()), Some(upper.into()), None, nulls, false);
    Some(Statistics::ByteArray(values.with_min_is_exact(lower_is_exact).with_max_is_exact(upper_is_exact)))
}

/// The first `length` characters of a string, or bytes of anything else.
pub(super) fn cut_lower<'a>(value: &'a [u8], ty: &Type, length: usize) -> &'a [u8] {
    let starts_unit = |byte: u8| *ty != Type::String || byte & 0xC0 != 0x80;
    let end = value.iter().enumerate().filter(|(_, byte)| starts_unit(**byte)).nth(length);
    end.and_then(|(end, _)| value.get(..end)).unwrap_or(value)
}

/// The least value of at most `length` units that is not below `value`, if there is one.
pub(super) fn cut_upper(value: &[u8], ty: &Type, length: usize) -> Option<Vec<u8>> {
    let prefix = cut_lower(value, ty, length);
    if prefix.len() == value.len() {
        return Some(value.to_vec());
    }
    if *ty == Type::String {
        let mut text = str::from_utf8(prefix).ok()?.to_owned();
        // A range of characters skips the surrogates.
        let next = std::iter::from_fn(|| text.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
        text.push(next);
        return Some(text.into_bytes());
    }
    let mut bytes = prefix.to_vec();
    let next = std::iter::from_fn(|| bytes.pop()).find_map(|last| last.checked_add(1))?;
    bytes.push(next);
    Some(bytes)
}
