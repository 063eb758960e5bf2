//! What is wrong with a table.

use std::fmt;

use sastrugi_spec::{Error, ErrorKind, Result};

/// One thing that [`Verify`](crate::Verify) found wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    kind: FindingKind,
    file: String,
    message: String,
}

/// What a [`Finding`] is about. It displays in a word or two, such as `file-size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FindingKind {
    /// A file that the table names is not there.
    MissingFile,
    /// A file is not of its stated size.
    FileSize,
    /// A file cannot be decoded.
    Unreadable,
    /// The metadata names a schema, spec, column or snapshot that it lacks, or has an id twice.
    Metadata,
    /// A count of entries or rows is not what the manifest or the file has.
    Count,
    /// A snapshot's summary disagrees with its manifests.
    Summary,
    /// Sequence numbers are out of order.
    SequenceNumber,
    /// Row ids are missing, overlap, or were never given out.
    RowId,
    /// A snapshot has a file or a manifest twice.
    Duplicate,
    /// A deletion vector or a position delete does not fit its data file or its entry.
    Deletes,
    /// Bounds or counts of a column are not true of the data.
    Metrics,
    /// A partition value or a summary of them is not true of the data.
    Partition,
}

impl Finding {
    /// What it is about.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// The file that is at fault, or that says something untrue.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// What is wrong with it.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.kind, self.file, self.message)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MissingFile => "missing-file",
            Self::FileSize => "file-size",
            Self::Unreadable => "unreadable",
            Self::Metadata => "metadata",
            Self::Count => "count",
            Self::Summary => "summary",
            Self::SequenceNumber => "sequence-number",
            Self::RowId => "row-id",
            Self::Duplicate => "duplicate",
            Self::Deletes => "deletes",
            Self::Metrics => "metrics",
            Self::Partition => "partition",
        })
    }
}

#[derive(Default)]
pub(super) struct Findings(pub(super) Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, kind: FindingKind, file: &str, message: impl fmt::Display) {
        self.0.push(Finding { kind, file: file.to_owned(), message: message.to_string() });
    }

    /// Notes it if a stated number is known, and is not the true one.
    pub(super) fn compare(
        &mut self,
        kind: FindingKind,
        file: &str,
        what: impl fmt::Display,
        stated: Option<u64>,
        found: u64,
    ) {
        if let Some(stated) = stated.filter(|stated| *stated != found) {
            self.add(kind, file, format_args!("{what} is stated as {stated}, and is {found}"));
        }
    }

    /// Notes a failure that is the file's fault. One of storage, or of this library, stays an error.
    pub(super) fn unless_failed<T>(&mut self, file: &str, outcome: Result<T>) -> Result<Option<T>> {
        let Err(error) = outcome else { return outcome.map(Some) };
        let file = error.file().unwrap_or(file);
        match error.kind() {
            ErrorKind::NotFound => self.add(FindingKind::MissingFile, file, "it does not exist"),
            ErrorKind::CorruptFile | ErrorKind::InvalidInput => {
                self.add(FindingKind::Unreadable, file, cause(&error, file))
            }
            _ => return Err(error),
        }
        Ok(None)
    }
}

fn cause(error: &Error, file: &str) -> String {
    let text = error.to_string();
    text.split_once(&format!("{file}: ")).map_or(text.clone(), |(_, cause)| cause.to_owned())
}
