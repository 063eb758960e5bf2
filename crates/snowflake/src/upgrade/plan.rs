//! What a dry run of the upgrade finds.

use std::fmt;

use crate::dialect::ObjectName;

/// Whether a table can be upgraded, and what would follow. It displays as a report for people.
#[derive(Clone, Debug)]
pub struct UpgradePlan {
    pub(super) table: ObjectName,
    pub(super) version: u8,
    pub(super) is_managed: bool,
    pub(super) blockers: Vec<Blocker>,
    pub(super) consequences: Vec<Consequence>,
    pub(super) unchecked: Vec<String>,
}

impl UpgradePlan {
    /// The table, with its database and schema.
    pub fn table(&self) -> &ObjectName {
        &self.table
    }

    /// The table's format version. From 3 on there is nothing to do.
    pub fn format_version(&self) -> u8 {
        self.version
    }

    /// Whether Snowflake is the table's catalog. Only such a table can be cloned, and so rehearsed on or restored.
    pub fn is_managed(&self) -> bool {
        self.is_managed
    }

    /// All that must be cured first.
    pub fn blockers(&self) -> &[Blocker] {
        &self.blockers
    }

    /// What the upgrade will bring about.
    pub fn consequences(&self) -> &[Consequence] {
        &self.consequences
    }

    /// What could not be looked at, and why. Snowflake itself still refuses a table that it cannot upgrade.
    pub fn unchecked(&self) -> &[String] {
        &self.unchecked
    }

    pub(super) fn block(&mut self, kind: BlockerKind, message: impl fmt::Display, fix: impl fmt::Display) {
        self.blockers.push(Blocker { kind, message: message.to_string(), fix: fix.to_string() });
    }

    pub(super) fn note(&mut self, kind: ConsequenceKind, message: impl fmt::Display) {
        self.consequences.push(Consequence { kind, message: message.to_string() });
    }
}

impl fmt::Display for UpgradePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.version, self.blockers.len()) {
            (3.., _) => "there is nothing to do",
            (_, 0) => "nothing was found in the way of an upgrade",
            _ => "it cannot be upgraded yet",
        };
        write!(f, "{} is of format version {}, and {verdict}", self.table, self.version)?;
        self.blockers.iter().try_for_each(|it| write!(f, "\nblocker: {}\n  fix: {}", it.message, it.fix))?;
        self.consequences.iter().try_for_each(|it| write!(f, "\nconsequence: {}", it.message))?;
        self.unchecked.iter().try_for_each(|it| write!(f, "\nnot checked: {it}"))
    }
}

/// A reason why Snowflake will not upgrade a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    kind: BlockerKind,
    message: String,
    fix: String,
}

impl Blocker {
    /// Which reason it is.
    pub fn kind(&self) -> BlockerKind {
        self.kind
    }

    /// What was found.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn fix(&self) -> &str {
        &self.fix
    }
}

/// The kinds of [`Blocker`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockerKind {
    /// The table is of format version 1.
    OldVersion,
    /// Its catalog is AWS Glue, reached natively, or bare object storage.
    CatalogSource,
    /// It is made from Delta files.
    DeltaDirect,
    /// It is made from bare Parquet files.
    ParquetDirect,
    /// It has position delete files.
    PositionDeletes,
    /// Snowflake may not write to its external volume.
    ReadOnlyVolume,
    /// It is externally managed, and a column's default is an expression, a sequence or an identity.
    NonLiteralDefault,
}

/// Something that an upgrade brings about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consequence {
    kind: ConsequenceKind,
    message: String,
}

impl Consequence {
    /// What it concerns.
    pub fn kind(&self) -> ConsequenceKind {
        self.kind
    }

    /// What will happen, and what to do about it.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// The kinds of [`Consequence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConsequenceKind {
    /// Other engines must support version 3, and changes wait while the upgrade runs.
    Access,
    /// A stream breaks if it uses `METADATA$ROW_ID`.
    Stream,
    /// A dynamic table refreshes in full, once.
    DynamicTable,
    /// For how long the old version can be restored.
    Retention,
    /// Replicas follow at their next refresh.
    Replication,
    /// A default that other engines will not see.
    ExpressionDefault,
}
