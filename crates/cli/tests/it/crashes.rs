//! Processes that are killed while they write to the embedded catalog.

use std::collections::BTreeMap;
use std::process::Child;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::shell::Shell;

const ROUNDS: usize = 30;
/// Each batch has one row in each of this many partitions.
const PARTS: usize = 3;

fn entries(shell: &Shell) -> usize {
    let folders = ["data/part=0", "data/part=1", "data/part=2", "metadata"];
    let listings = folders.map(|folder| shell.path("warehouse/db/t").join(folder).read_dir());
    listings.into_iter().flatten().map(Iterator::count).sum()
}

/// Kills the process a moment after the table's folders have gained `files`. Returns whether it had succeeded by then.
fn kill_midway(shell: &Shell, mut child: Child, before: usize, files: usize, moment: Duration) -> bool {
    while entries(shell) < before + files && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(100));
    }
    std::thread::sleep(moment);
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code().is_none_or(|code| code == 0), "{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}

#[cfg(unix)]
#[test]
fn a_killed_append_or_compaction_is_there_whole_or_not_at_all() {
    let (shell, random) = (Shell::new(), &mut StdRng::seed_from_u64(1));
    shell.ok("table create db.t --column batch=long --column part=long --partition-by part");
    let (mut acknowledged, mut killed) = (Vec::new(), [0, 0]);
    for batch in 0..2 * ROUNDS {
        let rows = (0..PARTS).map(|part| format!("{batch},{part}\n"));
        shell.write("batch.csv", format!("batch,part\n{}", rows.collect::<String>()));
        // Every other batch is let through, so that the compaction has work.
        let is_compaction = batch % 2 == 1;
        if is_compaction {
            shell.ok("append db.t batch.csv");
        }
        let before = entries(&shell);
        let child =
            shell.command(if is_compaction { "compact db.t" } else { "append db.t batch.csv" }).spawn().unwrap();
        // A commit has a data file for each partition, a manifest, a list and the metadata.
        let (files, moment) = (random.random_range(1..=PARTS + 3), Duration::from_micros(random.random_range(0..2000)));
        let succeeded = kill_midway(&shell, child, before, files, moment);
        killed[usize::from(is_compaction)] += usize::from(!succeeded);
        acknowledged.extend((succeeded || is_compaction).then_some(batch));
    }
    assert!(killed.iter().all(|count| *count > 0), "every process had finished: {killed:?}");

    let check = || {
        let mut parts = BTreeMap::<usize, Vec<usize>>::new();
        for line in shell.ok("scan db.t --format csv").lines().skip(1) {
            let (batch, part) = line.split_once(',').unwrap();
            parts.entry(batch.parse().unwrap()).or_default().push(part.parse().unwrap());
        }
        parts.values_mut().for_each(|parts| parts.sort_unstable());
        assert!(parts.values().all(|parts| parts.iter().copied().eq(0..PARTS)), "{parts:?}");
        assert!(acknowledged.iter().all(|batch| parts.contains_key(batch)), "{acknowledged:?} in {parts:?}");
        shell.ok("verify db.t --deep");
        parts
    };
    let rows = check();
    shell.ok("clean db.t --older-than now");
    shell.ok("compact db.t");
    assert_eq!(check(), rows);
}
