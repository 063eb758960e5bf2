//! The metadata tables and their names.

use std::fmt;
use std::str::FromStr;

use sastrugi_spec::{Error, Result};

macro_rules! metadata_tables {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A view of a table's metadata, for [`Inspect`](crate::Inspect). It parses from and displays as Spark's name
        /// for it, such as `all_data_files`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum MetadataTable {
            $($(#[$doc])* $variant,)*
        }

        impl MetadataTable {
            /// Every one of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Spark's name for it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

metadata_tables! {
    /// Every snapshot that has not expired.
    Snapshots = "snapshots",
    /// When each snapshot became the current one.
    History = "history",
    /// Branches and tags.
    Refs = "refs",
    /// The metadata files, up to the current one.
    MetadataLogEntries = "metadata_log_entries",
    /// A snapshot's manifests.
    Manifests = "manifests",
    /// The entries of those manifests, deleted ones too.
    Entries = "entries",
    /// The totals of each partition of a snapshot, before deletes are applied.
    Partitions = "partitions",
    /// Every live file of a snapshot. `content` is 0 for data, 1 for position deletes and 2 for equality deletes.
    Files = "files",
    /// A snapshot's data files.
    DataFiles = "data_files",
    /// A snapshot's delete files and deletion vectors.
    DeleteFiles = "delete_files",
    /// Each position in a snapshot's position delete files and deletion vectors.
    PositionDeletes = "position_deletes",
    /// The manifests of every snapshot, once for each snapshot that has them.
    AllManifests = "all_manifests",
    /// The entries of every manifest.
    AllEntries = "all_entries",
    /// The files of every snapshot, once for each manifest that lists them.
    AllFiles = "all_files",
    /// The data files among those.
    AllDataFiles = "all_data_files",
    /// The delete files among those.
    AllDeleteFiles = "all_delete_files",
}

impl MetadataTable {
    pub(super) fn is_of_one_snapshot(self) -> bool {
        !matches!(self, Self::Snapshots | Self::History | Self::Refs | Self::MetadataLogEntries)
            && !self.name().starts_with("all_")
    }
}

impl fmt::Display for MetadataTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes any case, `-` for `_`, and `metadata_log` for `metadata_log_entries`.
impl FromStr for MetadataTable {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        let found = Self::ALL.iter().copied().find(|kind| kind.name() == name);
        found.or((name == "metadata_log").then_some(Self::MetadataLogEntries)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            Error::invalid(format_args!("there is no metadata table {text:?}")).with_hint(names.join(", "))
        })
    }
}
