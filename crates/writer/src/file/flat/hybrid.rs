//! Parquet's mix of repeated and bit-packed runs, which holds dictionary keys and definition levels.

use arrow_buffer::NullBuffer;

/// The longest bit-packed run that Parquet's own libraries write, in groups of eight.
const MOST_GROUPS: usize = 63;

/// The definition levels of a top-level column, after their length.
pub(super) fn write_levels(out: &mut Vec<u8>, rows: usize, nulls: Option<&NullBuffer>) {
    let start = out.len();
    out.extend([0; 4]);
    match nulls {
        None => write_repeated(out, 1, rows, 1),
        Some(nulls) => write_runs(out, &nulls.iter().map(u32::from).collect::<Vec<_>>(), 1),
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Dictionary keys, after their width.
pub(super) fn write_keys(out: &mut Vec<u8>, keys: &[u32], width: u32) {
    // Not every reader takes a width of 0.
    let width = width.max(1);
    out.reserve(keys.len() * width as usize / 8 + keys.len() / 256 + 16);
    out.push(width as u8);
    write_runs(out, keys, width);
}

fn write_runs(out: &mut Vec<u8>, values: &[u32], width: u32) {
    let (mut written, mut at) = (0, 0);
    while let Some(group) = values[at..].first_chunk::<8>() {
        if *group == [group[0]; 8] {
            write_packed(out, &values[written..at], width);
            let length = values[at..].iter().take_while(|value| **value == group[0]).count();
            write_repeated(out, group[0], length, width);
            at += length;
            written = at;
        } else {
            at += 8;
        }
    }
    write_packed(out, &values[written..], width);
}

fn write_repeated(out: &mut Vec<u8>, value: u32, count: usize, width: u32) {
    let mut header = count << 1;
    while header > 0x7f {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Only the page's last run may end within a group, which is then filled with zeros.
fn write_packed(out: &mut Vec<u8>, values: &[u32], width: u32) {
    for run in values.chunks(8 * MOST_GROUPS) {
        let groups = run.len().div_ceil(8);
        out.push((groups << 1 | 1) as u8);
        let (start, end) = (out.len(), out.len() + groups * width as usize);
        out.resize(end + 16, 0);
        macro_rules! by_width {
            ($($width:literal)*) => {
                match width {
                    $($width => pack_groups::<$width>(&mut out[start..], run),)*
                    _ => 0,
                }
            };
        }
        let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        let (mut at, mut word, mut bits) = (start + done / 8 * width as usize, 0_u64, 0);
        for value in &run[done..] {
            word |= u64::from(*value) << bits;
            out[at..at + 8].copy_from_slice(&word.to_le_bytes());
            bits += width;
            (at, word, bits) = (at + bits as usize / 8, word >> (bits & !7), bits % 8);
        }
        out.truncate(end);
    }
}

/// Packs the whole groups, and says how many values those were.
fn pack_groups<const WIDTH: usize>(out: &mut [u8], values: &[u32]) -> usize {
    let groups = values.as_chunks::<8>().0;
    for (number, group) in groups.iter().enumerate() {
        let word =
            group.iter().enumerate().fold(0, |word, (index, value)| word | u128::from(*value) << (index * WIDTH));
        out[number * WIDTH..][..16].copy_from_slice(&word.to_le_bytes());
    }
    groups.len() * 8
}
