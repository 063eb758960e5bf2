//! Loads on fakesnow that go wrong at each step in turn. Python then reads the tables with the official connector.

use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use sastrugi::ErrorKind;
use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::RecordBatch;
use sastrugi_interop::{peer_setting, snowflake_settings};
use sastrugi_snowflake::loader::{Load, Loader};
use sastrugi_testkit::rest::{Answer, HttpFault, Listener, proxy};
use serde_json::json;

const QUERY: &str = "POST /query-request";
const STEPS: [&str; 9] = ["DESCRIBE", "USE", "CREATE", "PUT", "UPLOAD", "BEGIN", "DELETE", "COPY", "COMMIT"];

/// A replacement of all rows of `FAULTS.{way}_{step}` by one with id 9, whose request for `step` meets `fault`.
async fn spoiled_load(way: &str, step: &str, fault: HttpFault) -> (Listener, Loader, Load) {
    let front = proxy(&peer_setting("SNOWFLAKE_URL")).await;
    match STEPS.iter().filter(|step| **step != "UPLOAD").position(|other| *other == step) {
        Some(before) => front.inject(QUERY, repeat_n(HttpFault::Pass, before).chain([fault])),
        None => front.inject("PUT", [fault]),
    }
    let loader = Loader::new(&snowflake_settings().url(front.origin()).build().unwrap()).unwrap();
    let rows = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![9])) as ArrayRef)]).unwrap();
    let load = loader.replace_all(format!("faults.{way}_{step}"), rows);
    (front, loader, load)
}

fn assert_reached(front: &Listener, step: &str) {
    let is_step = |text: &str| text.starts_with(if step == "UPLOAD" { "PUT" } else { step });
    assert!(front.received(QUERY).iter().any(|request| is_step(request.json()["sqlText"].as_str().unwrap())));
    assert_eq!(front.spoiled(), 1);
}

#[tokio::test]
async fn each_step_is_refused() {
    let refusal = json!({ "success": false, "code": "003001", "message": "Insufficient privileges" });
    for step in STEPS {
        let answer = if step == "UPLOAD" { Answer::new(403, "") } else { Answer::json(200, &refusal) };
        let (front, loader, load) = spoiled_load("refused", step, HttpFault::Answer(answer)).await;
        assert_eq!(load.await.unwrap_err().kind(), ErrorKind::Unauthorized, "{step}");
        assert_reached(&front, step);
        loader.close().await;
    }
}

#[tokio::test]
async fn each_step_runs_and_its_answer_is_lost() {
    for step in STEPS {
        let (front, loader, load) = spoiled_load("lost", step, HttpFault::LoseReply).await;
        let expected = if step == "COMMIT" { ErrorKind::CommitStateUnknown } else { ErrorKind::Unavailable };
        assert_eq!(load.await.unwrap_err().kind(), expected, "{step}");
        assert_reached(&front, step);
        loader.close().await;
    }
}

#[tokio::test]
async fn the_future_is_dropped_at_each_step() {
    for step in STEPS {
        let (front, loader, load) = spoiled_load("dropped", step, HttpFault::Hang).await;
        let hanging = async {
            while front.spoiled() == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::select! {
            outcome = load.into_future() => panic!("it ended before {step}: {outcome:?}"),
            () = hanging => assert_reached(&front, step),
        }
        loader.close().await;
        assert_eq!(front.received("POST /session").len(), 1);
    }
}
