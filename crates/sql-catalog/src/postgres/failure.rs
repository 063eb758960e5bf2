//! PostgreSQL's errors, by what they say of the transaction.

use std::error::Error as _;
use std::time::Duration;

use sastrugi_spec::{Error, ErrorKind};
use tokio_postgres::error::{DbError, SqlState};

use crate::database::unknown;

pub(super) enum Failure {
    /// Another transaction came first, and this one was rolled back.
    Raced(Error),
    /// The connection ended.
    Lost(Error),
    /// A connection from the pool had ended while it was idle.
    Stale(Error),
    Final(Error),
}

impl Failure {
    pub(super) fn timed_out(limit: Duration) -> Self {
        Self::Final(Error::new(ErrorKind::Unavailable, format_args!("PostgreSQL did not answer within {limit:?}")))
    }

    /// Once `COMMIT` is sent, only a lost race proves that nothing was changed.
    pub(super) fn at_commit(self) -> Self {
        match self {
            Self::Raced(_) => self,
            other => Self::Final(unknown(other.into_error())),
        }
    }

    pub(super) fn is_passing(&self) -> bool {
        matches!(self, Self::Raced(_) | Self::Stale(_))
    }

    pub(super) fn into_error(self) -> Error {
        let (Self::Raced(error) | Self::Lost(error) | Self::Stale(error) | Self::Final(error)) = self;
        error
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(answer) => answered(answer),
            None => {
                let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
                let lacks_password = cause.contains("password missing");
                let kind = if lacks_password { ErrorKind::Unauthorized } else { ErrorKind::Unavailable };
                Self::Lost(Error::new(kind, format_args!("{error}{cause}")))
            }
        }
    }
}

fn answered(answer: &DbError) -> Failure {
    const RACES: [SqlState; 5] = [
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::T_R_DEADLOCK_DETECTED,
        // Two renames to one name, or two processes that create the catalog's tables at once.
        SqlState::UNIQUE_VIOLATION,
        SqlState::DUPLICATE_TABLE,
        SqlState::DUPLICATE_OBJECT,
    ];
    let state = answer.code();
    let error = |kind| Error::new(kind, format_args!("PostgreSQL answered {}: {}", state.code(), answer.message()));
    match state.code().get(..2) {
        _ if RACES.contains(state) => Failure::Raced(error(ErrorKind::Unavailable)),
        _ if [SqlState::INSUFFICIENT_PRIVILEGE, SqlState::READ_ONLY_SQL_TRANSACTION].contains(state) => {
            Failure::Final(error(ErrorKind::Unauthorized))
        }
        Some("28") => Failure::Final(error(ErrorKind::Unauthorized)),
        // A name or a value that is too long for its column, or holds a NUL.
        Some("22") => Failure::Final(error(ErrorKind::InvalidInput)),
        // Not `NotFound`, which would say that a table is missing.
        Some("3D" | "3F") => Failure::Final(error(ErrorKind::InvalidInput)),
        _ if answer.severity() == "FATAL" || state.code().starts_with("57P") => {
            Failure::Lost(error(ErrorKind::Unavailable))
        }
        _ => Failure::Final(error(ErrorKind::Unavailable)),
    }
}
