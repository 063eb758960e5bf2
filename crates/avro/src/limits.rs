//! Bounds on what a file may ask of its reader.

/// How many records or array items a block may have beyond one per byte.
///
/// Only values of no width (nulls, empty records) can outnumber their bytes, and a corrupt count of them would
/// otherwise keep a reader busy for ever.
pub(crate) const MAX_EMPTY_VALUES: usize = 1 << 20;

/// Bounds on what a file may ask of its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(crate) block_size: usize,
    pub(crate) total_size: u64,
    pub(crate) depth: usize,
    pub(crate) schema_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { block_size: 512 << 20, total_size: u64::MAX, depth: 128, schema_size: 1 << 20 }
    }
}

impl Limits {
    /// The most bytes that one block may decompress to. The default is 512 MiB.
    #[must_use]
    pub fn with_block_size(self, bytes: usize) -> Self {
        Self { block_size: bytes, ..self }
    }

    /// The most bytes that all the blocks of one reader may decompress to. By default there is no limit.
    #[must_use]
    pub fn with_total_size(self, bytes: u64) -> Self {
        Self { total_size: bytes, ..self }
    }

    /// How deeply records, arrays, maps and unions may nest. The default is 128.
    #[must_use]
    pub fn with_depth(self, levels: usize) -> Self {
        Self { depth: levels, ..self }
    }

    /// The most types that a schema may hold, with a named type counted in full at each use. The default is 2²⁰.
    #[must_use]
    pub fn with_schema_size(self, types: usize) -> Self {
        Self { schema_size: types, ..self }
    }
}
