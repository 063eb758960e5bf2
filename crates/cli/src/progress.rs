//! Progress on standard error, for work that turns out to be long.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::task::JoinHandle;

use crate::terminal::escape;

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Where the work stands.
#[derive(Default)]
pub(crate) struct Status {
    pub(crate) done: u64,
    /// 0 while it is not known.
    pub(crate) total: u64,
    pub(crate) detail: String,
}

/// A bar that is drawn only on a terminal, and is cleared on drop.
pub(crate) struct Progress(Option<(ProgressBar, JoinHandle<()>)>);

impl Progress {
    pub(crate) fn start(verb: &'static str, status: impl Fn() -> Status + Send + 'static) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let style = |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        let shown = bar.clone();
        let ticker = tokio::spawn(async move {
            tokio::time::sleep(DELAY).await;
            loop {
                let Status { done, total, detail } = status();
                shown.set_style(style(match total {
                    0 => "{spinner} {elapsed} {msg}",
                    _ => "{bar:24} {percent:>3}% {elapsed} {msg}",
                }));
                shown.update(|state| {
                    state.set_len(total);
                    state.set_pos(done);
                });
                shown.set_message(format!("{verb} {}", escape(&detail)));
                tokio::time::sleep(TICK).await;
            }
        });
        Self(Some((bar, ticker)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((bar, ticker)) = &self.0 {
            ticker.abort();
            bar.finish_and_clear();
        }
    }
}
