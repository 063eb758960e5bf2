//! The statistics of stripes, read in the table's types, and only as far as their writers can be trusted.

use arrow_schema::DataType;
use bytes::Bytes;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{ColumnStatistics, Footer, Metadata, StripeStatistics};
use sastrugi_arrow::internal::{Leaf, nanos_per_unit};
use sastrugi_spec::expr::{BoundExpr, Predicate};
use sastrugi_spec::internal::{ColumnStats, Scalar};
use sastrugi_spec::{Type, Value};

use super::footer::{Tail, is_from_java};
use super::schema::Node;
use crate::read::plain::Plan;

/// The first version of any writer whose stripe statistics are sound, with strings ordered as UTF-8.
const FIRST_SOUND_VERSION: u32 = 1;
/// The first version of the Java writer that gets the bounds of short decimals right.
const FIRST_SOUND_DECIMAL_VERSION: u32 = 7;

/// Bounds are whole milliseconds, and writers round those before 1970 in different ways.
const INSTANT_SLACK_MILLIS: i128 = 2000;
/// Writers also disagree on the zone that the bounds of a timestamp with no zone are in.
const WALL_CLOCK_SLACK_MILLIS: i128 = 86_400_000;

pub(super) struct Statistics {
    stripes: Vec<StripeStatistics>,
    /// The number and the kind of each leaf.
    leaves: Vec<(usize, Kind)>,
    has_sound_decimals: bool,
}

type Bounds<'a> = Option<(Scalar<'a>, Scalar<'a>)>;

impl Statistics {
    /// Statistics only save work, so those that cannot be decoded are done without.
    pub(super) fn new(stored: Bytes, tail: &Tail, footer: &Footer, root: &Node) -> Self {
        let Metadata { stripe_stats } = tail.compression.message(stored, "its statistics").unwrap_or_default();
        let is_sound = tail.writer_version >= FIRST_SOUND_VERSION && stripe_stats.len() == footer.stripes.len();
        let mut leaves = Vec::new();
        root.list_leaves(&mut leaves);
        Self {
            stripes: if is_sound { stripe_stats } else { Vec::new() },
            leaves,
            has_sound_decimals: !is_from_java(footer) || tail.writer_version >= FIRST_SOUND_DECIMAL_VERSION,
        }
    }

    /// What is left of the job's filter for a stripe of `rows` rows.
    pub(super) fn residual(&self, plan: &Plan, stripe: usize, rows: u64) -> BoundExpr {
        plan.job.filter.rewrite(&mut |predicate| {
            let id = predicate.field_id();
            let stats = match (plan.tested.leaf_of(id), plan.tested.constant_of(id)) {
                // Some metadata columns are worked out from the row's position, whatever the file stores.
                _ if id.is_reserved() => None,
                (Some(leaf), _) => self.of_column(leaf, predicate, stripe, rows),
                (_, constant) => constant.map(ColumnStats::constant),
            };
            stats.unwrap_or(ColumnStats::UNKNOWN).residual(predicate)
        })
    }

    fn of_column(&self, leaf: &Leaf, predicate: &Predicate, stripe: usize, rows: u64) -> Option<ColumnStats<'_>> {
        let (number, kind) = *self.leaves.get(leaf.index)?;
        let stats = self.stripes.get(stripe)?.col_stats.get(number)?;
        let nulls = rows.checked_sub(stats.number_of_values?)?;
        // A writer that counted no values and saw no null kept no statistics.
        if stats.has_null == Some(true) && nulls == 0 || stats.has_null != Some(true) && nulls == rows {
            return None;
        }
        // A NaN spoils the bounds, and shows in the sum.
        let doubles = stats.double_statistics.as_ref().filter(|doubles| doubles.sum.is_some_and(f64::is_finite));
        let bounds = match doubles {
            Some(doubles) => doubles.minimum.map(Scalar::Float).zip(doubles.maximum.map(Scalar::Float)),
            None => self.bounds(stats, kind, predicate.ty(), &leaf.target.as_ref()?.1),
        };
        let (lower, upper) = bounds.unzip();
        Some(ColumnStats::from_counts(Some(rows), Some(nulls), doubles.map(|_| 0)).with_bounds(lower, upper))
    }

    fn bounds<'a>(&self, stats: &'a ColumnStatistics, kind: Kind, ty: &Type, wanted: &DataType) -> Bounds<'a> {
        let integers = |lower: i128, upper: i128| Some((Scalar::Integer(lower), Scalar::Integer(upper)));
        match (kind, ty) {
            (Kind::Boolean, _) => {
                let trues = *stats.bucket_statistics.as_ref()?.count.first()?;
                integers((trues == stats.number_of_values?).into(), (trues > 0).into())
            }
            (Kind::Byte | Kind::Short | Kind::Int | Kind::Long, _) => {
                let ints = stats.int_statistics.as_ref()?;
                integers(ints.minimum?.into(), ints.maximum?.into())
            }
            (Kind::Date, Type::Date) => {
                let dates = stats.date_statistics.as_ref()?;
                integers(dates.minimum?.into(), dates.maximum?.into())
            }
            (Kind::String | Kind::Varchar, _) => {
                let strings = stats.string_statistics.as_ref()?;
                // The C++ writer stops comparing at a NUL.
                let bound = |text: &'a Option<String>| {
                    text.as_ref().filter(|text| !text.contains('\0')).map(|text| Scalar::Bytes(text.as_bytes()))
                };
                bound(&strings.minimum).zip(bound(&strings.maximum))
            }
            (Kind::Decimal, Type::Decimal { .. }) if self.has_sound_decimals => {
                let decimals = stats.decimal_statistics.as_ref()?;
                let bound = |text: &Option<String>| match Value::parse(text.as_ref()?, ty) {
                    Ok(Value::Decimal { unscaled, .. }) => Some(unscaled),
                    _ => None,
                };
                integers(bound(&decimals.minimum)?, bound(&decimals.maximum)?)
            }
            (Kind::Timestamp | Kind::TimestampInstant, _) => {
                let times = stats.timestamp_statistics.as_ref()?;
                let slack = if kind == Kind::Timestamp { WALL_CLOCK_SLACK_MILLIS } else { INSTANT_SLACK_MILLIS };
                let ticks = i128::from(1_000_000 / nanos_per_unit(wanted)?);
                integers(
                    (i128::from(times.minimum_utc?) - slack) * ticks,
                    (i128::from(times.maximum_utc?) + slack) * ticks,
                )
            }
            _ => None,
        }
    }
}
