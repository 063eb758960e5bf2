//! Opening the data and delete files of one manifest.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::parquet_footer;
use sastrugi_spec::manifest::{FileContent, ManifestEntry};
use sastrugi_spec::{FileFormat, Result};
use sastrugi_storage::internal::CORES;

use super::manifests::{DANGLING, Seen};
use super::{Depth, FindingKind as Kind, Findings, footer, metrics, pages};

const FOOTERS_IN_FLIGHT: usize = 16;

pub(super) async fn check(
    table: &Table,
    entries: Vec<ManifestEntry>,
    depth: Depth,
    seen: &Seen,
    findings: &mut Findings,
) -> Result<()> {
    let in_flight = if depth >= Depth::Data { *CORES } else { FOOTERS_IN_FLIGHT };
    let table = table.clone();
    let mut opened =
        stream::iter(entries).map(move |entry| open(table.clone(), entry, depth)).buffered(in_flight).boxed();
    while let Some(Opened { path, findings: found, targets }) = opened.try_next().await? {
        findings.include(found);
        if !seen.is_dangling(&path) && targets.iter().any(|target| seen.lacks(target)) {
            findings.add_file(Kind::DanglingDeletes, DANGLING, &path);
        }
    }
    Ok(())
}

struct Opened {
    path: String,
    findings: Findings,
    /// The data files that a position delete file names.
    targets: BTreeSet<String>,
}

async fn open(table: Table, entry: ManifestEntry, depth: Depth) -> Result<Opened> {
    let (path, mut findings) = (entry.data_file().path().to_owned(), Findings::default());
    let outcome = examine(&table, &entry, depth, &mut findings).await;
    let targets = findings.unless_damaged(&path, outcome)?.unwrap_or_default();
    Ok(Opened { path, findings, targets })
}

async fn examine(
    table: &Table,
    entry: &ManifestEntry,
    depth: Depth,
    findings: &mut Findings,
) -> Result<BTreeSet<String>> {
    let file = entry.data_file();
    let (path, size) = (file.path(), table.storage().size(file.path()).await?);
    if size != file.file_size() {
        findings.add_file(Kind::WrongStatistics, "a file's size is not the one in its manifest", path);
    }
    if file.format() != FileFormat::Parquet || file.key_metadata().is_some() {
        return Ok(BTreeSet::new());
    }
    let Some(footer) = parquet_footer(table.storage(), path, size).await? else {
        findings.add_file(Kind::Encrypted, "a file is encrypted", path);
        return Ok(BTreeSet::new());
    };
    footer::check(table.metadata(), entry, &footer, findings);
    if depth < Depth::Data {
        return Ok(BTreeSet::new());
    }
    let targets = pages::check(table, path, size, &footer, findings).await?;
    // A scan would stop at the bad string.
    if file.content() == FileContent::Data && !findings.has(Kind::InvalidUtf8) {
        metrics::check(table, file, size, &footer, findings).await?;
    }
    Ok(if file.content() == FileContent::PositionDeletes { targets } else { BTreeSet::new() })
}
