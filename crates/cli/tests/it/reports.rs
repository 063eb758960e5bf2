use sastrugi_testkit::rest::{Answer, HttpFault, StandIn};

use crate::shell::{ORDERS, Shell};

const REPORT: &str = "POST /metrics";

#[tokio::test(flavor = "multi_thread")]
async fn reports_are_delivered_before_the_exit_and_one_that_hangs_fails_nothing() {
    let server = StandIn::builder().start().await;
    let settings: Vec<_> = server.properties().iter().map(|(key, value)| format!("--set {key}={value}")).collect();
    let shell = Shell::new();
    let run = |command: &str| shell.ok(&format!("--catalog {} {} {command}", server.uri(), settings.join(" ")));
    shell.write("orders.csv", ORDERS);

    // With these, a report takes more round trips than a process that did not wait would have time for.
    let again = Answer::new(307, "").with_header("location", "metrics");
    server.inject(REPORT, vec![HttpFault::Answer(again); 4]);
    run("append db.orders orders.csv --create");
    let reports = server.received(REPORT);
    assert_eq!(reports.len(), 5);
    assert_eq!(reports[4].json()["report-type"], "commit-report");

    server.inject(REPORT, [HttpFault::Hang]);
    assert_eq!(run("count db.orders"), "3\n");
    assert_eq!(server.received(REPORT)[5].json()["report-type"], "scan-report");

    if cfg!(feature = "sql") {
        let again = Answer::new(307, "").with_header("location", "metrics");
        server.inject(REPORT, vec![HttpFault::Answer(again); 4]);
        run("sql `INSERT INTO db.orders (id) VALUES (4)`");
        let reports = server.received(REPORT);
        assert_eq!((reports.len(), &reports[reports.len() - 1].json()["report-type"]), (11, &"commit-report".into()));
    }
}
