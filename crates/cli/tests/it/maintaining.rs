//! The commands that look after a table, and those that show its history.

use std::io::{BufRead, BufReader};

use crate::shell::{Shell, assert_mentions, sorted_lines};

/// Four files in two partitions, from two appends.
fn twice() -> Shell {
    let shell = Shell::with_orders();
    shell.ok("append shop.orders orders.csv");
    shell
}

fn snapshots(shell: &Shell) -> Vec<String> {
    let listed = shell.ok("inspect shop.orders history --format csv");
    listed.lines().skip(1).map(|line| line.split(',').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn compact_expire_and_clean_leave_the_same_rows_in_fewer_files() {
    let shell = twice();
    let (rows, stored) = (shell.ok("scan shop.orders --format csv"), shell.files("warehouse/shop"));
    assert_mentions(&shell.ok("compact shop.orders --dry-run"), &["would rewrite 4 data files"]);
    assert_mentions(
        &shell.ok("expire shop.orders --older-than 2999-01-01T00:00:00Z --dry-run"),
        &["would expire 1 snapshot", "snap-"],
    );
    assert_eq!(shell.files("warehouse/shop"), stored);

    shell.write("warehouse/shop/orders/data/orphan.parquet", "junk");
    for (command, says) in [
        ("rewrite-manifests shop.orders", "rewrote 2 manifests"),
        ("rewrite-deletes shop.orders", "no delete file"),
        ("compact shop.orders --sort-by `total DESC` --target-file-size 1MB", "rewrote 4 data files"),
        ("analyze shop.orders --columns id", "id: 3 distinct values"),
        ("expire shop.orders --older-than now", "expired 3 snapshots"),
        ("clean shop.orders", "kept 1 file: young"),
        ("clean shop.orders --older-than now", "deleted 1 orphan"),
    ] {
        shell.fails(command, 0, &[says]);
    }
    assert_eq!(shell.files("warehouse/shop/orders/data").len(), 2);
    assert_eq!(sorted_lines(&shell.ok("scan shop.orders --format csv")), sorted_lines(&rows));
    shell.fails("compact shop.orders --target-file-size 1.5x", 2, &["write a size"]);
}

#[test]
fn erase_says_what_will_go_and_needs_a_yes() {
    let shell = twice();
    shell.ok("tag create shop.orders audited");
    let (before, run) = (snapshots(&shell), shell.run("erase shop.orders --filter `id = 2`"));
    assert_eq!((run.code, snapshots(&shell)), (Some(2), before.clone()));
    assert_mentions(
        &String::from_utf8(run.stdout).unwrap(),
        &["2 rows on main", &before[0], "would drop 1 tag: audited"],
    );
    shell.fails("erase shop.orders --filter `id = 2` --yes", 0, &["would expire", "erased from", "none that is left"]);
    assert_eq!(shell.ok("count shop.orders"), "4\n");
}

#[test]
fn verify_exits_with_one_and_names_the_file() {
    let shell = twice();
    assert_mentions(&shell.ok("verify shop.orders --deep"), &["nothing wrong", "4 files"]);
    let victim = &shell.files("warehouse/shop/orders/data")[0];
    std::fs::remove_file(victim).unwrap();
    let run = shell.run("verify ./warehouse/shop/orders");
    assert_eq!(run.code, Some(1));
    assert_mentions(&String::from_utf8(run.stdout).unwrap(), &["missing-file", victim.to_str().unwrap()]);
}

#[test]
fn changes_start_after_a_snapshot_and_can_be_followed() {
    let shell = Shell::with_orders();
    shell.ok("update shop.orders --assign `total = 1` --filter `id = 2`");
    let ids = snapshots(&shell);
    let line = format!("changes shop.orders --from {} --columns id,total --format csv", ids[0]);
    let expected = |before, after| {
        format!(
            "id,total,_change_type,_change_ordinal,_commit_snapshot_id\n2,250.0,{before},0,{0}\n2,1.0,{after},0,{0}\n",
            ids[1]
        )
    };
    assert_eq!(shell.ok(&line), expected("DELETE", "INSERT"));
    assert_eq!(shell.ok(&format!("{line} --on id")), expected("UPDATE_BEFORE", "UPDATE_AFTER"));
    shell.fails("changes shop.orders --from 7", 1, &["snapshot 7"]);

    let mut follower = shell.command(&format!("{line} --follow 1s")).spawn().unwrap();
    shell.ok("delete shop.orders --filter `id = 1`");
    let last = BufReader::new(follower.stdout.take().unwrap()).lines().nth(3);
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(last.unwrap().unwrap().starts_with("1,80.5,DELETE,1,"));
}

#[test]
fn log_draws_branches_meeting_and_describe_says_what_to_run() {
    let shell = Shell::with_orders();
    shell.ok("append shop.orders orders.csv --branch side");
    shell.ok("table properties shop.orders write.delete.mode=merge-on-read");
    shell.ok("delete shop.orders --filter `id = 2`");
    let log = shell.ok("log shop.orders");
    let starts: Vec<_> = log.lines().map(|line| line.split(|c: char| c.is_ascii_digit()).next().unwrap()).collect();
    assert_eq!(starts, ["* ", "│ * ", "├─╯", "* "]);
    assert_mentions(&log, &["(main)", "(side)", "+1 position delete"]);
    assert_mentions(&shell.ok("describe shop.orders"), &["under 1 MiB", "33.3%", "sastrugi compact shop.orders"]);
}
