use std::sync::Arc;

use sastrugi_catalog::{CreateTableRequest, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_rest_client::RestCatalog;
use sastrugi_spec::expr::col;
use sastrugi_spec::{ColumnPath, ErrorKind, Type};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::horizon::{DATABASE, OAUTH_TOKEN};
use sastrugi_writer::{EqualityDeleteWriter, TableWriteExt};

use super::{batch, create, rows, unpaced};
use crate::dialect::schema;

fn columns(table: &Table) -> Vec<&str> {
    table.metadata().current_schema().fields().iter().map(|field| field.name()).collect()
}

#[tokio::test]
async fn an_unquoted_name_means_the_folded_column_and_else_the_one_as_written() {
    let (_server, catalog) = unpaced().await;
    let both = schema("ID: long, id: long, note: string, PLACE: struct<city: string>");
    let table = Table::create(catalog, CreateTableRequest::new("PUBLIC.T".parse().unwrap(), both)).await.unwrap();
    // A batch's names are exact wherever the table has them.
    let table = table.append([batch(&[(1, "a")])]).await.unwrap();

    let selected = |path: ColumnPath| table.scan().select([path]).schema().map(|it| it.field(0).name().clone());
    let cases =
        [("id", "ID"), ("Id", "ID"), ("\"id\"", "id"), ("note", "note"), ("place.city", "PLACE"), ("_pos", "_pos")];
    for (text, column) in cases {
        assert_eq!(selected(text.into()).unwrap(), column, "{text}");
    }
    assert_eq!(selected(ColumnPath::new(["id"])).unwrap(), "id");
    assert_error(selected("\"place\"".into()), ErrorKind::InvalidInput, "no column");

    assert_eq!(table.scan().filter("id IS NULL AND \"id\" = 1 AND note = 'a'").count().await.unwrap(), 1);
    assert_eq!(table.scan().filter(col("id").eq(1)).count().await.unwrap(), 0);
}

#[tokio::test]
async fn names_fold_in_every_kind_of_change() {
    let (_server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await.update_spec().add_field("bucket(4, id)").await.unwrap();
    let table = table.set_sort_order("note desc").await.unwrap();
    let update = table.update_schema().add_column("total", Type::Int).add_column("\"extra\"", Type::Int);
    let table = update.widen_column("total", Type::Long).rename_column("total", "amount").await.unwrap();
    assert_eq!(columns(&table), ["ID", "NOTE", "AMOUNT", "extra"]);
    assert_error(table.update_schema().add_column("id", Type::Int).await, ErrorKind::InvalidInput, "ID");

    let transaction = table.transaction().await.unwrap();
    let staged = transaction.table().update_schema().drop_column("amount").await.unwrap();
    let staged = staged.append([batch(&[(1, "a"), (2, "b"), (3, "c")])]).await.unwrap();
    let staged = staged.overwrite([batch(&[(3, "z")])]).filter("id = 3").await.unwrap();
    let merge = staged.merge([batch(&[(1, "gone"), (2, "y")])], ["id"]).update_columns(["note"]);
    let _staged = merge.delete_where("note = 'gone'").await.unwrap();
    assert_eq!(rows(&transaction.commit().await.unwrap()).await, "2y 3z");
}

#[tokio::test]
async fn no_change_to_the_schema_puts_a_namesake_beside_a_column_by_accident() {
    let (_server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await;
    let table = table.update_schema().union_by_name(schema("id: long, note: string, extra: int")).await.unwrap();
    assert_eq!(columns(&table), ["ID", "NOTE", "extra"]);
    assert_eq!(rows(&table.append([batch(&[(1, "a")])]).await.unwrap()).await, "1a");

    assert_error(table.update_schema().rename_column("note", "extra").await, ErrorKind::InvalidInput, "already");
    let table = table.update_schema().rename_column("extra", "extra").await.unwrap();
    assert_eq!(columns(&table), ["ID", "NOTE", "EXTRA"]);
}

#[tokio::test]
async fn a_batchs_column_never_stands_for_a_key_if_the_table_has_it_too() {
    let (server, _) = unpaced().await;
    let plain = RestCatalog::builder(format!("{}/polaris/api/catalog", server.origin())).warehouse(DATABASE);
    let plain = plain.property("token", OAUTH_TOKEN).property("rest.client.proxy", "none");
    let plain = plain.property("identifier-case", "upper").connect().await.unwrap();
    let both = CreateTableRequest::new("PUBLIC.T".parse().unwrap(), schema("ID: long, id: long, NOTE: string"));
    let table = Table::create(Arc::new(plain), both).await.unwrap();
    let mut deletes = EqualityDeleteWriter::new(&table, ["ID"]).unwrap();
    assert_error(deletes.write(batch(&[(1, "a")])).await, ErrorKind::InvalidInput, "the input lacks it");
}
