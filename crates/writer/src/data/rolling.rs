//! The files of one partition, one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sastrugi_spec::manifest::{DataFile, DataFileBuilder, FileContent};
use sastrugi_spec::{FieldId, Partition, PartitionSpec, Result, SortOrderId};
use sastrugi_storage::internal::compute;
use tokio::sync::Semaphore;

use super::packed::PackedRows;
use super::sort::Sorter;
use crate::file::{Afterwards, OpenFile, ParquetFormat, RowGroup};
use crate::footprint::value_bytes;
use crate::locations::Locations;
use crate::uncommitted::Uncommitted;

/// Parquet numbers the row groups of a file with 16 bits.
const MAX_ROW_GROUPS: usize = i16::MAX as usize;

/// What all partitions of one write share.
#[derive(Debug)]
pub(super) struct Destination {
    pub(super) format: Arc<ParquetFormat>,
    pub(super) spec: PartitionSpec,
    /// The keys, if the files are equality deletes.
    pub(super) equality_ids: Vec<FieldId>,
    pub(super) sorter: Option<Arc<Sorter>>,
    /// The order that the rows come in already.
    pub(super) presorted: Option<SortOrderId>,
    /// Sorted runs of this size in memory are worth a file of their own.
    pub(super) long_run_bytes: usize,
    pub(super) locations: Locations,
    pub(super) files: Uncommitted,
    /// One permit for each core. More row groups at once would add only their encoders' memory.
    pub(super) encoding: Semaphore,
}

/// How far rows are pushed. Each level makes the output more scattered than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flush {
    /// Compress them as they are, to be encoded together with later ones.
    Pack,
    /// Encode them, and leave the row group open.
    Rows,
    /// End the row group too.
    RowGroup,
    /// End the file too.
    File,
}

/// Writes one partition, and starts a new row group or file when the encoded size reaches its target.
pub(super) struct RollingWriter {
    destination: Arc<Destination>,
    partition: Partition,
    packed: PackedRows,
    row_group: RowGroup,
    file: Option<Box<OpenFile>>,
    runs: Runs,
}

/// The sorted runs in the open file.
#[derive(Default)]
struct Runs {
    bytes: usize,
    last_key: Vec<u8>,
    /// Whether they overlap, so that each row group is sorted but the file is not.
    overlap: bool,
}

impl RollingWriter {
    pub(super) fn new(destination: Arc<Destination>, partition: Partition) -> Self {
        let (packed, row_group, runs) = Default::default();
        Self { destination, partition, packed, row_group, file: None, runs }
    }

    /// Whether all of its rows are in completed files. Its memory does not tell: a few nulls take none.
    pub(super) fn is_empty(&self) -> bool {
        self.packed.is_empty() && self.row_group.rows() == 0 && self.file.is_none()
    }

    pub(super) fn row_group_memory(&self) -> usize {
        self.row_group.memory(&self.destination.format)
    }

    /// What only ending the file frees. Packed rows would take as much in a row group.
    pub(super) fn file_memory(&self) -> usize {
        self.packed.memory() + self.file.as_ref().map_or(0, |file| file.memory() + self.runs.last_key.len())
    }

    pub(super) fn unpacked_bytes(&self) -> usize {
        self.packed.unpacked_bytes()
    }

    /// Takes more rows, and returns the files that were completed.
    pub(super) async fn write(&mut self, mut batches: Vec<RecordBatch>, flush: Flush) -> Result<Vec<DataFile>> {
        let mut packed = std::mem::take(&mut self.packed);
        if flush == Flush::Pack {
            self.packed = self.destination.format.workers.run(move || packed.push(batches).map(|()| packed)).await?;
            return Ok(Vec::new());
        } else if !packed.is_empty() {
            batches.splice(..0, self.destination.format.workers.run(move || packed.unpack()).await?);
        }
        match self.destination.sorter.clone().filter(|_| !batches.is_empty()) {
            Some(sorter) => self.write_sorted(sorter, batches, flush).await,
            None => self.write_in_order(batches, flush).await,
        }
    }

    /// A run that does not follow on from the open file starts a new one, unless both are short: with thousands of
    /// partitions, a file for each run would do more harm than the order does good.
    async fn write_sorted(
        &mut self,
        sorter: Arc<Sorter>,
        batches: Vec<RecordBatch>,
        flush: Flush,
    ) -> Result<Vec<DataFile>> {
        let mut run = compute(move || sorter.sort(batches)).await?;
        let mut completed = Vec::new();
        let follows_on = self.runs.last_key <= run.first_key;
        let long = self.destination.long_run_bytes;
        let ends_file = match self.runs.overlap {
            true => run.bytes >= long,
            false => !follows_on && self.runs.bytes.max(run.bytes) >= long,
        };
        if let Some(file) = self.file.take_if(|_| ends_file) {
            completed.push(self.complete(file).await?);
        }
        self.runs.overlap |= self.file.is_some() && !follows_on;
        let (bytes, last_key) = (run.bytes, std::mem::take(&mut run.last_key));
        while !run.is_used_up() {
            let chunk;
            (chunk, run) = compute(move || Ok((run.next_chunk()?, run))).await?;
            let flush = if run.is_used_up() { flush } else { Flush::Rows };
            completed.extend(self.write_in_order(vec![chunk], flush).await?);
        }
        if self.file.is_some() {
            (self.runs.bytes, self.runs.last_key) = (self.runs.bytes + bytes, last_key);
        }
        Ok(completed)
    }

