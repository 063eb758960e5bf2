//! The one transaction of a load.

use sastrugi_spec::{Error, ErrorKind, Result};

use super::workspace::ends_session;
use crate::sql::{Client, SqlError};

/// The statements between `BEGIN` and `COMMIT`.
pub(super) struct Change {
    pub(super) delete: Option<String>,
    /// With the number of rows in its files.
    pub(super) copy: Option<(String, u64)>,
}

/// A failed load, by what is known of its session.
pub(super) enum Failure {
    /// No transaction is open, and no statement under way.
    Settled(Error),
    /// The session must end, which undoes whatever was not committed.
    Unsettled(Error),
}

/// For a failure before `COMMIT` was sent, when the load is known not to have happened.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::CommitStateUnknown => {
                Self::Unsettled(error.with_kind(ErrorKind::Unavailable).context("no row was changed"))
            }
            _ if ends_session(&error) => Self::Unsettled(error),
            _ => Self::Settled(error),
        }
    }
}

impl Failure {
    pub(super) fn into_error(self) -> Error {
        let (Self::Settled(error) | Self::Unsettled(error)) = self;
        error
    }
}

impl Change {
    /// Gives the number of rows deleted.
    pub(super) async fn commit(self, client: &Client) -> Result<u64, Failure> {
        if self.delete.is_none() && self.copy.is_none() {
            return Ok(0);
        }
        let failure = match self.apply(client).await {
            Err(error) => Failure::from(error),
            Ok(deleted) => match client.execute("COMMIT").await {
                Ok(_) => return Ok(deleted),
                Err(error) if is_refusal(&error) => Failure::from(error),
                Err(error) => {
                    let error = error.with_kind(ErrorKind::CommitStateUnknown);
                    Failure::Unsettled(error.context("the table has either its old rows or all the new ones"))
                }
            },
        };
        match failure {
            Failure::Settled(error) if client.execute("ROLLBACK").await.is_err() => Err(Failure::Unsettled(error)),
            failure => Err(failure),
        }
    }

    async fn apply(self, client: &Client) -> Result<u64> {
        client.execute("BEGIN").await?;
        let mut deleted = 0;
        if let Some(delete) = self.delete {
            deleted = client.execute(delete).await?.rows_affected().unwrap_or(0);
        }
        if let Some((copy, sent)) = self.copy {
            // A folder with no file, and a file that is skipped, are no error to Snowflake.
            let files = client.query(copy).await?.into_text().await?;
            let counts = files.iter().filter_map(|file| file.get("rows_loaded")?.parse::<u64>().ok());
            let loaded = counts.fold(0, u64::saturating_add);
            if loaded != sent {
                let why = files.iter().find_map(|file| file.get("first_error")).map(|why| format!(": {why}"));
                let message = format!("Snowflake loaded {loaded} of {sent} rows{}", why.unwrap_or_default());
                return Err(Error::new(ErrorKind::Unavailable, message).context("no row was changed"));
            }
        }
        Ok(deleted)
    }
}

/// Whether Snowflake itself said no. A cancelled `COMMIT`, or one that met an internal error, may have landed.
fn is_refusal(error: &Error) -> bool {
    let has_code = SqlError::of(error).and_then(SqlError::code).is_some();
    ends_session(error) || (has_code && !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::CommitStateUnknown))
}
