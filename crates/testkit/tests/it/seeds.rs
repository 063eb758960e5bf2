//! Ranges of seeds: `SASTRUGI_SEEDS=0..100000` chooses one, and a single seed such as `17` prints its trace.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use crate::simulation::{Run, Tally, simulate};

const USUAL_SEEDS: Range<u64> = 0..300;
const REPLAYED_SEEDS: Range<u64> = 0..20;
const FAILURES_SHOWN: usize = 10;

/// What the usual seeds must meet, or they prove less than they seem to.
const EXPECTED: [(&str, &str); 9] = [
    ("run", "format 2, format 3, embedded catalog, remote catalog, two tables, two branches"),
    ("store fault", "Delay, Fail, LoseReply, Late, Echo, ShortBody"),
    ("load fault", "Delay, Fail"),
    ("commit fault", "Delay, Fail, Deny, Pace, LoseRequest, LoseReply, Late, Twice, Echo"),
    (
        "write",
        "acknowledged, acknowledged after retries, skipped as a replay, failed, unknown and there, \
         unknown and not there, dropped and there, dropped and not there, there only after its caller gave up",
    ),
    ("write failure", "Conflict, RetriesExhausted, Unauthorized, Unavailable"),
    (
        "committed",
        "append, copy-on-write delete, merge-on-read delete, copy-on-write update, merge-on-read update, \
         copy-on-write merge, merge-on-read merge, overwrite, upsert, new column, property, transaction, \
         transaction on two tables",
    ),
    ("maintenance", "compact, rewrite manifests, rewrite deletes, expire, clean, upgrade, analyze, failed, dropped"),
    ("read", "right rows, failed, dropped, retained snapshot"),
];

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("SASTRUGI_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().unwrap();
    Some(text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(a, b)| number(a)..number(b)))
}

fn on_every_core(seeds: Range<u64>, work: impl Fn(u64) + Sync) {
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            // The futures of a debug build are large.
            let thread = std::thread::Builder::new().stack_size(16 << 20);
            thread.spawn_scoped(scope, || std::iter::from_fn(next).for_each(&work)).unwrap();
        }
    });
}

#[test]
fn no_fault_loses_repeats_or_damages_a_commit() {
    let (seeds, start) = (chosen_seeds().unwrap_or(USUAL_SEEDS), Instant::now());
    let (count, results) = (seeds.end - seeds.start, Mutex::new((Tally::new(), Vec::new())));
    on_every_core(seeds.clone(), |seed| {
        let Run { trace, tally, verdict } = simulate(seed);
        trace.iter().filter(|_| count == 1).for_each(|event| println!("{event}"));
        let (total, failures) = &mut *results.lock().unwrap();
        tally.into_iter().for_each(|(what, times)| *total.entry(what).or_default() += times);
        failures.extend(verdict.err().map(|violation| (seed, violation)));
    });

    let (total, mut failures) = results.into_inner().unwrap();
    failures.sort();
    total.iter().for_each(|((group, what), times)| println!("{times:>10}  {group}: {what}"));
    failures.iter().take(FAILURES_SHOWN).for_each(|(seed, violation)| println!("seed {seed}: {violation}"));
    println!("{} of {count} seeds failed, in {:.1?}", failures.len(), start.elapsed());
    assert!(failures.is_empty(), "SASTRUGI_SEEDS={} replays the first", failures[0].0);

    let expected = EXPECTED.iter().flat_map(|(group, all)| all.split(", ").map(|what| (*group, what.to_owned())));
    let missing: Vec<_> = expected.filter(|what| !total.contains_key(what)).collect();
    assert!(seeds != USUAL_SEEDS || missing.is_empty(), "no run met {missing:?}");
}

#[test]
fn a_seed_replays_request_for_request() {
    on_every_core(chosen_seeds().unwrap_or(REPLAYED_SEEDS), |seed| {
        let [first, second] = [seed; 2].map(simulate);
        assert!(first.trace.len() > 50, "seed {seed} did next to nothing");
        first.trace.iter().zip(&second.trace).for_each(|(first, second)| assert_eq!(first, second, "seed {seed}"));
        assert_eq!((first.trace.len(), first.tally), (second.trace.len(), second.tally), "seed {seed}");
    });
}
