//! `sastrugi branch`, `tag`, `fast-forward`, `cherry-pick` and `rollback`.

use std::io::Write;
use std::time::Duration;

use clap::{Args, Subcommand};
use sastrugi::prelude::*;
use sastrugi::spec::SnapshotId;
use sastrugi::spec::table::{MAIN_BRANCH, RefKind, Revision};
use sastrugi::writer::Retention;

use crate::arguments::{age, time};
use crate::change::{TableToChange, tell_change};
use crate::failure::{Failure, Outcome};
use crate::output::Destination;
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::escape;

#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi branch create shop.orders audit --max-age 7d
  sastrugi tag create shop.orders end-of-march --as-of 2024-04-01T00:00:00Z
  sastrugi branch list shop.orders")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print each name and its snapshot
    List(TableArguments),
    /// Make one, by default at the current snapshot
    Create {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        at: At,
        /// Move it if it exists, wherever it is
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        keep: Keep,
    },
    /// Replace all of its retention settings
    Retain {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        keep: Keep,
    },
    /// Give it another name
    Rename {
        #[command(flatten)]
        named: Named,
        new_name: String,
    },
    /// Remove it; its snapshots stay until they expire
    Drop(Named),
}

#[derive(Args)]
struct Named {
    #[command(flatten)]
    table: TableToChange,
    name: String,
}

#[derive(Args)]
#[group(multiple = false)]
struct At {
    /// This snapshot
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    snapshot: Option<i64>,
    /// The snapshot of an ISO timestamp, or of an age such as 7d
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<i64>,
    /// The snapshot of this branch or tag
    #[arg(long = "ref", value_name = "NAME")]
    reference: Option<String>,
}

impl From<At> for Revision {
    fn from(at: At) -> Self {
        let chosen = at.snapshot.map(|id| SnapshotId(id).into()).or(at.as_of.map(Self::AsOfMs));
        chosen.unwrap_or_else(|| at.reference.as_deref().unwrap_or(MAIN_BRANCH).into())
    }
}

#[derive(Args)]
struct Keep {
    /// It expires when its snapshot is this old, such as 30d
    #[arg(long, value_name = "AGE", value_parser = age)]
    max_age: Option<Duration>,
    /// A branch's snapshots may expire when they are this old
    #[arg(long, value_name = "AGE", value_parser = age)]
    max_snapshot_age: Option<Duration>,
    /// This many of a branch's snapshots never expire
    #[arg(long, value_name = "N")]
    keep: Option<u32>,
}

impl From<Keep> for Retention {
    fn from(keep: Keep) -> Self {
        let retention = keep.max_age.into_iter().fold(Self::new(), Self::max_ref_age);
        let retention = keep.max_snapshot_age.into_iter().fold(retention, Self::max_snapshot_age);
        keep.keep.into_iter().fold(retention, Self::min_snapshots_to_keep)
    }
}

pub(crate) async fn run(kind: RefKind, arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let is_tag = kind == RefKind::Tag;
    let (verb, name, update) = match arguments.action {
        Action::List(table) => return list(kind, &table.load(catalog).await?),
        Action::Create { named: Named { table, name }, at, replace, keep } => {
            let (refs, retention) = (table.load(catalog).await?.update_refs(), Retention::from(keep));
            let refs = match (is_tag, replace) {
                (true, true) => refs.replace_tag(&name, at),
                (true, false) => refs.create_tag(&name, at),
                (false, true) => refs.replace_branch(&name, at),
                (false, false) => refs.create_branch(&name, at),
            };
            let refs = if retention == Retention::new() { refs } else { refs.set_retention(&name, retention) };
            (if replace { "set" } else { "created" }, name, refs)
        }
        Action::Retain { named: Named { table, name }, keep } => {
            let refs =
                of_kind(table.load(catalog).await?, kind, &name)?.update_refs().set_retention(&name, keep.into());
            ("set the retention of", name, refs)
        }
        Action::Rename { named: Named { table, name }, new_name } => {
            let refs = of_kind(table.load(catalog).await?, kind, &name)?.update_refs().rename(&name, new_name);
            ("renamed", name, refs)
        }
        Action::Drop(Named { table, name }) => {
            let refs = table.load(catalog).await?.update_refs();
            let refs = if is_tag { refs.drop_tag(&name) } else { refs.drop_branch(&name) };
            ("dropped", name, refs)
        }
    };
    let table = update.await?;
    tell_change(&table, format_args!("{verb} {name} in {table}"));
    Ok(())
}

/// The table, unless the name is that of a branch where a tag was meant, or the reverse.
fn of_kind(table: Table, kind: RefKind, name: &str) -> Outcome<Table> {
    match table.metadata().refs().get(name).map(|reference| reference.kind()) {
        Some(found) if found != kind => {
            let (is, is_not) = if found == RefKind::Tag { ("tag", "branch") } else { ("branch", "tag") };
            Err(Failure::Failed(format!("{name} of {table} is a {is}, not a {is_not}")))
        }
        _ => Ok(table),
    }
}

fn list(kind: RefKind, table: &Table) -> Outcome {
    let mut out = Destination::stdout();
    for (name, reference) in table.metadata().refs().iter().filter(|(_, reference)| reference.kind() == kind) {
        writeln!(out, "{}\t{}", escape(name), reference.snapshot_id())?;
    }
    out.finish()
}

#[derive(Args)]
#[group(skip)]
#[command(mut_group("At", |group| group.required(true)))]
#[command(after_help = "\
Examples:
  sastrugi fast-forward shop.orders --ref audit
  sastrugi cherry-pick shop.orders --snapshot 3051729675574597004
  sastrugi rollback shop.orders --as-of 2h")]
pub(crate) struct Move {
    #[command(flatten)]
    table: TableToChange,
    #[command(flatten)]
    at: At,
    /// The branch to change
    #[arg(long, value_name = "NAME", default_value = MAIN_BRANCH)]
    branch: String,
}

impl Move {
    pub(crate) async fn fast_forward(self, catalog: &CatalogArguments) -> Outcome {
        let table = self.table.load(catalog).await?.fast_forward(&self.branch, self.at).await?;
        tell_head(&table, &self.branch);
        Ok(())
    }

    pub(crate) async fn cherry_pick(self, catalog: &CatalogArguments) -> Outcome {
        let table = self.table.load(catalog).await?.cherry_pick(self.at).branch(&self.branch).await?;
        tell_head(&table, &self.branch);
        Ok(())
    }

    pub(crate) async fn rollback(self, catalog: &CatalogArguments) -> Outcome {
        let table = self.table.load(catalog).await?.rollback(self.at).branch(&self.branch).await?;
        tell_head(&table, &self.branch);
        Ok(())
    }
}

fn tell_head(table: &Table, branch: &str) {
    let head = table.metadata().snapshot_by_ref(branch).map(|head| head.id().to_string()).unwrap_or_default();
    tell_change(table, format_args!("{branch} of {table} is now at snapshot {head}"));
}
