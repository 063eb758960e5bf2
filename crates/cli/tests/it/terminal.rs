//! What reaches a terminal when names, values and arguments hold control characters.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use crate::shell::Shell;

/// Sets the window's title, clears the screen by a C1 code, rings, rubs out, and reverses the text that follows.
const HOSTILE: &str = "x\u{1b}]0;t\u{7}\u{9b}2J\u{8}\u{202e}y";

/// All that a command shows on a terminal, into which `typed` is typed.
fn screen(mut command: Command, typed: &str) -> String {
    // Unlike the originals, clones are not inherited by the processes that other tests start.
    let ends = nix::pty::openpty(None, None).map(|pty| [pty.master, pty.slave].map(|end| end.try_clone().unwrap()));
    let [master, slave] = ends.unwrap();
    let end = || slave.try_clone().unwrap();
    let mut child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    drop((command, slave));
    let (mut terminal, mut shown) = (File::from(master), Vec::new());
    terminal.write_all(typed.as_bytes()).unwrap();
    // Linux reports the closing of the other end as an error.
    let _ = terminal.read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[track_caller]
fn assert_escaped(shown: &str, line: &str) {
    assert!(shown.contains("2J"), "{line:?} does not show the text:\n{shown:?}");
    let is_raw = shown.contains("\u{1b}]") || shown.contains(['\u{7}', '\u{9b}', '\u{8}', '\u{202e}']);
    assert!(!is_raw, "{line:?}:\n{shown:?}");
}

/// With the text as a column, a value, a partition, a property, a comment, a tag, a view and a file, and with
/// as much of it as a location may have as a folder.
fn hostile_shell() -> Shell {
    let shell = Shell::new();
    shell.write(&format!("{HOSTILE}.csv"), "id,@,v\n1,@,@\n".replace('@', HOSTILE));
    shell.write("hostile.toml", "[catalog.\"x\\u001b]2J\"]\nuri = \"\\u009b\"\n\"\\u0007\" = 1");
    for line in [
        "append a.t @.csv --create --partition-by v --property @=@ --warehouse \u{202e}2J",
        "alter a.t set-doc id @",
        "tag create a.t @",
        "namespace properties a @=@",
        "view create a.v --column @=long --sql @=@ --property @=@",
    ] {
        shell.ok(&line.replace('@', HOSTILE));
    }
    shell
}

#[test]
fn results_reports_and_errors_are_escaped() {
    let shell = hostile_shell();
    for line in [
        "scan a.t",
        "scan a.t --format csv",
        "scan a.t --format jsonl",
        "changes a.t",
        "plan a.t",
        "plan a.t --format jsonl",
        "inspect a.t files",
        "describe a.t",
        "describe a.t --json",
        "log a.t",
        "tag list a.t",
        "table properties a.t",
        "namespace properties a",
        "view describe a.v",
        "view describe a.v --json",
        "append a.u @.csv --create",
        "erase a.t --filter id=1 --dry-run",
        "append a.t @",
        "scan a.t --filter @",
        "scan a.t --format @",
        "scan a.t --as-of @",
        "scan a.t --@",
        "@",
    ] {
        assert_escaped(&screen(shell.command(&line.replace('@', HOSTILE)), ""), line);
    }
    let mut catalogs = shell.command("catalogs");
    catalogs.env("SASTRUGI_CONFIG", "hostile.toml");
    assert_escaped(&screen(catalogs, "").to_uppercase(), "catalogs");
}

#[test]
fn log_is_escaped() {
    let (shell, table) = (Shell::new(), "a.\"\u{202e}2J\"");
    shell.ok(&format!("table create {table} --column id=long"));
    let mut scan = shell.command(&format!("scan {table} --format null"));
    scan.env("RUST_LOG", "trace");
    assert_escaped(&screen(scan, ""), "log");
}

#[cfg(feature = "sql")]
#[test]
fn sql_shell_is_escaped() {
    let shell = hostile_shell();
    for statement in
        ["SELECT * FROM a.t", "SHOW CREATE TABLE a.t", "EXPLAIN SELECT * FROM a.t", "SELECT v::INT FROM a.t"]
    {
        let mut sql = shell.command("sql");
        // The line editor then reads standard input, and not the terminal of whoever runs the tests.
        sql.env("TERM", "dumb");
        assert_escaped(&screen(sql, &format!("{statement};\nquit\n")), statement);
    }
}
