//! What a table's files cost a coordinator, in CPU time and bytes. It needs Linux, and `docs/scale.md` has its figures.
//!
//! `scale commit FOLDER METADATA COPIES` makes a catalog in `FOLDER`, and commits to `db.t` the descriptions of the
//! files of the table at `METADATA`, `COPIES` times over. `scale plan FOLDER QUERY` plans a query there, and encodes
//! its scan for workers. No data file is opened.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs};

use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;
use sastrugi::prelude::*;
use sastrugi::spec::manifest::{DataFile, ManifestReader};
use sastrugi::writer::internal::{Replaced, commit_computed};
use sastrugi_datafusion::Session;
use sastrugi_datafusion::internal::{Catalogs, ScanExec, decode, encode};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const WORKERS: usize = 16;
/// The end of each file's name, whose digits become the number of the copy.
const ENDING: &str = "-0000.parquet";

#[tokio::main]
async fn main() -> Result {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["commit", folder, metadata, copies] => commit(folder, metadata, copies.parse()?).await,
        ["plan", folder, query] => plan(folder, query).await,
        _ => Err("usage: scale commit FOLDER METADATA COPIES | scale plan FOLDER QUERY".into()),
    }
}

async fn commit(folder: &str, metadata: &str, copies: usize) -> Result {
    let source = Table::open(metadata).await?;
    let mut reports = descriptions(&source).await?;
    let lake = sastrugi::connect(folder).await?;
    lake.create_namespace("db").await?;
    let schema = sastrugi::spec::Schema::clone(source.metadata().current_schema());
    let table = lake.create_table("db.t", schema).partition_by("month(l_shipdate)").await?;

    let (count, sent) = (reports.len() * copies, reports.iter().map(|(json, _)| json.len()).sum::<usize>() * copies);
    let (mut meter, mut files) = (Meter::start()?, Vec::<DataFile>::new());
    for copy in 0..copies {
        for (json, digits) in &mut reports {
            json.replace_range(*digits..*digits + 4, &format!("{copy:04}"));
            files.push(serde_json::from_str(json)?);
        }
    }
    meter.print("gather", count, sent)?;

    commit_computed(&table, "main", files, Replaced::Nothing).await?;
    let table = lake.load_table("db.t").await?;
    let manifests = table.manifests(table.metadata().current_snapshot().ok_or("nothing was committed")?).await?;
    meter.print("commit", count, manifests.iter().map(|manifest| manifest.file_size() as usize).sum())?;
    println!("{} manifests", manifests.len());

    let (json, _) = reports.first().ok_or("the table has no files")?;
    let one = serde_json::from_str(&json.replace(".parquet", "-more.parquet"))?;
    commit_computed(&table, "main", vec![one], Replaced::Nothing).await?;
    meter.print("commit one more", 1, 0)
}

/// Each file as a worker reports it, and where its copy's number goes.
async fn descriptions(table: &Table) -> Result<Vec<(String, usize)>> {
    let mut reports = Vec::new();
    let partition = table.metadata().partition_type(table.metadata().default_spec());
    for manifest in table.manifests(table.metadata().current_snapshot().ok_or("the table is empty")?).await?.iter() {
        let bytes = table.manifest_bytes(manifest).await?;
        for entry in ManifestReader::new(manifest, &partition, &bytes)?.entries()? {
            let json = serde_json::to_string(entry.data_file())?.replace(".parquet", ENDING);
            let digits = json.find(ENDING).ok_or("a file is not Parquet")? + 1;
            reports.push((json, digits));
        }
    }
    Ok(reports)
}

async fn plan(folder: &str, query: &str) -> Result {
    let (session, lake) = (Session::new(), sastrugi::connect(folder).existing().await?);
    session.attach("lake", lake.clone());
    session.sql("SELECT 1").await?.collect().await?;

    let mut meter = Meter::start()?;
    let plan = session.sql(query).await?.create_physical_plan().await?;
    let mut leaf: &Arc<dyn ExecutionPlan> = &plan;
    while let Some(child) = leaf.children().pop() {
        leaf = child;
    }
    let scan = leaf.downcast_ref::<ScanExec>().ok_or("the query scans nothing")?;
    meter.print("plan", scan.task_count(), 0)?;

    let parts = scan.divide(WORKERS);
    meter.print("divide", scan.task_count(), 0)?;
    let encoded = parts.iter().map(|part| Ok(encode(part.as_ref())?)).collect::<Result<Vec<_>>>()?;
    meter.print("encode", scan.task_count(), encoded.iter().map(Vec::len).sum())?;
    let catalogs = Arc::new(OneLake(lake));
    for part in &encoded {
        decode(part, &[], catalogs.clone())?;
    }
    meter.print("decode, on workers", scan.task_count(), 0)
}

#[derive(Debug)]
struct OneLake(Lake);

impl Catalogs for OneLake {
    fn lake<'a: 'f, 'b: 'f, 'f>(&'a self, _: &'b str) -> BoxFuture<'f, sastrugi::Result<Lake>> {
        Box::pin(async { Ok(self.0.clone()) })
    }
}

/// Gives the time of each step, and the peak of memory over all steps so far.
struct Meter {
    clock: Instant,
    cpu_seconds: f64,
    resident_at_start: f64,
}

impl Meter {
    fn start() -> Result<Self> {
        Ok(Self { clock: Instant::now(), cpu_seconds: cpu_seconds()?, resident_at_start: memory("VmRSS:")? })
    }

    fn print(&mut self, step: &str, files: usize, bytes: usize) -> Result {
        let (cpu, wall) = (cpu_seconds()? - self.cpu_seconds, self.clock.elapsed().as_secs_f64());
        let (peak, each) = (memory("VmHWM:")? - self.resident_at_start, files.max(1) as f64);
        println!(
            "{step:<20}{files:>9} files  {cpu:>6.2} s CPU  {wall:>6.2} s wall  peak {:>5.0} MB  \
             per file: {:>6.1} µs CPU  {:>6.0} B peak  {:>5.0} B encoded",
            peak / 1e6,
            cpu * 1e6 / each,
            peak / each,
            bytes as f64 / each,
        );
        (self.clock, self.cpu_seconds) = (Instant::now(), cpu_seconds()?);
        Ok(())
    }
}

/// User and system time, which Linux counts in hundredths of a second.
fn cpu_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    times.map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

fn memory(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(value.ok_or("the process's memory is unknown")?.parse::<f64>()? * 1024.0)
}
