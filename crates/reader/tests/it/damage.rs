//! Missing, truncated and corrupt files: an error that names the file, never a panic and never other rows.

use futures::{StreamExt, TryStreamExt};
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, FormatVersion};
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb};

use crate::fixture::*;
use crate::row;

/// A table with a file of every kind, and their locations.
async fn with_every_kind_of_file() -> (Fixture, Vec<String>) {
    let mut fixture = Fixture::new(schema("id long")).await;
    let (a, b) = (fixture.add_rows(&numbered(0..5)).await, fixture.add_rows(&numbered(5..10)).await);
    let by_position = fixture.add(fixture.position_deletes(&[(&a, 0)]).await).await;
    let by_key = fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([1])).await).await;
    fixture.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    let vector = fixture.add(fixture.vectors(&[(&b, vec![0])]).await.remove(0)).await;

    let snapshot = fixture.table.metadata().current_snapshot().unwrap();
    let manifests = fixture.table.manifests(snapshot).await.unwrap();
    let files = [&a, &by_position, &by_key, &vector].map(|file| file.path());
    let locations = [snapshot.manifest_list().unwrap(), manifests[0].path(), manifests[4].path()];
    let locations = files.into_iter().chain(locations).map(String::from).collect();
    (fixture, locations)
}

async fn outcome(fixture: &mut Fixture) -> Result<Vec<i64>, Error> {
    fixture.reload().await;
    Ok(first_column(&rows_of(&fixture.scan().collect().await?, &fixture.schema())))
}

#[tokio::test]
async fn a_missing_file_of_any_layer_is_named() {
    let (mut fixture, locations) = with_every_kind_of_file().await;
    for location in locations {
        let bytes = std::fs::read(on_disk(&location)).unwrap();
        std::fs::remove_file(on_disk(&location)).unwrap();
        let error = outcome(&mut fixture).await.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::NotFound, Some(&location[..])));
        assert!(
            error.to_string().starts_with("cannot scan db.t: ") && error.to_string().contains(&location),
            "{error}"
        );
        std::fs::write(on_disk(&location), bytes).unwrap();
    }
}

#[tokio::test]
async fn a_truncated_file_of_any_layer_is_named() {
    let (mut fixture, locations) = with_every_kind_of_file().await;
    for location in locations {
        let bytes = std::fs::read(on_disk(&location)).unwrap();
        // A vector is read by its range alone, and an Avro file's blocks end in its sync marker.
        let needed = if location.ends_with("puffin") { 30 } else { bytes.len() };
        let block_ends = (16..bytes.len())
            .filter(|end| location.ends_with("avro") && bytes[end - 16..*end] == bytes[bytes.len() - 16..]);
        for length in [0, 3, 8, needed / 2, needed - 1].into_iter().chain(block_ends) {
            std::fs::write(on_disk(&location), &bytes[..length]).unwrap();
            let error = outcome(&mut fixture).await.unwrap_err();
            assert_eq!(
                (error.kind(), error.file()),
                (ErrorKind::CorruptFile, Some(&location[..])),
                "at {length}: {error}"
            );
        }
        std::fs::write(on_disk(&location), bytes).unwrap();
    }
    assert_eq!(outcome(&mut fixture).await.unwrap(), [2, 3, 4, 6, 7, 8, 9]);
}

#[tokio::test]
async fn no_damaged_byte_of_a_parquet_file_panics_or_changes_the_number_of_rows() {
    let mut fixture = Fixture::new(schema("id long, note string")).await;
    let stored = batch(&fixture.schema(), &(0..8i64).map(|id| row![id, "x"]).collect::<Vec<_>>());
    let file = fixture
        .add(fixture.parquet(&stored, layout(8, 4).set_bloom_filter_enabled(true).set_bloom_filter_max_ndv(8)).await)
        .await;
    let bytes = std::fs::read(on_disk(file.path())).unwrap();
    let mut refused = 0;
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        std::fs::write(on_disk(file.path()), damaged).unwrap();
        match fixture.scan().collect().await {
            Ok(batches) => assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 8, "byte {at}"),
            Err(error) => {
                assert_eq!(error.file(), Some(file.path()), "byte {at}: {error}");
                refused += 1;
            }
        }
        if let Err(error) = fixture.scan().filter("id = 5").collect().await {
            assert_eq!(error.file(), Some(file.path()), "byte {at}: {error}");
        }
    }
    assert!(refused > 100);
}

