//! Operations that change rows that are in the table already.
//!
//! Each is an [`Edit`](edit::Edit), which says what becomes of a row, applied in two passes. The first reads only the
//! columns that decide this, and notes the touched positions of each file in a bitmap. The second reads those rows, or
//! for copy-on-write their whole files, and writes what takes their place.

mod assign;
mod change;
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

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, Result};
use tracing::Instrument;

pub use self::delete::Delete;
pub use self::merge::{Merge, WhenMatched, WhenNotMatched};
pub use self::overwrite::Overwrite;
pub use self::update::Update;

/// What a caller's closure may fail with.
type AnyError = Box<dyn std::error::Error + Send + Sync>;

fn failure_of(what: &str, error: AnyError) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(other) => Error::invalid(format_args!("{what} failed")).with_source(other),
    }
}

/// Runs an operation in a span, with errors that say what could not be done to which table.
pub(crate) fn traced<'a>(
    verb: &'static str,
    table: Table,
    work: impl Future<Output = Result<Table>> + Send + 'a,
) -> BoxFuture<'a, Result<Table>> {
    let span = tracing::info_span!("change_rows", verb, %table);
    work.map(move |outcome| outcome.map_err(|error| error.with_table(verb, table))).instrument(span).boxed()
}
