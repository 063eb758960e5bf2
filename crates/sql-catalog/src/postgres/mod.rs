//! PostgreSQL as the catalog's database.

mod failure;
mod pool;
mod tls;
mod url;

use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use sastrugi_spec::Result;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use self::failure::Failure;
use self::pool::Pool;
pub(crate) use self::url::Login;
use crate::database::{Database, Outcome, Row, Rows, Statement};

/// How much longer than the server's own limit to wait for its answer.
const GRACE: Duration = Duration::from_secs(5);
const MAX_ATTEMPTS: usize = 50;

#[derive(Debug)]
pub(crate) struct Postgres {
    pool: Pool,
    wait: Duration,
}

impl Postgres {
    /// Nothing is sent before the first query.
    pub(crate) async fn new(login: &Login, wait: Duration) -> Result<Self> {
        let wait = wait.clamp(Duration::from_millis(1), Duration::from_millis(i32::MAX as u64));
        Ok(Self { pool: Pool::new(login.resolve()?).await?, wait })
    }

    /// The host, port and database, for errors.
    pub(crate) fn name(&self) -> &str {
        self.pool.name()
    }

    async fn select(&self, statement: &Statement) -> Result<Vec<Row>, Failure> {
        let lease = self.pool.lease().await?;
        let rows = self.within_limit(lease.client().query_typed(&statement.sql, &parameters(statement))).await;
        let rows = rows.map_err(|failure| lease.blame(failure))?;
        lease.give_back();
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|column| row.try_get(column)).collect();
        Ok(rows.iter().map(cells).collect::<Result<_, tokio_postgres::Error>>()?)
    }

    /// A connection that is not given back is closed, which rolls back whatever it had begun.
    async fn attempt(&self, steps: &[(Statement, Rows)]) -> Result<Outcome, Failure> {
        let lease = self.pool.lease().await?;
        let outcome = match self.run_steps(lease.client(), steps).await {
            Ok(Outcome::Committed) => {
                let commit = self.within_limit(lease.client().batch_execute("COMMIT")).await;
                commit.map_err(Failure::at_commit)?;
                lease.give_back();
                return Ok(Outcome::Committed);
            }
            Err(failure) if !matches!(failure, Failure::Raced(_)) => return Err(lease.blame(failure)),
            stopped_or_raced => stopped_or_raced,
        };
        if self.within_limit(lease.client().batch_execute("ROLLBACK")).await.is_ok() {
            lease.give_back();
        }
        outcome
    }

    async fn run_steps(&self, client: &Client, steps: &[(Statement, Rows)]) -> Result<Outcome, Failure> {
        // The second limit frees our locks if this process hangs. `LOCAL` leaves nothing behind in a pooler.
        let begin = format!(
            "BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL lock_timeout = {}; \
             SET LOCAL idle_in_transaction_session_timeout = 60000",
            self.wait.as_millis()
        );
        self.within_limit(client.batch_execute(&begin)).await?;
        for (position, (statement, rows)) in steps.iter().enumerate() {
            let (sql, parameters) = (&statement.sql, parameters(statement));
            let count = if sql.starts_with("SELECT") {
                self.within_limit(client.query_typed(sql, &parameters)).await?.len()
            } else {
                usize::from(self.within_limit(client.execute_typed(sql, &parameters)).await? > 0)
            };
            if !rows.allows(count) {
                return Ok(Outcome::StoppedAt(position));
            }
        }
        Ok(Outcome::Committed)
    }

    async fn within_limit<T>(
        &self,
        reply: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Failure> {
        let limit = self.wait + GRACE;
        Ok(tokio::time::timeout(limit, reply).await.map_err(|_| Failure::timed_out(limit))??)
    }

    async fn with_retries<T, F: Future<Output = Result<T, Failure>>>(&self, attempt: impl FnMut() -> F) -> Result<T> {
        let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(2)).with_jitter();
        let delays = delays.with_max_delay(Duration::from_millis(200)).with_max_times(MAX_ATTEMPTS);
        let result = attempt.retry(delays).when(Failure::is_passing).await;
        result.map_err(|failure| failure.into_error().with_file(self.name()))
    }
}

#[async_trait]
impl Database for Postgres {
    async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        self.with_retries(|| self.select(&statement)).await
    }

    async fn transact(&self, steps: Vec<(Statement, Rows)>) -> Result<Outcome> {
        self.with_retries(|| self.attempt(&steps)).await
    }

    async fn columns(&self, table: &str) -> Result<Vec<String>> {
        // `to_regclass` follows the search path, as every other statement does.
        let sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
        let rows = self.query(Statement { sql: sql.to_owned(), parameters: vec![table.to_owned()] }).await?;
        Ok(rows.into_iter().flatten().flatten().collect())
    }
}

/// With their types given, statements need no preparing, which saves a round trip and suits connection poolers.
fn parameters(statement: &Statement) -> Vec<(&(dyn ToSql + Sync), Type)> {
    statement.parameters.iter().map(|text| (text as _, Type::TEXT)).collect()
}
