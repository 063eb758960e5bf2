//! The actions as methods of a table.

use sastrugi_catalog::Table;
use sastrugi_spec::FormatVersion;

use crate::Upgrade;

mod sealed {
    pub trait Sealed {}

    impl Sealed for sastrugi_catalog::Table {}
}

/// Adds the maintenance actions to [`Table`]. Each method calls the constructor that it links to.
pub trait TableMaintenanceExt: sealed::Sealed {
    /// Moves to a later format version: see [`Upgrade::new`].
    fn upgrade(&self, version: FormatVersion) -> Upgrade;
}

impl TableMaintenanceExt for Table {
    fn upgrade(&self, version: FormatVersion) -> Upgrade {
        Upgrade::new(self, version)
    }
}
