//! Sastrugi's side of the benchmarks. `run_peers.py` describes the protocol.
//!
//! Every setting is the default. With `SASTRUGI_STRINGS=view`, scans ask for string views.
#![allow(clippy::print_stdout)]

use std::fs::File;
use std::time::Instant;

use cpu_time::ProcessTime;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use sastrugi::arrow::StringLayout;
use sastrugi::arrow::array::RecordBatchReader;
use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Decimal128Type;
use sastrugi::prelude::*;
use sastrugi::reader::Scan;
use serde::Deserialize;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TABLE: &str = "bench.lineitem";
const Q6: &str = "l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01' \
    AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24";

#[derive(Deserialize)]
struct Job {
    kind: String,
    filter: String,
    partition: String,
    key: i64,
    commits: usize,
    metadata: String,
    source: String,
    warehouses: Vec<String>,
}

/// What the harness checks: rows and the sum of their prices in cents, or files and the sum of their rows.
#[derive(Default)]
struct Answer {
    rows: usize,
    sum: i128,
}

#[tokio::main]
async fn main() -> Result<()> {
    let job: Job = serde_json::from_str(&std::env::args().next_back().unwrap_or_default())?;
    let warehouse = job.warehouses.first().ok_or("the job has no warehouse")?;
    match job.kind.as_str() {
        "scan" => timed(scan(&job)).await,
        "plan" => timed(plan(&job)).await,
        "append" => timed(append(&job, &sastrugi::connect(warehouse).await?)).await,
        "commits" => {
            let rows = source(&job)?.next().ok_or("the source is empty")??;
            timed(commits(&job, &sastrugi::connect(warehouse).await?, rows)).await
        }
        other => Err(format!("there is no kind of job {other:?}").into()),
    }
}

async fn timed(work: impl Future<Output = Result<Answer>>) -> Result<()> {
    let (cpu, wall) = (ProcessTime::try_now()?, Instant::now());
    let Answer { rows, sum } = work.await?;
    let (wall, cpu) = (wall.elapsed().as_secs_f64(), cpu.try_elapsed()?.as_secs_f64());
    println!(r#"{{"wall": {wall}, "cpu": {cpu}, "rows": {rows}, "sum": {sum}}}"#);
    // The harness reads this process's peak memory before it lets it end.
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}

async fn filtered(job: &Job) -> Result<Scan> {
    let scan = Table::open(&job.metadata).await?.scan();
    Ok(match job.filter.as_str() {
        "q6" => scan.select(["l_extendedprice", "l_discount"]).filter(Q6),
        "point" => scan.filter(col("l_orderkey").eq(job.key)),
        "range" => scan.filter(col("l_orderkey").lt(job.key)),
        _ => scan,
    })
}

async fn scan(job: &Job) -> Result<Answer> {
    let views = std::env::var_os("SASTRUGI_STRINGS").is_some_and(|layout| layout == "view");
    let layout = if views { StringLayout::View } else { StringLayout::Plain };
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

/// The harness reads written tables back, so their answer is empty.
async fn append(job: &Job, lake: &Lake) -> Result<Answer> {
    let batches = source(job)?;
    let partition_by = if job.partition == "none" { String::new() } else { format!("{}(l_shipdate)", job.partition) };
    let table = lake.create_table(TABLE, batches.schema()).partition_by(partition_by).await?;
    let _ = table.append_stream(futures::stream::iter(batches)).await?;
    Ok(Answer::default())
}

async fn commits(job: &Job, lake: &Lake, rows: RecordBatch) -> Result<Answer> {
    let mut table = lake.create_table(TABLE, rows.schema()).await?;
    for row in 0..job.commits {
        table = table.append([rows.slice(row, 1)]).await?;
    }
    Ok(Answer::default())
}
