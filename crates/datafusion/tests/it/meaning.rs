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
async fn not_in_minds_nulls_whatever_it_tests_and_however_it_is_correlated() {
    let lab = Lab::new(
        "CREATE TABLE x AS SELECT column1 AS a, column2 AS g FROM VALUES (1, 1), (2, 2), (3, 0), (NULL, 1), (NULL, 9);
         CREATE TABLE y AS SELECT column1 AS a, column2 AS g FROM VALUES (1, 9), (NULL, 0)",
    )
    .await;
    for (filter, rows) in [
        ("3 NOT IN (SELECT a FROM y)", &[][..]),
        ("NULL::BIGINT NOT IN (SELECT g FROM y)", &[]),
        ("(SELECT max(a) FROM x) NOT IN (SELECT a FROM y)", &[]),
        ("a + 1 NOT IN (SELECT a FROM y WHERE g > 0)", &["1|1", "2|2", "3|0"]),
        ("a NOT IN (SELECT a FROM y WHERE y.g > x.g)", &["2|2", "3|0", "NULL|9"]),
        ("a NOT IN (SELECT a FROM y WHERE y.g = x.g)", &["1|1", "2|2", "NULL|1"]),
        ("a NOT IN (SELECT a FROM y WHERE y.a = x.a)", &["2|2", "3|0", "NULL|1", "NULL|9"]),
    ] {
        lab.check(&format!("SELECT a, g FROM x WHERE {filter}"), rows).await;
    }
    let never_null = "coalesce(a, 0) NOT IN (SELECT coalesce(a, 0) FROM y WHERE y.g = x.a + 8)";
    lab.check(&format!("SELECT a, g FROM x WHERE {never_null}"), &["2|2", "3|0", "NULL|1", "NULL|9"]).await;
    lab.check("DELETE FROM x WHERE 3 NOT IN (SELECT a FROM y)", &["0"]).await;
}

#[tokio::test]
async fn two_lists_are_not_merged_as_if_they_were_sets_of_constants() {
    let lab = Lab::new("CREATE TABLE t AS SELECT column1 AS a, column1 AS b FROM VALUES (1), (2), (NULL)").await;
    for (filter, rows) in [
        ("a IN (b, 7) AND a IN (2, 8)", &["2"][..]),
        ("a NOT IN (1, 7) OR a NOT IN (2, 8)", &["1", "2"]),
        ("NOT (a IN (1, 7) AND a IN (2, 8))", &["1", "2"]),
        ("NOT (a NOT IN (2, 7) AND a IN (8, NULL))", &["2"]),
        ("a IN (1, 2) AND a NOT IN (1, NULL)", &[]),
        ("NOT ((a = 1 OR a = 7) AND (a = 2 OR a = 8))", &["1", "2"]),
        ("a NOT IN (1, 7) OR 1 = 0 OR a NOT IN (2, 8)", &["1", "2"]),
    ] {
        lab.check(&format!("SELECT a FROM t WHERE {filter}"), rows).await;
    }
}

#[tokio::test]
async fn a_filter_above_an_outer_join_stays_with_its_own_table() {
    let lab = Lab::new(
        "CREATE TABLE x AS SELECT value AS id, value AS k FROM range(6);
         CREATE TABLE y AS SELECT value + 10 AS id, value + 100 AS j FROM range(3)",
    )
    .await;
    let unmatched = "FROM x LEFT JOIN y ON x.k + 100 = y.j WHERE x.k % 2 = 0 AND coalesce(y.id, 0) = 0";
    lab.check(&format!("SELECT x.id, y.id {unmatched}"), &["4|NULL"]).await;
}

