//! The tasks between a caller's batches and finished files, and the memory that they may use.
//!
//! `batches → stage → (conform, split) → lanes → (encode, upload) → files`, with the steps in brackets running as tasks.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::{Either, select};
use futures::stream::{FuturesOrdered, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use sastrugi_arrow::ConformByName;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::Workers;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::lanes::{Job, Lanes};
use super::piece::{Piece, Rows};
use super::rolling::Destination;
use super::split::Splitter;
use crate::footprint::{overhead_bytes, value_bytes};
use crate::tasks::{CORES, joined, spawn};

/// A stage grows with the number of partitions, so that each gets a piece worth its overhead.
const STAGE_BYTES_PER_LANE: usize = 256 << 10;
const MIN_STAGE_BYTES: usize = 1 << 20;
const MAX_STAGE_BYTES: usize = 64 << 20;
/// Jobs spend part of their time waiting for storage, so this many run beyond one for each core.
const WAITING_JOBS: usize = 8;

type Task<T> = JoinHandle<Result<T>>;

/// Turns a caller's batches into pieces of partitions.
#[derive(Debug)]
pub(super) struct Intake {
    pub(super) conform: ConformByName,
    pub(super) splitter: Splitter,
}

impl Intake {
    fn pieces(&self, stage: Vec<RecordBatch>, mut rows_before: u64) -> Result<Vec<Piece>> {
        let conformed = stage.into_iter().map(|batch| {
            let conformed = self.conform.conform(&batch, rows_before);
            rows_before += batch.num_rows() as u64;
            conformed
        });
        self.splitter.split(conformed.collect::<Result<_>>()?)
    }
}

pub(super) struct Pipeline {
    intake: Arc<Intake>,
    budget: usize,
    stage: Vec<RecordBatch>,
    stage_bytes: usize,
    rows_before_stage: u64,
    /// In order, so that a partition's rows keep theirs and the first bad row is the one reported. Each
    /// hands back its share of `split_bytes`.
    splits: FuturesOrdered<Task<(Vec<Piece>, usize)>>,
    split_bytes: usize,
    splitters: Workers,
    lanes: Lanes,
    jobs: FuturesUnordered<Task<(Job, Vec<DataFile>)>>,
    turns: Arc<Semaphore>,
    /// With the number of their lane.
    files: Vec<(usize, DataFile)>,
}

impl Pipeline {
    /// Half of the budget is for the lanes, and a quarter for the stage, splitting and running jobs. The last quarter
    /// is for what no account has: encoders, and the spare room of allocations.
    pub(super) fn new(intake: Arc<Intake>, destination: Arc<Destination>, budget: usize) -> Self {
        Self {
            intake,
            budget,
            stage: Vec::new(),
            stage_bytes: 0,
            rows_before_stage: 0,
            splits: FuturesOrdered::new(),
            split_bytes: 0,
            splitters: Workers::default(),
            lanes: Lanes::new(destination, budget / 2),
            jobs: FuturesUnordered::new(),
            turns: Arc::new(Semaphore::new(*CORES + WAITING_JOBS)),
            files: Vec::new(),
        }
    }

    /// Takes a batch, a slice at a time if it is large, and waits while the pipeline is full.
    pub(super) async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let row_bytes = value_bytes(&batch).div_ceil(rows.max(1)).max(1);
        let mut start = 0;
        while start < rows {
            let length = (self.largest_stage() / row_bytes).clamp(1, rows - start);
            let slice = if length == rows { batch.clone() } else { batch.slice(start, length) };
            start += length;
            let bytes = value_bytes(&slice) + overhead_bytes(&slice);
            if self.stage_bytes + bytes > self.largest_stage() {
                self.split_stage().await?;
            }
            self.stage_bytes += bytes;
            self.stage.push(slice);
            if self.stage_bytes >= (self.lanes.count() * STAGE_BYTES_PER_LANE).max(MIN_STAGE_BYTES) {
                self.split_stage().await?;
            }
        }
        Ok(())
    }

    /// Ends every file. They come by partition, in the order of each one's first row.
    pub(super) async fn finish(&mut self) -> Result<Vec<DataFile>> {
        self.split_stage().await?;
        while !self.splits.is_empty() {
            self.advance().await?;
        }
        self.lanes.close();
        self.start_jobs()?;
        while self.advance().await? {}
        self.files.sort_by_key(|(lane, _)| *lane);
        Ok(self.files.drain(..).map(|(_, file)| file).collect())
    }

    /// Cancels the jobs that have not begun, and waits for the others, after which no file is being written.
    pub(super) async fn stop(mut self) {
        self.turns.close();
        while self.jobs.next().await.is_some() {}
    }

    fn largest_stage(&self) -> usize {
        (self.budget / 16).min(MAX_STAGE_BYTES)
    }

    async fn split_stage(&mut self) -> Result<()> {
        if self.stage.is_empty() {
            return Ok(());
        }
        // Splitting holds one column twice, and the numbers of the rows.
        let bytes = self.stage_bytes + self.stage_bytes / 2;
        while let Some(advanced) = self.advance().now_or_never()
            && advanced?
        {}
        while self.lacks_room_for(bytes) && self.advance().await? {}

        let (intake, stage, rows_before) =
            (self.intake.clone(), std::mem::take(&mut self.stage), self.rows_before_stage);
        self.rows_before_stage += stage.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
        self.stage_bytes = 0;
        self.split_bytes += bytes;
        let (splitters, split) = (self.splitters.clone(), move || Ok((intake.pieces(stage, rows_before)?, bytes)));
        self.splits.push_back(spawn(async move { splitters.run(split).await })?);
        Ok(())
    }

    fn lacks_room_for(&self, bytes: usize) -> bool {
        let splitting = self.split_bytes + bytes;
        let too_many_splits = self.splits.len() > *CORES || (!self.splits.is_empty() && splitting > self.budget / 4);
        too_many_splits
            || self.lanes.is_congested()
            || self.lanes.memory() + splitting + self.largest_stage() > self.budget - self.budget / 4
    }

    /// Waits for one task, and starts what follows from it. Returns false if none is running.
    async fn advance(&mut self) -> Result<bool> {
        let ended = match (self.jobs.is_empty(), self.splits.is_empty()) {
            (false, true) => Either::Left(self.jobs.next().await),
            (true, _) => Either::Right(self.splits.next().await),
            (false, false) => match select(self.jobs.next(), self.splits.next()).await {
                Either::Left((job, _)) => Either::Left(job),
                Either::Right((split, _)) => Either::Right(split),
            },
        };
        match ended {
            Either::Left(Some(job)) => {
                let (job, files) = joined(job)?;
                self.files.extend(files.into_iter().map(|file| (job.lane, file)));
                self.lanes.take_back(job);
            }
            Either::Right(Some(split)) => {
                let (pieces, bytes) = joined(split)?;
                self.split_bytes -= bytes;
                self.lanes.add(pieces);
            }
            Either::Left(None) | Either::Right(None) => return Ok(false),
        }
        self.start_jobs()?;
        Ok(true)
    }

    fn start_jobs(&mut self) -> Result<()> {
        for mut job in self.lanes.take_jobs() {
            let turns = self.turns.clone();
            self.jobs.push(spawn(async move {
                let stopped = |_| Error::new(ErrorKind::Unavailable, "the write was stopped");
                let _turn = turns.acquire().await.map_err(stopped)?;
                let batches = job.rows.drain(..).map(Rows::into_batch).collect();
                let files = job.writer.write(batches, job.flush).await?;
                Ok((job, files))
            })?);
        }
        Ok(())
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.turns.close();
    }
}
