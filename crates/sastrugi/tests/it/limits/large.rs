//! Tables and filters as large as users bring.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Int64Type;
use sastrugi::arrow::array::{ArrayRef, Int64Array, StringArray};
use sastrugi::prelude::*;
use sastrugi::spec::Type;
use sastrugi::spec::expr::{Expr, Filter};
use serde_json::json;

use super::within;

/// Multiplies every size, for seeing how time and memory grow.
fn scaled(size: usize) -> usize {
    (size as f64 * std::env::var("SASTRUGI_TEST_SCALE").map_or(1.0, |scale| scale.parse().unwrap())) as usize
}

fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn ids(ids: Range<i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", longs(ids))]).unwrap()
}

fn sorted_longs(batches: &[RecordBatch], column: &str) -> Vec<i64> {
    let values = batches.iter().flat_map(|batch| batch[column].as_primitive::<Int64Type>().iter().flatten());
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values
}

#[test]
fn a_metadata_file_of_200_mb_is_loaded_scanned_and_committed_to() {
    within(1536, async || {
        let folder = tempfile::tempdir().unwrap();
        let lake = sastrugi::connect(folder.path()).await.unwrap();
        let small = lake.create_table("db.small", ids(0..0).schema()).await.unwrap().append([ids(0..3)]).await.unwrap();

        // Streaming writers keep their offsets in each snapshot's summary.
        let (count, offsets) = (scaled(20_000), "0:1234567,".repeat(1000));
        let text = String::from_utf8(small.metadata().to_bytes().unwrap()).unwrap();
        let (before, after) = text.split_once(r#""snapshots":["#).unwrap();
        let rest =
            json!({"timestamp-ms": 1, "manifest-list": "l", "summary": {"operation": "append", "offsets": offsets}});
        let rest = &rest.to_string()[1..];
        let path = folder.path().join("large.metadata.json");
        let mut file = std::io::BufWriter::new(std::fs::File::create(&path).unwrap());
        write!(file, r#"{before}"snapshots":["#).unwrap();
        (1..=count).for_each(|id| write!(file, r#"{{"snapshot-id":{id},{rest},"#).unwrap());
        write!(file, "{after}").unwrap();
        assert!(file.into_inner().unwrap().metadata().unwrap().len() > scaled(200_000_000) as u64);

        let table = lake.register_table("db.large", path.to_str().unwrap()).await.unwrap();
        let table = table.append([ids(3..5)]).await.unwrap();
        assert_eq!(table.metadata().snapshots().len(), count + 2);
        assert_eq!(sorted_longs(&table.scan().collect().await.unwrap(), "id"), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn ten_thousand_columns_are_created_appended_evolved_and_scanned() {
    // Each column that is read has a decompressor, most of whose memory is never touched.
    within(4096, async || {
        let names = Vec::from_iter((0..scaled(10_000)).map(|column| format!("c{column}")));
        let values = |column: i64| match column % 2 {
            0 => longs([column, -column - 1]),
            _ => Arc::new(StringArray::from(vec![column.to_string(), String::new()])),
        };
        let rows = RecordBatch::try_from_iter(names.iter().zip((0..).map(values))).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let lake = sastrugi::connect(folder.path()).await.unwrap();
        let table = lake.create_table("db.wide", rows.schema()).await.unwrap().append([rows.clone()]).await.unwrap();

        let update = table.update_schema().rename_column("c0", "first").drop_column("c1");
        let table = update.add_column("last", Type::Long).await.unwrap();
        let batches = table.scan().concurrency(2).collect().await.unwrap();
        let ([first, kept @ .., last], 1) = (batches[0].columns(), batches.len()) else { panic!() };
        assert!(first == rows.column(0) && kept == &rows.columns()[2..] && last.null_count() == 2);

        let numbers = || names[2..].iter().step_by(2);
        let scan = table.scan().select(numbers().rev()).filter(Expr::all(numbers().map(|name| col(name).gt(0))));
        let batches = scan.concurrency(2).collect().await.unwrap();
        assert_eq!((batches[0].num_columns(), sorted_longs(&batches, "c4")), (numbers().count(), vec![4]));
    });
}

#[test]
fn a_list_of_100_000_values_plans_and_scans_as_text_and_built() {
    within(512, async || {
        let keys = || (0..scaled(100_000) as i64).map(|key| key * 3);
        let end = keys().count() as i64 * 3;
        let folder = tempfile::tempdir().unwrap();
        let lake = sastrugi::connect(folder.path()).await.unwrap();
        let create = lake.create_table("db.t", ids(0..0).schema()).partition_by("bucket(4, id)");
        let table = create.await.unwrap().append([ids(end - 30_000..end + 10)]).await.unwrap();
        let table = table.append([ids(end + 10..end + 100)]).await.unwrap();

        let text = format!("id IN ({})", Vec::from_iter(keys().map(|key| key.to_string())).join(", "));
        let chain = Expr::any(keys().map(|key| col("id").eq(key)));
        for filter in [Filter::from(text), col("id").is_in(keys()).into(), chain.into()] {
            let scan = table.scan().concurrency(2).filter(filter);
            let tasks: Vec<_> = scan.clone().plan().await.unwrap().try_collect().await.unwrap();
            assert_eq!(tasks.len(), 4, "the files of the second append are pruned");
            let found = sorted_longs(&scan.collect().await.unwrap(), "id");
            assert!(found.into_iter().eq((end - 30_000..end).step_by(3)));
        }
    });
}
