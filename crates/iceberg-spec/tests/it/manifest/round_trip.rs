//! Random files, written and read back.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile, ManifestEntry, read_manifest_list};
use sastrugi_spec::{Field, FieldId, SortOrderId, SpecId, StructType, Type, Value};
use uuid::Uuid;

use super::fixtures::{Committed, Parsed, Table, assert_views_agree, file};

fn partition_types() -> impl Strategy<Value = Vec<Type>> {
    let names = "boolean int long float double date time timestamp timestamptz timestamp_ns timestamptz_ns string \
                 uuid binary fixed[3] decimal(2,0) decimal(9,2) decimal(38,38)";
    vec(select(names.split(' ').map(|name| name.parse::<Type>().unwrap()).collect::<Vec<_>>()), 0..6)
}

fn values(ty: &Type) -> BoxedStrategy<Value> {
    let ty = ty.clone();
    let of_bytes = |len: std::ops::RangeInclusive<usize>, ty: Type| {
        vec(any::<u8>(), len).prop_map(move |bytes| Value::from_bytes(&bytes, &ty).unwrap()).boxed()
    };
    match ty {
        Type::Boolean => any::<bool>().prop_map(Value::Boolean).boxed(),
        Type::String => vec(any::<char>(), 0..6).prop_map(|chars| String::from_iter(chars).into()).boxed(),
        Type::Uuid => any::<u128>().prop_map(|bits| Uuid::from_u128(bits).into()).boxed(),
        Type::Decimal { precision, scale } => {
            let end = 10i128.pow(precision.into());
            (1 - end..end).prop_map(move |unscaled| Value::Decimal { unscaled, scale }).boxed()
        }
        Type::Binary => of_bytes(0..=5, ty),
        Type::Fixed(_) => of_bytes(3..=3, ty),
        Type::Int | Type::Date | Type::Float => of_bytes(4..=4, ty),
        _ => of_bytes(8..=8, ty),
    }
}

/// Ids of one, two and five bytes.
fn column_ids() -> impl Strategy<Value = FieldId> {
    prop_oneof![4 => 1..8, 2 => 62..66, 1 => Just(FieldId::DELETE_FILE_PATH.0)].prop_map(FieldId)
}

fn column_metrics() -> impl Strategy<Value = ColumnMetrics> {
    let count = || option::of((any::<u64>(), 1..64).prop_map(|(bits, shift)| bits >> shift));
    let bound = || option::of(vec(any::<u8>(), 0..80));
    (count(), count(), count(), count(), bound(), bound()).prop_map(|(size, values, nulls, nans, lower, upper)| {
        let counts = ColumnMetrics::new().with_value_count(values).with_null_count(nulls).with_nan_count(nans);
        counts.with_size(size).with_lower_bound(lower).with_upper_bound(upper)
    })
}

fn data_files(types: &[Type]) -> impl Strategy<Value = DataFile> + use<> {
    let partition: Vec<_> = types.iter().map(|ty| option::of(values(ty))).collect();
    let parts = (partition, 0..1u64 << 40, btree_map(column_ids(), column_metrics(), 0..8), 0..4i64, any::<bool>());
    parts.prop_map(|(partition, rows, metrics, splits, has_extras)| {
        let file = file(&format!("s3://lake/ü {rows}.parquet"), rows)
            .partition(SpecId(0), partition.into_iter().collect())
            .column_metrics(metrics)
            .split_offsets((0..splits).map(|i| 4 + (i << 27)));
        if has_extras { file.sort_order_id(SortOrderId(2)).key_metadata([1, 2]) } else { file }.build().unwrap()
    })
}

fn tables() -> impl Strategy<Value = (Vec<Type>, Vec<DataFile>)> {
    partition_types().prop_flat_map(|types| (vec(data_files(&types), 0..6), Just(types))).prop_map(|(a, b)| (b, a))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    #[test]
    fn files_come_back_as_they_were_written(
        (types, files) in tables(),
        version in select(vec![V1, V2, V3]),
        columns in vec(column_ids(), 0..5),
    ) {
        let table = Table::partitioned_by(version, &types);
        let committed = table.append(1, &files).edit_list(|list| list.remove_field(520));
        let entries = committed.entries();
        assert_views_agree(&committed.reader().unwrap(), &entries, &columns);
        prop_assert_eq!(&entries.iter().cloned().map(ManifestEntry::into_data_file).collect::<Vec<_>>(), &files);
        prop_assert_eq!(apache_avro::Reader::new(committed.bytes.as_slice()).unwrap().map(Result::unwrap).count(), files.len());

        // The Avro types alone say as much as the table's.
        let unknown = |field: &Field| field.clone().with_type(Type::Unknown);
        let partition_type = StructType::new(table.partition_type().fields().iter().map(unknown));
        prop_assert_eq!(Committed { partition_type, ..committed }.entries(), entries);
    }

    #[test]
    fn a_list_comes_back_as_its_writer_says((types, files) in tables(), version in select(vec![V1, V2, V3])) {
        let table = Table::partitioned_by(version, &types);
        let mut writer = table.writer(2);
        files.iter().for_each(|file| writer.add(file).unwrap());
        let list = table.list(2).write([writer.finish().unwrap().1, table.append(1, &files).manifest()]).unwrap();
        prop_assert_eq!(&read_manifest_list("l", list.bytes()).unwrap(), list.manifests());

        let rows: u64 = files.iter().map(DataFile::record_count).sum();
        prop_assert_eq!(&Parsed::new(list.bytes()).records[0]["added_rows_count"], rows);
        for (position, summary) in list.manifests()[0].partitions().iter().enumerate() {
            let values = files.iter().filter_map(|file| file.partition().values()[position].clone()).filter(|v| !v.is_nan());
            let bound = |bytes: Option<&[u8]>| bytes.map(|bytes| Value::from_bytes(bytes, &types[position]).unwrap());
            prop_assert_eq!(bound(summary.lower_bound()), values.clone().min_by(|a, b| a.compare(b).unwrap()));
            prop_assert_eq!(bound(summary.upper_bound()), values.max_by(|a, b| a.compare(b).unwrap()));
        }
    }

    #[test]
    fn a_description_survives_serialisation((_, files) in tables()) {
        prop_assert_eq!(serde_json::from_str::<Vec<DataFile>>(&serde_json::to_string(&files).unwrap()).unwrap(), files);
    }
}
