//! Why a column or a value does not fit, on its way up from where it was found.

use std::fmt::Display;

use arrow_array::Array;
use arrow_cast::display::array_value_to_string;
use arrow_schema::ArrowError;
use sastrugi_spec::{Error, ErrorKind};

/// The most characters of a value that an error shows.
const SHOWN_CHARS: usize = 60;

pub(super) type Fit<T> = Result<T, Misfit>;

#[derive(Debug)]
pub(super) struct Misfit {
    reason: String,
    /// The position in the array being looked at, unless the fault is in its type.
    index: Option<usize>,
    /// The column's names, innermost first.
    path: Vec<String>,
}

impl Misfit {
    pub(super) fn of_column(reason: impl Display) -> Self {
        Self { reason: reason.to_string(), index: None, path: Vec::new() }
    }

    pub(super) fn at(index: usize, reason: impl Display) -> Self {
        Self { index: Some(index), ..Self::of_column(reason) }
    }

    /// A misfit whose reason starts with the value itself.
    pub(super) fn of_value(array: &dyn Array, index: usize, reason: impl Display) -> Self {
        let text = array_value_to_string(array, index).unwrap_or_else(|_| "the value".to_owned());
        match text.char_indices().nth(SHOWN_CHARS) {
            Some((end, _)) => Self::at(index, format_args!("{}… {reason}", &text[..end])),
            None => Self::at(index, format_args!("{text} {reason}")),
        }
    }

    pub(super) fn within(mut self, name: &str) -> Self {
        self.path.push(name.to_owned());
        self
    }

    /// Turns the position of an element into that of the list or map that holds it.
    pub(super) fn in_container(mut self, offsets: &[i32]) -> Self {
        let container = |index| offsets.partition_point(|&offset| offset as usize <= index).saturating_sub(1);
        self.index = self.index.map(container);
        self
    }

    pub(super) fn into_corruption(self) -> Error {
        Error::corrupt(self.reason)
    }

    /// Rows are numbered from 1, after the `rows_before` of earlier batches.
    pub(super) fn into_error(mut self, rows_before: u64) -> Error {
        let message = match self.index {
            Some(index) => format!("row {}: {}", rows_before.saturating_add(index as u64 + 1), self.reason),
            None => self.reason,
        };
        self.path.reverse();
        let error = Error::new(ErrorKind::InvalidInput, message);
        if self.path.is_empty() { error } else { error.with_field(self.path.join(".")) }
    }
}

impl From<ArrowError> for Misfit {
    fn from(error: ArrowError) -> Self {
        Self::of_column(error)
    }
}
