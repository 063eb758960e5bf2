//! The actions as methods of a table.

use sastrugi_catalog::Table;
use sastrugi_spec::FormatVersion;
use sastrugi_spec::expr::Filter;

use crate::{Analyze, Clean, Compact, Erase, Expire, RewriteDeletes, RewriteManifests, Upgrade, Verify};

mod sealed {
    pub trait Sealed {}

    impl Sealed for sastrugi_catalog::Table {}
}

/// Adds the maintenance actions to [`Table`]. Each method calls the constructor that it links to.
pub trait TableMaintenanceExt: sealed::Sealed {
    /// Rewrites data files: see [`Compact::new`].
    fn compact(&self) -> Compact;

    /// Merges manifests: see [`RewriteManifests::new`].
    fn rewrite_manifests(&self) -> RewriteManifests;

    /// Merges position delete files: see [`RewriteDeletes::new`].
    fn rewrite_deletes(&self) -> RewriteDeletes;

    /// Removes old snapshots: see [`Expire::new`].
    fn expire(&self) -> Expire;

    /// Deletes orphans: see [`Clean::new`].
    fn clean(&self) -> Clean;

    /// Checks for damage: see [`Verify::new`].
    fn verify(&self) -> Verify;

    /// Records statistics: see [`Analyze::new`].
    fn analyze(&self) -> Analyze;

    /// Removes rows for good: see [`Erase::new`].
    fn erase(&self, filter: impl Into<Filter>) -> Erase;

    /// Moves to a later format version: see [`Upgrade::new`].
    fn upgrade(&self, version: FormatVersion) -> Upgrade;
}

impl TableMaintenanceExt for Table {
    fn compact(&self) -> Compact {
        Compact::new(self)
    }

    fn rewrite_manifests(&self) -> RewriteManifests {
        RewriteManifests::new(self)
    }

    fn rewrite_deletes(&self) -> RewriteDeletes {
        RewriteDeletes::new(self)
    }

    fn expire(&self) -> Expire {
        Expire::new(self)
    }

    fn clean(&self) -> Clean {
        Clean::new(self)
    }

    fn verify(&self) -> Verify {
        Verify::new(self)
    }

    fn analyze(&self) -> Analyze {
        Analyze::new(self)
    }

    fn erase(&self, filter: impl Into<Filter>) -> Erase {
        Erase::new(self, filter)
    }

    fn upgrade(&self, version: FormatVersion) -> Upgrade {
        Upgrade::new(self, version)
    }
}
