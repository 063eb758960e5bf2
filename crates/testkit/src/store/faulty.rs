//! Making chosen requests go wrong.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::ObjectStore;
use sastrugi_storage::Storage;

use super::intercept::Observer;
use super::{Request, Verb};

/// What happens to a request that a [`Fault`] strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It fails without reaching the store.
    Fail,
    /// It fails without reaching the store, with the error of a full disk.
    NoSpace,
    /// It takes effect, and then fails.
    LoseReply,
    /// A read succeeds, but with only the first half of its bytes.
    ShortBody,
    /// It waits before it reaches the store.
    Delay(Duration),
    /// It never ends.
    Hang,
}

/// Which requests go wrong, and how. Unless narrowed, it strikes every request of its kind.
#[derive(Debug, Clone)]
#[must_use]
pub struct Fault {
    verb: Verb,
    effect: Effect,
    fragment: String,
    spare: usize,
    strikes: usize,
}

impl Fault {
    /// A fault with this effect on requests of one kind.
    pub fn new(verb: Verb, effect: Effect) -> Self {
        Self { verb, effect, fragment: String::new(), spare: 0, strikes: usize::MAX }
    }

    /// Strikes only keys that contain `fragment`.
    pub fn on(self, fragment: &str) -> Self {
        Self { fragment: fragment.to_owned(), ..self }
    }

    /// Lets this many matching requests pass first.
    pub fn after(self, requests: usize) -> Self {
        Self { spare: requests, ..self }
    }

    /// Strikes only this many times.
    pub fn times(self, strikes: usize) -> Self {
        Self { strikes, ..self }
    }

    fn strikes(&mut self, request: &Request) -> bool {
        if request.verb != self.verb || !request.key.contains(&self.fragment) || self.strikes == 0 {
            return false;
        }
        let spared = self.spare > 0;
        *(if spared { &mut self.spare } else { &mut self.strikes }) -= 1;
        !spared
    }
}

/// Passes requests on until a [`Fault`] is injected. Clones share their faults.
#[derive(Debug, Clone, Default)]
pub struct FaultyStore(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    faults: Vec<Fault>,
    strikes: usize,
}

impl FaultyStore {
    /// A store with no faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// A storage whose local files and new, empty `memory://` suffer the faults.
    pub fn storage(&self) -> Storage {
        self.intercept_storage()
    }

    /// Makes another store suffer the faults.
    pub fn wrap(&self, store: Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore> {
        self.intercept(store)
    }

    /// Adds a fault. If several match a request, the earliest strikes.
    pub fn inject(&self, fault: Fault) {
        self.0.lock().unwrap().faults.push(fault);
    }

    /// Removes all faults.
    pub fn heal(&self) {
        self.0.lock().unwrap().faults.clear();
    }

    /// How many requests were struck, so that a test can tell that its fault was met.
    pub fn strikes(&self) -> usize {
        self.0.lock().unwrap().strikes
    }
}

impl Observer for FaultyStore {
    fn before(&self, request: &Request) -> Option<Effect> {
        let mut state = self.0.lock().unwrap();
        let effect = state.faults.iter_mut().find_map(|fault| fault.strikes(request).then_some(fault.effect))?;
        state.strikes += 1;
        Some(effect)
    }
}
