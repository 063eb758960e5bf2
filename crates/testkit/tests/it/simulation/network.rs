//! What can become of a request on its way, and of its reply.

use std::ops::Range;
use std::sync::Arc;

use futures::channel::oneshot;

use super::world::World;

const USUAL_MS: Range<u64> = 1..15;
/// On both sides of the commit loop's pauses.
const LONG_MS: Range<u64> = 50..4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Pass,
    /// The request is slow, or its reply, or both.
    Delay,
    /// It is refused as unavailable.
    Fail,
    /// It is refused as unauthorised.
    Deny,
    /// It is refused as a conflict although there is none, as by a catalog that spaces commits out.
    Pace,
    LoseRequest,
    LoseReply,
    /// The caller gets no reply, and the request arrives long after.
    Late,
    /// A proxy sends it twice, and passes on the second reply.
    Twice,
    /// It succeeds, and a copy arrives long after.
    Echo,
    /// Half of the reply's bytes are missing.
    ShortBody,
}

/// The way from one actor to one service.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) world: Arc<World>,
    pub(super) actor: &'static str,
    pub(super) fault_rate: f64,
}

impl Line {
    pub(super) fn fate(&self, group: &'static str, faults: &[Fate]) -> Fate {
        if !self.world.is_stormy() || !self.world.chance(self.fault_rate) {
            return Fate::Pass;
        }
        let fate = self.world.one_of(faults);
        self.world.count(group, format_args!("{fate:?}"));
        fate
    }

    /// `None` if no reply comes. The request goes on by itself, so dropping the future does not call it back.
    pub(super) async fn send<T, E, F>(
        &self,
        what: String,
        fate: Fate,
        serve: impl Fn() -> F + Send + Sync + 'static,
    ) -> Option<Result<T, E>>
    where
        T: Send + 'static,
        E: Send + 'static,
        F: Future<Output = Result<T, E>> + Send,
    {
        if !self.world.is_stormy() {
            return Some(serve().await);
        }
        if matches!(fate, Fate::Fail | Fate::Deny | Fate::Pace | Fate::LoseRequest) {
            self.note(&what, fate, "does not arrive");
            self.world.pause(USUAL_MS).await;
            return None;
        }
        let (line, (reply, replied)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            let arrive = async |is_slow: bool| {
                line.world.pause(if is_slow { LONG_MS } else { USUAL_MS }).await;
                let answer = serve().await;
                line.note(&what, fate, if answer.is_ok() { "is served" } else { "is refused" });
                answer
            };
            let is_slow = || matches!(fate, Fate::Delay | Fate::Twice) && line.world.chance(0.6);
            let mut answer = arrive(fate == Fate::Late || is_slow()).await;
            if fate == Fate::Twice {
                answer = arrive(is_slow()).await;
            }
            // No client can be right about a refusal that a later copy overturns.
            let echoes = fate == Fate::Echo && answer.is_ok();
            line.world.pause(if is_slow() { LONG_MS } else { USUAL_MS }).await;
            drop(reply.send(answer));
            if echoes {
                drop(arrive(true).await);
            }
        });
        if fate == Fate::Late {
            self.world.pause(USUAL_MS).await;
            return None;
        }
        replied.await.ok().filter(|_| fate != Fate::LoseReply)
    }

    fn note(&self, what: &str, fate: Fate, ending: &str) {
        self.world.note(format_args!("{}: {what} {ending} ({fate:?})", self.actor));
    }
}
