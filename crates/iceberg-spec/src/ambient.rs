//! The clock and the source of uuids, which a simulation replaces on its own thread so that a seed replays.

use std::cell::RefCell;

use uuid::{Builder, Uuid};

/// What stands in for the system in a simulation.
pub trait Ambient {
    /// Milliseconds since 1970 UTC.
    fn now_ms(&self) -> i64;
    /// The bytes of a new uuid.
    fn random_bytes(&mut self) -> [u8; 16];
}

thread_local! {
    static SIMULATED: RefCell<Option<Box<dyn Ambient>>> = const { RefCell::new(None) };
}

/// Replaces the system for the rest of this thread's life.
pub fn simulate(ambient: impl Ambient + 'static) {
    SIMULATED.set(Some(Box::new(ambient)));
}

/// Whether this thread runs a simulation, whose work must not leave it.
pub fn is_simulated() -> bool {
    simulated(|_| ()).is_some()
}

/// Milliseconds since 1970 UTC.
pub fn now_ms() -> i64 {
    simulated(|ambient| ambient.now_ms()).unwrap_or_else(|| chrono::Utc::now().timestamp_millis())
}

/// A random uuid, of version 4.
pub fn new_uuid() -> Uuid {
    simulated(|ambient| Builder::from_random_bytes(ambient.random_bytes()).into_uuid()).unwrap_or_else(Uuid::new_v4)
}

/// A destructor may ask after the thread's locals are gone.
fn simulated<T>(ask: impl FnOnce(&mut Box<dyn Ambient>) -> T) -> Option<T> {
    SIMULATED.try_with(|ambient| ambient.borrow_mut().as_mut().map(ask)).ok().flatten()
}
