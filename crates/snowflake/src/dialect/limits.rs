//! Snowflake's own limits on names and values.

pub(crate) const MAX_NAME_CHARACTERS: usize = 255;
pub(crate) const MAX_VARCHAR_BYTES: u32 = 128 << 20;
pub(crate) const MAX_BINARY_BYTES: u32 = 64 << 20;
/// The fields of one structured column, at every depth.
#[cfg(any(feature = "check", feature = "horizon"))]
pub(crate) const MAX_SUB_COLUMNS: usize = 1000;

#[cfg(any(feature = "check", feature = "horizon"))]
pub(crate) fn sub_columns(field: &sastrugi_spec::Field) -> usize {
    field.ty().children().iter().map(|child| 1 + sub_columns(child)).sum()
}
