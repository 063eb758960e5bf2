//! A load that fails, or is dropped, leaves the old rows and no staged file.

use futures::{StreamExt, stream};
use sastrugi_snowflake::loader::{Input, Partition};
use sastrugi_spec::{Error, ErrorKind};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::HttpFault;
use sastrugi_testkit::snowflake_sql::Reply;

use super::warehouse::*;
use crate::sql::fixture::{drop_when, until};

const STEPS: [&str; 7] = ["DESCRIBE", "CREATE TEMPORARY", "PUT", "BEGIN", "DELETE", "COPY", "COMMIT"];

async fn assert_untouched_and_usable(warehouse: &Warehouse) {
    assert_eq!(
        (warehouse.ids(), warehouse.stand_in.staged_files()),
        (OLD_IDS.to_vec(), vec![]),
        "{:?}",
        warehouse.steps()
    );
    warehouse.loader.append("orders", orders([9], DAY)).await.unwrap();
    assert_eq!(warehouse.ids(), [-1, -2, 9], "{:?}", warehouse.steps());
}

#[tokio::test]
async fn a_refusal_at_each_step_leaves_the_old_rows() {
    for (index, step) in STEPS.into_iter().enumerate() {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        warehouse.answer_next(step, Reply::error("003001", "42501", "Insufficient privileges"));
        let load = warehouse.loader.replace_all("orders", orders([1], DAY));
        assert_error(load.await, ErrorKind::Unauthorized, r#"cannot load "DB"."SHOP"."ORDERS""#);
        assert_eq!(warehouse.steps().contains(&"ROLLBACK".to_owned()), index >= 3);
        assert_untouched_and_usable(&warehouse).await;
    }
}

#[tokio::test]
async fn a_refusal_to_create_leaves_nothing_loaded() {
    for step in ["SHOW", "CREATE SCHEMA", "CREATE TABLE"] {
        let warehouse = Warehouse::empty(&ORDERS).await;
        warehouse.answer_next(step, Reply::error("003001", "42501", "Insufficient privileges"));
        assert_error(warehouse.loader.append("orders", orders([1], DAY)).await, ErrorKind::Unauthorized, "003001");
        assert_eq!(warehouse.steps().last().unwrap(), step);
    }
}

#[tokio::test]
async fn a_lost_answer_ends_the_session_without_a_rollback_and_only_that_of_commit_is_unknown() {
    for step in STEPS {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        warehouse.answer_next(step, Reply::ok().lost());
        let error = warehouse.loader.replace_all("orders", orders([1], DAY)).await.unwrap_err();
        assert_eq!(error.kind(), if step == "COMMIT" { ErrorKind::CommitStateUnknown } else { ErrorKind::Unavailable });
        assert_eq!((warehouse.steps().last().unwrap().as_str(), warehouse.stand_in.open_sessions()), (step, 0));
        assert_untouched_and_usable(&warehouse).await;
    }
}

#[tokio::test]
async fn a_future_that_is_dropped_at_each_step_leaves_the_old_rows() {
    for step in STEPS {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        warehouse.answer_next(step, Reply::ok().after_polls(usize::MAX));
        let load = warehouse.loader.replace_all("orders", orders([1], DAY));
        drop_when(load, || warehouse.steps().last().is_some_and(|last| last == step)).await;
        until(|| warehouse.stand_in.open_sessions() == 0).await;
        assert_eq!(warehouse.steps().last().unwrap(), step);
        assert_untouched_and_usable(&warehouse).await;
    }
}

#[tokio::test]
async fn the_next_load_waits_until_a_dropped_one_has_let_go_of_its_transaction() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    warehouse.answer_next("COPY", Reply::ok().after_polls(usize::MAX));
    warehouse.stand_in.service().inject("POST /session", vec![HttpFault::Status(503); 3]);
    drop_when(warehouse.loader.replace_all("orders", orders([1], DAY)), || warehouse.steps().len() == 6).await;
    warehouse.loader.append("orders", orders([9], DAY)).await.unwrap();

    let requests = warehouse.stand_in.service().received("POST");
    let last = |pattern| requests.iter().rposition(|request| request.is(pattern)).unwrap();
    assert!(last("POST /session") < last("POST /login-request"));
    assert_eq!(warehouse.ids(), [-1, -2, 9]);
}

