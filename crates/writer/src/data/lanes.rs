//! Which partition's rows are encoded when. This module only keeps accounts and decides; it runs nothing.
//!
//! Rows wait in their partition's lane. A lane that has gathered enough is encoded as a stream, into a row group that
//! stays open. When all lanes together hold too much, the fullest are encoded into row groups of their own, or packed
//! if they are too short for that, which shrinks them several times over. Only when open files and packed rows
//! themselves take too much are the largest files ended. Rows that are to be sorted are never streamed: the more of
//! them wait, the longer the runs.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};

use ahash::AHashMap;
use arrow_array::RecordBatch;
use sastrugi_spec::Partition;

use super::piece::{Piece, Rows};
use super::rolling::{Destination, Flush, RollingWriter};
use crate::footprint::{overhead_bytes, value_bytes};

/// The least that is handed to an open row group at a time, so that threads seldom wait for each other.
const MIN_FEED_BYTES: usize = 16 << 20;

/// A row group of fewer bytes than this in memory compresses badly, and costs much in footers and in time.
const MIN_ROW_GROUP_BYTES: usize = 2 << 20;

/// An order to encode rows. Its lane gets no other until this one has been handed [back](Lanes::take_back).
pub(super) struct Job {
    pub(super) writer: RollingWriter,
    pub(super) rows: Vec<Rows>,
    pub(super) flush: Flush,
    pub(super) lane: usize,
    bytes: usize,
}

#[derive(Default)]
struct Lane {
    rows: Vec<Rows>,
    /// The size of the rows that have batches of their own.
    batch_bytes: usize,
    /// About the size of the others, which the accounts have under their shared batches.
    shared_bytes: usize,
    /// Whether it was busy when the shared batches were to be freed.
    must_let_go: bool,
    /// `None` while a job has it.
    writer: Option<RollingWriter>,
    row_group_bytes: usize,
    file_bytes: usize,
}

/// Batches that many lanes have rows in, with their sizes.
#[derive(Default)]
struct SharedBatches(Vec<(Weak<RecordBatch>, usize)>);

impl SharedBatches {
    fn bytes(&self) -> usize {
        self.0.iter().map(|(_, bytes)| bytes).sum()
    }

    fn forget_freed(&mut self) {
        self.0.retain(|(batch, _)| batch.strong_count() > 0);
    }
}

impl Lane {
    fn row_bytes(&self) -> usize {
        self.batch_bytes + self.row_group_bytes
    }

    fn bytes(&self) -> usize {
        self.row_bytes() + self.file_bytes
    }
}

pub(super) struct Lanes {
    destination: Arc<Destination>,
    lanes: Vec<Lane>,
    by_partition: AHashMap<Partition, usize>,
    /// The most that lanes may hold while no job is working on it.
    allowance: usize,
    feed_bytes: usize,
    resting_bytes: usize,
    working_bytes: usize,
    shared: SharedBatches,
    /// Those that every lane has been ordered to let go of.
    leaving: SharedBatches,
    /// How many lanes have their next feed ready while the last is still being encoded.
    congested: usize,
    closing: bool,
    jobs: Vec<Job>,
}

