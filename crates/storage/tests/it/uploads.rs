use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound, Unavailable};
use sastrugi_storage::{Storage, Upload};
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb, assert_error};

use crate::folders;

const MIB: usize = 1 << 20;

/// Bytes that differ from any shifted copy of themselves.
fn content(length: usize) -> Bytes {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes.into()
}

async fn started(storage: &Storage, location: &str, content: &Bytes) -> Upload {
    let mut upload = storage.upload(location).await.unwrap();
    for piece in content.chunks(700_001) {
        upload.write(content.slice_ref(piece)).await.unwrap();
    }
    upload
}

/// Waits for clean-up that a drop has set going.
async fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the condition never came true");
}

fn sizes_on_disk(folder: &Path) -> Vec<u64> {
    std::fs::read_dir(folder).unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).collect()
}

#[tokio::test]
async fn file_appears_whole_and_only_when_finished() {
    let (scratch, storage) = (tempfile::tempdir().unwrap(), Storage::default());
    for folder in folders(&scratch) {
        for length in [0, 10, MIB, 8 * MIB, 17 * MIB + 3] {
            let (location, content) = (format!("{folder}/new/{length}"), content(length));
            let upload = started(&storage, &location, &content).await;
            assert_error(storage.size(&location).await, NotFound, &location);
            assert_eq!(upload.finish().await.unwrap(), length as u64);
            assert!(storage.read(&location).await.unwrap() == content, "{location}");
        }
    }
}

#[tokio::test]
async fn large_local_file_goes_to_disk_as_it_is_written() {
    let (scratch, content) = (tempfile::tempdir().unwrap(), content(12 * MIB));
    let upload = started(&Storage::default(), &format!("{}/f", scratch.path().display()), &content).await;
    assert!(sizes_on_disk(scratch.path())[0] >= 9 * MIB as u64);
    upload.abort().await.unwrap();
    assert_eq!(sizes_on_disk(scratch.path()), [0; 0]);
}

#[tokio::test]
async fn remote_parts_are_equal_but_for_the_last_and_a_small_file_is_one_request() {
    let counter = CountingStore::new();
    started(&counter.storage(), "memory://b/large", &content(25 * MIB)).await.finish().await.unwrap();
    let parts = counter.requests().into_iter().filter(|request| request.verb == Verb::PutPart);
    assert_eq!(parts.map(|part| part.bytes as usize).collect::<Vec<_>>(), [8 * MIB, 8 * MIB, 8 * MIB, MIB]);

    counter.reset();
    started(&counter.storage(), "memory://b/small", &content(7 * MIB)).await.finish().await.unwrap();
    assert_eq!((counter.requests().len(), counter.count(Verb::Put)), (1, 1));
}

#[tokio::test]
async fn dropped_upload_is_aborted() {
    let (scratch, counter, content) = (tempfile::tempdir().unwrap(), CountingStore::new(), content(9 * MIB));
    drop(started(&Storage::default(), &format!("{}/f", scratch.path().display()), &content).await);
    eventually(|| sizes_on_disk(scratch.path()).is_empty()).await;
    drop(started(&counter.storage(), "memory://b/f", &content).await);
    eventually(|| counter.count(Verb::AbortUpload) == 1).await;
}

#[tokio::test]
async fn failed_upload_leaves_nothing_behind() {
    for verb in [Verb::PutPart, Verb::CompleteUpload] {
        let (scratch, faults) = (tempfile::tempdir().unwrap(), FaultyStore::new());
        let location = format!("{}/f", scratch.path().display());
        faults.inject(Fault::new(verb, Effect::Fail).times(1));
        assert_error(
            started(&faults.storage(), &location, &content(9 * MIB)).await.finish().await,
            Unavailable,
            &location,
        );
        assert_eq!(sizes_on_disk(scratch.path()), [0; 0]);
    }
}

#[tokio::test]
async fn upload_cannot_be_finished_after_a_write_that_failed_or_was_dropped() {
    for effect in [Effect::Fail, Effect::Hang] {
        let faults = FaultyStore::new();
        faults.inject(Fault::new(Verb::BeginUpload, effect).times(1));
        let mut upload = faults.storage().upload("memory://b/f").await.unwrap();
        assert!(upload.write(content(8 * MIB)).now_or_never().is_none_or(|result| result.is_err()));
        assert_error(upload.finish().await, InvalidInput, "did not complete");
    }
}
