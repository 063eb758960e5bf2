//! The files of one partition, one after another.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Partition, PartitionSpec, Result};
use tokio::sync::Semaphore;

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
    pub(super) locations: Locations,
    pub(super) files: Uncommitted,
    /// One permit for each core. More row groups at once would add only their encoders' memory.
    pub(super) encoding: Semaphore,
}

/// How far rows are pushed. Each level frees more memory than the one before, and makes the output more scattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flush {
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
    row_group: RowGroup,
    file: Option<Box<OpenFile>>,
}

impl RollingWriter {
    pub(super) fn new(destination: Arc<Destination>, partition: Partition) -> Self {
        Self { destination, partition, row_group: RowGroup::default(), file: None }
    }

    pub(super) fn row_group_memory(&self) -> usize {
        self.row_group.memory(&self.destination.format)
    }

    pub(super) fn file_memory(&self) -> usize {
        self.file.as_ref().map_or(0, |file| file.memory())
    }

    /// Takes more rows, and returns the files that were completed.
    pub(super) async fn write(&mut self, batches: Vec<RecordBatch>, flush: Flush) -> Result<Vec<DataFile>> {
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
                let group = group.encode(format, run, Afterwards::StayOpen).await?;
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
        let Destination { format, spec, locations, files, .. } = &*self.destination;
        match self.file.take() {
            Some(file) => Ok(file),
            None => OpenFile::new(format, locations.data_file(spec, &self.partition), files).map(Box::new),
        }
    }

    async fn complete(&mut self, file: Box<OpenFile>) -> Result<DataFile> {
        file.finish(self.destination.spec.id(), self.partition.clone()).await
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