impl Lanes {
    pub(super) fn new(destination: Arc<Destination>, allowance: usize) -> Self {
        // An open row group must cost less than the rows that it saves from waiting.
        let feed_bytes = destination.format.encoder_bytes().saturating_mul(3).div_ceil(2).max(MIN_FEED_BYTES);
        Self {
            // Streaming needs room for the row group, the feed being encoded, and the next.
            feed_bytes: if feed_bytes <= allowance / 3 && destination.sorter.is_none() {
                feed_bytes
            } else {
                usize::MAX
            },
            destination,
            lanes: Vec::new(),
            by_partition: AHashMap::new(),
            allowance,
            resting_bytes: 0,
            working_bytes: 0,
            shared: SharedBatches::default(),
            leaving: SharedBatches::default(),
            congested: 0,
            closing: false,
            jobs: Vec::new(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.lanes.len()
    }

    pub(super) fn memory(&self) -> usize {
        self.resting_bytes + self.working_bytes + self.shared.bytes() + self.leaving.bytes()
    }

    /// Whether rows are arriving faster than some partition can encode them.
    pub(super) fn is_congested(&self) -> bool {
        self.congested > 0
    }

    /// Takes the pieces of one split, which has at most one shared batch.
    pub(super) fn add(&mut self, pieces: Vec<Piece>) {
        let mut shared_row_bytes = None;
        for Piece { partition, rows } in pieces {
            let number = *self.by_partition.entry(partition).or_insert_with_key(|partition| {
                let writer = Some(RollingWriter::new(self.destination.clone(), partition.clone()));
                self.lanes.push(Lane { writer, ..Lane::default() });
                self.lanes.len() - 1
            });
            let sorter = self.destination.sorter.as_ref();
            let size =
                |batch| value_bytes(batch) + overhead_bytes(batch) + sorter.map_or(0, |it| it.working_bytes(batch));
            let lane = &mut self.lanes[number];
            let was_short = lane.batch_bytes < self.feed_bytes;
            match &rows {
                Rows::Own(batch) => {
                    let bytes = size(batch);
                    lane.batch_bytes += bytes;
                    self.resting_bytes += bytes;
                }
                Rows::Shared(batch, range) => {
                    let row_bytes = shared_row_bytes.get_or_insert_with(|| {
                        let bytes = size(batch) + Arc::strong_count(batch) * 2 * size_of::<Rows>();
                        self.shared.0.push((Arc::downgrade(batch), bytes));
                        bytes.div_ceil(batch.num_rows().max(1))
                    });
                    lane.shared_bytes += *row_bytes * range.len();
                }
            }
            lane.rows.push(rows);
            if was_short && lane.batch_bytes >= self.feed_bytes {
                match lane.writer {
                    Some(_) => self.order(number, Flush::Rows),
                    None => self.congested += 1,
                }
            }
        }
    }

    pub(super) fn take_back(&mut self, job: Job) {
        let lane = &mut self.lanes[job.lane];
        (lane.row_group_bytes, lane.file_bytes) = (job.writer.row_group_memory(), job.writer.file_memory());
        lane.writer = Some(job.writer);
        self.working_bytes -= job.bytes;
        self.resting_bytes += lane.row_group_bytes + lane.file_bytes;
        let has_feed = lane.batch_bytes >= self.feed_bytes;
        self.congested -= usize::from(has_feed);
        if self.closing {
            self.order(job.lane, Flush::File);
        } else if has_feed {
            self.order(job.lane, Flush::Rows);
        } else if lane.must_let_go {
            self.shrink(job.lane);
        }
        self.shared.forget_freed();
        self.leaving.forget_freed();
    }

    /// Orders every file ended. No rows may be added afterwards.
    pub(super) fn close(&mut self) {
        self.closing = true;
        (0..self.lanes.len()).for_each(|lane| self.order(lane, Flush::File));
    }

    /// The jobs that should be started now.
    pub(super) fn take_jobs(&mut self) -> Vec<Job> {
        if self.resting_bytes + self.shared.bytes() > self.allowance {
            self.relieve();
        }
        std::mem::take(&mut self.jobs)
    }

    /// Frees an eighth more than it must, so that the lanes are seldom sorted.
    fn relieve(&mut self) {
        let goal = self.allowance - self.allowance / 8;
        let mut file_bytes: usize = self.lanes.iter().map(|lane| lane.file_bytes).sum();
        let file_allowance = self.allowance - self.allowance / 4;
        if file_bytes > file_allowance {
            for lane in self.largest_first(|lane| lane.file_bytes) {
                if file_bytes <= file_allowance - self.allowance / 8 {
                    break;
                }
                file_bytes -= self.lanes[lane].file_bytes;
                self.order(lane, Flush::File);
            }
        }
        // Rows behind a running job cannot be moved yet, and smaller lanes should not be flushed in their place.
        let stuck: usize = self.lanes.iter().filter(|lane| lane.writer.is_none()).map(Lane::bytes).sum();
        let mut excess = (self.resting_bytes + self.shared.bytes() - stuck).saturating_sub(goal);
        let by_size = self.largest_first(Lane::row_bytes);
        // A shared batch is freed by all of its lanes or by none, so together they count as one lane.
        if excess > 0 && self.shared.bytes() > by_size.first().map_or(0, |lane| self.lanes[*lane].row_bytes()) {
            excess = excess.saturating_sub(self.shared.bytes());
            self.leaving.0.append(&mut self.shared.0);
            for number in 0..self.lanes.len() {
                if self.lanes[number].shared_bytes > 0 {
                    self.lanes[number].must_let_go = true;
                    self.shrink(number);
                }
            }
        }
        for lane in by_size {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(self.lanes[lane].row_bytes());
            self.shrink(lane);
        }
    }

    /// Makes a row group of a lane's rows, or packs them if they are too few.
    fn shrink(&mut self, number: usize) {
        let lane = &self.lanes[number];
        let packed = lane.writer.as_ref().map_or(0, RollingWriter::unpacked_bytes);
        // Running jobs hold their rows unpacked, outside the accounts.
        let is_short = lane.batch_bytes + lane.shared_bytes + packed < MIN_ROW_GROUP_BYTES.min(self.allowance / 64);
        self.order(number, if is_short && lane.row_group_bytes == 0 { Flush::Pack } else { Flush::RowGroup });
    }

    fn largest_first(&self, size: impl Fn(&Lane) -> usize) -> Vec<usize> {
        let idle = self.lanes.iter().enumerate().filter(|(_, lane)| lane.writer.is_some() && size(lane) > 0);
        let mut sizes: Vec<_> = idle.map(|(number, lane)| (Reverse(size(lane)), number)).collect();
        sizes.sort_unstable();
        sizes.into_iter().map(|(_, number)| number).collect()
    }

    /// Does nothing for a lane that is busy or holds nothing.
    fn order(&mut self, number: usize, flush: Flush) {
        let lane = &mut self.lanes[number];
        if lane.writer.as_ref().is_none_or(|writer| writer.is_empty() && lane.rows.is_empty()) {
            return;
        }
        let bytes = lane.bytes();
        let Lane { writer: Some(writer), rows, .. } = std::mem::take(lane) else { return };
        self.resting_bytes -= bytes;
        self.working_bytes += bytes;
        self.jobs.push(Job { writer, rows, flush, lane: number, bytes });
    }
}
