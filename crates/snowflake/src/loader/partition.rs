//! The rows that a load replaces, or that a read gives.

use sastrugi_spec::expr::{Expr, col};
use sastrugi_spec::{ColumnPath, Result, Value};

use crate::dialect::Identifier;

/// A set of a table's rows, by the values in one or more columns.
///
/// A value takes its column's type, so text serves for dates and times. A timestamp without an offset is in UTC.
///
/// ```
/// use sastrugi_snowflake::loader::Partition;
///
/// let day = Partition::range("placed_at", "2024-01-31", "2024-02-01");
/// assert_ne!(day.clone().and(Partition::equal("region", "north")), day);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Partition(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Range(Value, Value),
    Equal(Value),
    Null,
}

impl Partition {
    /// The rows from `start` up to but not including `end`: the form for time.
    pub fn range(column: impl Into<String>, start: impl Into<Value>, end: impl Into<Value>) -> Self {
        Self(vec![(column.into(), Test::Range(start.into(), end.into()))])
    }

    /// The rows that have this value.
    pub fn equal(column: impl Into<String>, value: impl Into<Value>) -> Self {
        Self(vec![(column.into(), Test::Equal(value.into()))])
    }

    /// The rows that have NULL.
    pub fn null(column: impl Into<String>) -> Self {
        Self(vec![(column.into(), Test::Null)])
    }

    /// The rows that are in both, for a table that is partitioned by several columns.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// `resolve` gives the table's name for a column.
    pub(super) fn to_expr(&self, resolve: impl Fn(&str) -> Result<Identifier>) -> Result<Expr> {
        let tests = self.0.iter().map(|(name, test)| {
            let column = col(ColumnPath::new([resolve(name)?.as_str()]));
            Ok(match test.clone() {
                Test::Range(start, end) => column.gt_eq(start).and(column.lt(end)),
                Test::Equal(value) => column.eq(value),
                Test::Null => column.is_null(),
            })
        });
        Ok(Expr::all(tests.collect::<Result<Vec<_>>>()?))
    }
}

/// The old rows that a load takes away.
#[derive(Clone, Debug)]
pub(super) enum Scope {
    Nothing,
    Partitions(Vec<Partition>),
    Everything,
}
