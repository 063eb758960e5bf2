//! The three outcomes of a commit on PostgreSQL, told apart by where its connection is cut.

use std::sync::{Arc, Mutex};

use futures::future::try_join_all;
use sastrugi::catalog::Table;
use sastrugi::spec::{Field, Schema, Type};
use sastrugi::{ErrorKind, Lake, connect};
use sastrugi_interop::peer_setting;
use sastrugi_testkit::suite::append;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Where to end every connection that gets that far.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Before(&'static str),
    /// The statement reaches the server, and its answer is lost.
    After(&'static str),
    /// As `Before`, for one connection only.
    OnceBefore(&'static str),
}

type Plan = Arc<Mutex<Option<Cut>>>;

struct Fixture {
    table: Table,
    plan: Plan,
    folder: TempDir,
}

impl Fixture {
    /// A new table, reached through a relay.
    async fn new(name: &str) -> Self {
        let (url, plan, folder) = (peer_setting("POSTGRES_URL"), Plan::default(), tempfile::tempdir().unwrap());
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relayed = url.replace(&server, &listener.local_addr().unwrap().to_string()) + "?sslmode=disable";
        let shared = Arc::clone(&plan);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, TcpStream::connect(&server).await.unwrap(), Arc::clone(&shared)));
            }
        });
        let lake = connect(relayed).warehouse(folder.path().to_str().unwrap()).await.unwrap();
        Self { table: create(&lake, name).await, plan, folder }
    }

    /// The kind of error that an append meets, and then the table's snapshots and metadata files.
    async fn append_with(&self, cut: Cut) -> (Option<ErrorKind>, usize, usize) {
        *self.plan.lock().unwrap() = Some(cut);
        let outcome = append(&self.table).await;
        *self.plan.lock().unwrap() = None;
        let snapshots = self.table.refresh().await.unwrap().metadata().snapshots().len();
        let files = self.folder.path().join(self.table.to_string().replace('.', "/")).join("metadata");
        (outcome.err().map(|error| error.kind()), snapshots, files.read_dir().unwrap().count())
    }
}

async fn create(lake: &Lake, name: &str) -> Table {
    lake.create_table(name, Schema::new([Field::required(1, "id", Type::Long)]).unwrap()).await.unwrap()
}

async fn relay(mut client: TcpStream, mut server: TcpStream, plan: Plan) -> std::io::Result<()> {
    let (mut request, mut reply, mut loses_reply) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        tokio::select! {
            read = client.read(&mut request) => {
                let bytes = &request[..read?];
                let holds = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
                let cut = *plan.lock().unwrap();
                match cut {
                    _ if bytes.is_empty() => return Ok(()),
                    Some(Cut::Before(text)) if holds(text) => return Ok(()),
                    Some(Cut::OnceBefore(text)) if holds(text) => {
                        *plan.lock().unwrap() = None;
                        return Ok(());
                    }
                    Some(Cut::After(text)) => loses_reply |= holds(text),
                    _ => {}
                }
                server.write_all(bytes).await?;
            }
            read = server.read(&mut reply) => match read? {
                length if length == 0 || loses_reply => return Ok(()),
                length => client.write_all(&reply[..length]).await?,
            },
        }
    }
}

#[tokio::test]
async fn cut_before_commit_is_a_refusal_and_the_new_file_is_removed() {
    let fixture = Fixture::new("refused.t").await;
    assert_eq!(fixture.append_with(Cut::After("UPDATE")).await, (Some(ErrorKind::Unavailable), 0, 1));
}

#[tokio::test]
async fn cut_at_commit_is_unknown_and_the_new_file_stays_whether_or_not_it_landed() {
    for (name, cut, snapshots) in [("lost.t", Cut::Before("COMMIT"), 0), ("landed.t", Cut::After("COMMIT"), 1)] {
        let outcome = Fixture::new(name).await.append_with(cut).await;
        assert_eq!(outcome, (Some(ErrorKind::CommitStateUnknown), snapshots, 2));
    }
}

#[tokio::test]
async fn connection_that_ended_while_idle_is_replaced() {
    for (name, statement) in [("reading.t", "SELECT"), ("writing.t", "BEGIN")] {
        assert_eq!(Fixture::new(name).await.append_with(Cut::OnceBefore(statement)).await, (None, 1, 2));
    }
}

#[tokio::test]
async fn clients_that_start_at_once_lose_no_commit() {
    let folder = tempfile::tempdir().unwrap();
    let connection = connect(peer_setting("POSTGRES_URL")).warehouse(folder.path().to_str().unwrap());
    let lakes = try_join_all((0..16).map(|_| connection.clone().into_future())).await.unwrap();
    let commit_five = async |(number, lake)| {
        let mut table = create(lake, &format!("busy.t{number}")).await;
        for _ in 0..5 {
            table = append(&table).await?;
        }
        table.refresh().await
    };
    let tables = try_join_all(lakes.iter().enumerate().map(commit_five)).await.unwrap();
    assert!(tables.iter().all(|table| table.metadata().snapshots().len() == 5));
}
