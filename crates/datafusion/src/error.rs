//! Carrying errors between Sastrugi and DataFusion.

use std::fmt::Display;

use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, ErrorKind};

use crate::sql::HIDDEN_PREFIX;

/// The same failure as a Sastrugi [`Error`]. One that began in Sastrugi keeps its [kind](ErrorKind).
///
/// ```
/// # #[tokio::main] async fn main() {
/// let failure = sastrugi_datafusion::Session::new().sql("USE nowhere").await.unwrap_err();
/// assert_eq!(sastrugi_datafusion::into_error(failure).kind(), sastrugi::ErrorKind::NotFound);
/// # }
/// ```
pub fn into_error(error: DataFusionError) -> Error {
    if let Some(ours) = our_cause(&error) {
        return ours.clone();
    }
    let (kind, message) = match error.find_root() {
        DataFusionError::SQL(cause, _) => match &**cause {
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                (ErrorKind::InvalidInput, format!("malformed SQL: {text}"))
            }
            other => (ErrorKind::InvalidInput, other.to_string()),
        },
        // DataFusion's own text lists every column, and suggests a setting that a session overrides.
        DataFusionError::SchemaError(cause, _) if let SchemaError::FieldNotFound { field, valid_fields } = &**cause => {
            let names = valid_fields.iter().map(|column| column.name.as_str());
            let hint = name_hint(&field.name, names.filter(|name| !name.starts_with(HIDDEN_PREFIX)));
            (ErrorKind::InvalidInput, format!("there is no column {:?}{hint}", field.flat_name()))
        }
        root @ DataFusionError::NotImplemented(_) => (ErrorKind::Unsupported, root.strip_backtrace()),
        root
        @ (DataFusionError::IoError(_) | DataFusionError::ResourcesExhausted(_) | DataFusionError::External(_)) => {
            (ErrorKind::Unavailable, root.strip_backtrace())
        }
        root => (ErrorKind::InvalidInput, root.message().into_owned()),
    };
    Error::new(kind, message)
}

pub(crate) fn our_cause(error: &DataFusionError) -> Option<&Error> {
    match error.find_root() {
        DataFusionError::External(cause) => cause.downcast_ref(),
        _ => None,
    }
}

/// An error of either library, so that `?` takes both.
#[derive(Debug)]
pub(crate) struct Fault(pub(crate) DataFusionError);

impl Fault {
    /// The error, if it began in Sastrugi and is of this kind.
    pub(crate) fn of_kind(&self, kind: ErrorKind) -> Option<&Error> {
        our_cause(&self.0).filter(|cause| cause.kind() == kind)
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.of_kind(ErrorKind::NotFound).is_some()
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn invalid<T>(message: impl Display) -> Result<T> {
    Err(Error::invalid(message).into())
}

pub(crate) fn unsupported<T>(feature: impl Display) -> Result<T> {
    Err(Error::unsupported(feature).into())
}

/// Refuses the first of some clauses that is there, since ignoring it would give other rows.
pub(crate) fn refuse(clauses: &[(&str, bool)]) -> Result<()> {
    clauses.iter().find(|(_, is_there)| *is_there).map_or(Ok(()), |(clause, _)| unsupported(clause))
}

/// `None` in place of an error of this kind.
pub(crate) fn unless<T>(kind: ErrorKind, outcome: sastrugi_spec::Result<T>) -> sastrugi_spec::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == kind => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl From<Fault> for DataFusionError {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(external(error))
    }
}

impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        Self(error)
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        Self(error.into())
    }
}

impl From<ParserError> for Fault {
    fn from(error: ParserError) -> Self {
        Self(error.into())
    }
}
