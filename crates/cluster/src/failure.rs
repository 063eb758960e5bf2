//! Errors between processes. They keep their kind and their message.

use std::error::Error as _;

use datafusion::error::DataFusionError;
use sastrugi_spec::{Error, ErrorKind};
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};
use url::Url;

const KIND_HEADER: &str = "sastrugi-error-kind";
/// The engine carries only text for a task's error, so the rest goes in front of the message.
const TASK_PREFIX: &str = "sastrugi-task-error ";
/// Errors travel in headers, escaped, and many gRPC clients take no more than 8 KiB of those.
const MAX_MESSAGE_BYTES: usize = 2000;

/// No kind but the last has a code that a gRPC client may take as leave to send the request again.
const KINDS: [(ErrorKind, &str, Code); 10] = [
    (ErrorKind::NotFound, "not-found", Code::NotFound),
    (ErrorKind::AlreadyExists, "already-exists", Code::AlreadyExists),
    (ErrorKind::Conflict, "conflict", Code::Aborted),
    (ErrorKind::RetriesExhausted, "retries-exhausted", Code::Aborted),
    (ErrorKind::CommitStateUnknown, "commit-state-unknown", Code::Unknown),
    (ErrorKind::Unauthorized, "unauthorized", Code::Unauthenticated),
    (ErrorKind::InvalidInput, "invalid-input", Code::InvalidArgument),
    (ErrorKind::CorruptFile, "corrupt-file", Code::DataLoss),
    (ErrorKind::Unsupported, "unsupported", Code::Unimplemented),
    (ErrorKind::Unavailable, "unavailable", Code::Unavailable),
];

fn name_and_code(kind: ErrorKind) -> (&'static str, Code) {
    KINDS.iter().find(|(known, ..)| *known == kind).map_or(("unknown", Code::Unknown), |(_, name, code)| (name, *code))
}

fn kind_named(name: &str) -> ErrorKind {
    KINDS.iter().find(|(_, known, _)| *known == name).map_or(ErrorKind::Unavailable, |(kind, ..)| *kind)
}

fn shortened(error: &Error) -> String {
    let mut message = error.to_string();
    if message.len() > MAX_MESSAGE_BYTES {
        // The job is at the start, and the cause at the end.
        let start = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
        let end = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
        message.replace_range(start..end, " … ");
    }
    message
}

pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn to_status(error: Error) -> Status {
    let (name, code) = name_and_code(error.kind());
    let mut status = Status::new(code, shortened(&error));
    status.metadata_mut().insert(KIND_HEADER, MetadataValue::from_static(name));
    status
}

/// The error that one of our servers answered with. Any other status comes from the connection.
pub(crate) fn from_status(status: &Status) -> Option<Error> {
    let name = status.metadata().get(KIND_HEADER)?.to_str().ok()?;
    Some(Error::new(kind_named(name), status.message()))
}

/// The deepest cause says the most, such as "connection refused".
pub(crate) fn cause(status: &Status) -> String {
    let deepest = std::iter::successors(status.source(), |error| (*error).source()).last();
    match (deepest, status.message()) {
        (Some(error), _) => error.to_string(),
        (None, "") => status.code().description().to_owned(),
        (None, message) => message.to_owned(),
    }
}

/// A task's error, with the other worker whose loss caused it.
pub(crate) fn to_task_error(error: &Error, lost: Option<&Url>) -> DataFusionError {
    let (kind, lost) = (name_and_code(error.kind()).0, lost.map_or("-", Url::as_str));
    DataFusionError::Execution(format!("{TASK_PREFIX}{kind} {lost} {}", shortened(error)))
}

pub(crate) fn from_task_error(error: &DataFusionError) -> Option<(Error, Option<Url>)> {
    let DataFusionError::Execution(text) = error.find_root() else { return None };
    let (kind, rest) = text.strip_prefix(TASK_PREFIX)?.split_once(' ')?;
    let (lost, message) = rest.split_once(' ')?;
    Some((Error::new(kind_named(kind), message), lost.parse().ok()))
}