#[tokio::test]
async fn a_comparison_keeps_a_cast_that_changes_values() {
    let lab = Lab::new(
        "CREATE TABLE t (m DECIMAL(9, 2), l BIGINT, at TIMESTAMP);
         INSERT INTO t VALUES (1.55, 10000000000, '2024-01-01 00:00:00.5')",
    )
    .await;
    for (test, value) in [
        ("CAST(m AS INT) = 1", "true"),
        ("CAST(m AS INT) IN (1, 5, 6, 7, 8)", "true"),
        ("CAST(m AS DECIMAL(9, 1)) <> 1.6", "false"),
        ("TRY_CAST(l AS INT) > 1", "NULL"),
        ("at = '2024-01-01 00:00:00.500000001'", "false"),
        ("at >= '2024-01-01 00:00:00.500000001'::TIMESTAMP_NS", "false"),
        ("at = '2024-01-01 00:00:00.500000000'", "true"),
        ("at BETWEEN '2024-01-01 00:00:00.500000001' AND '2025-01-01'", "false"),
        ("'2024-01-01 00:00:00.499999999' < at + INTERVAL '7000 years'", "true"),
        ("at::DATE + INTERVAL '1' HOUR > at", "true"),
        ("NULLIF(l, l)::STRING ~ '.*'", "NULL"),
        ("at AT TIME ZONE 'Asia/Tokyo' < TIMESTAMPTZ '2023-12-31 20:00:00Z'", "true"),
        ("to_timestamp_seconds(at) >= '2024-01-01 00:00:00.25'", "false"),
    ] {
        lab.check(&format!("SELECT {test} FROM t"), &[value]).await;
        lab.check(&format!("SELECT count(*) FROM t WHERE {test}"), &[if value == "true" { "1" } else { "0" }]).await;
    }
    lab.check("SELECT i, count(*) FROM (SELECT m::INT AS i FROM t) WHERE i = 1 GROUP BY i", &["1|1"]).await;
    lab.check("SELECT m::INT, sum(m::INT) OVER () FROM t GROUP BY m::INT ORDER BY m::INT", &["1|1"]).await;
    lab.check("SELECT m::INT, count(*) FROM t GROUP BY ROLLUP (m::INT)", &["1|1", "NULL|1"]).await;
}

#[tokio::test]
async fn a_default_does_not_show_through_a_null_struct() {
    let lab = Lab::new(
        "CREATE TABLE t (id INT, s STRUCT<a: INT>) TBLPROPERTIES ('format-version' = '3');
         INSERT INTO t VALUES (1, NULL), (2, {'a': 1});
         ALTER TABLE t ADD COLUMN s.b INT DEFAULT 7",
    )
    .await;
    lab.check("SELECT id, s.b FROM t", &["1|NULL", "2|7"]).await;
    lab.check(
        "SELECT c['b'], nullif(s, s)['a'] FROM (SELECT s, CASE WHEN id = 1 THEN s END AS c FROM t)",
        &["NULL|NULL"; 2],
    )
    .await;
}

#[tokio::test]
async fn a_stored_nan_is_above_every_number_whatever_its_sign() {
    let lab =
        Lab::new("CREATE TABLE t AS SELECT x, x::FLOAT AS f, {'x': x} AS s FROM (SELECT -('NaN'::DOUBLE) AS x)").await;
    lab.check("SELECT x > 0, f > 0, s.x > 0, x = 'NaN'::DOUBLE FROM t WHERE x > 0", &["true|true|true|true"]).await;
}

#[tokio::test]
async fn both_zeros_are_one_value_wherever_floats_are_compared() {
    let lab = Lab::new("CREATE TABLE t AS SELECT column1 AS f FROM VALUES (0e0), (-0e0)").await;
    let tests = "f IN (0e0, 5e0, 6e0, 7e0), nullif(f, 0), CASE f WHEN 0 THEN 1 END";
    let windows = "rank() OVER (ORDER BY f), count(*) OVER (PARTITION BY f)";
    lab.check(&format!("SELECT {tests}, {windows} FROM t"), &["true|NULL|1|1|2"; 2]).await;
    lab.check("SELECT count(DISTINCT f), count(*) FROM t", &["1|2"]).await;
}

#[tokio::test]
async fn the_key_of_using_comes_from_a_table_that_has_it() {
    let lab = Lab::new(
        "CREATE TABLE z AS SELECT column1 AS l, column2 AS id FROM VALUES ('a', 1), ('b', 2);
         CREATE TABLE y AS SELECT column1 AS id, column2 AS r FROM VALUES (2, 'c'), (3, 'd')",
    )
    .await;
    let (left, both, right) = ("a|1|NULL", "b|2|c", "NULL|3|d");
    for (join, rows) in
        [("INNER", &[both][..]), ("LEFT", &[left, both]), ("RIGHT", &[right, both]), ("FULL", &[right, left, both])]
    {
        lab.check(&format!("SELECT * FROM z {join} JOIN y USING (id)"), rows).await;
        lab.check(&format!("SELECT * FROM z NATURAL {join} JOIN y"), rows).await;
        lab.check(&format!("SELECT l, id, r FROM (z {join} JOIN y USING (id))"), rows).await;
        lab.check(&format!("SELECT j.* FROM (z {join} JOIN y USING (id)) j"), rows).await;
    }
    lab.check("SELECT id, z.id, y.id FROM z FULL JOIN y USING (id)", &["1|1|NULL", "2|2|2", "3|NULL|3"]).await;
    lab.check("SELECT z.id, count(r) FROM z LEFT JOIN y USING (id) GROUP BY id", &["1|0", "2|1"]).await;
    lab.check("SELECT * FROM z FULL JOIN y USING (id) JOIN y again USING (id)", &["NULL|3|d|d", "b|2|c|c"]).await;
    lab.check("SELECT q.* FROM z q JOIN y USING (id)", &["b|2"]).await;
    lab.run("CREATE VIEW v AS SELECT * FROM z RIGHT JOIN y USING (id)").await;
    lab.check("SELECT * FROM v", &[right, both]).await;
    let outer_namesake = "DELETE FROM y WHERE EXISTS (SELECT 1 FROM z JOIN z again USING (id) WHERE id = 3)";
    lab.refuses(outer_namesake, InvalidInput, "needs its table's name").await;
    lab.check("SELECT id FROM z JOIN y USING (id) WHERE r IN (SELECT r FROM y WHERE id = 2)", &["2"]).await;
}

