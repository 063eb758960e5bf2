use sastrugi_snowflake::dialect::ObjectName;
use sastrugi_snowflake::sql::Client;
use sastrugi_snowflake::upgrade::{LaterChanges, Restore};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::Reply;
use sastrugi_testkit::snowflake_tables::{Account, Fault, NOW_MS, listing};

use super::{changes, short, start, tables};

/// An account whose table was upgraded at `NOW_MS + 1`, and has since gained 3 rows and lost 2.
async fn upgraded() -> (Account, Client, ObjectName) {
    let (account, client, table) = start().await;
    let mut state = account.state();
    state.tables.insert("ORDERS".to_owned(), 3);
    state.history.push((
        "-- nightly\nalter iceberg table if exists orders\n  upgrade to iceberg version 3;".to_owned(),
        NOW_MS + 1,
    ));
    state.changes = (3, 2);
    drop(state);
    (account, client, table)
}

#[tokio::test]
async fn the_restore_clones_applies_and_swaps_in_that_order() {
    let (account, client, table) = upgraded().await;
    let columns = ["name", "database_name", "schema_name", "table_name"];
    account.answer("SHOW STREAMS", Reply::rows(columns, [["FEED", "ANALYTICS", "SHOP", "ANALYTICS.SHOP.ORDERS"]]));
    let report = Restore::new(&client, &table).later_changes(LaterChanges::Apply).await.unwrap();

    let sent = changes(&account);
    let starts = [
        "CREATE ICEBERG TABLE ORDERS_V2 CLONE ORDERS AT (TIMESTAMP => '2026-01-01T00:00:00+00:00'::TIMESTAMP_LTZ) COPY GRANTS COPY TAGS",
        "DELETE FROM ORDERS_V2 ",
        "INSERT INTO ORDERS_V2 (ID) ",
        "ALTER ICEBERG TABLE ORDERS RENAME TO ORDERS_BACKUP",
        "ALTER ICEBERG TABLE ORDERS_V2 RENAME TO ORDERS",
    ];
    assert!(
        sent.len() == starts.len() && sent.iter().zip(starts).all(|(sql, start)| sql.starts_with(start)),
        "{sent:#?}"
    );
    assert_eq!(tables(&account), "ORDERS:2 ORDERS_BACKUP:3");
    assert_eq!((report.added().rows(), report.removed().rows(), report.restore_point_ms()), (3, 2, NOW_MS));
    assert_eq!(
        short(&report.stream_statements().unwrap()[0]),
        "CREATE OR REPLACE STREAM FEED COPY GRANTS ON TABLE ORDERS"
    );
}

#[tokio::test]
async fn the_dry_run_shows_the_changes_both_ways_and_changes_nothing() {
    let (account, client, table) = upgraded().await;
    let report = Restore::new(&client, &table).plan().await.unwrap().to_string();
    assert!(
        report.contains("added since: 3\n  ID = sample of 3\nrows removed since: 2\n  ID = sample of 2"),
        "{report}"
    );
    assert_eq!(changes(&account), [""; 0]);
}

#[tokio::test]
async fn later_changes_are_lost_only_on_request() {
    let (account, client, table) = upgraded().await;
    let restore = Restore::new(&client, &table);
    assert_error(restore.clone().await, ErrorKind::Conflict, "3 rows were added and 2 removed");
    account.answer("INSERT INTO", Reply::ok());
    assert_error(restore.clone().later_changes(LaterChanges::Apply).await, ErrorKind::Conflict, "pause its writers");
    let wider = Reply::rows(["name", "type"], [["ID", "NUMBER(19,0)"], ["DOC", "VARIANT"]]);
    account.answer(
        "DESC TABLE \"ANALYTICS\".\"SHOP\".\"ORDERS_V2\"",
        Reply::rows(["name", "type"], [["ID", "NUMBER(19,0)"]]),
    );
    account.state().answers.push(("DESC TABLE".to_owned(), wider));
    assert_error(restore.clone().later_changes(LaterChanges::Apply).await, ErrorKind::Conflict, "\"DOC\"");
    assert_eq!(tables(&account), "ORDERS:3");

    let report = restore.later_changes(LaterChanges::Discard).backup("old".parse().unwrap()).await.unwrap();
    assert!(report.to_string().contains("only in the backup"), "{report}");
    assert_eq!(tables(&account), "OLD:3 ORDERS:2");
}

#[tokio::test]
async fn only_an_upgrade_of_this_very_table_gives_the_time() {
    let (account, client, table) = upgraded().await;
    let others = ["ORDERS_V3_REHEARSAL", "\"orders\"", "other.orders", "old.shop.orders"];
    let statement = |name| (format!("ALTER ICEBERG TABLE {name} UPGRADE TO ICEBERG VERSION 3"), NOW_MS + 99);
    account.state().history.extend(others.map(statement));
    account
        .state()
        .history
        .push(("SELECT 'ALTER ICEBERG TABLE orders UPGRADE TO ICEBERG VERSION 3'".to_owned(), NOW_MS + 99));
    assert_eq!(Restore::new(&client, &table).plan().await.unwrap().restore_point_ms(), NOW_MS);

    account.state().history.remove(0);
    assert_error(Restore::new(&client, &table).plan().await, ErrorKind::NotFound, "give a time");
    assert_eq!(Restore::new(&client, &table).as_of_ms(7).plan().await.unwrap().restore_point_ms(), 7);
}

