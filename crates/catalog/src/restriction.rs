//! What a catalog may forbid its tables' writers.

/// A way of writing that the format allows, and that some catalogs, or the engine behind them, do not.
///
/// Writers ask [`Table::ensure_allowed`](crate::Table::ensure_allowed) first, so that a refusal comes before any file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WriteFeature {
    /// Equality delete files.
    EqualityDeletes,
    /// Commits to a branch other than `main`.
    Branches,
    /// Data or delete files in Avro or ORC.
    OtherFileFormats,
    /// Files that lie outside the table's folder.
    OutsideFiles,
    /// Raising the table's format version.
    FormatUpgrade,
}
