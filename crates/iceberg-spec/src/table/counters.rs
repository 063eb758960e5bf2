//! Counters that a metadata file states too low, so that they would hand out the same number twice.

use super::TableMetadata;

/// The names of the counters that were raised as the file was read.
#[derive(Clone, Debug, Default)]
pub(super) struct Lagging(Vec<&'static str>);

impl Lagging {
    /// The highest of what is in use and what the file states, or `unset` where it states nothing.
    pub(super) fn raise<T: Copy + Ord>(
        &mut self,
        name: &'static str,
        (stated, unset): (Option<T>, T),
        in_use: impl Iterator<Item = T>,
    ) -> T {
        let counter = in_use.fold(stated.unwrap_or(unset), Ord::max);
        self.0.extend(stated.filter(|stated| *stated < counter).map(|_| name));
        counter
    }
}

/// It tells of the file, not of the table.
impl PartialEq for Lagging {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Lagging {}

/// The counters that the file of this version has below what is in use.
pub fn lagging_counters(metadata: &TableMetadata) -> &[&'static str] {
    &metadata.lagging.0
}