#[tokio::test]
async fn what_cannot_be_restored_is_refused_with_the_table_as_it_was() {
    let cases = [
        ("SHOW ICEBERG TABLES", listing("LAKE", ""), ErrorKind::Unsupported, "externally managed"),
        ("LIKE 'ORDERS_BACKUP'", Reply::rows(["name"], [["ORDERS_BACKUP"]]), ErrorKind::AlreadyExists, "another name"),
        (
            "IN TABLE \"ANALYTICS\".\"SHOP\".\"ORDERS_V2\"",
            Reply::rows(["value"], [["3"]]),
            ErrorKind::InvalidInput,
            "earlier time",
        ),
        (
            " CLONE ",
            Reply::error("000707", "02000", "Time travel data is not available"),
            ErrorKind::InvalidInput,
            "Time travel",
        ),
    ];
    for (text, reply, kind, cause) in cases {
        let (account, client, table) = upgraded().await;
        account.answer(text, reply);
        assert_error(Restore::new(&client, &table).later_changes(LaterChanges::Discard).await, kind, cause);
        assert_eq!(tables(&account), "ORDERS:3");
    }
}

#[tokio::test]
async fn after_a_fault_at_any_statement_the_table_is_restored_or_untouched_or_the_error_says_how_to_finish() {
    let restore = |client: &Client, table: &ObjectName| Restore::new(client, table).later_changes(LaterChanges::Apply);
    let (account, client, table) = upgraded().await;
    restore(&client, &table).await.unwrap();
    let statements = account.texts().len();
    for (number, fault) in (0..statements).flat_map(|n| Fault::ALL.map(|it| (n, it))) {
        let (account, client, table) = upgraded().await;
        account.state().fault = Some((number, fault));
        let outcome = restore(&client, &table).await;
        let (left, spoiled) = (tables(&account), account.texts()[number].clone());
        let case = format!("{fault:?} at {spoiled}: {outcome:?}");
        match outcome {
            Ok(_) => {
                assert_eq!((left.as_str(), account.state().changes), ("ORDERS:2 ORDERS_BACKUP:3", (0, 0)), "{case}")
            }
            Err(error) if error.kind() == ErrorKind::CommitStateUnknown => {
                assert!(fault == Fault::RequestLost && spoiled.contains("RENAME"), "{case}");
                assert!(
                    error.to_string().contains("finish with") && left.contains(":3") && left.contains("_V2:2"),
                    "{case}"
                );
            }
            Err(error) if error.to_string().contains("a clone may remain") => {
                assert!(left.starts_with("ORDERS:3"), "{case}")
            }
            Err(_) => assert_eq!(left, "ORDERS:3", "{case}"),
        }
    }
}

#[tokio::test]
async fn masked_values_are_never_copied_into_the_restored_table() {
    let (account, client, table) = upgraded().await;
    let columns = [[Some("ID"), Some("NUMBER(19,0)"), None], [Some("MAIL"), Some("VARCHAR"), Some("GOV.PII.HIDE")]];
    account.answer("DESC TABLE", Reply::rows(["name", "type", "policy name"], columns));
    let restore = Restore::new(&client, &table);
    assert!(restore.clone().plan().await.unwrap().to_string().contains("may hide changes: \"MAIL\""));
    assert_error(restore.clone().later_changes(LaterChanges::Apply).await, ErrorKind::Conflict, "masking policy");
    assert!(!changes(&account).iter().any(|sql| sql.starts_with("INSERT") || sql.starts_with("DELETE")));
    restore.later_changes(LaterChanges::Discard).await.unwrap();
}

#[tokio::test]
async fn a_column_whose_type_has_changed_is_not_compared() {
    for (shared, added) in [(vec![["ID", "NUMBER(19,0)"]], 3), (vec![], 100)] {
        let (account, client, table) = upgraded().await;
        let described = |ty| Reply::rows(["name", "type"], [shared.clone(), vec![["PLACE", ty]]].concat());
        account.answer("DESC TABLE", described("GEOGRAPHY"));
        account.answer("DESC TABLE \"ANALYTICS\".\"SHOP\".\"ORDERS_V2\"", described("VARCHAR"));
        let report = Restore::new(&client, &table).later_changes(LaterChanges::Discard).await.unwrap();
        assert_eq!(report.added().rows(), added);
        assert!(!account.texts().iter().any(|sql| sql.contains("PLACE")), "{:#?}", account.texts());
    }
}
