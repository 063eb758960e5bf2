//! What a check has found.

use std::collections::BTreeMap;
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_spec::{ErrorKind, Result};

use super::{Depth, FindingKind, Severity};

/// How many of its files a finding names.
const EXAMPLES: usize = 3;

/// The result of a [`Check`](super::Check). `Display` gives the verdict, each finding with its fix, and what was not
/// looked at.
#[derive(Clone, Debug)]
pub struct CheckReport {
    table: String,
    depth: Depth,
    findings: Vec<Finding>,
    unchecked: Vec<String>,
}

/// One way in which a table breaks a rule, however many files do so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    kind: FindingKind,
    message: String,
    files: Files,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Files {
    count: u64,
    /// The first in sorted order, so that a report does not depend on which read ended first.
    examples: Vec<String>,
}

impl CheckReport {
    /// Whether nothing that was looked at stops Snowflake from reading and refreshing the table.
    pub fn is_readable(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity() != Severity::Blocker)
    }

    /// Blockers first, then warnings.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What the check did not look at, each in a few words.
    pub fn unchecked(&self) -> &[String] {
        &self.unchecked
    }

    /// How much of the table was read.
    pub fn depth(&self) -> Depth {
        self.depth
    }
}

impl Finding {
    /// The rule that is broken.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// How much that matters.
    pub fn severity(&self) -> Severity {
        self.kind.severity()
    }

    /// What is wrong, with the column if it concerns one.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn fix(&self) -> &str {
        self.kind.fix()
    }

    /// How many files it holds for. It is 0 for a finding about the table's definition.
    pub fn file_count(&self) -> u64 {
        self.files.count
    }

    /// The locations of the first few of them.
    pub fn example_files(&self) -> &[String] {
        &self.files.examples
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_readable() {
            true => write!(f, "found nothing that stops Snowflake from reading and refreshing {}", self.table)?,
            false => write!(f, "Snowflake cannot read and refresh {}", self.table)?,
        }
        self.findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))?;
        self.unchecked.iter().try_for_each(|what| write!(f, "\nnot checked: {what}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.severity(), self.message)?;
        self.files.examples.iter().try_for_each(|file| write!(f, "\n  in {file}"))?;
        match self.files.count.saturating_sub(self.files.examples.len() as u64) {
            0 => {}
            more => write!(f, "\n  and {more} more")?,
        }
        write!(f, "\n  fix: {}", self.fix())
    }
}

/// Findings as they come in. Those with the same message become one.
#[derive(Default)]
pub(super) struct Findings {
    found: BTreeMap<(FindingKind, String), Files>,
    unchecked: Vec<String>,
}

impl Findings {
    pub(super) fn add(&mut self, kind: FindingKind, message: impl Into<String>) {
        self.found.entry((kind, message.into())).or_default();
    }

    pub(super) fn add_file(&mut self, kind: FindingKind, message: impl Into<String>, file: &str) {
        let files = self.found.entry((kind, message.into())).or_default();
        if !files.examples.iter().any(|known| known == file) {
            files.include(Files { count: 1, examples: vec![file.to_owned()] });
        }
    }

    pub(super) fn skip(&mut self, what: &str) {
        if !self.unchecked.iter().any(|known| known == what) {
            self.unchecked.push(what.to_owned());
        }
    }

    /// Makes a finding of a file that is missing or damaged. Other errors say nothing about the table.
    pub(super) fn unless_damaged<T>(&mut self, file: &str, outcome: Result<T>) -> Result<Option<T>> {
        let message = match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::NotFound => "a file is missing".to_owned(),
            Err(error) if error.kind() == ErrorKind::CorruptFile => {
                format!("a file is damaged: {}", error.to_string().replace(&format!("{file}: "), ""))
            }
            Err(error) => return Err(error.with_file(file)),
        };
        self.add_file(FindingKind::UnreadableFile, message, file);
        Ok(None)
    }

    pub(super) fn has(&self, kind: FindingKind) -> bool {
        self.found.keys().any(|(found, _)| *found == kind)
    }

    pub(super) fn include(&mut self, other: Self) {
        other.found.into_iter().for_each(|(key, files)| self.found.entry(key).or_default().include(files));
        other.unchecked.iter().for_each(|what| self.skip(what));
    }

    pub(super) fn into_report(self, table: &Table, depth: Depth) -> CheckReport {
        let findings = self.found.into_iter().map(|((kind, message), files)| Finding { kind, message, files });
        let mut findings: Vec<_> = findings.collect();
        findings.sort_by_key(Finding::severity);
        CheckReport { table: table.to_string(), depth, findings, unchecked: self.unchecked }
    }
}

impl Files {
    fn include(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.sort();
        self.examples.dedup();
        self.examples.truncate(EXAMPLES);
    }
}
