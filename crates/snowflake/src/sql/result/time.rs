//! Times and intervals, from nanoseconds in 128 bits, which hold every year that Snowflake has.

use std::sync::Arc;

use arrow_array::types::{Int16Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, Decimal128Array, Int32Array, Int64Array, StructArray, make_array};
use arrow_schema::{DataType, TimeUnit};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::column::{Kind, Zone, offset_fields};

pub(super) const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;
/// Offsets are sent with a day's minutes added, so that they are never negative.
const OFFSET_BIAS: i32 = 1440;

/// Times or timestamps as the column's type. `offsets` are biased, as they were sent.
pub(super) fn time_array(kind: &Kind, nanos: &Decimal128Array, offsets: Option<Int32Array>) -> Result<ArrayRef> {
    match (kind, offsets) {
        (Kind::Timestamp(unit, Zone::WithOffset), Some(offsets)) => {
            let fields = offset_fields(*unit);
            let instants = retype(&in_unit(nanos, *unit)?, fields[0].data_type())?;
            let minutes = offsets.unary::<_, Int16Type>(|biased| biased.wrapping_sub(OFFSET_BIAS) as i16);
            let columns = vec![instants, Arc::new(minutes)];
            Ok(Arc::new(StructArray::try_new(fields, columns, nanos.nulls().cloned()).map_err(Error::corrupt)?))
        }
        (Kind::Time(unit) | Kind::Timestamp(unit, Zone::None | Zone::Instant), _) => {
            retype(&in_unit(nanos, *unit)?, &kind.data_type())
        }
        _ => Err(Error::corrupt("its offsets are missing")),
    }
}

fn in_unit(nanos: &Decimal128Array, unit: TimeUnit) -> Result<Int64Array> {
    let misfit = |nanos, why| Error::new(ErrorKind::Unsupported, format_args!("the time {nanos} ns after 1970 {why}"));
    nanos.try_unary(|nanos| match unit {
        TimeUnit::Nanosecond => i64::try_from(nanos).map_err(|_| {
            misfit(nanos, "is outside the years 1677 to 2262: cast it to precision 6, or use microsecond_timestamps")
        }),
        _ if nanos % 1000 != 0 => Err(misfit(nanos, "is finer than a microsecond")),
        _ => i64::try_from(nanos / 1000).map_err(|_| misfit(nanos, "is out of range")),
    })
}

/// The same numbers under another type of their width.
pub(super) fn retype(numbers: &dyn Array, ty: &DataType) -> Result<ArrayRef> {
    numbers.to_data().into_builder().data_type(ty.clone()).build().map(make_array).map_err(Error::corrupt)
}

/// Days are split off, since nanoseconds alone would end at 292 years.
pub(super) fn day_time_array(nanos: &Decimal128Array) -> Result<ArrayRef> {
    let split = |nanos: i128| match i32::try_from(nanos / NANOS_PER_DAY) {
        Ok(days) => Ok(IntervalMonthDayNano::new(0, days, (nanos % NANOS_PER_DAY) as i64)),
        Err(_) => Err(Error::corrupt(format_args!("an interval of {nanos} ns is out of range"))),
    };
    Ok(Arc::new(nanos.try_unary::<_, IntervalMonthDayNanoType, _>(split)?))
}
