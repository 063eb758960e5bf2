//! Statements for which DataFusion alone gives other values, or none.

use sastrugi_spec::ErrorKind::{InvalidInput, Unsupported};

use crate::lab::Lab;

const X_AND_Y: &str = "CREATE TABLE x AS SELECT column1 AS a FROM VALUES (1), (2), (NULL);
                       CREATE TABLE y AS SELECT column1 AS a FROM VALUES (1), (NULL)";

#[tokio::test]
async fn a_filter_that_is_simplified_after_it_was_pushed_down_still_holds() {
    let lab = Lab::new(&format!("{X_AND_Y}; CREATE TABLE s AS SELECT column1 AS s FROM VALUES ('a_b'), ('ab')")).await;
    for filter in ["a NOT IN (1, NULL)", "a IN (1, NULL) AND a IN (2, NULL)", "NOT (a = 1 OR a = NULL)"] {
        lab.check(&format!("SELECT a FROM x WHERE {filter}"), &[]).await;
        lab.check(&format!("UPDATE x SET a = 0 WHERE {filter}"), &["0"]).await;
        lab.check(&format!("DELETE FROM x WHERE {filter}"), &["0"]).await;
    }
    lab.check("SELECT * FROM (SELECT a, NULL::BIGINT AS z FROM x) WHERE a = z", &[]).await;
    lab.check("SELECT count(*) FROM (SELECT s, 'a_' AS z FROM s) WHERE starts_with(s, z)", &["1"]).await;
}

#[tokio::test]
async fn one_aggregate_does_not_narrow_the_rows_of_another() {
    let lab = Lab::new(
        "CREATE TABLE t PARTITIONED BY (a) AS SELECT value AS a, CASE WHEN value = 30 THEN 5 END AS b FROM range(1, 41)",
    )
    .await;
    for enabled in [false, true] {
        lab.run(&format!("SET datafusion.optimizer.enable_aggregate_dynamic_filter_pushdown = {enabled}")).await;
        lab.check("SELECT min(a), max(b), max(a + 0), min(-a) FROM t", &["1|5|40|-40"]).await;
        lab.check("SELECT max(a), max(b), min(a + 0) FROM t", &["40|5|1"]).await;
    }
}

#[tokio::test]
async fn in_with_a_subquery_is_null_wherever_it_stands() {
    let lab = Lab::new(X_AND_Y).await;
    for (filter, rows) in [
        ("a = 0 OR a NOT IN (SELECT a FROM y)", &[][..]),
        ("a = 0 OR a NOT IN (SELECT a FROM y WHERE a > 0)", &["2"]),
        ("a = 0 OR a NOT IN (SELECT a FROM y WHERE a > 9)", &["1", "2", "NULL"]),
        ("a = 0 OR a IN (SELECT a FROM y)", &["1"]),
        ("NOT (a = 0 OR a IN (SELECT a FROM y))", &[]),
        ("(a IN (SELECT a FROM y)) IS NULL", &["2", "NULL"]),
    ] {
        lab.check(&format!("SELECT a FROM x WHERE {filter}"), rows).await;
    }
    lab.check("MERGE INTO x USING (SELECT 1) ON TRUE WHEN MATCHED AND a NOT IN (SELECT a FROM y) THEN DELETE", &["0"])
        .await;
}

#[tokio::test]
async fn a_double_stays_one_when_it_meets_a_decimal() {
    let lab = Lab::new("CREATE TABLE t (d DOUBLE); INSERT INTO t SELECT * FROM (VALUES (1e-20), (0.5))").await;
    lab.run("INSERT INTO t SELECT NULL UNION ALL SELECT 1e20 UNION ALL SELECT 0.25").await;
    lab.check(
        "SELECT v * 2.0 FROM (SELECT 0.0 AS v UNION ALL SELECT d FROM t) ORDER BY 1",
        &["0.0", "2e-20", "0.5", "1.0", "2e20", "NULL"],
    )
    .await;
    lab.check("SELECT d FROM t WHERE d IN (SELECT 0.0) OR d IN (SELECT 0.5)", &["0.5"]).await;
    lab.check("SELECT d FROM t INTERSECT SELECT 0.0", &[]).await;
    lab.check("SELECT 2.0 / 3, 0.1 / 8000000, 7 / 2", &["0.6666666666666666|1.2500000000000001e-8|3"]).await;
}

