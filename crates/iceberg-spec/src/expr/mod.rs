//! Filters: built or parsed, bound to a schema, and judged against partitions and statistics.
//!
//! ```
//! use sastrugi_spec::expr::{Expr, col};
//! use sastrugi_spec::{Field, PartitionSpec, Schema, Type};
//!
//! let schema = Schema::new([Field::optional(1, "total", Type::Int), Field::optional(2, "day", Type::Date)])?;
//! let built = col("total").gt(100).and(!col("day").lt("2024-02-15")).bind(&schema)?;
//! let typed = "total > 100 AND NOT day < '2024-02-15'".parse::<Expr>()?.bind(&schema)?;
//! assert_eq!(built, typed);
//!
//! let spec = PartitionSpec::parse("year(day)", &schema)?;
//! assert_eq!(built.project_inclusive(&spec).to_string(), "day_year >= 54");
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```
//!
//! # What a filter means
//!
//! One set of rules holds in every layer, from manifests down to rows.
//!
//! - Logic is SQL's. A comparison with null is neither true nor false, so neither `x <> 5` nor `NOT x = 5` keeps a null.
//! - `-0.0` equals `0.0`. NaN equals NaN, and is above every other number, infinity included.
//! - Strings compare by their UTF-8 bytes. Binary values and UUIDs compare as unsigned bytes.
//! - A literal takes its column's type, so `day >= '2024-01-31'` works. A timestamp without an offset is UTC. A literal
//!   that falls outside the type's range, or between two of its values, compares as the number or time that it is.
//!   Only for a `float` or a `double` is it rounded to the nearest value, so that `f = 0.1` finds what was stored as 0.1.
//!
//! # The text form
//!
//! | Form | Examples |
//! |---|---|
//! | Comparison | `a = 1`, `a <> 1`, `a != 1`, `a <= 1`, `1 < a` |
//! | Logic | `AND`, `OR`, `NOT`, parentheses, `TRUE`, `FALSE`, a boolean column alone |
//! | Sets and ranges | `a [NOT] IN (1, 2)`, `a [NOT] BETWEEN 1 AND 2` |
//! | Null and NaN | `a IS [NOT] NULL`, `isnan(a)` |
//! | Prefix | `s [NOT] LIKE 'abc%'`, `s LIKE 'a\_b%' ESCAPE '\'` |
//! | Names | `a.b`, `"Order Id"`; case matters, unless the catalog folds unquoted names |
//! | Literals | `-1.5e3`, `'it''s'`, `X'00ff'`, `DATE '2024-01-31'`, `TIMESTAMP '2024-01-31 10:00'`, `'NaN'`, `NULL` |

pub(crate) mod assign;
mod bind;
mod bound;
mod build;
mod files;
mod parse;
mod project;
mod serial;
pub(crate) mod stats;
mod text;

pub use bound::{BoundExpr, Comparison, Condition, Predicate};
pub use build::{Column, Expr, Filter, Literal, col};
pub use files::FileEvaluator;
