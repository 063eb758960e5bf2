//! A type for each kind of id, so that one cannot stand in for another.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $number);

        impl From<$number> for $name {
            fn from(id: $number) -> Self {
                Self(id)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
pub(crate) use id;

id! {
    /// Identifies a column, a nested field or a partition field, whatever it is renamed to.
    FieldId(i32)
}
id! {
    /// Identifies one of a table's schemas.
    SchemaId(i32)
}
id! {
    /// Identifies one of a table's partition specs.
    SpecId(i32)
}
id! {
    /// Identifies one of a table's sort orders. 0 is the unsorted order.
    SortOrderId(i32)
}
id! {
    /// Identifies a snapshot. Ids are random, and say nothing about order.
    SnapshotId(i64)
}

impl FieldId {
    /// The metadata column `_file`.
    pub const FILE: Self = Self(2_147_483_646);
    /// The metadata column `_pos`.
    pub const POS: Self = Self(2_147_483_645);
    /// The metadata column `_spec_id`.
    pub const SPEC_ID: Self = Self(2_147_483_643);
    /// The metadata column `_partition`.
    pub const PARTITION: Self = Self(2_147_483_642);
    /// The `file_path` column of a position delete file.
    pub const DELETE_FILE_PATH: Self = Self(2_147_483_546);
    /// The `pos` column of a position delete file.
    pub const DELETE_POS: Self = Self(2_147_483_545);
    /// The lineage column `_row_id`.
    pub const ROW_ID: Self = Self(2_147_483_540);
    /// The lineage column `_last_updated_sequence_number`.
    pub const LAST_UPDATED_SEQUENCE_NUMBER: Self = Self(2_147_483_539);

    /// Whether the id lies in the range kept for metadata columns, which no table's column may use.
    pub fn is_reserved(self) -> bool {
        self.0 > i32::MAX - 200
    }
}
