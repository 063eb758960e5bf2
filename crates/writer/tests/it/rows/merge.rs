use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, Int64Array, RecordBatch, StringArray};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::table::Operation;
use sastrugi_writer::{Merge, TableWriteExt, WhenMatched, WhenNotMatched};

use super::shop::*;
use crate::fixture::{NewTable, column, head, ids, shared};

fn only(columns: &[usize], text: &str) -> RecordBatch {
    rows(text).project(columns).unwrap()
}

#[tokio::test]
async fn merge_updates_matches_and_inserts_the_rest_in_every_style() {
    for style in STYLES {
        let table = filled(shop(style).partitioned("region"), &["1 us 1, 2 us 2, 3 eu 3", "2 eu 2"]).await;
        let table = table.merge([rows("2 asia 20"), rows("4 us 40, 3 eu -")], ["id"]).await.unwrap();
        assert_eq!(content(&table).await, "1 us 1, 2 asia 20, 2 asia 20, 3 eu -, 4 us 40", "{style:?}");
        assert_eq!(affected(&table), (1, 3, 0));
    }
}

#[tokio::test]
async fn clauses_choose_what_happens() {
    type Clauses = fn(Merge<'static>) -> Merge<'static>;
    let is_greater = |merge: Merge<'static>| {
        merge.matched_if(["n"], |target, source| {
            let [old, new] = [target, source].map(|rows| rows["n"].as_primitive::<Int64Type>());
            Ok(BooleanArray::from_binary(old, new, |old, new| new > old))
        })
    };
    let cases: [(Clauses, &str); 8] = [
        (|it| it.when_matched(WhenMatched::Delete), "1 us 5, 4 eu 4"),
        (|it| it.when_matched(WhenMatched::Ignore), "1 us 5, 2 us 5, 3 us 5, 4 eu 4"),
        (|it| it.when_not_matched(WhenNotMatched::Ignore), "1 us 5, 2 eu 2, 3 eu 9"),
        (|it| it.update_columns(["n"]), "1 us 5, 2 us 2, 3 us 9, 4 eu 4"),
        (|it| it.delete_where("n < 5"), "1 us 5, 3 eu 9"),
        (|it| it.delete_unmatched("region = 'us'"), "2 eu 2, 3 eu 9, 4 eu 4"),
        (|it| it.filter("id > 2").delete_unmatched("TRUE"), "1 us 5, 2 eu 2, 2 us 5, 3 eu 9, 4 eu 4"),
        (is_greater, "1 us 5, 2 us 5, 3 eu 9, 4 eu 4"),
    ];
    for style in [(V2, COPY), (V3, MERGE)] {
        for (clauses, expected) in cases {
            let table = filled(shop(style), &["1 us 5, 2 us 5, 3 us 5"]).await;
            let table = clauses(table.merge([rows("2 eu 2, 3 eu 9, 4 eu 4")], ["id"])).await.unwrap();
            assert_eq!(content(&table).await, expected);
        }
    }
}

#[tokio::test]
async fn column_that_the_source_lacks_keeps_its_value() {
    for style in STYLES {
        let table = filled(shop(style), &["1 us 1, 2 eu 2"]).await;
        let table = table.merge([only(&[2, 0], "2 - 20, 3 - 30")], ["id"]).await.unwrap();
        assert_eq!(content(&table).await, "1 us 1, 2 eu 20, 3 - 30");
        // Without the required `id`, which only an insert would need.
        let table = table.merge([only(&[1, 2], "- us 7")], ["region"]).await.unwrap();
        assert_eq!(content(&table).await, "1 us 7, 2 eu 20, 3 - 30");
    }
}

#[tokio::test]
async fn null_keys_match_nothing_and_are_no_duplicates() {
    let table = filled(shop((V3, MERGE)), &["1 - 1, 2 us 1, 3 us 2"]).await;
    let table = table.merge([rows("7 - 1, 8 - 1, 9 us 1")], ["region", "n"]).await.unwrap();
    assert_eq!(content(&table).await, "1 - 1, 3 us 2, 7 - 1, 8 - 1, 9 us 1");
}

