//! Results in many chunks.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::{StreamExt, TryStreamExt};
use sastrugi_snowflake::sql::Transport;
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Answer, HttpFault, Listener};
use sastrugi_testkit::snowflake_sql::{Column, Reply, SqlStandIn};

use super::fixture::*;

fn numbers(count: i64, per_chunk: usize) -> Reply {
    Reply::rows([Column::number("N", 9, 0)], (0..count).map(|n| [n.to_string()])).in_chunks_of(per_chunk)
}

fn holder(stand_in: &SqlStandIn, transport: Transport) -> &Listener {
    if transport == Transport::Api { stand_in.service() } else { stand_in.storage() }
}

#[tokio::test]
async fn chunks_come_in_order_through_passing_faults() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, numbers(1000, 30)).await;
        holder(&stand_in, transport).inject("GET", [HttpFault::CutReply, HttpFault::Status(503), HttpFault::Drop]);
        let rows = client.query("SELECT n").await.unwrap();
        assert_eq!(rows.total_rows(), Some(1000));
        let batches = batches(rows).await.unwrap();
        let read = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec());
        assert_eq!(Vec::from_iter(read), Vec::from_iter(0..1000));
        assert!(stand_in.storage().received("*").iter().all(|request| request.header("authorization").is_none()));
    }
}

#[tokio::test]
async fn only_a_few_chunks_are_fetched_ahead_of_the_reader() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, numbers(100, 1)).await;
        let mut rows = client.query("SELECT n").await.unwrap();
        for _ in 0..10 {
            rows.try_next().await.unwrap().unwrap();
        }
        client.execute("SELECT n").await.unwrap();
        assert!((9..=13).contains(&holder(&stand_in, transport).received("GET").len()));
    }
}

#[tokio::test]
async fn a_chunk_with_rows_missing_ends_the_stream_with_an_error() {
    for (transport, short) in [(Transport::Api, r#"{"data":[["2"]]}"#), (Transport::Session, r#"["2"]"#)] {
        let (stand_in, client) = answering(transport, numbers(4, 2)).await;
        holder(&stand_in, transport).inject("GET", [HttpFault::Answer(Answer::new(200, short))]);
        let mut rows = client.query("SELECT n").await.unwrap();
        rows.try_next().await.unwrap();
        assert_error(rows.try_next().await, ErrorKind::CorruptFile, "chunk 1: it has 1 rows where 2 were promised");
        assert!(rows.next().await.is_none());
    }
}

#[tokio::test]
async fn an_error_never_shows_the_link_to_a_chunk() {
    let denied = HttpFault::Answer(Answer::new(403, "<Error><Code>AccessDenied</Code><Sig>secret</Sig></Error>"));
    for (faults, says) in [(vec![HttpFault::Drop; 4], "no answer from 127.0.0.1"), (vec![denied], "403 (AccessDenied)")]
    {
        let (stand_in, client) = answering(Transport::Session, numbers(2, 1)).await;
        stand_in.storage().inject("GET", faults);
        let error = batches(client.query("SELECT n").await.unwrap()).await.unwrap_err().to_string();
        assert!(error.contains(says) && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_before_it_is_read() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    stand_in.service().inject(submission(Transport::Session), [HttpFault::Promise(1 << 40)]);
    assert_error(client.execute("SELECT 1").await, ErrorKind::CommitStateUnknown, "longer than the limit of");
}
