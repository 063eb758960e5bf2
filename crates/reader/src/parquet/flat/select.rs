//! Dropping the unwanted from a list of values, and making room in it for nulls.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

/// Whether the set bits come in runs that are long enough to be copied whole.
pub(super) fn is_dense(mask: &BooleanBuffer) -> bool {
    mask.count_set_bits() > mask.len() - mask.len() / 8
}

/// Keeps the items whose bit is set. There is a bit for each.
pub(super) fn retain<T: Copy>(items: &mut Vec<T>, mask: Option<&BooleanBuffer>) {
    let Some(mask) = mask else { return };
    let mut kept = 0;
    if is_dense(mask) {
        for (start, end) in mask.set_slices() {
            items.copy_within(start..end, kept);
            kept += end - start;
        }
    } else {
        for index in mask.set_indices() {
            items[kept] = items[index];
            kept += 1;
        }
    }
    items.truncate(kept);
}

/// Those of `bits` where `mask` is set.
pub(super) fn bits_where(bits: &BooleanBuffer, mask: &BooleanBuffer) -> BooleanBuffer {
    let mut kept = BooleanBufferBuilder::new(bits.len());
    for (start, end) in mask.set_slices() {
        kept.append_packed_range(bits.offset() + start..bits.offset() + end, bits.values());
    }
    kept.finish()
}

/// Moves the items, of which there is one for each set bit, to the places of those bits. The others get the default.
pub(super) fn spread<T: Copy + Default>(items: Vec<T>, valid: Option<&BooleanBuffer>) -> Vec<T> {
    let Some(valid) = valid else { return items };
    let mut spread = vec![T::default(); valid.len()];
    for (place, item) in valid.set_indices().zip(items) {
        spread[place] = item;
    }
    spread
}
