use sastrugi_testkit::rest::StandIn;

use super::processes::{Cluster, output_of};
use crate::shell::{Shell, assert_mentions};

const SECRET: (&str, &str) = ("SASTRUGI_CLUSTER_SECRET", "shared-f00dcafe");

#[tokio::test(flavor = "multi_thread")]
async fn no_token_secret_or_storage_credential_reaches_a_log_an_error_or_a_plan() {
    let catalog = StandIn::builder().token("of-the-owner").token("of-the-caller");
    let variables = [SECRET, ("RUST_LOG", "trace")];
    let cluster = Cluster::start(catalog, "--require-token", &variables).await;
    let run = |token: &str, statements: &str| {
        cluster.shell.write("token", format!("{token}\n"));
        let mut command = cluster.sql(statements);
        let output = command.args(["--token-file", "token"]).envs(variables).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };

    let mut seen = String::new();
    for (token, statement, code, part) in [
        ("of-the-caller", "INSERT INTO db.orders SELECT id + 600, shelf FROM db.orders", 0, "600"),
        ("of-the-caller", "EXPLAIN VERBOSE SELECT sum(id) FROM db.orders", 0, "NetworkCoalesceExec"),
        ("of-the-caller", "EXPLAIN ANALYZE VERBOSE SELECT sum(id) FROM db.orders", 0, "files_read=12"),
        ("of-a-stranger", "SELECT * FROM db.orders", 1, "401"),
    ] {
        let (found, text) = run(token, statement);
        assert!(found == Some(code) && text.contains(part), "{statement}: {text}");
        seen += &text;
    }
    for process in cluster.workers.iter().chain([&cluster.coordinator]) {
        assert_mentions(&process.log(), &["TRACE"]);
        assert!(process.door.received("*").iter().any(|request| request.bearer() == Some("of-the-caller")));
        assert!(process.door.received("*").iter().any(|request| request.header("x-amz-security-token").is_some()));
        seen += &process.log();
    }
    let passes = cluster.catalog.received("*");
    let passes = passes.iter().filter_map(|request| request.header("x-amz-security-token"));
    for secret in ["of-the-caller", "of-a-stranger", SECRET.1, "vended-secret"].into_iter().chain(passes) {
        assert_eq!(seen.lines().find(|line| line.contains(secret)), None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_process_logs_its_work_on_lines_that_a_label_cannot_break() {
    let cluster = Cluster::start(StandIn::builder(), "", &[]).await;
    let mut insert = cluster.sql("INSERT INTO db.orders SELECT * FROM db.orders");
    output_of(insert.args(["--label", "größe 100%25 \"a\"\r\nINFO \u{1b}[0m"]).spawn().unwrap());

    let label = r#"label="größe 100%25 \"a\"\r\nINFO \u{1b}[0m""#;
    for process in cluster.workers.iter().chain([&cluster.coordinator]) {
        assert!(process.log().lines().all(|line| line.contains(label)), "{}", process.log());
        assert_eq!(process.files("scanned"), process.door.received("GET .parquet").len());
        assert_eq!(process.files("wrote"), process.door.received("PUT .parquet").len());
    }
    assert_eq!(cluster.workers.each_ref().map(|worker| worker.files("scanned")), [3, 3]);
    assert_mentions(&cluster.coordinator.log(), &["statement finished"]);
}

#[test]
fn a_server_beyond_loopback_needs_a_secret_which_help_does_not_show() {
    let shell = Shell::new();
    shell.write("secret", "s3cret\n");
    shell.write("huge", "s".repeat(17 << 20));
    for command in ["worker", "coordinator"] {
        // The timeout is refused next, so nothing is ever bound.
        let exposed = format!("{command} --listen 0.0.0.0:0 --peer-timeout 0s");
        shell.fails(&exposed, 1, &["needs a shared secret or TLS"]);
        shell.fails(&format!("{exposed} --secret-file secret"), 1, &["peer timeout"]);
        shell.fails(&format!("{exposed} --secret-file missing"), 1, &["cannot read missing"]);
        shell.fails(&format!("{exposed} --secret-file huge"), 1, &["huge", "limit of 16 MiB"]);
    }
    for command in ["worker", "coordinator", "sql"] {
        let help = output_of(shell.command(&format!("{command} --help")).envs([SECRET]).spawn().unwrap());
        assert!(help.contains(SECRET.0) && !help.contains(SECRET.1), "{help}");
        assert_eq!(help.contains("[default: 127.0.0.1:74"), command != "sql");
    }
}
