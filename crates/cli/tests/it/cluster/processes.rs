//! Starting them, each behind a proxy that sees and can stall its requests for files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use sastrugi_testkit::rest::{Access, Listener, StandIn, StandInBuilder, proxy};

use crate::shell::Shell;

pub(super) struct Process {
    child: Child,
    log: PathBuf,
    pub(super) url: String,
    pub(super) door: Listener,
}

pub(super) struct Cluster {
    pub(super) shell: Shell,
    pub(super) catalog: StandIn,
    pub(super) coordinator: Process,
    pub(super) workers: [Process; 2],
}

fn options_for(door: &Listener) -> String {
    format!("--catalog {0} --set s3.endpoint={0} --set rest.client.proxy=none", door.origin())
}

impl Process {
    async fn start(shell: &Shell, catalog: &StandIn, line: &str, variables: &[(&str, &str)]) -> Self {
        let door = proxy(catalog.origin()).await;
        let log = shell.path(&format!("{}.log", door.origin().rsplit(':').next().unwrap()));
        let mut command = shell.command(&format!("{} {line} --listen 127.0.0.1:0", options_for(&door)));
        command.env("RUST_LOG", "sastrugi_cluster=info").envs(variables.iter().copied());
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut process = Self { child, log, url: String::new(), door };
        let mut ready = String::new();
        BufReader::new(process.child.stdout.take().unwrap()).read_line(&mut ready).unwrap();
        let url = ready.trim().strip_prefix("listening on ").unwrap_or_else(|| panic!("{}", process.log()));
        process.url = url.to_owned();
        process
    }

    pub(super) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The files in all the log's lines of one kind, `scanned` or `wrote`.
    pub(super) fn files(&self, verb: &str) -> usize {
        let (log, start) = (self.log(), format!(": {verb} files="));
        log.split(&start).skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<usize>().unwrap()).sum()
    }

    pub(super) fn signal(&self, name: &str) {
        let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status().unwrap();
        assert!(sent.success());
    }

    pub(super) async fn exit_code(&mut self) -> Option<i32> {
        until(|| self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Cluster {
    /// With `db.orders`, which has the ids 0 to 599 in six files.
    pub(super) async fn start(catalog: StandInBuilder, options: &str, variables: &[(&str, &str)]) -> Self {
        let (shell, catalog) = (Shell::new(), catalog.access(Access::VendedS3).start().await);
        let rows: String = (0..600).map(|id| format!("{id},{}\n", id / 100)).collect();
        shell.write("orders.csv", format!("id,shelf\n{rows}"));
        let append = "append db.orders orders.csv --create --partition-by shelf --set token=of-the-owner";
        shell.ok(&format!("{} {append}", options_for(&catalog)));

        let worker = async || Process::start(&shell, &catalog, "worker", variables).await;
        let workers = [worker().await, worker().await];
        let line = format!("coordinator --worker {} --worker {} {options}", workers[0].url, workers[1].url);
        let coordinator = Process::start(&shell, &catalog, &line, variables).await;
        Self { shell, catalog, coordinator, workers }
    }

    /// A command on the catalog itself.
    pub(super) fn directly(&self, line: &str) -> String {
        self.shell.ok(&format!("{} {line}", options_for(&self.catalog)))
    }

    pub(super) fn sql(&self, statements: &str) -> Command {
        self.shell.command(&format!("sql --coordinator {} --format csv `{statements}`", self.coordinator.url))
    }
}

pub(super) async fn until(mut condition: impl FnMut() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

/// The standard output of a command that must succeed.
#[track_caller]
pub(super) fn output_of(command: Child) -> String {
    let output = command.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
