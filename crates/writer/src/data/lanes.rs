//! Which partition's rows are encoded when. This module only keeps accounts and decides; it runs nothing.
//!
//! Rows wait in their partition's lane. A lane that has gathered enough is encoded as a stream, into a row group that
//! stays open. When all lanes together hold too much, the fullest are encoded into row groups of their own, which
//! shrinks them several times over and keeps their files open. Only when open files themselves take too much are the
//! largest of them ended. Rows that are to be sorted are never streamed: the more of them wait, the longer the runs.

use std::cmp::Reverse;
use std::sync::Arc;

use ahash::AHashMap;
use arrow_array::RecordBatch;
use sastrugi_spec::Partition;

use super::rolling::{Destination, Flush, RollingWriter};
use super::sort::Sorter;
use crate::footprint::{overhead_bytes, value_bytes};

/// The least that is handed to an open row group at a time, so that threads seldom wait for each other.
const MIN_FEED_BYTES: usize = 16 << 20;

/// Rows of one partition, with their size in memory.
pub(super) struct Piece {
    partition: Partition,
    batch: RecordBatch,
    bytes: usize,
}

impl Piece {
    pub(super) fn new(partition: Partition, batch: RecordBatch, sorter: Option<&Sorter>) -> Self {
        let sorting = sorter.map_or(0, |sorter| sorter.working_bytes(&batch));
        Self { bytes: value_bytes(&batch) + overhead_bytes(&batch) + sorting, partition, batch }
    }
}

/// An order to encode rows. Its lane gets no other until this one has been handed [back](Lanes::take_back).
pub(super) struct Job {
    pub(super) writer: RollingWriter,
    pub(super) batches: Vec<RecordBatch>,
    pub(super) flush: Flush,
    pub(super) lane: usize,
    bytes: usize,
}

struct Lane {
    batches: Vec<RecordBatch>,
    batch_bytes: usize,
    /// `None` while a job has it.
    writer: Option<RollingWriter>,
    row_group_bytes: usize,
    file_bytes: usize,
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
            congested: 0,
            closing: false,
            jobs: Vec::new(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.lanes.len()
    }

    pub(super) fn memory(&self) -> usize {
        self.resting_bytes + self.working_bytes
    }

    /// Whether rows are arriving faster than some partition can encode them.
    pub(super) fn is_congested(&self) -> bool {
        self.congested > 0
    }

    pub(super) fn add(&mut self, piece: Piece) {
        let number = *self.by_partition.entry(piece.partition).or_insert_with_key(|partition| {
            let writer = Some(RollingWriter::new(self.destination.clone(), partition.clone()));
            self.lanes.push(Lane { batches: Vec::new(), batch_bytes: 0, writer, row_group_bytes: 0, file_bytes: 0 });
            self.lanes.len() - 1
        });
        let lane = &mut self.lanes[number];
        let was_short = lane.batch_bytes < self.feed_bytes;
        lane.batches.push(piece.batch);
        lane.batch_bytes += piece.bytes;
        self.resting_bytes += piece.bytes;
        if was_short && lane.batch_bytes >= self.feed_bytes {
            match lane.writer {
                Some(_) => self.order(number, Flush::Rows),
                None => self.congested += 1,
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
        }
    }

    /// Orders every file ended. No rows may be added afterwards.
    pub(super) fn close(&mut self) {
        self.closing = true;
        (0..self.lanes.len()).for_each(|lane| self.order(lane, Flush::File));
    }

    /// The jobs that should be started now.
    pub(super) fn take_jobs(&mut self) -> Vec<Job> {
        if self.resting_bytes > self.allowance {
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
        let mut excess = (self.resting_bytes - stuck).saturating_sub(goal);
        for lane in self.largest_first(Lane::row_bytes) {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(self.lanes[lane].row_bytes());
            self.order(lane, Flush::RowGroup);
        }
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
        let bytes = lane.bytes();
        let Some(writer) = lane.writer.take_if(|_| bytes > 0) else { return };
        let batches = std::mem::take(&mut lane.batches);
        (lane.batch_bytes, lane.row_group_bytes, lane.file_bytes) = (0, 0, 0);
        self.resting_bytes -= bytes;
        self.working_bytes += bytes;
        self.jobs.push(Job { writer, batches, flush, lane: number, bytes });
    }
}
