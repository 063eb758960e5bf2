//! All that the catalog asks of a database. An implementation of [`Database`] knows nothing of Iceberg.

use std::fmt::Debug;

use async_trait::async_trait;
use sastrugi_spec::{Error, ErrorKind, Result};

/// The columns of one row. The catalog's tables hold only text.
pub(crate) type Row = Vec<Option<String>>;

/// SQL that SQLite and PostgreSQL both accept, with `$1`, `$2`… for the parameters. Names never enter the text.
#[derive(Debug, Clone)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<String>,
}

/// How many rows a statement must return or change for its transaction to go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rows {
    Any,
    Some,
    None,
}

impl Rows {
    pub(crate) fn allows(self, count: usize) -> bool {
        self == Self::Any || (self == Self::Some) == (count > 0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Committed,
    /// The statement at this position met the wrong number of rows, and nothing was changed.
    StoppedAt(usize),
}

#[async_trait]
pub(crate) trait Database: Debug + Send + Sync {
    async fn query(&self, statement: Statement) -> Result<Vec<Row>>;

    /// Runs the statements as one serialisable transaction.
    ///
    /// An error means that nothing was changed, unless its kind is `CommitStateUnknown`.
    async fn transact(&self, steps: Vec<(Statement, Rows)>) -> Result<Outcome>;

    /// The names of a table's columns, or none if there is no such table.
    async fn columns(&self, table: &str) -> Result<Vec<String>>;
}

pub(crate) fn unknown(error: Error) -> Error {
    error.with_kind(ErrorKind::CommitStateUnknown).context("the change may or may not have been applied")
}
