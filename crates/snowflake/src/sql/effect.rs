//! What a statement does to its session, judged by its first words. This module does no I/O.

/// What a statement leaves behind in its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// Nothing that a later statement could depend on.
    None,
    /// It opens a transaction.
    Begin,
    /// It ends a transaction, and keeps its work.
    Commit,
    /// It ends a transaction, and undoes its work.
    Rollback,
    /// It changes the session and nothing else, as `USE` does.
    Setting,
    /// It is `PUT` or `GET`, for which Snowflake only gives leave.
    Transfer,
    /// It may leave anything, such as a temporary table.
    Unknown,
}

impl Effect {
    pub(super) fn of(sql: &str) -> Self {
        let words = first_words(sql);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            // Any other `BEGIN` opens a block of Snowflake Scripting.
            ["BEGIN"] | ["BEGIN", "WORK" | "TRANSACTION" | "NAME", ..] | ["START", "TRANSACTION", ..] => Self::Begin,
            ["COMMIT", ..] => Self::Commit,
            ["ROLLBACK", ..] => Self::Rollback,
            ["USE" | "SET" | "UNSET", ..] | ["ALTER", "SESSION", ..] => Self::Setting,
            ["PUT" | "GET", ..] => Self::Transfer,
            ["SELECT" | "WITH" | "SHOW" | "DESC" | "DESCRIBE" | "EXPLAIN" | "LIST" | "REMOVE", ..]
            | ["INSERT" | "UPDATE" | "DELETE" | "MERGE" | "COPY" | "TRUNCATE", ..]
            | ["ALTER" | "DROP" | "GRANT" | "REVOKE", ..]
            | ["CREATE", "TABLE" | "ICEBERG" | "VIEW", ..] => Self::None,
            _ => Self::Unknown,
        }
    }

    /// Those statements of a script that begin or end a transaction. A `;` in a string is taken for the end of one.
    pub(super) fn of_transactions_in(script: &str) -> impl Iterator<Item = Self> {
        script.split(';').map(Self::of).filter(|effect| matches!(effect, Self::Begin | Self::Commit | Self::Rollback))
    }
}

/// Up to two leading words in upper case, past comments and opening brackets.
fn first_words(mut sql: &str) -> Vec<String> {
    let mut words = Vec::new();
    while words.len() < 2 {
        sql = without_leading_comments(sql);
        if let Some(inside) = sql.strip_prefix('(') {
            sql = inside;
            continue;
        }
        let (word, rest) = sql.split_at(sql.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(sql.len()));
        if word.is_empty() {
            break;
        }
        words.push(word.to_ascii_uppercase());
        sql = rest;
    }
    words
}

pub(crate) fn without_leading_comments(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start();
        let marks = [("--", "\n"), ("//", "\n"), ("/*", "*/")];
        match marks.into_iter().find_map(|(start, end)| Some((sql.strip_prefix(start)?, end))) {
            Some((comment, end)) => sql = comment.split_once(end).map_or("", |(_, rest)| rest),
            None => return sql,
        }
    }
}
