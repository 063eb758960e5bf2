//! What awaiting an operation gives.

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use tracing::{Instrument, Span};

/// Runs an operation in a span, with errors that say what could not be done to which table.
pub(crate) fn in_span<'a>(
    span: Span,
    verb: &'static str,
    table: Table,
    work: impl Future<Output = Result<Table>> + Send + 'a,
) -> BoxFuture<'a, Result<Table>> {
    work.map(move |outcome| outcome.map_err(|error| error.with_table(verb, table))).instrument(span).boxed()
}
