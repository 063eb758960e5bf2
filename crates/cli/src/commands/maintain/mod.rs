//! The commands that look after a table, and what they share.

pub(crate) mod analyze;
pub(crate) mod compact;
pub(crate) mod remove;
pub(crate) mod upgrade;
pub(crate) mod verify;

use std::fmt::Display;

use clap::Args;
use sastrugi::maintenance::Progress as Steps;

use crate::failure::Outcome;
use crate::progress::{Progress, Status};
use crate::terminal::{print_lines, tell};

#[derive(Args, Clone, Copy)]
struct DryRun {
    /// Print what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    /// A dry run's report is its result. Any other says what was done.
    fn report(self, report: &impl Display) -> Outcome {
        if self.dry_run {
            return print(report);
        }
        report.to_string().lines().for_each(tell);
        Ok(())
    }
}

/// Runs an action, as a dry run if one is asked for, and gives its report after showing it. The actions have these
/// steps in common, but no trait.
macro_rules! perform {
    ($action:expr, $dry_run:expr) => {{
        let action = if $dry_run.dry_run { $action.dry_run() } else { $action };
        let report = super::watched(action.progress(), action).await?;
        $dry_run.report(&report)?;
        report
    }};
}
use perform;

async fn watched<T>(steps: Steps, action: impl IntoFuture<Output = sastrugi::Result<T>>) -> Outcome<T> {
    let status = move || Status { done: steps.done(), total: steps.total(), detail: steps.step().to_owned() };
    let _progress = Progress::start("now", status);
    Ok(action.await?)
}

fn print(report: &impl Display) -> Outcome {
    Ok(print_lines(report)?)
}
