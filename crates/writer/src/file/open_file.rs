//! A Parquet file that is still taking row groups.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;
use sastrugi_spec::manifest::{DataFile, DataFileBuilder};
use sastrugi_spec::{FileFormat, Result};
use sastrugi_storage::Upload;
use sastrugi_storage::internal::is_local;

use super::bounds::shortened_for_footer;
use super::column::Chunk;
use super::metrics::{self, LeafMetrics};
use super::row_group::RowGroup;
use super::{ParquetFormat, encoding_failed};
use crate::uncommitted::Uncommitted;

const BLOCK_BYTES: usize = 1 << 20;
/// A smaller file waits in memory, so that thousands of open files hold no connection.
const UPLOAD_FROM_BYTES: usize = 8 << 20;
/// The most that an upload holds: the part being filled, and those on their way.
const REMOTE_UPLOAD_BYTES: usize = 40 << 20;
/// What a local upload holds, and the size from which one is started. The memory budget so bounds the descriptors.
const LOCAL_UPLOAD_BYTES: usize = 1 << 20;
/// The parquet crate's write buffer and our own state.
const FILE_OVERHEAD: usize = 10 << 10;
/// What the footer and the page indexes hold in memory for each column chunk.
const CHUNK_OVERHEAD: usize = 1200;

pub(crate) struct OpenFile {
    format: Arc<ParquetFormat>,
    location: String,
    is_local: bool,
    files: Uncommitted,
    writer: SerializedFileWriter<Blocks>,
    upload: Option<Upload>,
    metrics: Vec<LeafMetrics>,
    split_offsets: Vec<i64>,
    rows: u64,
}

impl OpenFile {
    pub(crate) fn new(format: &Arc<ParquetFormat>, location: String, files: &Uncommitted) -> Result<Self> {
        let schema = format.layout.parquet.root_schema_ptr();
        Ok(Self {
            writer: SerializedFileWriter::new(Blocks::default(), schema, format.properties.clone())
                .map_err(encoding_failed)?,
            metrics: format.layout.leaves.iter().map(|_| LeafMetrics::new()).collect(),
            format: format.clone(),
            is_local: is_local(files.storage(), &location),
            location,
            files: files.clone(),
            upload: None,
            split_offsets: Vec::new(),
            rows: 0,
        })
    }

    /// The size so far, without the footer.
    pub(crate) fn size(&self) -> usize {
        self.writer.bytes_written()
    }

    pub(crate) fn row_groups(&self) -> usize {
        self.split_offsets.len()
    }

    pub(crate) fn memory(&self) -> usize {
        let content = match self.upload {
            None => self.size(),
            Some(_) if self.is_local => LOCAL_UPLOAD_BYTES,
            Some(_) => self.size().min(REMOTE_UPLOAD_BYTES),
        };
        content + FILE_OVERHEAD + self.row_groups() * self.metrics.len() * CHUNK_OVERHEAD
    }

    /// Adds a closed row group.
    pub(crate) async fn append(mut self: Box<Self>, row_group: RowGroup) -> Result<Box<Self>> {
        let workers = self.format.workers.clone();
        let mut file = workers.run(move || self.splice(row_group).map(|()| self).map_err(encoding_failed)).await?;
        if file.size() >= if file.is_local { LOCAL_UPLOAD_BYTES } else { UPLOAD_FROM_BYTES } {
            let upload = file.send().await?;
            file.upload = Some(upload);
        }
        Ok(file)
    }

    /// Completes the file, and describes as much of it as its contents tell.
    pub(crate) async fn finish(mut self: Box<Self>) -> Result<DataFileBuilder> {
        let workers = self.format.workers.clone();
        let mut file = workers.run(move || self.writer.finish().map(|_| self).map_err(encoding_failed)).await?;
        let upload = file.send().await?;
        file.files.track([file.location.clone()]);
        let size = upload.finish().await?;
        Ok(DataFile::builder(file.location, FileFormat::Parquet)
            .record_count(file.rows)
            .file_size(size)
            .column_metrics(metrics::by_field(&file.format, &file.metrics))
            .split_offsets(file.split_offsets))
    }

    fn splice(&mut self, row_group: RowGroup) -> Result<(), ParquetError> {
        self.rows += row_group.rows() as u64;
        self.split_offsets.push(self.size() as i64);
        let mut chunks: Vec<_> = row_group.into_chunks().collect();
        let sizes = chunks.iter_mut().map(|chunk| chunk.pages.metadata().compressed_size() as usize);
        self.writer.inner_mut().expected = sizes.sum::<usize>() + if self.row_groups() == 1 { "PAR1".len() } else { 0 };
        let mut target = self.writer.next_row_group()?;
        let leaves = self.format.layout.leaves.iter().zip(&self.format.modes).zip(&mut self.metrics);
        for (Chunk { mut pages, nans }, ((leaf, mode), metrics)) in chunks.into_iter().zip(leaves) {
            let chunk = pages.metadata();
            metrics.add(chunk, nans, leaf, *mode);
            if let Some(short) = chunk.statistics().and_then(|statistics| shortened_for_footer(statistics, &leaf.ty)) {
                *chunk = chunk.clone().into_builder().set_statistics(short).build()?;
            }
            pages.append_to(&mut target)?;
        }
        target.close()?;
        self.writer.flush()?;
        self.writer.inner_mut().seal();
        Ok(())
    }

    /// Hands what has been written to the upload, which is started if need be.
    async fn send(&mut self) -> Result<Upload> {
        let mut upload = match self.upload.take() {
            Some(upload) => upload,
            None => self.files.storage().upload(&self.location).await?,
        };
        for block in self.writer.inner_mut().take() {
            upload.write(block).await?;
        }
        Ok(upload)
    }
}

/// Bytes in blocks of modest size, so that none is copied to grow and each is freed once it has been sent.
#[derive(Default)]
struct Blocks {
    sealed: Vec<Bytes>,
    current: Vec<u8>,
    /// How many bytes are known to come. An allocator keeps the spare room of a block even when asked to shrink it.
    expected: usize,
}

impl Blocks {
    fn seal(&mut self) {
        if !self.current.is_empty() {
            self.sealed.push(std::mem::take(&mut self.current).into());
        }
    }

    fn take(&mut self) -> Vec<Bytes> {
        self.seal();
        std::mem::take(&mut self.sealed)
    }
}

impl Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.current.len() == self.current.capacity() {
            self.seal();
            self.current.reserve_exact(self.expected.max(bytes.len()).min(BLOCK_BYTES));
        }
        let length = bytes.len().min(self.current.capacity() - self.current.len());
        self.current.extend_from_slice(&bytes[..length]);
        self.expected = self.expected.saturating_sub(length);
        Ok(length)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