#[tokio::test]
async fn a_correlated_subquery_is_refused_unless_a_join_gives_its_rows() {
    let lab = Lab::new(X_AND_Y).await;
    for query in [
        "SELECT (SELECT max(r) FROM (SELECT rank() OVER (ORDER BY a) AS r FROM y WHERE y.a = x.a)) FROM x",
        "SELECT a FROM x WHERE EXISTS (SELECT 1 FROM y WHERE y.a = x.a HAVING count(*) = 0)",
        "SELECT a FROM x WHERE EXISTS (SELECT 1 FROM y WHERE y.a = x.a LIMIT 1 OFFSET 1)",
        "SELECT a FROM x, LATERAL (SELECT DISTINCT 1 AS c FROM y WHERE y.a < x.a) z",
        "SELECT a FROM x WHERE EXISTS (SELECT 1 FROM y LEFT JOIN (SELECT a FROM y WHERE y.a = x.a) z ON y.a = z.a)",
    ] {
        lab.refuses(query, Unsupported, "outer query's columns").await;
    }
    lab.check("SELECT (SELECT count(*) FROM y WHERE y.a IN (x.a)) FROM x", &["0", "0", "1"]).await;
    lab.check("SELECT a FROM x WHERE a - 2 NOT IN (SELECT count(*) FROM y WHERE y.a = x.a)", &["1"]).await;
    lab.check("SELECT a FROM x WHERE EXISTS (SELECT DISTINCT a FROM y WHERE y.a < x.a LIMIT 1)", &["2"]).await;
}

#[tokio::test]
async fn equal_times_with_and_without_a_zone_keep_their_types() {
    let lab = Lab::new("CREATE TABLE t (id BIGINT, a TIMESTAMP, b TIMESTAMPTZ)").await;
    let merge = "MERGE INTO t USING range(2) ON id = value WHEN NOT MATCHED AND value = 0 THEN INSERT (id) VALUES (0)";
    lab.run(&format!("{merge} WHEN NOT MATCHED THEN INSERT VALUES (1, '2024-01-01', '2024-01-01')")).await;
    lab.check("SELECT * FROM t", &["0|NULL|NULL", "1|2024-01-01T00:00:00|2024-01-01T00:00:00Z"]).await;
}

#[tokio::test]
async fn the_first_rows_of_a_union_are_found_though_each_branch_has_its_own_tag() {
    let lab = Lab::new("CREATE TABLE t PARTITIONED BY (bucket(4, id)) AS SELECT value AS id FROM range(100)").await;
    let tagged = "SELECT 'a' AS tag, max(id) AS id FROM t WHERE id % 2 = 1 UNION ALL SELECT 'b', id FROM t";
    lab.check(&format!("{tagged} ORDER BY tag, id LIMIT 2"), &["a|99", "b|0"]).await;
    lab.check(&format!("SELECT id + 1 FROM ({tagged}) ORDER BY tag, id LIMIT 2"), &["100", "1"]).await;
}

#[tokio::test]
async fn each_join_of_a_chain_keeps_its_own_rule_for_nulls() {
    let lab = Lab::new(X_AND_Y).await;
    lab.check("SELECT x.a FROM x JOIN y ON x.a = y.a JOIN y z ON x.a IS NOT DISTINCT FROM z.a", &["1"]).await;
    lab.check("SELECT x.a FROM x JOIN y ON x.a IS NOT DISTINCT FROM y.a JOIN range(1) ON value = 0", &["1", "NULL"])
        .await;
}

#[tokio::test]
async fn no_row_has_no_distinct_value() {
    let lab =
        Lab::new("CREATE TABLE t (a INT, b INT, c INT, d INT); INSERT INTO t VALUES (1, 1, 1, 3), (1, 1, 3, 5)").await;
    lab.check("SELECT count(DISTINCT a), count(DISTINCT b) FROM t WHERE c >= d", &["0|0"]).await;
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
    lab.refuses("UPDATE t SET i = -(i - i + '-2147483648'::INT)", InvalidInput, "verflow").await;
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
        "SELECT 'abc' SIMILAR TO 'a%'",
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
