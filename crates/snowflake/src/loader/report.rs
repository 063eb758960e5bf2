//! What a load did.

use std::fmt;

use crate::dialect::Loss;

/// What a committed load did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoadReport {
    pub(super) rows_loaded: u64,
    pub(super) rows_deleted: u64,
    pub(super) files: usize,
    pub(super) created_table: bool,
    pub(super) warnings: Vec<Warning>,
}

impl LoadReport {
    /// The rows that were sent, and that Snowflake loaded.
    pub fn rows_loaded(&self) -> u64 {
        self.rows_loaded
    }

    /// The rows that were replaced.
    pub fn rows_deleted(&self) -> u64 {
        self.rows_deleted
    }

    /// How many Parquet files were staged.
    pub fn files_loaded(&self) -> u64 {
        self.files as u64
    }

    /// Whether the table was missing.
    pub fn created_table(&self) -> bool {
        self.created_table
    }

    /// What of the input did not reach the table. Each is also logged.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Something of the input that a load left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The table has no column of this name, and is never altered.
    DroppedColumn(String),
    /// This column's values lost something on the way.
    Lossy(String, Loss),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DroppedColumn(name) => write!(f, "column {name} was dropped, since the table lacks it"),
            Self::Lossy(name, loss) => write!(f, "column {name}: {loss}"),
        }
    }
}
