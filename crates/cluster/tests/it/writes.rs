use crate::fixture::{Cluster, READS, WRITES};

const COMMITS: &str = "POST /tables/orders";

#[tokio::test(flavor = "multi_thread")]
async fn workers_write_the_files_and_the_coordinator_commits_once() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let insert = "INSERT INTO db.orders SELECT id + 600, customer, note, shelf FROM db.orders";
    assert_eq!(cluster.rows(insert).await, ["600"]);
    assert_eq!(cluster.requests(COMMITS), [1, 0, 0]);
    assert!(matches!(cluster.requests(WRITES)[..], [0, (1..), (1..)]), "{:?}", cluster.requests(WRITES));
    assert_eq!(cluster.alone("SELECT count(DISTINCT id), sum(id) FROM db.orders").await.unwrap().1, ["1200,719400"]);

    assert_eq!(cluster.rows("INSERT INTO db.customers VALUES (10, 'c10')").await, ["1"]);
    assert_eq!(cluster.rows("CREATE TABLE db.copy AS SELECT * FROM db.customers").await, ["11"]);
    assert_eq!(cluster.rows("INSERT OVERWRITE db.copy SELECT id, note FROM db.orders WHERE id % 2 = 0").await, ["600"]);
    assert_eq!(cluster.alone("SELECT count(*), sum(id) FROM db.copy").await.unwrap().1, ["600,359400"]);
    assert_eq!((cluster.requests(READS)[0], cluster.requests(WRITES)[0]), (0, 0));
}

async fn workers_change_rows_as_one_process_does(mode: &str) {
    let cluster = Cluster::new(2).await.with_orders().await;
    let modes = ["delete", "update", "merge"].map(|verb| format!("'write.{verb}.mode' = '{mode}'")).join(", ");
    for table in ["here", "there"] {
        let properties = format!("TBLPROPERTIES ('format-version' = '3', {modes})");
        let create = format!("CREATE TABLE db.{table} PARTITIONED BY (shelf) {properties} AS SELECT * FROM db.orders");
        cluster.alone(&create).await.unwrap();
    }
    for statement in [
        "UPDATE db.@ SET note = upper(note) WHERE id % 50 = 1",
        "UPDATE db.@ SET customer = (SELECT sum(id) FROM db.customers) WHERE id % 70 = 2",
        "DELETE FROM db.@ WHERE customer IN (SELECT id FROM db.customers WHERE name = 'c3')",
        "MERGE INTO db.@ t USING (SELECT id * 2 AS id, note FROM db.orders) s ON t.id = s.id
         WHEN MATCHED AND s.id % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET note = s.note
         WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1, s.note, 9)",
    ] {
        let (reads, writes) = (cluster.requests(READS), cluster.requests(WRITES));
        let count = cluster.rows(&statement.replace('@', "there")).await;
        assert_eq!(count, cluster.alone(&statement.replace('@', "here")).await.unwrap().1, "{statement}");
        assert_ne!(cluster.requests(READS)[1..], reads[1..], "{statement}");
        assert!(statement.starts_with("DELETE") || cluster.requests(WRITES)[1..] != writes[1..], "{statement}");
        let expected = cluster.alone("SELECT * FROM db.here ORDER BY id").await.unwrap().1;
        assert_eq!(cluster.rows("SELECT * FROM db.there ORDER BY id").await, expected, "{statement}");
    }
    assert_eq!(cluster.requests("POST /tables/there"), [4, 0, 0]);
    assert_eq!((cluster.requests(READS)[0], cluster.requests(WRITES)[0]), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn with_merge_on_read_the_coordinator_touches_no_data_file() {
    workers_change_rows_as_one_process_does("merge-on-read").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_copy_on_write_the_coordinator_touches_no_data_file() {
    workers_change_rows_as_one_process_does("copy-on-write").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_that_matches_a_row_twice_fails_across_workers_too() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let merge = "MERGE INTO db.orders t USING (SELECT id % 599 AS id FROM db.orders) s ON t.id = s.id
                 WHEN MATCHED THEN UPDATE SET note = 'x'";
    let (found, expected) = (cluster.client.sql(merge).await.unwrap_err(), cluster.alone(merge).await.unwrap_err());
    assert_eq!(found.kind(), expected.kind(), "{found}");
    assert_eq!(cluster.requests(COMMITS), [0, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn types_with_extensions_survive_the_journey() {
    let cluster = Cluster::new(2).await.with_orders().await;
    cluster
        .rows(
            "CREATE TABLE db.rich (id BIGINT, v VARIANT, u UUID, s STRUCT<a: STRING, l: ARRAY<BIGINT>>, g GEOMETRY)
                  TBLPROPERTIES ('format-version' = '3')",
        )
        .await;
    let insert = "INSERT INTO db.rich SELECT id, parse_json('{\"n\":' || id || '}'),
                  'f79c3e09-677c-4bbd-a479-3f349cb785e7', {'a': note, 'l': [id]},
                  st_geomfromtext('POINT(1 ' || id || ')') FROM db.orders";
    assert_eq!(cluster.rows(insert).await, ["600"]);
    cluster.agrees("SELECT * FROM db.rich").await;
    cluster.agrees("SELECT v:n::int, to_json(v), st_astext(g), s.l[1] FROM db.rich WHERE v:n::int % 100 = 1").await;
    cluster.agrees("SELECT to_json(v:n), v:n, to_json(parse_json(to_json(v))) FROM db.rich").await;
    cluster.rows("CREATE TABLE db.copy TBLPROPERTIES ('format-version' = '3') AS SELECT * FROM db.rich").await;
    cluster.agrees("SELECT to_json(a.v), b.u, st_astext(b.g) FROM db.copy a JOIN db.rich b ON a.id = b.id").await;
    assert_eq!((cluster.requests(READS)[0], cluster.requests(WRITES)[0]), (0, 0));
}
