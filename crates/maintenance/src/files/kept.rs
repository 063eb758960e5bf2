//! What became of the files that were to go.

use std::collections::BTreeMap;
use std::fmt;

use crate::text::counted;

/// How many files of one reason a report names.
const NAMED_FILES: usize = 5;

/// A file that no snapshot needs, and that stays all the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptFile {
    location: String,
    reason: KeepReason,
    detail: String,
}

/// Why a [`KeptFile`] stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum KeepReason {
    /// It is young enough to belong to a commit that is under way.
    TooYoung,
    /// It lies outside the table's location and the approved roots, or behind a link that leads out of them.
    OutsideRoots,
    /// It may be a file that the table needs, under another spelling of its location.
    MayBeInUse,
    /// It lies in a folder that another table or a view uses.
    OtherTable,
    /// It is hidden, a link, or of no kind that tables have.
    NotATableFile,
    /// Storage refused to delete it.
    DeleteFailed,
}

impl KeptFile {
    /// Where it is.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Why it stays.
    pub fn reason(&self) -> KeepReason {
        self.reason
    }
}

impl fmt::Display for KeptFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, " ({})", self.detail) }
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::TooYoung => "young enough to belong to a commit under way",
            Self::OutsideRoots => "outside the table's location and the approved roots",
            Self::MayBeInUse => "perhaps in use under another spelling",
            Self::OtherTable => "in a folder that another table uses",
            Self::NotATableFile => "not of a kind that tables have",
            Self::DeleteFailed => "storage refused the deletion",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Removal {
    pub(crate) deleted: Vec<String>,
    pub(crate) kept: Vec<KeptFile>,
}

impl Removal {
    pub(crate) fn keep(&mut self, location: impl Into<String>, reason: KeepReason, detail: impl fmt::Display) {
        self.kept.push(KeptFile { location: location.into(), reason, detail: detail.to_string() });
    }

    /// A line for each reason, and for the first few files of each.
    pub(crate) fn write_kept(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.kept.iter().for_each(|file| by_reason.entry(file.reason).or_default().push(file));
        for (reason, files) in by_reason {
            write!(f, "\n  kept {}: {reason}", counted(files.len(), "file"))?;
            files.iter().take(NAMED_FILES).try_for_each(|file| write!(f, "\n    {file}"))?;
            if files.len() > NAMED_FILES {
                write!(f, "\n    and {} more", files.len() - NAMED_FILES)?;
            }
        }
        Ok(())
    }
}
