use futures::TryStreamExt;
use sastrugi_spec::ErrorKind::{CorruptFile, InvalidInput, NotFound, Unavailable};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb, assert_error};

use crate::{folders, listed};

#[tokio::test]
async fn file_is_written_replaced_listed_and_deleted() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for folder in folders(&scratch) {
        let (file, empty) = (format!("{folder}/t/new/deep"), format!("{folder}/t/empty"));
        for (location, text) in [(&file, "first"), (&file, "2nd"), (&empty, ""), (&format!("{folder}/t2/other"), "")] {
            storage.write(location, text.into()).await.unwrap();
            assert_eq!(storage.clone().read(location).await.unwrap(), text);
            assert_eq!(storage.size(location).await.unwrap(), text.len() as u64);
        }
        assert_eq!(listed(&storage, &format!("{folder}/t/")).await, [&*empty, &*file]);
        let found = storage.list(&format!("{folder}/t/new")).try_next().await.unwrap().unwrap();
        assert!(found.size() == 3 && found.modified_ms() > 1_600_000_000_000, "{found:?}");

        storage.delete(&file).await.unwrap();
        storage.delete(&file).await.unwrap();
        assert_eq!(listed(&storage, &format!("{folder}/t")).await, [empty]);
        assert!(listed(&storage, &format!("{folder}/missing")).await.is_empty());
    }
}

#[tokio::test]
async fn missing_file_is_not_found_by_name() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for folder in folders(&scratch) {
        storage.write(&format!("{folder}/file"), "x".into()).await.unwrap();
        for location in [format!("{folder}/missing"), format!("{folder}/file/below"), folder] {
            assert_error(storage.read(&location).await, NotFound, &location);
            assert_error(storage.read_range(&location, 0..1).await, NotFound, &location);
            assert_error(storage.size(&location).await, NotFound, &location);
        }
    }
    assert_error(storage.read("").await, InvalidInput, "empty");
}

#[tokio::test]
async fn ranges_come_back_in_the_order_asked_for() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for file in folders(&scratch).map(|folder| format!("{folder}/digits")) {
        storage.write(&file, "0123456789".into()).await.unwrap();
        assert_eq!(storage.read_ranges(&file, &[8..10, 0..2, 2..3, 5..5]).await.unwrap(), ["89", "01", "2", ""]);
        assert_eq!(storage.read_ranges(&file, &[3..6, 0..4, 3..6, 9..10]).await.unwrap(), ["345", "0123", "345", "9"]);
        assert_eq!(storage.read_range(&file, 10..10).await.unwrap(), "");
        assert!(storage.read_ranges(&file, &[]).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn range_past_the_end_is_an_error_and_allocates_nothing() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for file in folders(&scratch).map(|folder| format!("{folder}/digits")) {
        storage.write(&file, "0123456789".into()).await.unwrap();
        for range in [5..11, 10..11, 11..11, 20..30, 0..u64::MAX, u64::MAX - 1..u64::MAX] {
            assert_error(storage.read_range(&file, range.clone()).await, CorruptFile, "ends at 10");
            assert_error(storage.read_ranges(&file, &[0..1, range]).await, CorruptFile, &file);
        }
        assert_error(storage.read_range(&file, std::ops::Range { start: 2, end: 1 }).await, InvalidInput, "reversed");
        assert_error(storage.read_limited(&file, 9).await, CorruptFile, "limit of 9");
        assert_eq!(storage.read_limited(&file, 10).await.unwrap().len(), 10);
    }
}

#[tokio::test]
async fn nearby_ranges_of_a_remote_file_share_a_request() {
    let counter = CountingStore::new();
    let storage = counter.storage();
    storage.write("memory://b/f", vec![7; 4 << 20].into()).await.unwrap();
    counter.reset();
    storage.read_ranges("memory://b/f", &[0..10, 3 << 20..(3 << 20) + 5, 1000..1010]).await.unwrap();
    assert_eq!((counter.requests().len(), counter.count(Verb::Get), counter.bytes_read()), (2, 2, 1015));
}

#[tokio::test]
async fn short_or_failed_answer_is_an_outage_and_never_fewer_bytes() {
    for (effect, says) in [(Effect::ShortBody, "were due"), (Effect::Fail, "injected")] {
        let faults = FaultyStore::new();
        let storage = faults.storage();
        storage.write("memory://b/f", "0123456789".into()).await.unwrap();
        faults.inject(Fault::new(Verb::Get, effect).times(2));
        assert_error(storage.read("memory://b/f").await, Unavailable, says);
        assert_error(storage.read_ranges("memory://b/f", &[0..1, 8..10]).await, Unavailable, says);
        assert_eq!(storage.read("memory://b/f").await.unwrap(), "0123456789");
    }
}

#[tokio::test]
async fn panic_in_a_decoder_is_a_corrupt_file() {
    assert_error(compute::<()>(|| panic!("index {} is out of range", 7)).await, CorruptFile, "index 7");
}

#[test]
fn local_read_outside_a_runtime_is_an_error() {
    let read = futures::executor::block_on(Storage::default().read("Cargo.toml"));
    assert_error(read, sastrugi_spec::ErrorKind::Unsupported, "Tokio");
}
