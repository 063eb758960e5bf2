//! Levels in the old encoding `BIT_PACKED`. The format starts them at the high bit, and the `parquet` crate at the low.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

/// Turns any such levels around. A page that is cut short is left for its decoder to refuse.
pub(super) fn start_at_low_bit(page: &mut Page, column: &ColumnDescriptor) -> Option<()> {
    let Page::DataPage { buf, num_values, rep_level_encoding, def_level_encoding, .. } = page else { return None };
    let mut start = 0usize;
    for (highest, encoding) in
        [(column.max_rep_level(), *rep_level_encoding), (column.max_def_level(), *def_level_encoding)]
    {
        if highest <= 0 {
            continue;
        } else if encoding == Encoding::RLE {
            start = start.checked_add(4)?.checked_add(u32::from_le_bytes(*buf.get(start..)?.first_chunk()?) as usize)?;
            continue;
        }
        let width = highest.ilog2() as usize + 1;
        let bits = (*num_values as usize).checked_mul(width)?;
        let (packed, mut turned) = (buf.get(start..)?.get(..bits.div_ceil(8))?, buf.to_vec());
        turned[start..][..packed.len()].fill(0);
        for from in (0..bits).filter(|bit| packed[bit / 8] & (0x80 >> (bit % 8)) != 0) {
            let to = from - from % width + (width - 1 - from % width);
            turned[start + to / 8] |= 1 << (to % 8);
        }
        start += packed.len();
        *buf = turned.into();
    }
    Some(())
}
