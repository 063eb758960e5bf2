//! The rows by which a table differs from its earlier self, and carrying them over to a clone.

use sastrugi_spec::Result;

use super::table::{harmless, number, rows};
use crate::dialect::{Identifier, ObjectName};
use crate::sql::{Client, TextRow};

const SAMPLE_ROWS: usize = 10;

/// The rows that one side has and the other lacks. A row that is there twice counts twice, and an updated row is in
/// both differences.
#[derive(Clone, Debug, Default)]
pub struct Difference {
    rows: u64,
    sample: Vec<TextRow>,
}

impl Difference {
    /// How many there are.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Up to ten of them.
    pub fn sample(&self) -> &[TextRow] {
        &self.sample
    }
}

pub(super) struct Column {
    pub(super) name: Identifier,
    ty: String,
    /// Whether a masking policy is set on it directly. One that comes by a tag does not show.
    pub(super) is_masked: bool,
}

impl Column {
    /// Whether `others` has it, with the same type.
    pub(super) fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.name == self.name && other.ty == self.ty)
    }
}

pub(super) async fn columns(client: &Client, table: &ObjectName) -> Result<Vec<Column>> {
    let described = rows(client, format!("DESC TABLE {table}")).await?;
    let stored = described.iter().filter(|row| row.get("kind") != Some("VIRTUAL"));
    let column = |row: &TextRow| {
        Ok(Column {
            name: Identifier::exact(row.get("name").unwrap_or_default())?,
            ty: row.get("type").unwrap_or_default().to_owned(),
            is_masked: row.get("policy name").is_some_and(|policy| !policy.is_empty()),
        })
    };
    stored.map(column).collect()
}

/// Two sources of rows, and the columns that they share. If they share none, no row of one is in the other.
pub(super) struct Comparison<'a> {
    pub(super) client: &'a Client,
    pub(super) columns: Vec<Identifier>,
    pub(super) now: String,
    pub(super) before: String,
}

impl Comparison<'_> {
    /// What was added, and what was removed.
    pub(super) async fn both_ways(&self) -> Result<(Difference, Difference)> {
        Ok((self.difference(&self.now, &self.before).await?, self.difference(&self.before, &self.now).await?))
    }

    /// Makes `before`, which must be a table, equal to `now`.
    ///
    /// A delete takes every copy of a row, so the insert, which comes second, also puts back those that should stay.
    pub(super) async fn apply(&self, has_removals: bool) -> Result<()> {
        let (clone, list) = (&self.before, self.list());
        if has_removals {
            let same = |column| format!("target.{column} IS NOT DISTINCT FROM gone.{column}");
            let same = self.columns.iter().map(same).collect::<Vec<_>>().join(" AND ");
            let gone = self.minus(clone, &self.now);
            let delete = format!(
                "DELETE FROM {clone} AS target USING (SELECT DISTINCT {list} FROM ({gone})) AS gone WHERE {same}"
            );
            self.client.execute(delete).await.map_err(harmless)?;
        }
        let insert = format!("INSERT INTO {clone} ({list}) SELECT {list} FROM ({})", self.minus(&self.now, clone));
        self.client.execute(insert).await.map(drop).map_err(harmless)
    }

    async fn difference(&self, first: &str, second: &str) -> Result<Difference> {
        if self.columns.is_empty() {
            let count = number(self.client, format!("SELECT COUNT(*) FROM {first}")).await?;
            return Ok(Difference { rows: count.unsigned_abs(), sample: Vec::new() });
        }
        let minus = self.minus(first, second);
        let count = number(self.client, format!("SELECT COUNT(*) FROM ({minus})")).await?.unsigned_abs();
        let sample = match count {
            0 => Vec::new(),
            _ => rows(self.client, format!("SELECT {} FROM ({minus}) LIMIT {SAMPLE_ROWS}", self.list())).await?,
        };
        Ok(Difference { rows: count, sample })
    }

    /// `MINUS` drops duplicates, so the copies of each row are numbered.
    fn minus(&self, first: &str, second: &str) -> String {
        let list = self.list();
        let numbered =
            format!("SELECT {list}, ROW_NUMBER() OVER (PARTITION BY {list} ORDER BY 1) AS \"sastrugi copy\" FROM");
        format!("{numbered} {first} MINUS {numbered} {second}")
    }

    fn list(&self) -> String {
        self.columns.iter().map(Identifier::to_string).collect::<Vec<_>>().join(", ")
    }
}
