//! Sharing tasks out over partitions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU64;

use sastrugi_spec::ScanTask;

/// What opening a file costs, in bytes that could be read meanwhile.
const OPENING_COST: u64 = 64 << 10;
/// Files are cut so that each share has about this many pieces to even out with.
const PIECES_PER_SHARE: u64 = 8;

pub(super) fn stored_bytes(task: &ScanTask) -> u64 {
    let range = task.byte_range().unwrap_or(0..u64::MAX);
    range.end.min(task.file_size()).saturating_sub(range.start)
}

/// Exactly `count` shares of about equal cost, with any empty ones last. Each has its tasks in the order of the plan.
pub(super) fn balance(tasks: Vec<ScanTask>, count: usize, smallest_split: NonZeroU64) -> Vec<Vec<ScanTask>> {
    if count <= 1 {
        return vec![tasks];
    }
    let total = tasks.iter().map(stored_bytes).fold(0, u64::saturating_add);
    let target =
        NonZeroU64::new(total / count as u64 / PIECES_PER_SHARE).map_or(smallest_split, |it| it.max(smallest_split));
    let mut pieces = Vec::with_capacity(tasks.len());
    for task in tasks {
        match stored_bytes(&task) > target.get() {
            true => pieces.extend(task.split(target)),
            false => pieces.push(task),
        }
    }

    // The largest piece that is left goes to the lightest share.
    let mut by_size: Vec<usize> = (0..pieces.len()).collect();
    by_size.sort_by_key(|piece| Reverse(stored_bytes(&pieces[*piece])));
    let mut loads: BinaryHeap<_> = (0..count).map(|share| Reverse((0u64, share))).collect();
    let mut share_of = vec![0; pieces.len()];
    for piece in by_size {
        if let Some(mut lightest) = loads.peek_mut() {
            let Reverse((load, share)) = &mut *lightest;
            *load = load.saturating_add(stored_bytes(&pieces[piece])).saturating_add(OPENING_COST);
            share_of[piece] = *share;
        }
    }
    let mut shares = vec![Vec::new(); count];
    for (piece, share) in pieces.into_iter().zip(share_of) {
        shares[share].push(piece);
    }
    shares
}