#[tokio::test]
async fn marker_column_of_the_source_deletes_and_excuses_nulls() {
    let table = filled(shop((V3, MERGE)), &["1 us 1, 2 eu 2"]).await;
    let source = RecordBatch::try_from_iter([
        ("op", shared(StringArray::from(vec!["D", "U", "D"]))),
        ("region", shared(StringArray::from(vec!["us", "eu", "mars"]))),
        ("id", shared(Int64Array::from(vec![None, Some(5), None]))),
    ]);
    let table = table.merge([source.unwrap()], ["region"]).delete_where("op = 'D'").await.unwrap();
    assert_eq!((content(&table).await.as_str(), affected(&table)), ("5 eu 2", (0, 1, 1)));
}

#[tokio::test]
async fn table_is_pruned_by_each_key_of_the_source() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 2 us 2", "4 us 4, 5 us 5", "8 us 8"]).await;
    destroy(&table, "id = 4").await;
    let table = table.merge([rows("1 eu 0, 8 eu 0")], ["id"]).await.unwrap();
    assert_eq!(shown(table.scan().filter("id < 4 OR id > 5")).await, "1 eu 0, 2 us 2, 8 eu 0");
}

#[tokio::test]
async fn large_source_is_joined_and_prunes_by_its_range() {
    let table = in_mode(NewTable::of_ids(), MERGE).create().await.append([ids(-10..0)]).await.unwrap();
    let table = table.append([ids((0..1000).map(|id| id * 100))]).await.unwrap();
    destroy(&table, "id < 0").await;
    let table = table.merge([ids(0..70_000)], ["id"]).await.unwrap();
    assert_eq!(affected(&table), (69_300, 700, 0));
    assert_eq!(table.scan().filter("id >= 0").count().await.unwrap(), 70_300);
}

#[tokio::test]
async fn merge_that_only_inserts_is_an_append_and_no_source_is_an_empty_one() {
    let table = shop((V2, MERGE)).create().await.merge([rows("1 us 1")], ["id"]).await.unwrap();
    assert_eq!(*head(&table).summary().operation(), Operation::Append);
    let table = table.merge([], ["id"]).await.unwrap();
    assert_eq!(content(&table).await, "1 us 1");
    assert_eq!(affected(&table.merge([], ["id"]).delete_unmatched("TRUE").await.unwrap()), (0, 0, 1));
}

#[tokio::test]
async fn bad_sources_are_refused_by_name() {
    let table = filled(shop((V3, COPY)), &["1 us 1, 2 us 2"]).await;
    let by_id = |batches: Vec<RecordBatch>| table.merge(batches, ["id"]);
    let cases = [
        (by_id(vec![rows("7 us 1, 8 us 1"), rows("7 eu 2")]), "rows 1 and 3 of the source have the same key, id = 7"),
        (by_id(vec![only(&[1, 2], "1 us 1")]), "column id: it is a key, but the input lacks it"),
        (by_id(vec![rows("1 us 1"), only(&[0, 1], "2 us 1")]), "column n: the first batch has it"),
        (by_id(vec![only(&[0, 1], "2 us 1"), rows("1 us 1")]), "column n: the first batch lacks it"),
        (by_id(vec![rows("1 us 1, - us 1")]), "column id: row 2: the value is null"),
        (by_id(vec![ids([1])]).update_columns(["n"]), "column n: it is to be updated"),
        (table.merge([rows("1 us 1")], [""; 0]), "no identifier fields"),
        (table.merge([only(&[1, 2], "- us 9, - eu 9")], ["region"]), "column id: it is required"),
    ];
    for (merge, words) in cases {
        assert_refused(&table, merge.await, ErrorKind::InvalidInput, words).await;
    }
    let table = NewTable::of_type("double").create().await;
    let outcome = table.merge([column(Int64Array::from(vec![1]))], ["c"]).await;
    assert_refused(&table, outcome, ErrorKind::InvalidInput, "a double cannot be a key").await;
}
