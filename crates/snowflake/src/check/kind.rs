//! The rules, with the weight and the cure of each.

use std::fmt;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Snowflake fails to read or refresh the table, or gets wrong rows from it.
    Blocker,
    /// It matters only to some uses, or only one source reports it.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Blocker => "blocker",
            Self::Warning => "warning",
        })
    }
}

/// The rule that a finding is about. Unless it says otherwise, a rule needs only
/// [`Depth::Metadata`](super::Depth::Metadata), and its finding is a [`Severity::Blocker`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// The table, a manifest or a file is encrypted.
    Encrypted,
    /// The snapshot has equality delete files.
    EqualityDeletes,
    /// A data or delete file is in Avro or ORC.
    NotParquet,
    /// The table has format 3, and its current snapshot lacks `first-row-id` or `added-rows`.
    MissingRowLineage,
    /// The table has format 3, and position delete files.
    PositionDeletesInV3,
    /// The table has format 1 or 2, and a snapshot or deletion vectors of format 3.
    Downgraded,
    /// A field's id is below 1.
    FieldIdZero,
    /// A column is `unknown`, a `fixed` of over 64 MiB, has over 1,000 fields, or has a name of over 255 characters.
    UnsupportedColumn,
    /// A partition spec that is in use, or the sort order, has a transform that is unknown or takes several columns.
    UnsupportedTransform,
    /// The snapshot lists a file twice.
    DuplicateFile,
    /// A manifest's header lacks `schema`, `partition-spec`, `partition-spec-id` or `format-version`.
    IncompleteManifestHeader,
    /// A manifest calls an entry added that it has only carried over from an earlier snapshot.
    CarriedEntryMarkedAdded,
    /// An Azure location lacks the form `container@account`.
    AzureLocationWithoutAccount,
    /// A file is not under the [volume's URL](super::Check::volume_url).
    OutsideVolume,
    /// A file is missing or damaged. Data and delete files are opened from `Depth::Footers` on.
    UnreadableFile,
    /// A Parquet column is an unsigned integer. Needs `Depth::Footers`.
    UnsignedInteger,
    /// A Parquet list does not have three levels, with `element` as the last. Needs `Depth::Footers`.
    LegacyList,
    /// Statistics contradict a file. Its size and row count need `Depth::Footers`; bounds and null counts, `Depth::Data`.
    WrongStatistics,
    /// A string is not UTF-8. Needs `Depth::Data`.
    InvalidUtf8,
    /// A string has over 128 MiB, or a binary value over 64 MiB. Needs `Depth::Data`.
    OversizedValue,
    /// A warning: delete files point at data files that have left the table. Too many break a refresh. Of a delete
    /// file for several data files, only `Depth::Data` finds that some are gone.
    DanglingDeletes,
    /// A warning: no volume was named, and a file is not under the table's location.
    OutsideTableLocation,
    /// A warning: a `uuid` is inside a nested type, or a `geometry` has another reference system than longitude and latitude.
    DoubtfulType,
    /// A warning: a struct has a required field.
    RequiredStructField,
    /// A warning: a file's `geometry` column lacks the counts or bounds that Snowflake's predicates need.
    GeometryWithoutMetrics,
    /// A warning: an empty table of format 1 or 2 lacks `"current-snapshot-id": -1`.
    EmptyWithoutSnapshotId,
    /// A warning: appended rows bring their own `_row_id`, or compacted rows have lost theirs, which misleads streams.
    /// Needs `Depth::Footers`.
    UnstableRowIds,
}

impl FindingKind {
    pub(super) fn severity(self) -> Severity {
        match self {
            Self::DanglingDeletes
            | Self::OutsideTableLocation
            | Self::DoubtfulType
            | Self::RequiredStructField
            | Self::GeometryWithoutMetrics
            | Self::EmptyWithoutSnapshotId
            | Self::UnstableRowIds => Severity::Warning,
            _ => Severity::Blocker,
        }
    }

    pub(super) fn fix(self) -> &'static str {
        match self {
            Self::Encrypted => "copy the rows into a table without encryption keys, and encrypt in the storage instead",
            Self::EqualityDeletes => {
                "rewrite the data files with the deletes applied, as Spark's rewrite_data_files does, and have the \
                 writer use `merge` instead of upserts by equality"
            }
            Self::NotParquet => {
                "set write.format.default and write.delete.format.default to parquet, and rewrite the files"
            }
            Self::MissingRowLineage | Self::PositionDeletesInV3 => "run `sastrugi upgrade TABLE --to 3`",
            Self::Downgraded => "go back to format 3 with `sastrugi upgrade TABLE --to 3`",
            Self::FieldIdZero => "copy the rows into a new table, whose ids start at 1",
            Self::UnsupportedColumn => "drop, rename or replace the column with `sastrugi alter`",
            Self::UnsupportedTransform => {
                "choose another with `sastrugi alter`, and rewrite the files that were partitioned by it"
            }
            Self::DuplicateFile => "remove the file from the table, and add it once",
            Self::IncompleteManifestHeader | Self::CarriedEntryMarkedAdded => {
                "rewrite the manifests, as Spark's rewrite_manifests does, and update the program that wrote them"
            }
            Self::AzureLocationWithoutAccount => {
                "write the table under abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/, and rewrite these files"
            }
            Self::OutsideVolume => "use a volume whose base URL covers these files, or rewrite them under it",
            Self::OutsideTableLocation => "make sure that the volume's base URL, or the vended credentials, cover them",
            Self::UnreadableFile => "restore the file, or roll back to a snapshot without it",
            Self::UnsignedInteger | Self::LegacyList | Self::WrongStatistics | Self::GeometryWithoutMetrics => {
                "rewrite the files: `sastrugi scan TABLE --output rows.parquet`, then `sastrugi overwrite TABLE rows.parquet`"
            }
            Self::InvalidUtf8 => {
                "write the files again from their source, with the text converted or as a binary column"
            }
            Self::OversizedValue => "delete or shorten those values, and rewrite the files",
            Self::DanglingDeletes => {
                "remove them with Spark's rewrite_position_delete_files, or with `sastrugi upgrade TABLE --to 3` if \
                 they are position delete files"
            }
            Self::DoubtfulType => "compare a few of the column's values in Snowflake",
            Self::RequiredStructField => "if Snowflake refuses it, run `sastrugi alter TABLE make-optional COLUMN`",
            Self::EmptyWithoutSnapshotId => "if Snowflake refuses the table, commit anything to it with Sastrugi",
            Self::UnstableRowIds => "recreate the streams on the table, and use a writer that keeps row lineage",
        }
    }
}
