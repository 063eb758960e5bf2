//! A queue of blocking work, served by a bounded number of the runtime's blocking threads.

use std::collections::VecDeque;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use futures::channel::oneshot;
use sastrugi_spec::Result;
use sastrugi_spec::internal::is_simulated;
use tracing::Span;

use crate::blocking::{contain_panic, runtime, shutting_down, spawn_blocking};

/// The number of cores. Asking the system reads files, so it is done once. A simulation has two on any machine.
pub static CORES: LazyLock<usize> =
    LazyLock::new(
        || if is_simulated() { 2 } else { std::thread::available_parallelism().map_or(1, NonZeroUsize::get) },
    );

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in the order given, on no more than so many threads at once. Clones share the queue.
///
/// A thread keeps taking jobs until none is left. Handing each job to any free thread instead spreads the work over
/// dozens of them, each with cold caches and a heap of its own, which takes several times the memory.
#[derive(Clone)]
pub struct Workers(Arc<Queue>);

struct Queue {
    most_threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl Workers {
    /// A queue that is served by up to `threads` threads.
    pub fn new(threads: usize) -> Self {
        Self(Arc::new(Queue { most_threads: threads.max(1), state: Mutex::default() }))
    }

    /// Like [`compute`](crate::internal::compute), in its turn. Once polled, the job needs no more polling to finish.
    /// If the future is dropped first, the job is not started.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (runtime, span, (reply, outcome)) = (runtime()?, Span::current(), oneshot::channel());
        let job = move || {
            if !reply.is_canceled() {
                let _ = reply.send(span.in_scope(|| contain_panic(work)));
            }
        };
        if let Some(worker) = self.enqueue(Box::new(job)) {
            spawn_blocking(&runtime, move || worker.serve());
        }
        outcome.await.unwrap_or_else(|_| Err(shutting_down()))
    }

    /// Returns a worker to start, if there is room for one more.
    fn enqueue(&self, job: Job) -> Option<Worker> {
        let mut state = self.0.state();
        state.jobs.push_back(job);
        (state.threads < self.0.most_threads).then(|| {
            state.threads += 1;
            Worker(Some(self.0.clone()))
        })
    }
}

/// A thread for each core.
impl Default for Workers {
    fn default() -> Self {
        Self::new(*CORES)
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("threads", &self.0.most_threads).finish()
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One of the queue's threads, from when it is counted until it has found the queue empty.
struct Worker(Option<Arc<Queue>>);

impl Worker {
    fn serve(mut self) {
        while let Some(job) = self.next_job() {
            job();
        }
    }

    fn next_job(&mut self) -> Option<Job> {
        let mut state = self.0.as_ref()?.state();
        let job = state.jobs.pop_front();
        if job.is_none() {
            state.threads -= 1;
            drop(state);
            self.0 = None;
        }
        job
    }
}

/// A runtime that is shutting down drops workers unstarted. Their jobs then fail, and do not wait for ever.
impl Drop for Worker {
    fn drop(&mut self) {
        let abandoned = self.0.as_ref().map(|queue| {
            let mut state = queue.state();
            state.threads -= 1;
            if state.threads == 0 { std::mem::take(&mut state.jobs) } else { VecDeque::new() }
        });
        drop(abandoned);
    }
}
