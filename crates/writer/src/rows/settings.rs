//! How an operation on rows is carried out.

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, FormatVersion, Result};

use crate::Isolation;
use crate::data::DEFAULT_MEMORY_BUDGET;
use crate::properties::Properties;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    CopyOnWrite,
    MergeOnRead,
}

/// What the caller has chosen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choices {
    pub(super) isolation: Option<Isolation>,
    pub(super) memory_budget: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) mode: Mode,
    pub(super) isolation: Isolation,
    pub(super) memory_budget: usize,
}

impl Default for Choices {
    fn default() -> Self {
        Self { isolation: None, memory_budget: DEFAULT_MEMORY_BUDGET }
    }
}

impl Choices {
    /// Fills in the rest from the properties that start with `write.{command}`.
    pub(super) fn for_command(self, command: &str, metadata: &TableMetadata) -> Result<Settings> {
        let mode = read_mode(metadata, &format!("write.{command}.mode"))?;
        let level = read_isolation(metadata, &format!("write.{command}.isolation-level"))?;
        Ok(Self { isolation: self.isolation.or(level), ..self }.with_mode(mode))
    }

    pub(super) fn with_mode(self, mode: Mode) -> Settings {
        Settings { mode, isolation: self.isolation.unwrap_or_default(), memory_budget: self.memory_budget }
    }
}

/// Fails if `key` is a property that operations on rows read, and they cannot use its value.
pub(crate) fn check_row_property(metadata: &TableMetadata, key: &str) -> Result<()> {
    match key.split('.').collect::<Vec<_>>()[..] {
        ["write", "delete" | "update" | "merge", "mode"] => read_mode(metadata, key).map(drop),
        ["write", "delete" | "update" | "merge", "isolation-level"] => read_isolation(metadata, key).map(drop),
        ["write", "delete", "granularity"] => Properties::of(metadata).deletes_by_partition().map(drop),
        _ => Ok(()),
    }
}

fn read_mode(metadata: &TableMetadata, key: &str) -> Result<Mode> {
    let mode = Properties::of(metadata).read(key, "copy-on-write or merge-on-read", |text| match text {
        "copy-on-write" => Some(Mode::CopyOnWrite),
        "merge-on-read" => Some(Mode::MergeOnRead),
        _ => None,
    })?;
    if mode == Some(Mode::MergeOnRead) && metadata.format_version() == FormatVersion::V1 {
        return Err(Error::unsupported("merge-on-read in format version 1").context(format_args!("property {key}")));
    }
    Ok(mode.unwrap_or(Mode::CopyOnWrite))
}

fn read_isolation(metadata: &TableMetadata, key: &str) -> Result<Option<Isolation>> {
    Properties::of(metadata).read(key, "serializable or snapshot", |text| text.parse().ok())
}

/// The builder steps of every operation on rows, for a struct with `options: SnapshotOptions` and `choices: Choices`.
macro_rules! row_steps {
    () => {
        $crate::snapshot::snapshot_steps!();

        /// Sets which concurrent commits are conflicts, whatever the table's properties say.
        pub fn isolation(mut self, isolation: $crate::Isolation) -> Self {
            self.choices.isolation = Some(isolation);
            self
        }

        /// Sets the [memory budget](crate::DataWriter::memory_budget) for writing new files.
        pub fn memory_budget(mut self, bytes: usize) -> Self {
            self.choices.memory_budget = bytes;
            self
        }
    };
}
pub(super) use row_steps;
