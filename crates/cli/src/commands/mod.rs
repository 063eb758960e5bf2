//! A module for each command, with its arguments.

pub(crate) mod alter;
pub(crate) mod append;
pub(crate) mod catalogs;
pub(crate) mod changes;
#[cfg(feature = "sql")]
pub(crate) mod cluster;
mod columns;
pub(crate) mod completions;
pub(crate) mod count;
pub(crate) mod describe;
pub(crate) mod inspect;
pub(crate) mod log;
pub(crate) mod ls;
pub(crate) mod maintain;
pub(crate) mod merge;
pub(crate) mod namespace;
pub(crate) mod plan;
mod properties;
pub(crate) mod refs;
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod snowflake;
#[cfg_attr(not(feature = "sql"), path = "sql/absent.rs")]
pub(crate) mod sql;
pub(crate) mod table;
pub(crate) mod view;

use sastrugi::spec::table::RefKind;

use crate::arguments::{Arguments, Command};
use crate::failure::Outcome;

pub(crate) async fn run(Arguments { command, mut catalog }: Arguments) -> Outcome {
    if !matches!(command, Command::Catalogs(_) | Command::Completions(_)) {
        catalog.resolve_name()?;
    }
    match command {
        Command::Scan(arguments) => scan::run(arguments, &catalog).await,
        Command::Count(arguments) => count::run(arguments, &catalog).await,
        Command::Plan(arguments) => plan::run(arguments, &catalog).await,
        Command::Sql(arguments) => sql::run(arguments, &catalog).await,
        Command::Append(arguments) => append::run(arguments, &catalog).await,
        Command::Overwrite(arguments) => arguments.run(&catalog).await,
        Command::Replace(arguments) => append::replace(arguments, &catalog).await,
        Command::Delete(arguments) => arguments.run(&catalog).await,
        Command::Truncate(arguments) => arguments.run(&catalog).await,
        Command::Update(arguments) => arguments.run(&catalog).await,
        Command::Merge(arguments) => arguments.run(&catalog).await,
        Command::Upsert(arguments) => arguments.run(&catalog).await,
        Command::AddFiles(arguments) => arguments.run(&catalog).await,
        Command::Alter(arguments) => alter::run(arguments, &catalog).await,
        Command::Compact(arguments) => arguments.run(&catalog).await,
        Command::RewriteManifests(arguments) => arguments.run(&catalog).await,
        Command::RewriteDeletes(arguments) => arguments.run(&catalog).await,
        Command::Expire(arguments) => arguments.run(&catalog).await,
        Command::Clean(arguments) => arguments.run(&catalog).await,
        Command::Erase(arguments) => arguments.run(&catalog).await,
        Command::Verify(arguments) => arguments.run(&catalog).await,
        Command::Analyze(arguments) => arguments.run(&catalog).await,
        Command::Upgrade(arguments) => arguments.run(&catalog).await,
        Command::Changes(arguments) => changes::run(arguments, &catalog).await,
        Command::Inspect(arguments) => inspect::run(arguments, &catalog).await,
        Command::Log(arguments) => log::run(arguments, &catalog).await,
        Command::Branch(arguments) => refs::run(RefKind::Branch, arguments, &catalog).await,
        Command::Tag(arguments) => refs::run(RefKind::Tag, arguments, &catalog).await,
        Command::FastForward(arguments) => arguments.fast_forward(&catalog).await,
        Command::CherryPick(arguments) => arguments.cherry_pick(&catalog).await,
        Command::Rollback(arguments) => arguments.rollback(&catalog).await,
        Command::View(arguments) => view::run(arguments, &catalog).await,
        Command::Ls(arguments) => ls::run(arguments, &catalog).await,
        Command::Describe(arguments) => describe::run(arguments, &catalog).await,
        Command::Table(arguments) => table::run(arguments, &catalog).await,
        Command::Namespace(arguments) => namespace::run(arguments, &catalog).await,
        Command::Snowflake(arguments) => snowflake::run(arguments, &catalog).await,
        #[cfg(feature = "sql")]
        Command::Coordinator(arguments) => arguments.run(&catalog).await,
        #[cfg(feature = "sql")]
        Command::Worker(arguments) => arguments.run(&catalog).await,
        Command::Catalogs(arguments) => catalogs::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
    }
}
