//! A module for each command, with its arguments.

pub(crate) mod append;
pub(crate) mod count;
pub(crate) mod describe;
pub(crate) mod ls;
pub(crate) mod plan;
pub(crate) mod scan;

use crate::arguments::{Arguments, Command};
use crate::failure::Outcome;

pub(crate) async fn run(Arguments { command, catalog }: Arguments) -> Outcome {
    match command {
        Command::Scan(arguments) => scan::run(arguments, &catalog).await,
        Command::Count(arguments) => count::run(arguments, &catalog).await,
        Command::Plan(arguments) => plan::run(arguments, &catalog).await,
        Command::Append(arguments) => append::run(arguments, &catalog).await,
        Command::Ls(arguments) => ls::run(arguments, &catalog).await,
        Command::Describe(arguments) => describe::run(arguments, &catalog).await,
    }
}
