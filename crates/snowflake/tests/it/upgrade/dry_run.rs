use sastrugi_snowflake::upgrade::{BlockerKind, ConsequenceKind, Upgrade, UpgradePlan};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::Reply;
use sastrugi_testkit::snowflake_tables::listing;
use sastrugi_writer::TableWriteExt;

use super::{changes, start};

fn described(properties: &[[&str; 2]]) -> Reply {
    Reply::rows(["property", "property_value"], properties.iter().copied())
}

fn external(source: &str, format: &str) -> Vec<(&'static str, Reply)> {
    let integration = described(&[["CATALOG_SOURCE", source], ["TABLE_FORMAT", format]]);
    vec![("SHOW ICEBERG TABLES", listing("LAKE", "")), ("DESC CATALOG INTEGRATION \"LAKE\"", integration)]
}

fn defaults(defaults: &[&str]) -> (&'static str, Reply) {
    ("DESC TABLE", Reply::rows(["name", "default"], defaults.iter().map(|default| ["C", *default])))
}

async fn plan_with(answers: Vec<(&str, Reply)>) -> UpgradePlan {
    let (account, client, table) = start().await;
    answers.into_iter().for_each(|(text, reply)| account.answer(text, reply));
    let plan = Upgrade::new(&client, &table).plan().await.unwrap();
    if let Some(blocker) = plan.blockers().first() {
        assert_error(Upgrade::new(&client, &table).await, ErrorKind::Unsupported, blocker.fix());
    }
    assert_eq!(changes(&account), [""; 0]);
    plan
}

fn kinds(plan: &UpgradePlan) -> Vec<BlockerKind> {
    plan.blockers().iter().map(|blocker| blocker.kind()).collect()
}

#[tokio::test]
async fn each_blocker_is_named_with_its_cure_and_stops_the_upgrade() {
    let read_only = vec![
        ("SHOW ICEBERG TABLES", listing("SNOWFLAKE", "my volume")),
        ("DESC EXTERNAL VOLUME \"my volume\"", described(&[["ALLOW_WRITES", "false"]])),
    ];
    let version_1 = vec![("'ICEBERG_VERSION'", Reply::rows(["value"], [["1"]]))];
    let cases = [
        (external("GLUE", "ICEBERG"), BlockerKind::CatalogSource, "ICEBERG_REST"),
        (external("OBJECT_STORE", "ICEBERG"), BlockerKind::CatalogSource, "sastrugi upgrade"),
        (external("OBJECT_STORE", "DELTA"), BlockerKind::DeltaDirect, "AS SELECT"),
        (external("OBJECT_STORE", "NONE"), BlockerKind::ParquetDirect, "AS SELECT"),
        (read_only, BlockerKind::ReadOnlyVolume, "\"my volume\" SET ALLOW_WRITES = TRUE"),
        (
            [external("ICEBERG_REST", "ICEBERG"), vec![defaults(&["S.NEXTVAL"])]].concat(),
            BlockerKind::NonLiteralDefault,
            "DROP DEFAULT",
        ),
        (version_1, BlockerKind::OldVersion, "sastrugi upgrade"),
    ];
    for (answers, kind, cure) in cases {
        let plan = plan_with(answers).await;
        assert_eq!(kinds(&plan), [kind]);
        assert!(plan.blockers()[0].fix().contains(cure) && plan.to_string().contains(cure), "{plan}");
    }
    assert_eq!(kinds(&plan_with(external("ICEBERG_REST", "ICEBERG")).await), []);
}

#[tokio::test]
async fn position_delete_files_are_found_in_the_table_itself_beside_every_other_blocker() {
    let (_warehouse, files) = sastrugi_testkit::orders().await;
    let (account, client, table) = start().await;
    external("GLUE", "ICEBERG").into_iter().for_each(|(text, reply)| account.answer(text, reply));
    let upgrade = Upgrade::new(&client, &table);
    assert!(upgrade.clone().plan().await.unwrap().unchecked()[0].contains("position delete files"));
    assert_eq!(kinds(&upgrade.clone().iceberg_table(&files).plan().await.unwrap()), [BlockerKind::CatalogSource]);

    let files = files.update_properties().set("write.delete.mode", "merge-on-read").await.unwrap();
    let plan = upgrade.iceberg_table(&files.delete("id = 1").await.unwrap()).plan().await.unwrap();
    assert_eq!(kinds(&plan), [BlockerKind::CatalogSource, BlockerKind::PositionDeletes]);
    assert!(plan.blockers()[1].fix().contains("OPTIMIZE (REMOVE_POSITION_DELETES)") && plan.unchecked().is_empty());
}

