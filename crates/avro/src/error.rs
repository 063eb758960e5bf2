//! What can go wrong.

use std::fmt;

/// The result of reading or writing Avro.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure that a caller can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes end inside the header, a block or a value.
    Truncated,
    /// The bytes are not what the format or their schema says.
    Corrupt,
    /// Valid Avro that Iceberg has no use for, such as a recursive type or the `bzip2` codec.
    Unsupported,
    /// The file asks for more than its [`Limits`](crate::Limits) allow.
    LimitExceeded,
}

/// A failure to read or write Avro.
#[derive(Debug)]
pub struct Error(
    // Boxed so that the decoder's results fit in registers.
    Box<(ErrorKind, String)>,
);

impl Error {
    /// An error of the given kind, for decoders built on this crate.
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// An error of the kind [`ErrorKind::Corrupt`].
    #[cold]
    #[inline(never)]
    pub fn corrupt(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// Puts the place where it happened before the message.
    #[cold]
    #[inline(never)]
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{place}: {self}"))
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}
