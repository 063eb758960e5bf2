//! Exit codes, pipes, signals and logging.

use std::io::Read;

use crate::shell::*;

#[test]
fn usage_errors_exit_with_2() {
    let shell = Shell::with_orders();
    for line in [
        "",
        "scan",
        "scan shop.orders --format xml",
        "scan shop.orders --snapshot 1 --ref main",
        "scan shop.orders --as-of yesterday",
        "scan shop.orders --columns id,,total",
        "scan shop.orders --output rows.xyz",
        "scan shop.orders --relocate",
        "append shop.orders",
        "append shop.orders - -",
        "append shop.orders orders.csv --partition-by id",
        "append shop.new orders.csv --create --format-version 9",
        "append ./warehouse/shop/orders orders.csv",
        "ls --set novalue",
    ] {
        shell.fails(line, 2, &[]);
    }
}

#[test]
fn catalog_options_stand_before_or_after_the_command() {
    let shell = Shell::new();
    shell.write("orders.csv", ORDERS);
    shell.ok("--catalog lake --set name=other append a.t orders.csv --create --warehouse tables");
    assert_eq!(shell.ok("count a.t --catalog lake --set name=other"), "3\n");
    assert_eq!(shell.ok("--set name=other --catalog lake count a.t --set unused=1"), "3\n");
    assert_eq!(shell.files("tables/a/t/data").len(), 1);
}

#[cfg(not(feature = "sql"))]
#[test]
fn sql_says_how_to_get_it() {
    Shell::new().fails("sql `SELECT 1` --format csv", 1, &["--features sql"]);
}

#[test]
fn closed_pipe_ends_a_scan_quietly() {
    let shell = Shell::new();
    let rows = (0..60_000u64).map(|id| format!("{id},x{}\n", id.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    shell.write("a.csv", format!("id,text\n{}", rows.collect::<String>()));
    shell.ok("append a.t a.csv --create");
    for format in ["table", "csv", "jsonl", "arrow", "parquet"] {
        let mut child = shell.command(&format!("scan a.t --format {format}")).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""), "{format}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn full_disk_is_a_failure() {
    let shell = Shell::with_orders();
    for format in ["table", "csv", "jsonl", "arrow", "parquet", "null"] {
        shell.fails(&format!("scan shop.orders --format {format} --output /dev/full"), 1, &["No space left"]);
    }
}

#[test]
fn errors_escape_control_characters() {
    let run = Shell::with_orders().run("append shop.orders a\x1b[2J.csv");
    assert_mentions(&run.stderr, &[r"a\u{1b}[2J.csv"]);
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn log_is_silent_unless_asked_for() {
    let shell = Shell::with_orders();
    assert_eq!(shell.run("count shop.orders").stderr, "");
    let output = shell.command("count shop.orders").env("RUST_LOG", "debug").output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["load_table"]);
    assert_eq!(output.stdout, b"3\n");
}

#[cfg(unix)]
pub(crate) mod signals {
    use std::io::Write;
    use std::process::{Child, Command, Stdio};

    use crate::shell::*;

    pub(crate) fn interrupt(child: Child) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130), "{}", String::from_utf8_lossy(&output.stderr));
    }

    #[test]
    fn ctrl_c_during_an_append_removes_its_files_and_its_new_table() {
        let shell = Shell::new();
        shell.write("a.csv", format!("id\n{}", (0..100_000).map(|id| format!("{id}\n")).collect::<String>()));
        shell.ok("append a.source a.csv --create");
        shell.ok("scan a.source --output a.parquet");
        let files = "a.parquet ".repeat(2000);
        let append = format!("append a.t {files} --create --property write.target-file-size-bytes=10000");
        let mut child = shell.command(&append).spawn().unwrap();
        while shell.files("warehouse/a/t/data").is_empty() {
            assert!(child.try_wait().unwrap().is_none(), "the append ended before it could be interrupted");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        interrupt(child);
        assert_eq!((shell.files("warehouse/a/t"), shell.ok("ls")), (vec![], "a.source\n".to_owned()));
    }

    #[test]
    fn ctrl_c_ends_an_append_that_waits_for_input() {
        let shell = Shell::with_orders();
        let mut child = shell.command("append shop.orders -").stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so the command is reading by the time that this returns.
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(format!("id\n{}", "1\n".repeat(1 << 20)).as_bytes()).unwrap();
        interrupt(child);
        assert_eq!(shell.ok("count shop.orders"), "3\n");
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let shell = Shell::new();
    for name in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&shell.ok(&format!("completions {name}")), &["rewrite-manifests", "partition-by"]);
    }
    assert!(shell.files("").is_empty());
}
