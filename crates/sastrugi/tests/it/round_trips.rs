//! What a cold scan costs on a store that is far away. The clock is Tokio's paused one, which moves only when every
//! task waits, so it counts the requests that follow one another and nothing else.

use std::sync::Arc;
use std::time::Duration;

use sastrugi::arrow::array::{ArrayRef, BinaryArray, Int64Array};
use sastrugi::prelude::*;
use sastrugi::storage::Storage;
use sastrugi::storage::object_store_0_14::memory::InMemory;
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb};

const ROUND_TRIP: Duration = Duration::from_millis(50);
const FILES: usize = 100;
const COMMITS: usize = 20;

/// The round trips that a scan takes, catalog included, and the reads of data files that it makes.
async fn cold_scan(bytes_per_file: usize, threads: usize) -> (u128, usize) {
    let (counter, delayer, folder) = (CountingStore::new(), FaultyStore::new(), tempfile::tempdir().unwrap());
    let store = counter.wrap(delayer.wrap(Arc::new(InMemory::new())));
    let storage = Storage::default().with_object_store_0_14("memory://", store);
    let connect = sastrugi::connect(folder.path()).warehouse("memory://lake").storage(storage);
    let row = |id| {
        let payload = Arc::new(BinaryArray::from_iter_values([vec![7; bytes_per_file]]));
        RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![id])) as ArrayRef), ("payload", payload)])
            .unwrap()
    };
    let create = connect.clone().await.unwrap().create_table("db.t", row(0).schema()).partition_by("id");
    let mut table = create.property("write.parquet.compression-codec", "uncompressed").await.unwrap();
    for ids in Vec::from_iter(0..FILES as i64).chunks(FILES / COMMITS) {
        table = table.append(Vec::from_iter(ids.iter().copied().map(row))).await.unwrap();
    }

    counter.reset();
    for verb in [Verb::Get, Verb::Head, Verb::List] {
        delayer.inject(Fault::new(verb, Effect::Delay(ROUND_TRIP)));
    }
    let start = tokio::time::Instant::now();
    let cold = connect.await.unwrap().load_table("db.t").await.unwrap();
    let batches = cold.scan().concurrency(threads).collect().await.unwrap();
    let round_trips = start.elapsed().as_millis() / ROUND_TRIP.as_millis();

    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), FILES);
    assert_eq!(counter.count(Verb::Get), counter.requests().len(), "only GET: no HEAD and no LIST");
    // The metadata file, the manifest list, and each manifest once.
    assert_eq!(counter.count_on(Verb::Get, "/metadata/"), 2 + COMMITS);
    (round_trips, counter.count_on(Verb::Get, "/data/"))
}

#[tokio::test(start_paused = true)]
async fn small_files_take_a_request_each_and_few_round_trips() {
    let (round_trips, reads) = cold_scan(100, 1).await;
    assert_eq!(reads, FILES);
    assert!((4..=8).contains(&round_trips), "{round_trips} round trips");
}

#[tokio::test(start_paused = true)]
async fn larger_files_take_two_requests_each_and_under_twenty_round_trips() {
    let (round_trips, reads) = cold_scan(1_200_000, 2).await;
    assert_eq!(reads, 2 * FILES);
    assert!((5..20).contains(&round_trips), "{round_trips} round trips");
}

#[tokio::test(start_paused = true)]
async fn opening_plans_nothing_and_manifests_are_fetched_some_at_a_time_and_once() {
    const MANIFESTS: usize = 60;
    let (counter, staller, folder) = (CountingStore::new(), FaultyStore::new(), tempfile::tempdir().unwrap());
    let store = counter.wrap(staller.wrap(Arc::new(InMemory::new())));
    let storage = Storage::default().with_object_store_0_14("memory://", store);
    let connect = sastrugi::connect(folder.path()).warehouse("memory://lake").storage(storage);
    let row = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1])) as ArrayRef)]).unwrap();
    let mut writer = connect.clone().await.unwrap().create_table("db.t", row.schema()).await.unwrap();
    for _ in 0..MANIFESTS {
        writer = writer.append([row.clone()]).await.unwrap();
    }

    counter.reset();
    let table = connect.await.unwrap().load_table("db.t").await.unwrap();
    assert_eq!(counter.requests().len(), 1, "only the metadata file");

    staller.inject(Fault::new(Verb::Get, Effect::Hang).on("-m0.avro"));
    tokio::time::timeout(ROUND_TRIP, table.scan().concurrency(1).count()).await.unwrap_err();
    assert!((2..=40).contains(&staller.strikes()), "{} manifests in flight", staller.strikes());
    staller.heal();

    assert_eq!(table.scan().count().await.unwrap(), MANIFESTS as u64);
    let _ = writer.append([row]).await.unwrap();
    counter.reset();
    assert_eq!(table.refresh().await.unwrap().scan().count().await.unwrap(), MANIFESTS as u64 + 1);
    assert_eq!(counter.count_on(Verb::Get, "-m0.avro"), 1, "only the new manifest");
}
