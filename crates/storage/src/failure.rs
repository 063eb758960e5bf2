//! The errors of stores and file systems, sorted into kinds that callers act on.

use std::io;
use std::ops::Range;

use sastrugi_spec::{Error, ErrorKind, Result};

pub(crate) fn from_io(error: io::Error) -> Error {
    match io_kind(&error) {
        ErrorKind::NotFound => no_such_file(),
        kind => Error::new(kind, error.to_string()),
    }
}

pub(crate) fn from_store(error: object_store::Error) -> Error {
    use object_store::Error as Store;
    if let Some(ours) = own_cause(&error) {
        return ours;
    }
    let kind = match &error {
        Store::NotFound { .. } => return no_such_file(),
        Store::AlreadyExists { .. } => ErrorKind::AlreadyExists,
        Store::PermissionDenied { .. } | Store::Unauthenticated { .. } => ErrorKind::Unauthorized,
        Store::InvalidPath { .. } | Store::UnknownConfigurationKey { .. } => ErrorKind::InvalidInput,
        Store::NotSupported { .. } | Store::NotImplemented { .. } => ErrorKind::Unsupported,
        _ => io_cause(&error).map_or(ErrorKind::Unavailable, io_kind),
    };
    Error::new(kind, error.to_string())
}

/// The error of ours that has come back out through `object_store`, if that is what this is.
pub(crate) fn own_cause(error: &object_store::Error) -> Option<Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<Error>()).cloned()
}

/// The text of the error at the bottom. Those of an HTTP client above it say little, and hold the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

/// An empty buffer for a length that a file or a store claims, which may be more than there is memory for.
pub(crate) fn buffer_for(length: u64) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    match usize::try_from(length).is_ok_and(|length| buffer.try_reserve_exact(length).is_ok()) {
        true => Ok(buffer),
        false => Err(Error::new(ErrorKind::Unavailable, format!("no memory for a read of {length} bytes"))),
    }
}

pub(crate) fn past_the_end(range: &Range<u64>, size: u64) -> Error {
    let message = format!("bytes {}..{} were asked for, but the file ends at {size}", range.start, range.end);
    Error::new(ErrorKind::CorruptFile, message)
}

pub(crate) fn too_large(size: u64, limit: u64) -> Error {
    Error::new(ErrorKind::CorruptFile, format!("the file has {size} bytes, more than the limit of {limit}"))
}

pub(crate) fn no_such_file() -> Error {
    Error::new(ErrorKind::NotFound, "no such file")
}

fn io_kind(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => ErrorKind::Unauthorized,
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidFilename | io::ErrorKind::IsADirectory => {
            ErrorKind::InvalidInput
        }
        _ => ErrorKind::Unavailable,
    }
}

fn io_cause(error: &object_store::Error) -> Option<&io::Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// An error and all that lies behind it.
fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |cause| cause.source())
}
