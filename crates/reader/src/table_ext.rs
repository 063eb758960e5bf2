//! The reads as methods of a table.

use sastrugi_catalog::Table;

use crate::{Changes, Inspect, MetadataTable, Scan};

/// Adds the ways of reading to [`Table`]. Each method calls the constructor that it links to.
pub trait TableScanExt: sealed::Sealed {
    /// Reads rows: see [`Scan::new`].
    fn scan(&self) -> Scan;

    /// Reads what commits did to the rows: see [`Changes::new`].
    fn changes(&self) -> Changes;

    /// Reads a metadata table: see [`Inspect::new`].
    fn inspect(&self, kind: MetadataTable) -> Inspect;
}

impl TableScanExt for Table {
    fn scan(&self) -> Scan {
        Scan::new(self)
    }

    fn changes(&self) -> Changes {
        Changes::new(self)
    }

    fn inspect(&self, kind: MetadataTable) -> Inspect {
        Inspect::new(self, kind)
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for sastrugi_catalog::Table {}
}
