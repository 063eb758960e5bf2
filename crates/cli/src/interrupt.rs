//! Ctrl-C, for commands that have something to clean up.

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::failure::{Failure, Outcome};

/// Learns of Ctrl-C or a request to terminate. A second one ends the process at once.
#[derive(Clone)]
pub(crate) struct Interrupt(Shared<BoxFuture<'static, ()>>);

impl Interrupt {
    pub(crate) fn watch() -> Outcome<Self> {
        let (interrupt, mut watcher) = Self::watch_for_a_while()?;
        watcher.detach_all();
        Ok(interrupt)
    }

    /// Watches until the second value is dropped.
    pub(crate) fn watch_for_a_while() -> Outcome<(Self, JoinSet<()>)> {
        let mut signals = Signals::new().map_err(|error| Failure::io("watch for Ctrl-C", error))?;
        let (sender, receiver) = oneshot::channel();
        let mut watcher = JoinSet::new();
        watcher.spawn(async move {
            signals.next().await;
            let _ = sender.send(());
            signals.next().await;
            std::process::exit(130);
        });
        Ok((Self(receiver.map(drop).boxed().shared()), watcher))
    }

    /// Leaves the signals to end the process.
    #[cfg(feature = "sql")]
    pub(crate) fn never() -> Self {
        Self(std::future::pending().boxed().shared())
    }

    pub(crate) fn signalled(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        self.0.clone()
    }

    pub(crate) fn has_come(&self) -> bool {
        self.signalled().now_or_never().is_some()
    }

    /// Runs `work`, or drops it if the signal comes first.
    pub(crate) async fn unless_signalled<T>(&self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        tokio::select! {
            biased;
            () = self.signalled() => Err(Failure::Interrupted),
            outcome = work => outcome,
        }
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
