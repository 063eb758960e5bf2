use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, IdentifierCase, Type};
use sastrugi_writer::TableWriteExt;

use super::shop::*;
use crate::fixture::{NewTable, ids, update};

async fn lineage(table: &Table, filter: &str) -> String {
    shown(table.scan().select(["id", "_row_id", "_last_updated_sequence_number"]).filter(filter)).await
}

#[tokio::test]
async fn rows_keep_their_ids_and_only_changed_ones_get_the_new_number() {
    for mode in [COPY, MERGE] {
        let table = filled(shop((V3, mode)), &["1 us 1, 2 us 2, 3 us 3, 4 us 4, 5 us 5"]).await;
        let table = table.delete("id = 1").await.unwrap();
        assert_eq!(lineage(&table, "TRUE").await, "2 1 1, 3 2 1, 4 3 1, 5 4 1");
        let table = table.update("id = 3").set("n", 0).await.unwrap();
        assert_eq!(lineage(&table, "TRUE").await, "2 1 1, 3 2 3, 4 3 1, 5 4 1");

        let unused = table.metadata().next_row_id().unwrap();
        let table = table.merge([rows("4 eu 0, 6 eu 0")], ["id"]).await.unwrap();
        assert_eq!(lineage(&table, "id < 6").await, "2 1 1, 3 2 3, 4 3 4, 5 4 1");
        let is_fresh = format!("_row_id >= {unused} AND _last_updated_sequence_number = 4");
        assert_eq!(shown(table.scan().select(["id"]).filter(is_fresh)).await, "6");

        let table = table.overwrite([rows("5 eu 0")]).filter("id = 5").await.unwrap();
        assert_eq!(lineage(&table, "id < 5").await, "2 1 1, 3 2 3, 4 3 4");
        assert_eq!(lineage(&table, "_row_id = 4").await, "");
    }
}

#[tokio::test]
async fn updated_row_takes_the_number_of_the_attempt_that_landed() {
    let stale = filled(shop((V3, COPY)), &["1 us 1, 2 us 2"]).await;
    let _rival = stale.append([rows("9 us 9")]).await.unwrap();
    let table = stale.update("id = 2").set("n", 0).await.unwrap();
    assert_eq!(lineage(&table, "TRUE").await, "1 0 1, 2 1 3, 9 2 2");
}

#[tokio::test]
async fn first_rewrite_after_an_upgrade_gives_every_row_its_own_id() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 2 us 2, 3 us 3", "4 us 4"]).await;
    let table = update(&table, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
    let table = table.update("id = 2").set("n", 0).await.unwrap();
    assert_eq!(shown(table.scan().select(["_row_id"])).await, "0, 1, 2, 3");
}

#[tokio::test]
async fn columns_named_like_metadata_columns_stay_the_tables_own() {
    let columns =
        ["id", "_row_id", "_pos"].into_iter().zip(1..).map(|(name, id)| Field::optional(id, name, Type::Long));
    let table = NewTable::of(columns).create().await.append([ids([1, 2])]).await.unwrap();
    let table = table.update("id = 2").assign("_row_id = 70, _pos = 80").await.unwrap();
    assert_eq!(content(&table.delete("id = 1").await.unwrap()).await, "2 70 80");
}

#[tokio::test]
async fn rows_keep_the_ids_that_another_commit_gave_them_during_their_rewrite() {
    for mode in [COPY, MERGE] {
        for knows_of_upgrade in [true, false] {
            let old = filled(shop((V2, mode)), &["1 us 1, 2 us 2"]).await;
            let upgraded = update(&old, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
            let rival = upgraded.append([rows("9 us 9")]).await.unwrap();
            let table = if knows_of_upgrade { upgraded } else { old }.update("id = 2").set("n", 0).await.unwrap();
            let row_ids = async |table: &Table| shown(table.scan().select(["id", "_row_id"])).await;
            assert_eq!(row_ids(&table).await, row_ids(&rival).await);
        }
    }
}

#[tokio::test]
async fn names_still_fold_in_rows_that_bring_their_lineage() {
    let table = NewTable::of([Field::required(1, "ID", Type::Long)]);
    let metadata = (**table.create().await.metadata()).clone().with_identifier_case(IdentifierCase::Upper);
    let schema = sastrugi_writer::internal::schema_with_lineage(&metadata).unwrap();
    let rows = sastrugi_arrow::ConformByName::new(&schema).conform(&ids([7]), 0).unwrap();
    assert_eq!(rows["ID"].null_count(), 0);
}