#[tokio::test]
async fn a_stored_value_is_cast_from_the_type_that_it_ends_up_with() {
    let lab =
        Lab::new("CREATE TABLE t (i INT, m DECIMAL(9, 2), at TIMESTAMP); INSERT INTO t SELECT 2000000000, 1.55, NULL")
            .await;
    lab.run("UPDATE t SET m = CASE WHEN i < 5 THEN m ELSE m * 1.1 END, at = CASE WHEN i < 5 THEN at ELSE now() END")
        .await;
    lab.run("INSERT INTO t (i) VALUES ((SELECT count(*) FROM t)); INSERT INTO t SELECT NULL, NULL, NULL").await;
    lab.check("SELECT i, m, at < DATE '9999-12-31' FROM t", &["1|NULL|NULL", "2000000000|1.71|true", "NULL|NULL|NULL"])
        .await;
    lab.refuses("UPDATE t SET i = i + i", InvalidInput, "verflow").await;
    lab.refuses("CREATE TABLE u AS SELECT i * 9000000000 AS product FROM t", InvalidInput, "verflow").await;
}

#[tokio::test]
async fn no_clause_is_ignored() {
    let lab = Lab::new(X_AND_Y).await;
    lab.check("SELECT a, count(*) FROM y WHERE a > 0 GROUP BY a WITH ROLLUP", &["1|1", "NULL|1"]).await;
    lab.check("SELECT a, a FROM x ORDER BY a OFFSET 1 ROW FETCH FIRST 1 ROW ONLY", &["2|2"]).await;
    for query in [
        "SELECT a FROM x EXCEPT ALL SELECT a FROM y",
        "SELECT a FROM x PREWHERE a > 1",
        "SELECT a FROM x START WITH a = 1 CONNECT BY a = 2",
        "SELECT * ILIKE 'b%' FROM x",
        "SELECT a FROM (SELECT a FROM x) s TABLESAMPLE (10 PERCENT)",
        "SELECT * FROM range(3) WITH ORDINALITY",
        "SELECT a INTO z FROM x",
        "PREPARE p AS SELECT a FROM x",
    ] {
        lab.refuses(query, Unsupported, "not supported").await;
    }
    lab.refuses("SELECT a * 1_000 FROM x", InvalidInput, "1_000 is not a number").await;
    lab.refuses("SELECT x._pos FROM x NATURAL JOIN y", InvalidInput, "NATURAL JOIN").await;
    lab.refuses("CREATE SECURE VIEW v AS SELECT 1", InvalidInput, "SECURE").await;
}

#[tokio::test]
async fn long_chains_run_or_are_refused_but_never_overflow_the_stack() {
    let lab = Lab::new(X_AND_Y).await;
    let chain =
        |count: usize, link: &str, part: fn(usize) -> String| (0..count).map(part).collect::<Vec<_>>().join(link);
    lab.check(&format!("SELECT a FROM x WHERE {}", chain(3000, " OR ", |it| format!("a % 9999 = {}", it + 2))), &["2"])
        .await;
    lab.check(&format!("SELECT a FROM x WHERE {}", chain(190, " AND ", |it| format!("a % {} > 0", it + 2))), &["1"])
        .await;
    lab.check(&format!("SELECT count(*) FROM ({})", chain(500, " UNION ALL ", |it| format!("SELECT {it}"))), &["500"])
        .await;
    lab.check(&format!("SELECT max({}) FROM x", chain(190, " + ", |_| "a".into())), &["380"]).await;
    for endless in [" + 1", " AND (a AND b)", "::INT", " UNION SELECT 1", "[]"] {
        lab.refuses(&format!("SELECT 1::INT{}", endless.repeat(20_000)), InvalidInput, "deeper than the limit").await;
    }
    lab.refuses(&format!("SELECT 1{} )", " + 1".repeat(20_000)), InvalidInput, "malformed SQL").await;
}