#[tokio::test]
async fn fewer_or_more_rows_loaded_than_sent_are_rolled_back() {
    let skipped = Reply::rows(["rows_loaded", "first_error"], [["0", "File was loaded before."]]);
    let no_files = Reply::rows(["status"], [["Copy executed with 0 files processed."]]);
    let cases = [
        (skipped, "0 of 2 rows: File was loaded"),
        (no_files, "0 of 2"),
        (Reply::rows(["rows_loaded"], [["2"], ["1"]]), "3 of 2"),
    ];
    for (reply, says) in cases {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        warehouse.answer_next("COPY", reply);
        assert_error(warehouse.loader.replace_all("orders", orders([1, 2], DAY)).await, ErrorKind::Unavailable, says);
        assert_untouched_and_usable(&warehouse).await;
    }
}

#[tokio::test]
async fn a_row_outside_the_partitions_is_refused_before_any_transaction() {
    for outside in [DAY - 1, DAY + 1] {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        let day = Partition::range("day", "2024-01-31", "2024-02-01");
        let load =
            warehouse.loader.replace("orders", [day], [orders(0..3, DAY), orders([3], outside)]).target_file_size(1);
        assert_error(load.await, ErrorKind::InvalidInput, "row 4 lies outside the partitions");
        assert_eq!(warehouse.steps(), ["DESCRIBE", "CREATE TEMPORARY", "PUT", "REMOVE"]);
        assert_untouched_and_usable(&warehouse).await;
    }
}

#[tokio::test]
async fn a_failed_input_or_upload_leaves_the_old_rows() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    let broken = stream::iter([Ok(orders([1], DAY))]).chain(stream::iter([Err(Error::corrupt("a bad file"))]));
    let load = warehouse.loader.replace_all("orders", Input::stream(broken)).target_file_size(1);
    assert_error(load.await, ErrorKind::CorruptFile, "a bad file");

    warehouse.stand_in.storage().inject("PUT /1.parquet", [HttpFault::Status(403)]);
    let endless = stream::repeat(orders([1], DAY)).map(Ok::<_, Error>);
    let load = warehouse.loader.replace_all("orders", Input::stream(endless)).target_file_size(1);
    assert_error(load.await, ErrorKind::Unauthorized, "cannot upload 1.parquet");
    assert_untouched_and_usable(&warehouse).await;
}

#[tokio::test]
async fn a_rollback_that_fails_ends_the_session() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    warehouse.answer_next("COPY", Reply::error("100072", "22000", "NULL result in a non-nullable column"));
    warehouse.answer_next("ROLLBACK", Reply::error("000603", "XX000", "internal error"));
    assert_error(warehouse.loader.replace_all("orders", orders([1], DAY)).await, ErrorKind::InvalidInput, "100072");
    assert_eq!(warehouse.stand_in.open_sessions(), 0);
    assert_untouched_and_usable(&warehouse).await;
}

#[tokio::test]
async fn files_that_cannot_be_removed_do_not_fail_a_committed_load() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    warehouse.answer_next("REMOVE", Reply::ok().lost());
    warehouse.loader.replace_all("orders", orders([1], DAY)).await.unwrap();
    assert_eq!(warehouse.ids(), [1]);
}

#[tokio::test]
async fn a_session_that_ended_between_loads_is_replaced_with_its_stage() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    for id in [1, 2] {
        warehouse.loader.append("orders", orders([id], DAY)).await.unwrap();
        warehouse.stand_in.end_sessions();
    }
    assert_eq!(warehouse.ids(), [-1, -2, 1, 2]);
    assert_eq!(warehouse.steps().iter().filter(|step| *step == "CREATE TEMPORARY").count(), 2);
}

#[tokio::test]
async fn a_session_that_ends_in_the_transaction_is_not_carried_on_in_another() {
    for step in ["DELETE", "COPY", "COMMIT"] {
        let warehouse = Warehouse::with_table(&ORDERS).await;
        warehouse.answer_next(step, Reply::error("390111", "08001", "Session no longer exists."));
        assert_error(warehouse.loader.replace_all("orders", orders([1], DAY)).await, ErrorKind::Unavailable, "390111");
        assert_eq!(warehouse.steps().last().unwrap(), step);
        warehouse.stand_in.end_sessions();
        assert_untouched_and_usable(&warehouse).await;
    }
}
