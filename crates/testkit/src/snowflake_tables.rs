//! A Snowflake account behind the SQL stand-in that knows just the statements of the v3 upgrade and its restore.
//!
//! It keeps each table's name, version and row count, and answers with the columns that Snowflake documents.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::snowflake_sql::{Reply, SqlStandIn};

/// The time that the account always gives: 2026-01-01, in milliseconds.
pub const NOW_MS: i64 = 1_767_225_600_000;

/// What the account has, all in the schema `ANALYTICS.SHOP`.
#[derive(Debug, Default)]
pub struct State {
    /// Each table's format version. It starts with `ORDERS`, of version 2.
    pub tables: BTreeMap<String, u8>,
    /// The text and the start of each upgrade so far.
    pub history: Vec<(String, i64)>,
    /// The rows that `ORDERS` has gained, and those that it has lost, which no clone has caught up with.
    pub changes: (u64, u64),
    /// Answers that outrank the account's own, for statements that contain the text.
    pub answers: Vec<(String, Reply)>,
    /// Spoils the statement of this number, counted from 0.
    pub fault: Option<(usize, Fault)>,
    /// How many statements it has had.
    pub count: usize,
}

/// What happens to a spoiled statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// It fails, and has no effect.
    Refused,
    /// It runs, and no answer comes.
    ReplyLost,
    /// It does not run, and no answer comes.
    RequestLost,
    /// It runs, and the answer is an internal error.
    FailedLate,
}

impl Fault {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Refused, Self::ReplyLost, Self::RequestLost, Self::FailedLate];
}

/// The account, on a port of 127.0.0.1.
#[derive(Debug)]
pub struct Account {
    server: SqlStandIn,
    state: Arc<Mutex<State>>,
}

impl Account {
    /// Starts it, with one managed table that nothing keeps from being upgraded.
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(State { tables: [("ORDERS".to_owned(), 2)].into(), ..State::default() }));
        let shared = state.clone();
        let server = SqlStandIn::start(move |statement| shared.lock().unwrap().serve(&statement.text)).await;
        Self { server, state }
    }

    /// What it has, to look at or to change.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Gives `reply` to every statement that contains `text`.
    pub fn answer(&self, text: &str, reply: Reply) {
        self.state().answers.insert(0, (text.to_owned(), reply));
    }
}

impl Deref for Account {
    type Target = SqlStandIn;

    fn deref(&self) -> &SqlStandIn {
        &self.server
    }
}

/// A row of `SHOW ICEBERG TABLES` for `ORDERS`.
pub fn listing(catalog: &str, volume: &str) -> Reply {
    let columns = ["name", "database_name", "schema_name", "catalog_name", "external_volume_name"];
    Reply::rows(
        columns,
        [["orders", "ANALYTICS", "SHOP", "DECOY", "DECOY"], ["ORDERS", "ANALYTICS", "SHOP", catalog, volume]],
    )
}

impl State {
    fn serve(&mut self, sql: &str) -> Reply {
        self.count += 1;
        match self.fault.filter(|(number, _)| number + 1 == self.count) {
            Some((_, Fault::Refused)) => Reply::error("000603", "XX000", "an injected fault"),
            Some((_, Fault::RequestLost)) => Reply::ok().lost(),
            Some((_, Fault::ReplyLost)) => self.run(sql).lost(),
            Some((_, Fault::FailedLate)) => {
                self.run(sql);
                Reply::error("000603", "XX000", "an injected fault")
            }
            None => self.run(sql),
        }
    }

    fn run(&mut self, sql: &str) -> Reply {
        if let Some((_, reply)) = self.answers.iter().find(|(text, _)| sql.contains(text)) {
            return reply.clone();
        }
        let named = sql.split("\"ANALYTICS\".\"SHOP\".\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        let named: Vec<&str> = named.collect();
        let new = usize::from(sql.starts_with("CREATE"));
        let existing = named.iter().skip(new).take(if sql.contains(" RENAME TO ") { 1 } else { usize::MAX });
        if let Some(missing) = existing.into_iter().find(|name| !self.tables.contains_key(**name)) {
            return Reply::not_found(missing);
        }
        match sql.split(' ').next().unwrap() {
            "SHOW" | "DESC" => self.describe(sql, &named),
            "SELECT" => self.select(sql, &named),
            _ => self.change(sql, &named),
        }
    }

    fn describe(&self, sql: &str, named: &[&str]) -> Reply {
        let pattern = sql.split('\'').nth(1).unwrap_or_default();
        let starts = |start| sql.starts_with(start);
        match pattern {
            "ORDERS" if starts("SHOW ICEBERG TABLES") => listing("SNOWFLAKE", "SNOWFLAKE_MANAGED"),
            "ICEBERG_VERSION" => {
                Reply::rows(["key", "value"], [[pattern.to_owned(), self.tables[named[0]].to_string()]])
            }
            "DATA_RETENTION_TIME_IN_DAYS" => Reply::rows(["key", "value"], [[pattern, "7"]]),
            _ if starts("SHOW TABLES") && self.tables.contains_key(pattern) => {
                Reply::rows(["name", "kind"], [[pattern, "TABLE"]])
            }
            _ if starts("SHOW") => Reply::no_rows(["name"]),
            _ => Reply::rows(["name", "type", "default"], [[Some("ID"), Some("NUMBER(19,0)"), None]]),
        }
    }

    fn select(&self, sql: &str, named: &[&str]) -> Reply {
        let one = |value: String| Reply::rows(["VALUE"], [[value]]);
        if let Some((first, _)) = sql.split_once(" MINUS ") {
            let is_added = named[0] == "ORDERS" && !first.contains(" AT (");
            let rows = if is_added { self.changes.0 } else { self.changes.1 };
            return one(if sql.contains("COUNT(*)") { rows.to_string() } else { format!("sample of {rows}") });
        }
        if sql.contains("QUERY_HISTORY") {
            let row =
                |(text, start): &(String, i64)| [text.clone(), "ANALYTICS".into(), "SHOP".into(), start.to_string()];
            return Reply::rows(
                ["QUERY_TEXT", "DATABASE_NAME", "SCHEMA_NAME", "START_MS"],
                self.history.iter().map(row),
            );
        }
        match named {
            [] if sql.contains("CURRENT_TIMESTAMP") => one(NOW_MS.to_string()),
            [] => Reply::no_rows(["QUALIFIED_NAME", "INPUTS"]),
            _ => one("100".to_owned()),
        }
    }

    fn change(&mut self, sql: &str, named: &[&str]) -> Reply {
        let taken = |name: &str| Reply::error("002002", "42710", &format!("Object '{name}' already exists."));
        match (sql.split(' ').next().unwrap(), named) {
            ("CREATE", [new, _]) | ("ALTER", [_, new]) if self.tables.contains_key(*new) => return taken(new),
            ("CREATE", [clone, source]) => {
                let version = if sql.contains(" AT (") { 2 } else { self.tables[*source] };
                self.tables.insert(clone.to_string(), version);
            }
            ("ALTER", [from, to]) => {
                let version = self.tables.remove(*from).unwrap();
                self.tables.insert(to.to_string(), version);
            }
            ("ALTER", [table]) => {
                self.tables.insert(table.to_string(), 3);
                self.history.push((sql.to_owned(), NOW_MS + 5));
            }
            ("DROP", [table]) => drop(self.tables.remove(*table)),
            ("DELETE", _) => self.changes.1 = 0,
            ("INSERT", _) => self.changes.0 = 0,
            _ => return Reply::error("001003", "42000", "syntax error"),
        }
        Reply::ok()
    }
}
