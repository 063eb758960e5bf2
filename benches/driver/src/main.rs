//! Sastrugi's side of the benchmarks, with default settings. `execute.py` describes the protocol.
//!
//! Usage: `sastrugi-bench sastrugi|sastrugi-views|codec JOB_JSON`
#![allow(clippy::print_stdout)]

mod codec;

use std::fs::File;
use std::time::Instant;

use cpu_time::{ProcessTime, ThreadTime};
use futures::TryFutureExt;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use sastrugi::arrow::StringLayout;
use sastrugi::arrow::array::RecordBatchReader;
use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Decimal128Type;
use sastrugi::prelude::*;
use sastrugi::reader::Scan;
use sastrugi::storage::{Durability, Storage};
use serde::Deserialize;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TABLE: &str = "bench.lineitem";
const MINIO: [(&str, &str); 3] =
    [("s3.region", "us-east-1"), ("s3.access-key-id", "testkey"), ("s3.secret-access-key", "testsecret")];
const Q6: &str = "l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01' \
    AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24";

#[derive(Deserialize)]
struct Job {
    kind: String,
    filter: String,
    partition: String,
    key: i64,
    commits: usize,
    synced: bool,
    metadata: String,
    files: Vec<String>,
    source: String,
    endpoint: String,
    warehouses: Vec<String>,
}

/// What the harness checks: rows and the sum of their prices in cents, or files and the sum of their rows.
#[derive(Default)]
struct Answer {
    rows: usize,
    sum: i128,
    note: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, mode, job] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("give a mode and a job".into()) };
    let job: Job = serde_json::from_str(job)?;
    let warehouse = job.warehouses.first().ok_or("the job has no warehouse")?;
    let durability = if job.synced { Durability::Synced } else { Durability::Unsynced };
    let lake = sastrugi::connect(warehouse).storage(Storage::default().with_durability(durability));
    match (mode.as_str(), job.kind.as_str()) {
        ("codec", "append") => {
            let mut tasks = append(&job, &lake.await?).await?.scan().plan().await?;
            let mut pages = Vec::new();
            while let Some(task) = tasks.try_next().await? {
                codec::pages(&codec::load(&[task.path().to_owned()])?[0], |_| true, |page| pages.push(page.clone()))?;
            }
            timed(async { codec::compress(&pages) }).await
        }
        ("codec", kind) => {
            let files = codec::load(&job.files)?;
            let wanted =
                |name: &str| job.filter != "q6" || ["l_quantity", "l_extendedprice", "l_discount"].contains(&name);
            timed(async { if kind == "plan" { codec::inflate(&files) } else { codec::decompress(&files, wanted) } })
                .await
        }
        ("sastrugi-views", "scan") => timed(scan(&job, StringLayout::View)).await,
        (_, "scan") => timed(scan(&job, StringLayout::Plain)).await,
        (_, "plan") => timed(plan(&job)).await,
        // The harness reads written tables back, so their answer is empty.
        (_, "append") => timed(append(&job, &lake.await?).map_ok(|_| Answer::default())).await,
        (_, "commits") => {
            let rows = source(&job)?.next().ok_or("the source is empty")??;
            timed(commits(&job, &lake.await?, rows)).await
        }
        (_, "delete" | "upsert" | "compact") => {
            let lake = lake.await?;
            let _ = lake.register_table(TABLE, format!("{warehouse}/bench/lineitem/metadata/v1.metadata.json")).await?;
            timed(change(&job, &lake)).await
        }
        (_, other) => Err(format!("there is no kind of job {other:?}").into()),
    }
}

