//! The commands, and the kinds of argument that several of them take.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use sastrugi::spec::{Type, Value};

use crate::commands::maintain::{analyze, compact, remove, upgrade, verify};
use crate::commands::{
    alter, append, catalogs, changes, completions, count, describe, inspect, log, ls, merge, namespace, plan, refs,
    rows, scan, snowflake, sql, table, view,
};
use crate::target::CatalogArguments;
use crate::terminal::tell;

/// Read and write Apache Iceberg tables.
#[derive(Parser)]
#[command(
    name = "sastrugi",
    version,
    after_help = "\
Examples:
  sastrugi append shop.orders orders.csv --create --partition-by 'month(placed_at)'
  sastrugi scan shop.orders --columns id,total --filter 'total > 100'
  sastrugi count ./copies/orders --relocate

Results go to standard output, and all else to standard error. RUST_LOG=debug shows what is being done.
The exit code is 0 on success, 2 for a usage error, 130 after Ctrl-C, and 1 for any other failure."
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) catalog: CatalogArguments,
}

impl Arguments {
    pub(crate) fn grammar() -> clap::Command {
        // As a global option, `--set` after the command would replace those before it, so each side has its own.
        let command = Self::command();
        let set = command.get_arguments().find(|argument| argument.get_id() == "set").cloned();
        at_every_depth(command, set.as_ref())
    }

    /// Exits on a usage error.
    pub(crate) fn read() -> Self {
        let matches = Self::grammar().try_get_matches().unwrap_or_else(|error| exit(&error));
        let mut arguments = Self::from_arg_matches(&matches).unwrap_or_else(|error| exit(&error));
        let depths = std::iter::successors(matches.subcommand(), |(_, matches)| matches.subcommand());
        arguments.catalog.set.extend(depths.filter_map(|(_, matches)| matches.get_many("set")).flatten().cloned());
        arguments
    }
}

/// Gives each command the option, and the examples of the command around it if it has none.
fn at_every_depth(command: clap::Command, option: Option<&clap::Arg>) -> clap::Command {
    let examples = command.get_after_help().cloned().unwrap_or_default();
    command.mut_subcommands(|inner| {
        let inner = if inner.get_after_help().is_none() { inner.after_help(examples.clone()) } else { inner };
        at_every_depth(inner.args(option), option)
    })
}

/// A usage error quotes the arguments, which a shell may have taken from the names of files.
fn exit(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    error.render().to_string().lines().for_each(tell);
    std::process::exit(error.exit_code())
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Scan(scan::Arguments),
    Count(count::Arguments),
    Plan(plan::Arguments),
    Sql(sql::Arguments),
    Changes(changes::Arguments),
    Inspect(inspect::Arguments),
    Append(append::Arguments),
    Overwrite(rows::Overwrite),
    Replace(append::Replace),
    Delete(rows::Delete),
    Truncate(rows::Truncate),
    Update(rows::Update),
    Merge(merge::Merge),
    Upsert(merge::Upsert),
    AddFiles(rows::AddFiles),
    Alter(alter::Arguments),
    Compact(compact::Compact),
    RewriteManifests(compact::RewriteManifests),
    RewriteDeletes(compact::RewriteDeletes),
    Expire(remove::Expire),
    Clean(remove::Clean),
    Erase(remove::Erase),
    Verify(verify::Verify),
    Analyze(analyze::Analyze),
    Upgrade(upgrade::Upgrade),
    /// Create, move, list, rename or drop branches
    Branch(refs::Arguments),
    /// Create, move, list, rename or drop tags
    Tag(refs::Arguments),
    /// Move a branch forward to a snapshot that descends from its head
    FastForward(refs::Move),
    /// Repeat the change of one append or dynamic overwrite on a branch
    CherryPick(refs::Move),
    /// Move a branch back to one of its ancestors
    Rollback(refs::Move),
    Ls(ls::Arguments),
    Describe(describe::Arguments),
    Log(log::Arguments),
    Table(table::Arguments),
    View(view::Arguments),
    Namespace(namespace::Arguments),
    Catalogs(catalogs::Arguments),
    Snowflake(snowflake::Arguments),
    #[cfg(feature = "sql")]
    Coordinator(crate::commands::cluster::Coordinator),
    #[cfg(feature = "sql")]
    Worker(crate::commands::cluster::Worker),
    Completions(completions::Arguments),
}

pub(crate) fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// A URL as it is, and a path in full: a server would take a relative one for its own.
pub(crate) fn location(text: &str) -> std::io::Result<String> {
    Ok(if text.contains(":/") { text.to_owned() } else { std::path::absolute(text)?.display().to_string() })
}

/// Column names, still with their quotes.
#[derive(Clone)]
pub(crate) struct ColumnList(pub(crate) Vec<String>);

pub(crate) fn column_list(text: &str) -> Result<ColumnList, &'static str> {
    let mut quoted = false;
    let names = text.split(|c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    });
    let names: Vec<String> = names.map(|name| name.trim().to_owned()).collect();
    match (quoted, names.iter().any(String::is_empty)) {
        (true, _) => Err("a quote is not closed"),
        (_, true) => Err("a column name is empty"),
        _ => Ok(ColumnList(names)),
    }
}

/// A length of time such as `90s` or `7d`.
pub(crate) fn age(text: &str) -> Result<Duration, &'static str> {
    const UNITS: [(&str, u64); 5] = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 604_800)];
    let seconds =
        |(unit, seconds): (&str, u64)| Some(u64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds);
    UNITS.into_iter().find_map(seconds).map(Duration::from_secs).ok_or("write an age such as 30m, 12h or 7d")
}

/// A number of bytes such as `64MiB`. `MB` and `M` are read as `MiB`, as Spark reads them.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power =
        ["", "k", "m", "g", "t"].iter().position(|it| *it == unit.trim().trim_end_matches("ib").trim_end_matches('b'));
    let bytes = number.parse::<u64>().ok().zip(power).and_then(|(number, power)| number.checked_mul(1 << (10 * power)));
    bytes.filter(|bytes| *bytes > 0).ok_or("write a size such as 500KiB, 128MiB or 2GiB")
}

/// Milliseconds since the epoch, from an ISO timestamp, an age, or `now`.
pub(crate) fn time(text: &str) -> Result<i64, &'static str> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
    let age = age(text).ok().and_then(|age| i64::try_from(age.as_millis()).ok());
    match (age, Value::parse(text, &Type::Timestamptz)) {
        _ if text.eq_ignore_ascii_case("now") => Ok(now),
        (Some(age), _) => Ok(now.saturating_sub(age)),
        (_, Ok(Value::Timestamptz(micros))) => Ok(micros.div_euclid(1000)),
        _ => Err("write a timestamp such as 2024-01-31T10:00:00Z, an age such as 30m, 12h or 7d, or now"),
    }
}
