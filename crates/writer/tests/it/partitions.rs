//! Dividing rows among files.

use std::collections::HashMap;

use arrow_array::{Float64Array, RecordBatch, StringArray};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sastrugi_spec::{Field, FieldId, Partition, StructType, Type, Value};
use sastrugi_writer::{DataWriter, TableWriteExt};

use crate::fixture::*;
use crate::parquet_files::{TYPES, array_of, values_of};

#[tokio::test]
async fn every_row_is_in_a_file_of_its_own_partition_for_every_transform_and_type() {
    for (name, texts, _) in TYPES {
        let ty: Type = name.parse().unwrap();
        let [low, high] = texts.map(|text| Value::parse(text, &ty).ok());
        let values = [high.clone(), None, low, high];
        for transform in ["identity", "bucket[7]", "truncate[1]", "year", "month", "day", "hour", "void"] {
            let term = transform.replace('[', "(").replace(']', ", c)");
            let transform: sastrugi_spec::Transform = transform.parse().unwrap();
            if !transform.accepts(&ty) {
                continue;
            }
            let term = if term.contains('(') { term } else { format!("{term}(c)") };
            let table = NewTable::of_type(name).partitioned(&term).create().await;
            let table = table.append([column(array_of(&values, &ty))]).await.unwrap();

            let mut expected = HashMap::<Partition, Vec<_>>::new();
            for value in &values {
                let partition = [value.as_ref().and_then(|value| transform.apply(value).unwrap())];
                expected.entry(partition.into_iter().collect()).or_default().push(value.clone());
            }
            for entry in entries(&table, head(&table)).await {
                let rows = values_of(rows_of(&table, entry.data_file()).await.column(0), &ty);
                assert_eq!(Some(rows), expected.remove(entry.data_file().partition()), "{term} of {name}");
            }
            assert!(expected.is_empty(), "{term} of {name}");
        }
    }
}

#[tokio::test]
async fn all_nans_share_a_partition_and_the_two_zeros_do_not() {
    let table = NewTable::of_type("double").partitioned("c").create().await;
    let files = write(&table, [column(Float64Array::from(vec![f64::NAN, 0.0, -f64::NAN, -0.0]))]).await;
    assert_eq!(files.iter().map(|file| file.record_count()).collect::<Vec<_>>(), [2, 1, 1]);
}

#[tokio::test]
async fn a_truncated_decimal_must_fit_its_precision() {
    let ty: Type = "decimal(9,2)".parse().unwrap();
    let rows = |text| [column(array_of(&[None, Some(Value::parse(text, &ty).unwrap())], &ty))];
    let table = NewTable::of_type("decimal(9,2)").partitioned("truncate(10, c)").create().await;
    assert_eq!(write(&table, rows("-9999999.90")).await.len(), 2);

    let error = table.append(rows("-9999999.91")).await.unwrap_err().to_string();
    assert!(error.contains("partition field c_trunc: truncate[10] of -9999999.91 does not fit"), "{error}");
    assert!(table.refresh().await.unwrap().metadata().current_snapshot().is_none());
}

#[tokio::test]
async fn a_nested_source_is_null_where_its_struct_is() {
    let ty = Type::Struct(StructType::new([Field::required(2, "x", Type::Int)]));
    let table = NewTable::of([Field::optional(1, "c", ty.clone())]).partitioned("c.x").create().await;
    let rows = [Some(Value::Struct(vec![(FieldId(2), Some(Value::Int(0)))])), None];
    let files = write(&table, [column(array_of(&rows, &ty))]).await;
    let partitions: Vec<_> = files.iter().map(|file| file.partition().values()[0].clone()).collect();
    assert_eq!(partitions, [Some(Value::Int(0)), None]);
}

