use sastrugi_snowflake::upgrade::Upgrade;
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::Reply;
use sastrugi_testkit::snowflake_tables::{Fault, NOW_MS};

use super::{changes, short, start, tables};

#[tokio::test]
async fn the_upgrade_rehearses_notes_the_time_upgrades_and_verifies_in_that_order() {
    let (account, client, table) = start().await;
    let report = Upgrade::new(&client, &table).await.unwrap();
    let sent: Vec<_> =
        account.texts().iter().map(|sql| short(sql)).skip_while(|sql| !sql.starts_with("CREATE")).collect();
    assert_eq!(
        sent,
        [
            "CREATE ICEBERG TABLE ORDERS_V3_TRIAL CLONE ORDERS",
            "SELECT COUNT(*) FROM ORDERS_V3_TRIAL",
            "ALTER ICEBERG TABLE ORDERS_V3_TRIAL UPGRADE TO ICEBERG VERSION 3",
            "SHOW PARAMETERS LIKE 'ICEBERG_VERSION' IN TABLE ORDERS_V3_TRIAL",
            "SELECT COUNT(*) FROM ORDERS_V3_TRIAL",
            "DROP ICEBERG TABLE ORDERS_V3_TRIAL",
            "SELECT COUNT(*) FROM ORDERS",
            "SELECT DATE_PART(EPOCH_MILLISECOND, CURRENT_TIMESTAMP())",
            "ALTER ICEBERG TABLE ORDERS UPGRADE TO ICEBERG VERSION 3",
            "SHOW PARAMETERS LIKE 'ICEBERG_VERSION' IN TABLE ORDERS",
            "SELECT COUNT(*) FROM ORDERS",
        ]
    );
    assert_eq!(
        (report.was_rehearsed(), report.restore_point_ms(), report.row_counts()),
        (true, Some(NOW_MS), Some((100, 100)))
    );
    assert!(report.to_string().contains("2026-01-01T00:00:00+00:00"), "{report}");

    let again = Upgrade::new(&client, &table).await.unwrap();
    assert_eq!((again.restore_point_ms(), again.plan().format_version(), changes(&account).len()), (None, 3, 4));
}

#[tokio::test]
async fn after_a_fault_at_any_statement_the_result_tells_what_became_of_the_table() {
    let (account, client, table) = start().await;
    Upgrade::new(&client, &table).await.unwrap();
    let statements = account.texts().len();
    for (number, fault) in (0..statements).flat_map(|n| Fault::ALL.map(|it| (n, it))) {
        let (account, client, table) = start().await;
        account.state().fault = Some((number, fault));
        let outcome = Upgrade::new(&client, &table).await;
        let (left, case) = (tables(&account), format!("{fault:?} at {}: {outcome:?}", account.texts()[number]));
        match outcome {
            Ok(_) => assert_eq!(left, "ORDERS:3", "{case}"),
            Err(error) if error.kind() == ErrorKind::CommitStateUnknown => {
                assert!(error.to_string().contains("version 2 at 2026-01-01") && !left.contains("TRIAL"), "{case}");
            }
            Err(error) if error.to_string().contains("a clone may remain") => {
                assert!(left.starts_with("ORDERS:2"), "{case}")
            }
            Err(_) => assert_eq!(left, "ORDERS:2", "{case}"),
        }
    }
}

#[tokio::test]
async fn a_rehearsal_that_does_not_reach_version_3_spares_the_table() {
    let (account, client, table) = start().await;
    account.answer("TRIAL\" UPGRADE", Reply::ok());
    assert_error(Upgrade::new(&client, &table).await, ErrorKind::Unavailable, "the rehearsal failed");
    assert_eq!(tables(&account), "ORDERS:2");
}

#[tokio::test]
async fn a_table_that_has_the_clones_name_is_never_dropped() {
    let (account, client, table) = start().await;
    account.answer("SHOW TABLES", Reply::rows(["name", "kind"], [["ORDERS", "TRANSIENT"]]));
    let clone = Upgrade::new(&client, &table).rehearse().await.unwrap();
    assert_eq!(short(&clone.to_string()), "ORDERS_V3_REHEARSAL");
    assert!(changes(&account)[0].starts_with("CREATE TRANSIENT ICEBERG TABLE"));

    assert_error(Upgrade::new(&client, &table).rehearse().await, ErrorKind::AlreadyExists, "DROP ICEBERG TABLE");
    assert_eq!(tables(&account), "ORDERS:2 ORDERS_V3_REHEARSAL:3");
    assert!(!Upgrade::new(&client, &table).without_rehearsal().await.unwrap().was_rehearsed());
}

#[tokio::test]
async fn the_clone_that_a_rehearsal_kept_is_not_in_the_way_of_the_upgrade() {
    let (account, client, table) = start().await;
    Upgrade::new(&client, &table).rehearse().await.unwrap();
    assert!(Upgrade::new(&client, &table).await.unwrap().was_rehearsed());
    assert_eq!(tables(&account), "ORDERS:3 ORDERS_V3_REHEARSAL:3");
}

#[tokio::test]
async fn a_name_goes_into_the_look_up_as_text() {
    let (account, client, _) = start().await;
    let odd = r#"shop."it's \ ""odd""; --""#.parse().unwrap();
    assert_error(Upgrade::new(&client, &odd).await, ErrorKind::NotFound, "no Iceberg table");
    assert_eq!(account.texts(), [r#"SHOW ICEBERG TABLES LIKE 'it''s _ "odd"; --' IN SCHEMA "SHOP""#]);
}
