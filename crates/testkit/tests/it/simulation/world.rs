//! The seed's chances, the clock, and the record of what happened.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::prelude::*;
use sastrugi_spec::internal::{Ambient, now_ms, simulate};
use tokio::time::Instant;

const START_MS: i64 = 1_700_000_000_000;

/// How often each thing happened, by group and name.
pub(crate) type Tally = BTreeMap<(&'static str, String), u64>;

/// The time at which an operation began. It is held until none of the operation's requests can land any more.
pub(super) type Lease = Arc<i64>;

#[derive(Debug)]
pub(super) struct World(Mutex<State>);

#[derive(Debug)]
struct State {
    random: StdRng,
    is_stormy: bool,
    leases: Vec<Weak<i64>>,
    trace: Vec<String>,
    tally: Tally,
}

struct Seeded {
    start: Instant,
    random: StdRng,
}

impl Ambient for Seeded {
    fn now_ms(&self) -> i64 {
        START_MS + self.start.elapsed().as_millis() as i64
    }

    fn random_bytes(&mut self) -> [u8; 16] {
        self.random.random()
    }
}

impl World {
    /// Takes over the library's clock and uuids on this thread.
    pub(super) fn begin(seed: u64) -> Arc<Self> {
        let mut random = StdRng::seed_from_u64(seed);
        simulate(Seeded { start: Instant::now(), random: StdRng::from_rng(&mut random) });
        let (leases, trace, tally) = Default::default();
        Arc::new(Self(Mutex::new(State { random, is_stormy: false, leases, trace, tally })))
    }

    /// Outside a storm, requests take no time, never fail and are not traced.
    pub(super) fn is_stormy(&self) -> bool {
        self.state().is_stormy
    }

    pub(super) fn set_stormy(&self, is_stormy: bool) {
        self.state().is_stormy = is_stormy;
    }

    pub(super) fn pick<T: SampleUniform>(&self, range: impl SampleRange<T>) -> T {
        self.state().random.random_range(range)
    }

    pub(super) fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.pick(0..choices.len())]
    }

    pub(super) fn chance(&self, probability: f64) -> bool {
        self.state().random.random_bool(probability)
    }

    pub(super) async fn pause(&self, milliseconds: impl SampleRange<u64>) {
        tokio::time::sleep(Duration::from_millis(self.pick(milliseconds))).await;
    }

    pub(super) fn lease(&self) -> Lease {
        let lease = Arc::new(now_ms());
        self.state().leases.push(Arc::downgrade(&lease));
        lease
    }

    /// The latest time that is safe to clean up to: no operation that began before it can still commit.
    pub(super) fn horizon_ms(&self) -> i64 {
        self.state().leases.iter().filter_map(Weak::upgrade).map(|start| *start).min().unwrap_or_else(now_ms)
    }

    pub(super) fn note(&self, event: impl Display) {
        self.state().trace.push(format!("{:>7} ms  {event}", now_ms() - START_MS));
    }

    pub(super) fn count(&self, group: &'static str, what: impl Display) {
        *self.state().tally.entry((group, what.to_string())).or_default() += 1;
    }

    pub(super) fn records(&self) -> (Vec<String>, Tally) {
        let state = &mut *self.state();
        (std::mem::take(&mut state.trace), std::mem::take(&mut state.tally))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