#[tokio::test]
async fn names_and_values_are_escaped_in_paths_and_whole_in_manifests() {
    let folder = tempfile::tempdir().unwrap();
    let root = format!("{}/", folder.path().display());
    let table = NewTable::of([Field::optional(1, "a/b", Type::String)]).partitioned("\"a/b\"");
    let table = table.with("write.data.path", &root).create().await;
    let long = "é".repeat(400);
    let values = vec![Some("../x#1 %"), Some(""), None, Some("null"), Some(&long)];
    let batch = RecordBatch::try_from_iter([("a/b", shared(StringArray::from(values.clone())))]).unwrap();
    let table = table.append([batch]).await.unwrap();

    let folders = ["..%2Fx%231%20%25", "", "null", "null", &"%C3%A9".repeat(16)];
    let entries = entries(&table, head(&table)).await;
    assert_eq!(entries.len(), values.len());
    for ((entry, value), folder) in entries.iter().zip(values).zip(folders) {
        let file = entry.data_file();
        assert_eq!(file.path().rsplit_once('/').unwrap().0, format!("{root}a%2Fb={folder}"));
        assert_eq!(file.partition().values(), [value.map(Value::from)]);
        assert!(std::path::Path::new(file.path()).is_file());
    }
}

#[tokio::test]
async fn unsorted_input_beyond_the_budget_still_makes_one_file_for_each_partition() {
    let table = NewTable::of_ids().partitioned("bucket(20, id)").create().await;
    let batches = (0..400).map(|batch| ids((batch * 1000..(batch + 1) * 1000).map(|id| id % 50)));
    let files = write_with(DataWriter::new(&table).memory_budget(2 << 20), batches).await;
    let partitions: std::collections::HashSet<_> = files.iter().map(|file| file.partition()).collect();
    assert_eq!(files.len(), partitions.len());
    assert_eq!(files.iter().map(|file| file.record_count()).sum::<u64>(), 400_000);
    assert!(files.iter().any(|file| file.split_offsets().len() > 1), "the budget forced no row group");
}

#[tokio::test(flavor = "multi_thread")]
async fn short_partitions_beyond_the_budget_wait_packed_and_make_one_row_group_each() {
    let table = NewTable::of_ids().partitioned("id").create().await;
    let batches = (0..150).map(|_| ids((0..4000).map(|row| row % 1000)));
    let files = write_with(DataWriter::new(&table).memory_budget(4 << 20), batches).await;
    assert_eq!(files.len(), 1000);
    assert!(files.iter().all(|file| (file.record_count(), file.split_offsets().len()) == (600, 1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_unsorted_partitions_make_a_file_each_and_not_one_for_each_batch() {
    let table = NewTable::of_ids().partitioned("id").create().await;
    let files = write(&table, (0..8).map(|_| ids(0..10_000))).await;
    assert_eq!(files.len(), 10_000);
    assert!(files.iter().all(|file| file.record_count() == 8));
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn under_any_pressure_each_partition_gets_its_rows_once_and_in_order(
        batch_sizes in prop::collection::vec(prop_oneof![0_usize..5, 0_usize..20_000], 1..16),
        buckets in prop_oneof![1_u32..4, 20_u32..30],
        file_bytes in prop_oneof![Just(1 << 30), 20_000..200_000],
        budget in prop_oneof![Just(0), Just(1_usize << 30)],
    ) {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
        let mut rows = (0..).map(noise);
        let batches: Vec<Vec<i64>> = batch_sizes.iter().map(|size| rows.by_ref().take(*size).collect()).collect();
        let (found, spec) = runtime.block_on(async {
            let table = NewTable::of_ids().partitioned(&format!("bucket({buckets}, id), bucket(5, id)"));
            let table = table.with("write.target-file-size-bytes", file_bytes).create().await;
            let files = write_with(DataWriter::new(&table).memory_budget(budget), batches.iter().cloned().map(ids)).await;
            let mut found = HashMap::<Partition, Vec<i64>>::new();
            for file in files {
                found.entry(file.partition().clone()).or_default().extend(ids_in(&table, &file).await);
            }
            (found, table.metadata().default_spec().clone())
        });
        let mut expected = HashMap::<Partition, Vec<i64>>::new();
        for id in batches.concat() {
            let partition = spec.fields().iter().map(|field| field.transform().apply(&Value::Long(id)).unwrap());
            expected.entry(partition.collect()).or_default().push(id);
        }
        prop_assert!(found == expected);
    }
}