#[tokio::test]
async fn a_file_that_disagrees_with_its_manifests_count_is_refused() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V3, "").await;
    let data = fixture.add_rows(&numbered(0..3)).await;
    let vector = fixture.add(fixture.vectors(&[(&data, vec![0])]).await.remove(0).record_count(2)).await;
    assert_eq!(fixture.scan().collect().await.unwrap_err().file(), Some(vector.path()));

    let mut fixture = Fixture::new(schema("id long")).await;
    let data = fixture.add(fixture.data(&numbered(0..3)).await.record_count(4)).await;
    assert_eq!(fixture.scan().collect().await.unwrap_err().file(), Some(data.path()));
}

#[tokio::test]
async fn an_equality_delete_file_without_its_key_column_is_refused() {
    let mut fixture = Fixture::new(schema("id long, note string")).await;
    fixture.add_rows(&[row![1i64, _]]).await;
    let deletes = fixture.add(fixture.equality_deletes(&[1], &[2], &numbered([1])).await).await;
    assert_eq!(deletes.content(), FileContent::EqualityDeletes);
    let error = fixture.scan().collect().await.unwrap_err();
    assert_eq!((error.file(), error.field()), (Some(deletes.path()), Some("note")));
}

#[tokio::test]
async fn a_wrong_recorded_size_costs_a_request_and_loses_nothing() {
    let store = CountingStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    let large = batch(&fixture.schema(), &numbered(0..150_000));
    for size in [0, 600_000, 99_000_000] {
        fixture
            .add(fixture.parquet(&large, layout(150_000, 10_000).set_dictionary_enabled(false)).await.file_size(size))
            .await;
        fixture.add(fixture.data(&numbered([7])).await.file_size(size)).await;
    }
    assert_eq!(ids(fixture.scan().filter("id = 7")).await, [7; 6]);
    assert!(store.count(Verb::Head) > 0);
}

#[tokio::test]
async fn a_storage_failure_ends_the_stream_with_one_error() {
    let store = FaultyStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    for id in 0..10 {
        fixture.add_rows(&numbered([id])).await;
    }
    for (effect, on) in [(Effect::Fail, ".parquet"), (Effect::ShortBody, ".parquet"), (Effect::Fail, ".avro")] {
        fixture.reload().await;
        store.inject(Fault::new(Verb::Get, effect).on(on).after(5).times(1));
        let items: Vec<_> = fixture.scan().stream().await.unwrap().map_ok(drop).collect().await;
        assert_eq!(items.iter().position(Result::is_err), Some(items.len() - 1), "{effect:?} on {on}");
    }
}

/// The lost manifest held the table's only delete file, so without it a deleted row would come back.
#[tokio::test]
async fn a_list_that_is_short_of_its_totals_is_refused_if_the_summary_can_be_trusted() {
    let java = [("iceberg-version", "Apache Iceberg 1.10.2")];
    let counted = [("manifests-created", "1"), ("manifests-kept", "1")];
    for (evidence, is_refused) in [(&java[..], true), (&counted, true), (&[], false)] {
        let mut fixture = Fixture::new(schema("id long")).await;
        let data = fixture.add_rows(&numbered(0..3)).await;
        fixture.add(fixture.position_deletes(&[(&data, 0)]).await).await;
        fixture.rewrite_list(|list| list.truncate(1)).await;
        let snapshot = fixture.table.metadata().current_snapshot().unwrap();
        let counts = [("added-delete-files", "1"), ("total-delete-files", "1")];
        let summary = snapshot.summary().clone().with_properties(counts).with_properties(evidence.iter().copied());
        let outcome = fixture.table.manifests(&snapshot.with_summary(summary)).await;
        assert_eq!(outcome.err().map(|error| error.kind()), is_refused.then_some(ErrorKind::CorruptFile));
    }
}
