//! The one error type of every Sastrugi crate.

use std::fmt;
use std::sync::Arc;

/// A result whose error is, by default, [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms that a caller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A table, namespace, snapshot or file does not exist.
    NotFound,
    /// What was to be created is there already.
    AlreadyExists,
    /// Another writer changed the table first. Nothing was committed.
    Conflict,
    /// A commit kept losing to other writers until its budget ran out. Nothing was committed.
    RetriesExhausted,
    /// A commit may or may not have been applied, so the files that it names must stay.
    CommitStateUnknown,
    /// Credentials are missing, have expired, or do not allow the request.
    Unauthorized,
    /// An argument or the caller's data is at fault.
    InvalidInput,
    /// A stored file is truncated, damaged or not what the table says it is.
    CorruptFile,
    /// The request or the table needs a feature that is not available.
    Unsupported,
    /// A service or a disk failed. Trying again may help.
    Unavailable,
}

/// A failure: its [`ErrorKind`], and a message that reads from the job down to the cause.
///
/// ```
/// use sastrugi_spec::{Error, ErrorKind};
///
/// let error = Error::corrupt("it ends in the middle of a block").with_file("s3://lake/m0.avro").context("cannot scan");
/// assert_eq!(error.kind(), ErrorKind::CorruptFile);
/// assert_eq!(error.file(), Some("s3://lake/m0.avro"));
/// assert_eq!(error.to_string(), "cannot scan: s3://lake/m0.avro: it ends in the middle of a block");
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    table: Option<String>,
    file: Option<String>,
    field: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, message, table: None, file: None, field: None, source: None }))
    }

    /// An [`ErrorKind::InvalidInput`] error.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// An [`ErrorKind::CorruptFile`] error.
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::CorruptFile, message)
    }

    /// An [`ErrorKind::NotFound`] error.
    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    /// An [`ErrorKind::Unsupported`] error that reads "`feature` is not supported".
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format_args!("{feature} is not supported"))
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Puts advice on the cause or the remedy at the end of the message, in parentheses.
    #[must_use]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.message = format!("{} ({hint})", self.0.message);
        self
    }

    /// Changes the kind, for a layer that knows better whose fault it is.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Records the underlying error, and adds its text to the end of the message.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        self.0.message = format!("{}: {source}", self.0.message);
        self.0.source = Some(source.into());
        self
    }

    /// Records the table, and puts "cannot `verb` `table`" in front. The first table recorded stays.
    #[must_use]
    pub fn with_table(mut self, verb: &str, table: impl fmt::Display) -> Self {
        if self.0.table.is_some() {
            return self;
        }
        self.0.table = Some(table.to_string());
        self.context(format_args!("cannot {verb} {table}"))
    }

    /// Records the file at fault, and names it unless the message already does. The first file recorded stays.
    #[must_use]
    pub fn with_file(mut self, location: impl fmt::Display) -> Self {
        if self.0.file.is_some() {
            return self;
        }
        let location = location.to_string();
        if !self.0.message.contains(&location) {
            self = self.context(&location);
        }
        self.0.file = Some(location);
        self
    }

    /// Records the column at fault, and puts "column `name`" in front. The first column recorded stays.
    #[must_use]
    pub fn with_field(mut self, name: impl fmt::Display) -> Self {
        if self.0.field.is_some() {
            return self;
        }
        self.0.field = Some(name.to_string());
        self.context(format_args!("column {name}"))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name or location of the table concerned, if one is known.
    pub fn table(&self) -> Option<&str> {
        self.0.table.as_deref()
    }

    /// The location of the file at fault, if there is one.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The name of the column at fault, if there is one.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `fn main() -> Result<()>` and `unwrap` print this form, so it stays readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}
