//! Writes unsorted rows into 10,000 partitions with the default memory budget, and prints what came of it.
//!
//! `cargo run --release -p sastrugi-writer --example many_partitions -- [BATCHES] [SORT ORDER]`
#![allow(clippy::print_stdout)]

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch};
use sastrugi_spec::{Field, PartitionSpec, Schema, SortOrder, Type};
use sastrugi_writer::DataWriter;

const PARTITIONS: u64 = 10_000;
const BATCH_ROWS: u64 = 16_384;
const PAYLOAD_BYTES: usize = 496;

fn scramble(seed: u64) -> u64 {
    let mixed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d);
    (mixed ^ (mixed >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

/// Rows of 512 bytes, of which about a quarter do not compress.
fn batch(number: u64) -> Result<RecordBatch, arrow_schema::ArrowError> {
    let ids = || (number * BATCH_ROWS..(number + 1) * BATCH_ROWS).map(scramble);
    let payloads = ids().map(|id| {
        let mut payload = [0; PAYLOAD_BYTES];
        for (word, offset) in payload.chunks_exact_mut(8).zip(1..16) {
            word.copy_from_slice(&scramble(id.wrapping_add(offset)).to_le_bytes());
        }
        payload
    });
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from_iter_values(ids().map(u64::cast_signed))) as ArrayRef),
        ("part", Arc::new(Int64Array::from_iter_values(ids().map(|id| ((id >> 20) % PARTITIONS).cast_signed())))),
        ("payload", Arc::new(BinaryArray::from_iter_values(payloads.collect::<Vec<_>>()))),
    ])
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let batches: u64 = arguments.next().map_or(Ok(256), |text| text.parse())?;
    let schema = Schema::new([
        Field::required(1, "id", Type::Long),
        Field::required(2, "part", Type::Long),
        Field::required(3, "payload", Type::Binary),
    ])?;
    let warehouse = sastrugi_testkit::Warehouse::new().await;
    let mut request =
        warehouse.request("wide", schema.clone()).with_partition_spec(PartitionSpec::parse("part", &schema)?);
    if let Some(order) = arguments.next() {
        request = request.with_sort_order(SortOrder::parse(&order, &schema)?);
    }
    let mut writer = DataWriter::new(&warehouse.create(request).await);
    for number in 0..batches {
        writer.write(batch(number)?).await?;
    }
    let files = writer.finish().await?;

    let stored: u64 = files.iter().map(|file| file.file_size()).sum();
    let row_groups: usize = files.iter().map(|file| file.split_offsets().len()).sum();
    println!("{batches} batches, {} MiB", (batches * BATCH_ROWS * 512) >> 20);
    println!("{} files, {row_groups} row groups, {} MiB", files.len(), stored >> 20);
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak resident memory: {}", peak.trim());
    }
    Ok(())
}
