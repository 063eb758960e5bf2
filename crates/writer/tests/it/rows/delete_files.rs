use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent::PositionDeletes;
use sastrugi_spec::puffin::PuffinReader;
use sastrugi_spec::{ErrorKind, FieldId};
use sastrugi_writer::{ChangeFiles, EqualityDeleteWriter, PositionDeleteWriter};

use super::shop::*;
use crate::fixture::{ids, orphans, rows_of, write};

#[tokio::test]
async fn engine_deletes_by_position_twice() {
    for version in [V2, V3] {
        let mut table = filled(shop((version, COPY)), &["1 us 1, 2 us 2, 3 us 3, 4 us 4"]).await;
        for (positions, replaces) in [([3, 0, 3], 0), ([1, 0, 1], 1)] {
            let mut writer = PositionDeleteWriter::new(&table);
            writer.delete(&tasks(&table).await[0], positions);
            let (added, replaced) = writer.finish().await.unwrap().into_parts();
            assert_eq!((added.len(), replaced.len()), (1, replaces));
            table = ChangeFiles::new(&table).add(added).remove(&replaced).await.unwrap();
        }
        assert_eq!(content(&table).await, "3 us 3");
    }
}

#[tokio::test]
async fn position_delete_file_is_sorted_by_path_and_position() {
    let table =
        shop((V2, MERGE)).with("write.delete.granularity", "partition").with("write.parquet.row-group-limit", 3);
    let table = filled(table, &["1 us 1, 2 us 2, 3 us 3", "4 us 4, 5 us 5, 6 us 6"]).await;
    let mut tasks = tasks(&table).await;
    tasks.sort_by(|a, b| a.path().cmp(b.path()));
    let mut writer = PositionDeleteWriter::new(&table);
    writer.delete(&tasks[1], [2, 0]);
    writer.delete(&tasks[0], [1, 0]);
    let deletes = writer.finish().await.unwrap();
    let [file] = deletes.added() else { panic!("{deletes:?}") };
    let stored = rows_of(&table, file).await;
    let paths = arrow_array::StringArray::from([0, 0, 1, 1].map(|task| tasks[task].path()).to_vec());
    assert_eq!(stored.column(0).as_ref(), &paths as &dyn arrow_array::Array);
    assert_eq!(stored.column(1), ids([0, 1, 0, 2]).column(0));
    assert_eq!((file.referenced_data_file(), file.split_offsets().len()), (None, 2));
}

#[tokio::test]
async fn vectors_share_a_puffin_file_whose_footer_agrees_with_the_manifest() {
    let table = filled(shop((V3, MERGE)).partitioned("region"), &["1 us 1, 2 us 2, 3 eu 1, 4 eu 2"]).await;
    let table = sastrugi_writer::Delete::new(&table, "n = 1").await.unwrap();
    let vectors = live(&table, PositionDeletes).await;
    let bytes = table.storage().read(vectors[0].path()).await.unwrap();
    let puffin = PuffinReader::new(vectors[0].path(), &bytes).unwrap();
    assert_eq!(puffin.blobs().len(), 2);
    for vector in &vectors {
        let blob = puffin.blobs().iter().find(|it| it.referenced_data_file() == vector.referenced_data_file()).unwrap();
        assert_eq!((Some(blob.offset()), Some(blob.length())), (vector.content_offset(), vector.content_size()));
        assert_eq!(vector.file_size(), bytes.len() as u64);
    }
}

#[tokio::test]
async fn impossible_positions_are_refused() {
    for (version, position, kind) in [(V3, 2, ErrorKind::InvalidInput), (V1, 0, ErrorKind::Unsupported)] {
        let table = filled(shop((version, COPY)), &["1 us 1, 2 us 2"]).await;
        let mut writer = PositionDeleteWriter::new(&table);
        writer.delete(&tasks(&table).await[0], [position]);
        assert_eq!(writer.finish().await.unwrap_err().kind(), kind);
        assert!(orphans(&table).await.is_empty());
    }
}

#[tokio::test]
async fn equality_delete_holds_only_its_keys_and_spares_rows_of_the_same_commit() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 2 eu 2"]).await;
    let mut writer = EqualityDeleteWriter::new(&table, ["region"]).unwrap();
    writer.write(rows("9 us 9")).await.unwrap();
    let deletes = writer.finish().await.unwrap();
    assert_eq!((deletes[0].equality_ids(), rows_of(&table, &deletes[0]).await.num_columns()), (&[FieldId(2)][..], 1));
    let table = ChangeFiles::new(&table).add(deletes).add(write(&table, [rows("3 us 3")]).await).await.unwrap();
    assert_eq!(content(&table).await, "2 eu 2, 3 us 3");
}

#[tokio::test]
async fn equality_deletes_that_could_miss_a_partition_are_refused() {
    let table = shop((V2, COPY)).partitioned("region").create().await;
    let error = EqualityDeleteWriter::new(&table, ["id"]).unwrap_err();
    assert!(error.to_string().contains("no unpartitioned spec"), "{error}");
}