    async fn write_in_order(&mut self, batches: Vec<RecordBatch>, flush: Flush) -> Result<Vec<DataFile>> {
        let destination = self.destination.clone();
        let format = &destination.format;
        let mut batches = VecDeque::from(batches);
        let mut completed = Vec::new();
        while !batches.is_empty() || (flush >= Flush::RowGroup && self.row_group.rows() > 0) {
            let (most_bytes, most_rows) = (self.row_group_bytes(), format.sizes.row_group_rows);
            let group = std::mem::take(&mut self.row_group);
            // Rows seldom grow when they are encoded, so their size in memory is a safe guess of what fits.
            let room = most_bytes.saturating_sub(group.encoded_bytes());
            let run = take_front(&mut batches, room, most_rows - group.rows());
            let permit = destination.encoding.acquire().await;
            let group = if batches.is_empty() && flush >= Flush::RowGroup {
                group.encode(format, run, Afterwards::Close).await?
            } else {
                let mut group = group.encode(format, run, Afterwards::StayOpen).await?;
                if is_near(group.encoded_bytes(), most_bytes) {
                    group = group.encode(format, Vec::new(), Afterwards::Measure).await?;
                }
                if group.rows() < most_rows && !is_near(group.encoded_bytes(), most_bytes) {
                    self.row_group = group;
                    continue;
                }
                group.encode(format, Vec::new(), Afterwards::Close).await?
            };
            drop(permit);
            let file = self.open_file()?.append(group).await?;
            if is_near(file.size(), format.sizes.file_bytes) || file.row_groups() >= MAX_ROW_GROUPS {
                completed.push(self.complete(file).await?);
            } else {
                self.file = Some(file);
            }
        }
        if let Some(file) = self.file.take_if(|_| flush == Flush::File) {
            completed.push(self.complete(file).await?);
        }
        Ok(completed)
    }

    /// The size of the next row group: what the file has room for, unless that would be a sliver.
    fn row_group_bytes(&self) -> usize {
        let sizes = self.destination.format.sizes;
        let room = sizes.file_bytes.saturating_sub(self.file.as_ref().map_or(0, |file| file.size()));
        room.max(sizes.file_bytes / 8).min(sizes.row_group_bytes)
    }

    fn open_file(&mut self) -> Result<Box<OpenFile>> {
        let Destination { format, spec, locations, files, equality_ids, .. } = &*self.destination;
        let ending = if equality_ids.is_empty() { ".parquet" } else { "-equality-deletes.parquet" };
        match self.file.take() {
            Some(file) => Ok(file),
            None => OpenFile::new(format, locations.data_file(spec, &self.partition, ending), files).map(Box::new),
        }
    }

    async fn complete(&mut self, file: Box<OpenFile>) -> Result<DataFile> {
        let Destination { spec, equality_ids, sorter, presorted, .. } = &*self.destination;
        let mut file = file.finish().await?.partition(spec.id(), self.partition.clone());
        if !equality_ids.is_empty() {
            file = file.content(FileContent::EqualityDeletes).equality_ids(equality_ids.iter().copied());
        }
        let runs = std::mem::take(&mut self.runs);
        let order = sorter.as_ref().filter(|_| !runs.overlap).map(|sorter| sorter.id).or(*presorted);
        order.into_iter().fold(file, DataFileBuilder::sort_order_id).build()
    }
}

fn is_near(size: usize, target: usize) -> bool {
    size >= target - target / 16
}

/// The first rows, up to either limit, and at least one if there is any.
fn take_front(batches: &mut VecDeque<RecordBatch>, mut bytes: usize, mut rows: usize) -> Vec<RecordBatch> {
    let mut run = Vec::new();
    while let Some(batch) = batches.pop_front() {
        let (length, size) = (batch.num_rows(), value_bytes(&batch));
        let fitting = if size <= bytes { length } else { bytes / size.div_ceil(length) };
        let taken = fitting.min(rows).max(run.is_empty().into());
        if taken < length {
            batches.push_front(batch.slice(taken, length - taken));
            run.extend((taken > 0).then(|| batch.slice(0, taken)));
            break;
        }
        (bytes, rows) = (bytes.saturating_sub(size), rows.saturating_sub(length));
        run.push(batch);
    }
    run
}
