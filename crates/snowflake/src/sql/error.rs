//! What Snowflake says when it refuses.

use std::fmt;

use sastrugi_spec::{Error, ErrorKind};

/// Snowflake's own account of a failure, which is the source of the [`Error`] that reports it.
///
/// ```
/// use sastrugi_snowflake::sql::SqlError;
/// use sastrugi_spec::Error;
///
/// fn is_syntax_error(error: &Error) -> bool {
///     SqlError::of(error).and_then(SqlError::code) == Some("001003")
/// }
/// assert!(!is_syntax_error(&Error::invalid("not from Snowflake")));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SqlError {
    pub(super) message: String,
    pub(super) code: Option<String>,
    pub(super) sql_state: Option<String>,
    pub(super) query_id: Option<String>,
}

impl SqlError {
    /// The details behind `error`, if it came from Snowflake or concerns a statement that Snowflake had begun.
    pub fn of(error: &Error) -> Option<&Self> {
        std::error::Error::source(error)?.downcast_ref()
    }

    /// The text, without the code.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The code of six digits, such as `002003`.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// The SQL state, such as `42S02`.
    pub fn sql_state(&self) -> Option<&str> {
        self.sql_state.as_deref()
    }

    /// The id by which the query history knows the statement.
    pub fn query_id(&self) -> Option<&str> {
        self.query_id.as_deref()
    }

    pub(super) fn into_error(self, what_failed: &str) -> Error {
        Error::new(self.kind(), what_failed).with_source(self)
    }

    /// The session is gone, or can no longer be renewed.
    pub(crate) fn ends_session(&self) -> bool {
        matches!(self.code(), Some("390104" | "390111" | "390113" | "390114" | "390115"))
    }

    fn kind(&self) -> ErrorKind {
        match (self.code().unwrap_or_default(), self.sql_state().unwrap_or_default()) {
            _ if self.ends_session() => ErrorKind::Unavailable,
            ("002003" | "002043", _) | (_, "42S02") => ErrorKind::NotFound,
            ("002002", _) | (_, "42710") => ErrorKind::AlreadyExists,
            ("003001", _) | (_, "42501" | "28000") => ErrorKind::Unauthorized,
            ("390142", _) => ErrorKind::InvalidInput,
            // Too many requests; an internal error; a statement that was cancelled, timed out or waited for a lock.
            ("390505" | "000603", _) | (_, "57014" | "XX000") => ErrorKind::Unavailable,
            (code, _) if code.starts_with("390") || code.starts_with("394") => ErrorKind::Unauthorized,
            (_, "0A000") => ErrorKind::Unsupported,
            _ => ErrorKind::InvalidInput,
        }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.code, &self.sql_state) {
            (Some(code), _) if self.message.starts_with(code) => {}
            (Some(code), Some(state)) => write!(f, "{code} ({state}): ")?,
            (Some(code), None) => write!(f, "{code}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)?;
        self.query_id.iter().try_for_each(|id| write!(f, " (query {id})"))
    }
}

impl std::error::Error for SqlError {}

/// For a statement that may have run, when `cause` is all that is known.
pub(super) fn unknown_outcome(cause: &Error, query_id: Option<&str>) -> Error {
    let details = SqlError { message: cause.to_string(), query_id: query_id.map(str::to_owned), ..SqlError::default() };
    Error::new(ErrorKind::CommitStateUnknown, "the statement may or may not have run").with_source(details)
}

/// For a reply that breaks the protocol.
pub(super) fn bad_reply(what: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("Snowflake's reply makes no sense: {what}"))
}
