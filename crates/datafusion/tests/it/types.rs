use sastrugi_spec::ErrorKind::InvalidInput;

use crate::lab::Lab;

const V3: &str = "TBLPROPERTIES ('format-version' = '3')";

#[tokio::test]
async fn a_variant_is_queried_by_path() {
    let json = r#"{"userId": 7, "tags": ["a", {"b c": 1.5}], "none": null, "at": "2024-01-31"}"#;
    let lab = Lab::new(&format!("CREATE TABLE t (id INT, v VARIANT) {V3}")).await;
    lab.run(&format!("INSERT INTO t VALUES (1, parse_json('{json}')), (2, NULL), (3, 'text'), (4, {{'userId': 8}})"))
        .await;
    lab.check("SELECT id, v:userId::INT + 1 FROM t", &["1|8", "2|NULL", "3|NULL", "4|9"]).await;
    let paths = r#"v:tags[0]::STRING, v:tags[1]."b c"::DOUBLE, v:none::INT, v:userid::INT, CAST(v:at AS DATE), to_json(v:tags)"#;
    lab.check(
        &format!("SELECT {paths} FROM t WHERE v:userId::INT = 7"),
        &[r#"a|1.5|NULL|NULL|2024-01-31|["a",{"b c":1.5}]"#],
    )
    .await;
    let calls = "variant_get(v, '$.userId', 'bigint'), try_variant_get(v, 'tags[0]', 'int'), TRY_CAST(v AS INT)";
    lab.check(&format!("SELECT {calls} FROM t WHERE id = 1"), &["7|NULL|NULL"]).await;
    lab.refuses("SELECT v:tags[0]::INT FROM t", InvalidInput, "'a'").await;
    lab.refuses("SELECT variant_get(v, '$..a') FROM t", InvalidInput, "not a path").await;

    lab.run(&format!("CREATE TABLE u {V3} AS SELECT id, v:tags AS tags, CASE WHEN id = 3 THEN v END AS w FROM t"))
        .await;
    lab.check("SELECT to_json(w) FROM u WHERE id = 3", &["\"text\""]).await;
    lab.check("DESCRIBE u", &["id|INT|true|NULL|NULL", "tags|VARIANT|true|NULL|NULL", "w|VARIANT|true|NULL|NULL"])
        .await;
    lab.run("MERGE INTO t USING u ON t.id = u.id WHEN MATCHED AND t.id = 1 THEN UPDATE SET v = tags WHEN MATCHED THEN UPDATE SET id = -t.id").await;
    lab.check(
        "SELECT id, to_json(v) FROM t",
        &["-2|NULL", "-3|\"text\"", "-4|{\"userId\":8}", r#"1|["a",{"b c":1.5}]"#],
    )
    .await;
}

#[tokio::test]
async fn geometry_and_uuids_are_written_and_read_as_text() {
    let id = "0194a3c2-7f00-7000-8000-00000000abcd";
    let lab =
        Lab::new(&format!("CREATE TABLE t (u UUID, g GEOMETRY) {V3}; INSERT INTO t VALUES ('{id}', 'POINT (1 2)')"))
            .await;
    lab.check(&format!("SELECT u::STRING, ST_AsText(g) FROM t WHERE u = '{id}'"), &[&format!("{id}|POINT (1 2)")])
        .await;
    lab.check(&format!("SELECT u = UUID '{id}', u IN ('{id}') FROM t"), &["true|true"]).await;
    lab.run(&format!("CREATE TABLE copy {V3} AS SELECT * FROM t")).await;
    lab.check("DESCRIBE copy", &["u|UUID|true|NULL|NULL", "g|GEOMETRY|true|NULL|NULL"]).await;
    lab.refuses("INSERT INTO t (g) VALUES ('POINT (1')", InvalidInput, "well-known text").await;
}

#[tokio::test]
async fn a_number_is_exact_unless_it_meets_a_float() {
    let lab = Lab::new(
        "CREATE TABLE t (d DECIMAL(38, 2), x DOUBLE);
         INSERT INTO t VALUES (123456789012345678901234567890.12, 0.30000000000000004), (0.05, 1e-30), (NULL, 'NaN'::DOUBLE)",
    )
    .await;
    lab.check("SELECT d, x FROM t WHERE d > 0.06 - 0.01", &["123456789012345678901234567890.12|0.30000000000000004"])
        .await;
    lab.check("SELECT x * 0.5, coalesce(x, 0.5), x > 0.0 FROM t WHERE d = 0.05", &["5e-31|1e-30|true"]).await;
    lab.check("SELECT CASE WHEN d IS NULL THEN x ELSE 0.5 END FROM t", &["0.5", "0.5", "NaN"]).await;
    lab.check("SELECT sum(x) * 1.5 FROM t WHERE d = 0.05", &["1.5000000000000001e-30"]).await;
}

#[tokio::test]
async fn timestamps_reach_beyond_the_years_that_nanoseconds_hold() {
    let lab = Lab::new(
        "CREATE TABLE t (at TIMESTAMP); INSERT INTO t VALUES ('9999-12-31'), (TIMESTAMP '0001-01-01 00:00:00')",
    )
    .await;
    lab.check(
        "SELECT at, at > '2024-01-01', at BETWEEN '9000-01-01' AND '9999-12-31' FROM t",
        &["0001-01-01T00:00:00|false|false", "9999-12-31T00:00:00|true|true"],
    )
    .await;
    lab.check("SELECT count(*) FROM t WHERE at < now()", &["1"]).await;
    lab.check("SELECT to_timestamp(column1) FROM (VALUES ('2024-01-31'))", &["2024-01-31T00:00:00"]).await;
    lab.check("CREATE TABLE stamped AS SELECT now() AS at; SELECT count(at) FROM stamped", &["1"]).await;
}
