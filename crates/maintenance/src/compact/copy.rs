//! Copying the live rows of some files into new ones.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::evaluate_filter;
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::read_numbered;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Error, Result, ScanTask};
use sastrugi_storage::internal::{CORES, compute};
use sastrugi_writer::DataWriter;
use sastrugi_writer::internal::presorted;

use super::order::Order;
use super::plan::Bin;
use super::sort::ExternalSort;
use crate::Progress;

/// With less, a writer's row groups get small.
const LEAST_BUDGET: usize = 96 << 20;

#[derive(Clone)]
pub(crate) struct Copier {
    /// Its properties shape the files.
    pub(crate) table: Table,
    pub(crate) order: Option<Arc<Order>>,
    /// The rows to leave out.
    pub(crate) dropped: BoundExpr,
    pub(crate) budget: usize,
    pub(crate) spill_folder: Option<PathBuf>,
    pub(crate) progress: Progress,
}

impl Copier {
    /// Copies several bins at once. After a failure none of the new files is left.
    pub(crate) async fn copy_all(&self, bins: Vec<Bin>) -> Result<Vec<DataFile>> {
        let at_once = (self.budget / LEAST_BUDGET).min(2 * *CORES).min(bins.len()).max(1);
        let (copier, reader) =
            (Self { budget: self.budget / at_once, ..self.clone() }, TaskReader::new(self.table.storage().clone()));
        let threads = CORES.div_ceil(at_once);
        let copies = stream::iter(bins).map(move |bin| copier.clone().copy(reader.clone(), bin, threads));
        let (mut copies, mut files) = (copies.buffer_unordered(at_once), Vec::new());
        while let Some(copied) = copies.next().await {
            match copied {
                Ok(copied) => files.extend(copied),
                Err(error) => {
                    drop(copies);
                    self.discard(&files).await;
                    return Err(error);
                }
            }
        }
        Ok(files)
    }

    async fn copy(self, reader: TaskReader, bin: Bin, threads: usize) -> Result<Vec<DataFile>> {
        let (recorded, has_deletes) =
            (bin.iter().map(ScanTask::record_count).sum(), bin.iter().any(|it| it.deletes().next().is_some()));
        let budget = if self.order.is_some() { self.budget / 2 } else { self.budget };
        let writer = DataWriter::new(&self.table).memory_budget(budget).with_row_lineage();
        let mut writer = presorted(writer, self.order.as_ref().and_then(|order| order.id()));
        let mut sort = match &self.order {
            Some(order) => Some(ExternalSort::new(order.keys(&reader, &bin).await?, budget, self.spill_folder.clone())),
            None => None,
        };

        let (mut read, mut kept, mut files_done, files) = (0, 0, 0, bin.len());
        let mut batches = self.rows(&reader, bin, threads);
        while let Some((file, count, rows)) = batches.try_next().await? {
            self.progress.advance_by(file - std::mem::replace(&mut files_done, file));
            (read, kept) = (read + count as u64, kept + rows.num_rows() as u64);
            match sort.take() {
                Some(unfinished) => sort = Some(compute(move || unfinished.push(rows)).await?),
                None => writer.write(rows).await?,
            }
        }
        if let Some(sort) = sort {
            let mut sorted = sort.finish().await?;
            while let Some(rows) = sorted.try_next().await? {
                writer.write(rows).await?;
            }
        }
        let written = writer.finish().await?;
        self.progress.advance_by(files - files_done);

        let stored: u64 = written.iter().map(DataFile::record_count).sum();
        if stored != kept || read > recorded || (read < recorded && !has_deletes) {
            self.discard(&written).await;
            let counts = format!("of {recorded} recorded rows, {read} were read, {kept} kept and {stored} written");
            return Err(Error::corrupt(counts));
        }
        Ok(written)
    }

    /// The number of a file, how many of its rows were read, and those of them to keep.
    fn rows(
        &self,
        reader: &TaskReader,
        bin: Bin,
        threads: usize,
    ) -> BoxStream<'static, Result<(usize, usize, RecordBatch)>> {
        let (dropped, metadata) = (self.dropped.clone(), self.table.metadata().clone());
        let batches = read_numbered(reader, bin.into_iter().map(|task| (task, None)), threads);
        if dropped == BoundExpr::False {
            return batches.map_ok(|(file, rows)| (file, rows.num_rows(), rows)).boxed();
        }
        let filtered = batches.and_then(move |(file, rows)| {
            let (dropped, metadata) = (dropped.clone(), metadata.clone());
            compute(move || {
                let kept = arrow_arith::boolean::not(&evaluate_filter(&dropped, metadata.current_schema(), &rows)?);
                let kept = kept.and_then(|kept| arrow_select::filter::filter_record_batch(&rows, &kept));
                Ok((file, rows.num_rows(), kept.map_err(Error::corrupt)?))
            })
        });
        filtered.boxed()
    }

    async fn discard(&self, files: &[DataFile]) {
        for file in files {
            if let Err(error) = self.table.storage().delete(file.path()).await {
                tracing::warn!(%error, "could not remove an uncommitted file");
            }
        }
    }
}