#[tokio::test]
async fn only_a_single_constant_counts_as_a_literal_default() {
    let literals = [
        "-1.5e3",
        "TRUE",
        "NULL",
        "'it''s'",
        r"'a\'b::c'",
        "DATE '2024-01-31'",
        "'1'::NUMBER(9,2)",
        "CAST('x' AS VARCHAR(9))",
        "X'00'",
    ];
    let others = [
        "CURRENT_DATE()",
        "1 + 1",
        "'a' || 'b'",
        "UPPER('a')",
        "IDENTITY START 1 INCREMENT 1",
        "CAST(CURRENT_DATE() AS DATE)",
        "NAN",
    ];
    let of =
        async |list: &[&str]| plan_with([external("ICEBERG_REST", "ICEBERG"), vec![defaults(list)]].concat()).await;
    assert_eq!(of(&literals).await.blockers(), []);
    assert_eq!(of(&others).await.blockers().len(), others.len());

    let managed = plan_with(vec![defaults(&["CURRENT_DATE()"])]).await;
    assert!(managed.blockers().is_empty() && managed.to_string().contains("ALLOW_V3_EXPRESSION_DEFAULTS"));
}

#[tokio::test]
async fn every_consequence_is_named_and_only_for_this_table() {
    let columns = ["name", "database_name", "schema_name", "table_name", "base_tables", "mode"];
    let streams = Reply::rows(
        columns,
        [
            ["MINE", "OPS", "S", "ANALYTICS.SHOP.ORDERS", "ANALYTICS.SHOP.ORDERS", "APPEND_ONLY"],
            ["VIA", "OPS", "S", "OPS.S.V", "OPS.S.T, ANALYTICS.SHOP.ORDERS", "DEFAULT"],
            ["LONGER", "OPS", "S", "ANALYTICS.SHOP.ORDERS_2", "ANALYTICS.SHOP.ORDERS_2", "DEFAULT"],
            ["SMALL", "OPS", "S", "ANALYTICS.SHOP.orders", "ANALYTICS.SHOP.orders", "DEFAULT"],
        ],
    );
    let graph = [["OPS.S.DAILY", r#"[{"name": "ANALYTICS.SHOP.ORDERS", "kind": "TABLE"}]"#], ["OPS.S.OTHER", "[]"]];
    let plan =
        plan_with(vec![("SHOW STREAMS", streams), ("GRAPH_HISTORY", Reply::rows(["qualified_name", "inputs"], graph))])
            .await;

    use ConsequenceKind::*;
    let found: Vec<_> = plan.consequences().iter().map(|consequence| consequence.kind()).collect();
    assert_eq!(found, [Access, Retention, Stream, Stream, DynamicTable, Replication]);
    let report = super::short(&plan.to_string());
    for part in [
        "METADATA$ROW_ID",
        "OPS.S.MINE COPY GRANTS ON TABLE ORDERS APPEND_ONLY = TRUE",
        "ON VIEW OPS.S.V",
        "OPS.S.DAILY",
        "which is 7",
    ] {
        assert!(report.contains(part), "{part} in {report}");
    }
}

#[tokio::test]
async fn what_the_role_may_not_see_is_reported_as_not_checked() {
    let denied = || Reply::error("003001", "42501", "Insufficient privileges");
    let mut answers = external("POLARIS", "ICEBERG");
    answers.extend([("SHOW STREAMS", denied()), ("GRAPH_HISTORY", denied())]);
    let plan = plan_with(answers).await;
    for (unchecked, subject) in plan.unchecked().iter().zip(["POLARIS", "position delete", "streams", "dynamic tables"])
    {
        assert!(unchecked.contains(subject), "{unchecked}");
    }
    assert_eq!((plan.unchecked().len(), plan.is_managed()), (4, false));
}