async fn timed(work: impl Future<Output = Result<Answer>>) -> Result<()> {
    let (cpu, caller, wall) = (ProcessTime::try_now()?, ThreadTime::try_now()?, Instant::now());
    let Answer { rows, sum, note } = work.await?;
    let note =
        if note.is_empty() { format!("{} ms on the caller's thread", caller.try_elapsed()?.as_millis()) } else { note };
    let (wall, cpu) = (wall.elapsed().as_secs_f64(), cpu.try_elapsed()?.as_secs_f64());
    println!(r#"{{"wall": {wall}, "cpu": {cpu}, "rows": {rows}, "sum": {sum}, "note": {note:?}}}"#);
    // The harness reads this process's peak memory before it lets it end.
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}

async fn filtered(job: &Job) -> Result<Scan> {
    let mut table = Table::open(&job.metadata);
    if !job.endpoint.is_empty() {
        table =
            table.storage(Storage::from_properties([("s3.endpoint", job.endpoint.as_str())].into_iter().chain(MINIO)));
    }
    let scan = table.await?.scan();
    Ok(match job.filter.as_str() {
        "q6" => scan.select(["l_extendedprice", "l_discount"]).filter(Q6),
        "point" => scan.filter(col("l_orderkey").eq(job.key)),
        "range" => scan.filter(col("l_orderkey").lt(job.key)),
        _ => scan,
    })
}

async fn scan(job: &Job, layout: StringLayout) -> Result<Answer> {
    let mut batches = filtered(job).await?.strings(layout).stream().await?;
    let mut answer = Answer::default();
    while let Some(batch) = batches.try_next().await? {
        answer.rows += batch.num_rows();
        answer.sum += batch["l_extendedprice"].as_primitive::<Decimal128Type>().values().iter().sum::<i128>();
    }
    Ok(answer)
}

async fn plan(job: &Job) -> Result<Answer> {
    let mut tasks = filtered(job).await?.plan().await?;
    let mut answer = Answer::default();
    while let Some(task) = tasks.try_next().await? {
        answer.rows += 1;
        answer.sum += i128::from(task.record_count());
    }
    Ok(answer)
}

fn source(job: &Job) -> Result<ParquetRecordBatchReader> {
    Ok(ParquetRecordBatchReaderBuilder::try_new(File::open(&job.source)?)?.with_batch_size(8192).build()?)
}

async fn append(job: &Job, lake: &Lake) -> Result<Table> {
    let batches = source(job)?;
    let partition_by = if job.partition == "none" { String::new() } else { format!("{}(l_shipdate)", job.partition) };
    let table = lake.create_table(TABLE, batches.schema()).partition_by(partition_by).await?;
    Ok(table.append_stream(futures::stream::iter(batches)).await?)
}

/// Notes the median time of a commit at each quarter of the way, with the size of `metadata.json` there.
async fn commits(job: &Job, lake: &Lake, rows: RecordBatch) -> Result<Answer> {
    let mut table = lake.create_table(TABLE, rows.schema()).await?;
    let (mut times, mut notes) = (Vec::new(), Vec::new());
    for row in 0..job.commits {
        let start = Instant::now();
        table = table.append([rows.slice(row, 1)]).await?;
        times.push(start.elapsed());
        if let Some(last) = times.last_chunk_mut::<25>().filter(|_| (row + 1) % (job.commits / 4) == 0) {
            last.sort_unstable();
            let size = table.storage().size(table.metadata_location().unwrap_or_default()).await?;
            notes.push(format!("{:.1?} at {} KiB", last[12], size >> 10));
        }
    }
    Ok(Answer { note: notes.join(", "), ..Answer::default() })
}

async fn change(job: &Job, lake: &Lake) -> Result<Answer> {
    let table = lake.load_table(TABLE).await?;
    let _ = match job.kind.as_str() {
        "delete" => table.delete(col("l_partkey").lt_eq(job.key)).await?,
        "compact" => table.compact().await?.into_table(),
        _ => {
            table
                .merge(source(job)?.collect::<std::result::Result<Vec<_>, _>>()?, ["l_orderkey", "l_linenumber"])
                .await?
        }
    };
    Ok(Answer::default())
}
