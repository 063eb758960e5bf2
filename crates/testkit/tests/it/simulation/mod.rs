//! One run: writers, readers and maintenance on the real library, through a faulty network, on one thread and a
//! paused clock. Whatever is random comes from the seed.

/// Ends the run with a violation.
macro_rules! ensure {
    ($holds:expr, $($violation:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($violation)+));
        }
    };
}

mod actors;
mod audit;
mod catalog;
mod history;
mod network;
mod rows;
mod setup;
mod steps;
mod store;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use self::actors::Actor;
use self::setup::Lake;
pub(crate) use self::world::Tally;
use self::world::World;

/// Far longer than any pause or delay, on the simulated clock.
const AGES: Duration = Duration::from_secs(24 * 3600);

/// The error says which promise was broken.
type Verdict<T = ()> = Result<T, String>;

pub(crate) struct Run {
    /// Every request and outcome, with its time.
    pub(crate) trace: Vec<String>,
    pub(crate) tally: Tally,
    pub(crate) verdict: Verdict,
}

pub(crate) fn simulate(seed: u64) -> Run {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let world = runtime.block_on(async { World::begin(seed) });
    let verdict = catch_unwind(AssertUnwindSafe(|| runtime.block_on(play(&world))));
    let (trace, tally) = world.records();
    Run { trace, tally, verdict: verdict.unwrap_or_else(|_| Err("a panic".to_owned())) }
}

async fn play(world: &Arc<World>) -> Verdict {
    let lake = Arc::new(Lake::new(world).await);
    let mut actors = Vec::new();
    for name in ["writer 1", "writer 2", "writer 3"] {
        actors.push(tokio::spawn(Actor::new(&lake, name).await.write()));
    }
    for name in &["keeper 1", "keeper 2"][..world.pick(1..=2)] {
        actors.push(tokio::spawn(Actor::new(&lake, name).await.maintain()));
    }
    actors.push(tokio::spawn(Actor::new(&lake, "reader").await.read()));

    world.set_stormy(true);
    for ending in timeout(AGES, join_all(actors)).await.map_err(|_| "an actor hangs")? {
        ending.map_err(|panic| panic.to_string())??;
    }
    // Late requests and clean-ups are still under way.
    sleep(AGES).await;
    world.set_stormy(false);
    timeout(AGES, audit::audit(&lake)).await.map_err(|_| "the audit hangs")?
}
