//! What a test answers to a statement.

use serde_json::{Value as Json, json};

/// A column of a result.
#[derive(Debug, Clone)]
pub struct Column(pub(super) Json);

impl Column {
    /// A column of a type as the protocol names it, such as `text`, `boolean` or `date`.
    pub fn new(name: &str, ty: &str) -> Self {
        Self(json!({ "name": name, "type": ty, "precision": null, "scale": null, "nullable": true }))
    }

    /// A `NUMBER`.
    pub fn number(name: &str, precision: u8, scale: u8) -> Self {
        Self::new(name, "fixed").with("precision", precision).with("scale", scale)
    }

    /// Sets a key of its description, such as `scale`.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.0[key] = value.into();
        self
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        Self::new(name, "text")
    }
}

/// A value as JSON results spell it, or NULL.
#[derive(Debug, Clone)]
pub struct Cell(Option<String>);

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self(Some(text.to_owned()))
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self(Some(text))
    }
}

impl From<Option<&str>> for Cell {
    fn from(text: Option<&str>) -> Self {
        Self(text.map(str::to_owned))
    }
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        Self(text)
    }
}

/// The outcome of a statement, and how it reaches the client.
#[derive(Debug, Clone)]
pub struct Reply {
    pub(super) body: Body,
    pub(super) polls: usize,
    pub(super) lost: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Body {
    /// The first chunk goes in the reply itself.
    Json {
        columns: Vec<Json>,
        chunks: Vec<Vec<Json>>,
    },
    Arrow {
        columns: Vec<Json>,
        chunks: Vec<(usize, Vec<u8>)>,
    },
    Error {
        code: String,
        sql_state: String,
        message: String,
    },
    Several(Vec<Reply>),
}

impl Reply {
    fn of(body: Body) -> Self {
        Self { body, polls: 0, lost: false }
    }

    /// What DDL gives. To `PUT`, it stands for leave to upload.
    pub fn ok() -> Self {
        Self::rows(["status"], [["Statement executed successfully."]])
    }

    /// Rows in JSON. A column given by its name alone is text.
    pub fn rows<R: IntoIterator<Item: Into<Cell>>>(
        columns: impl IntoIterator<Item: Into<Column>>,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| Json::from_iter(row.into_iter().map(|cell| cell.into().0)));
        Self::of(Body::Json { columns: describe(columns), chunks: vec![rows.collect()] })
    }

    /// Columns with no row.
    pub fn no_rows(columns: impl IntoIterator<Item: Into<Column>>) -> Self {
        Self::of(Body::Json { columns: describe(columns), chunks: vec![Vec::new()] })
    }

    /// What DML gives, for a verb such as `inserted` or `deleted`.
    pub fn affected(verb: &str, rows: usize) -> Self {
        Self::rows([Column::number(&format!("number of rows {verb}"), 19, 0)], [[rows.to_string()]])
    }

    /// Arrow IPC streams, each with its number of rows. The first goes in the reply itself. Sessions only.
    pub fn arrow(columns: impl IntoIterator<Item: Into<Column>>, chunks: Vec<(usize, Vec<u8>)>) -> Self {
        Self::of(Body::Arrow { columns: describe(columns), chunks })
    }

    /// A failed statement.
    pub fn error(code: &str, sql_state: &str, message: &str) -> Self {
        Self::of(Body::Error { code: code.into(), sql_state: sql_state.into(), message: message.into() })
    }

    /// The error for an object that is missing, or that the role cannot see.
    pub fn not_found(object: &str) -> Self {
        Self::error("002003", "42S02", &format!("SQL compilation error:\n{object} does not exist or not authorized."))
    }

    /// The results of a request with several statements.
    pub fn several(replies: impl IntoIterator<Item = Self>) -> Self {
        Self::of(Body::Several(replies.into_iter().collect()))
    }

    /// Splits JSON rows into chunks, which the client fetches one by one.
    #[must_use]
    pub fn in_chunks_of(mut self, rows: usize) -> Self {
        if let Body::Json { chunks, .. } = &mut self.body {
            *chunks = chunks.concat().chunks(rows).map(<[_]>::to_vec).collect();
        }
        self
    }

    /// Says "still running" this many times first. With `usize::MAX`, it runs until it is cancelled.
    #[must_use]
    pub fn after_polls(self, polls: usize) -> Self {
        Self { polls, ..self }
    }

    /// The statement runs, but every copy of its request gets 503, so the client never learns the outcome.
    #[must_use]
    pub fn lost(self) -> Self {
        Self { lost: true, ..self }
    }
}

fn describe(columns: impl IntoIterator<Item: Into<Column>>) -> Vec<Json> {
    columns.into_iter().map(|column| column.into().0).collect()
}
