//! The floor of a workload: its compression or decompression alone, from memory, on all cores.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::{Answer, Result};

const ZSTD_LEVEL: i32 = 3;

pub(crate) fn load(files: &[String]) -> Result<Vec<Bytes>> {
    files.iter().map(|path| Ok(std::fs::read(path.trim_start_matches("file://"))?.into())).collect()
}

/// Gives each page of the columns that are wanted to `take`, decompressed.
pub(crate) fn pages(file: &Bytes, wanted: impl Fn(&str) -> bool, mut take: impl FnMut(&Bytes)) -> Result<()> {
    let reader = SerializedFileReader::new(file.clone())?;
    for (group, about) in reader.metadata().row_groups().iter().enumerate() {
        let group = reader.get_row_group(group)?;
        for column in (0..about.num_columns()).filter(|at| wanted(about.column(*at).column_descr().name())) {
            group.get_column_page_reader(column)?.try_for_each(|page| page.map(|page| take(page.buffer())))?;
        }
    }
    Ok(())
}

pub(crate) fn decompress(files: &[Bytes], wanted: impl Fn(&str) -> bool + Sync) -> Result<Answer> {
    on_all_cores(files, |file| {
        let mut bytes = 0;
        pages(file, &wanted, |page| bytes += page.len())?;
        Ok(bytes)
    })
}

pub(crate) fn compress(pages: &[Bytes]) -> Result<Answer> {
    let runs: Vec<_> = pages.chunks(64).collect();
    on_all_cores(&runs, |run| {
        let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
        run.iter().map(|page| Ok(compressor.compress(page).map(|_| page.len())?)).sum()
    })
}

/// Each block of an Avro file ends with the marker that the file ends with, and starts with two numbers.
pub(crate) fn inflate(manifests: &[Bytes]) -> Result<Answer> {
    on_all_cores(manifests, |file| {
        let marker = file.last_chunk::<16>().ok_or("a manifest is too short")?;
        let mut starts = (0..file.len() - 16).filter(|at| file[*at] == marker[0] && file[*at..].starts_with(marker));
        starts.try_fold(0, |bytes, start| {
            let block = &file[start + 16..];
            let numbers = block.iter().enumerate().filter(|(_, byte)| **byte < 0x80).nth(1).ok_or("a block is cut")?;
            Ok(bytes + flate2::bufread::DeflateDecoder::new(&block[numbers.0 + 1..]).read_to_end(&mut Vec::new())?)
        })
    })
}

/// `work` says how many uncompressed bytes it saw.
fn on_all_cores<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<usize> + Sync) -> Result<Answer> {
    let next = AtomicUsize::new(0);
    let worker =
        || std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).map(&work).sum::<Result<usize>>();
    let bytes: Result<usize> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(worker)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or(Err("a thread panicked".into()))).sum()
    });
    Ok(Answer { note: format!("{} MiB uncompressed", bytes? >> 20), ..Answer::default() })
}
