//! A module for each command, with its arguments.

pub(crate) mod append;
pub(crate) mod catalogs;
pub(crate) mod count;
pub(crate) mod describe;
pub(crate) mod ls;
pub(crate) mod namespace;
pub(crate) mod plan;
mod properties;
pub(crate) mod scan;
pub(crate) mod table;

use crate::arguments::{Arguments, Command};
use crate::failure::Outcome;

pub(crate) async fn run(Arguments { command, mut catalog }: Arguments) -> Outcome {
    if !matches!(command, Command::Catalogs(_)) {
        catalog.resolve_name()?;
    }
    match command {
        Command::Scan(arguments) => scan::run(arguments, &catalog).await,
        Command::Count(arguments) => count::run(arguments, &catalog).await,
        Command::Plan(arguments) => plan::run(arguments, &catalog).await,
        Command::Append(arguments) => append::run(arguments, &catalog).await,
        Command::Ls(arguments) => ls::run(arguments, &catalog).await,
        Command::Describe(arguments) => describe::run(arguments, &catalog).await,
        Command::Table(arguments) => table::run(arguments, &catalog).await,
        Command::Namespace(arguments) => namespace::run(arguments, &catalog).await,
        Command::Catalogs(arguments) => catalogs::run(arguments),
    }
}
