//! Operations that change rows that are in the table already.
//!
//! Each is an [`Edit`](edit::Edit), which says what becomes of a row, applied in two passes. The first reads only the
//! columns that decide this, and notes the touched positions of each file in a bitmap. The second reads those rows, or
//! for copy-on-write their whole files, and writes what takes their place.

mod assign;
mod change;
mod computed;
mod delete;
mod edit;
mod find;
mod join;
mod merge;
mod overwrite;
mod partitions;
mod replan;
mod rewrite;
mod settings;
mod source;
mod update;

use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::Result;

pub use self::computed::{ChangedRows, Replaced, commit_computed, discard};
pub use self::delete::Delete;
pub use self::merge::{Merge, WhenMatched, WhenNotMatched};
pub use self::overwrite::Overwrite;
pub use self::replan::replanning;
pub(crate) use self::settings::check_row_property;
pub use self::update::Update;
use crate::operation::in_span;

/// [`in_span`], with the span that all changes of rows share.
pub(crate) fn traced<'a>(
    verb: &'static str,
    table: Table,
    work: impl Future<Output = Result<Table>> + Send + 'a,
) -> BoxFuture<'a, Result<Table>> {
    in_span(tracing::info_span!("change_rows", verb, %table), verb, table, work)
}
