//! The counts in a page that the `parquet` crate allocates for, before it has seen the values.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;

use super::thrift::varint;

pub(super) fn check(page: &Page, column: &ColumnDescriptor) -> Result<()> {
    let counted = u64::from(page.num_values());
    let (claimed, most) = match page {
        // Only the two booleans take less than a byte each.
        Page::DictionaryPage { buf, .. } => (counted, buf.len() as u64 + 1),
        _ => (most_lengths(page, column), counted.min((MAX_BLOCK_BYTES / size_of::<i32>()) as u64)),
    };
    match claimed > most {
        true => Err(ParquetError::General(format!("a page claims {claimed} values, and can hold only {most}"))),
        false => Ok(()),
    }
}

/// The longest of the lists of lengths that a page's values start with. The crate reports one that is cut short.
fn most_lengths(page: &Page, column: &ColumnDescriptor) -> u64 {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return 0,
    };
    let (mut rest, mut most) = (values_of(page, column).unwrap_or_default(), 0);
    for lists_left in (0..lists).rev() {
        let [Some(block), Some(miniblocks), Some(count), Some(_first)] = [(); 4].map(|()| varint(&mut rest)) else {
            break;
        };
        most = most.max(count);
        if lists_left > 0 && skip_blocks(&mut rest, block, miniblocks, count.saturating_sub(1)).is_none() {
            break;
        }
    }
    most
}

/// Passes `count` differences. Each block has the least of its own, and then a width for each of its miniblocks.
fn skip_blocks(rest: &mut &[u8], block: u64, miniblocks: u64, mut count: u64) -> Option<()> {
    let per_miniblock = block.checked_div(miniblocks)?;
    while count > 0 {
        varint(rest)?;
        for width in rest.split_off(..usize::try_from(miniblocks).ok()?)? {
            let bits = if count > 0 { per_miniblock.checked_mul((*width).into())? } else { 0 };
            rest.split_off(..usize::try_from(bits / 8).ok()?)?;
            count = count.saturating_sub(per_miniblock);
        }
    }
    Some(())
}

/// What follows the levels.
pub(super) fn values_of<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<&'a [u8]> {
    match page {
        Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
            buf.get(*rep_levels_byte_len as usize..)?.get(*def_levels_byte_len as usize..)
        }
        Page::DataPage { buf, num_values, rep_level_encoding, def_level_encoding, .. } => {
            let levels = [(column.max_rep_level(), rep_level_encoding), (column.max_def_level(), def_level_encoding)];
            levels.into_iter().filter(|(highest, _)| *highest > 0).try_fold(&buf[..], |rest, (highest, encoding)| {
                if *encoding != Encoding::RLE {
                    return rest.get((*num_values as usize).checked_mul(highest.ilog2() as usize + 1)?.div_ceil(8)..);
                }
                let (length, rest) = rest.split_first_chunk()?;
                rest.get(u32::from_le_bytes(*length) as usize..)
            })
        }
        Page::DictionaryPage { .. } => None,
    }
}
