//! The known causes of Horizon's refusals, which its own messages do not name.

use sastrugi_rest_client::internal::status_of;
use sastrugi_spec::{Error, ErrorKind};

use crate::config::{Config, Credential};

const UNSEEN: &str =
    "Horizon serves only Iceberg tables that the role can see; a name that is not in capitals needs \"quotes\"";

#[derive(Clone, Copy)]
pub(super) enum Action {
    List,
    CreateSchema,
    CreateTable,
    Load,
    Commit,
    /// Anything that takes `OWNERSHIP`.
    Own,
}

impl Action {
    pub(super) fn explained(self) -> impl Fn(Error) -> Error + Send + 'static {
        move |error| match (error.kind(), self) {
            (ErrorKind::Unauthorized, _) if is_about_grants(&error) => error.with_hint(self.forbidden()),
            (ErrorKind::NotFound, Self::Load) => error.with_hint(UNSEEN),
            _ => error,
        }
    }

    fn forbidden(self) -> &'static str {
        match self {
            Self::List => "the role needs USAGE on the database and the schema",
            Self::CreateSchema => "the role needs CREATE SCHEMA on the database",
            Self::CreateTable => {
                "the role needs CREATE ICEBERG TABLE on the schema and USAGE on the volume, and the database or schema \
                 needs a default one: ALTER DATABASE … SET EXTERNAL_VOLUME = 'SNOWFLAKE_MANAGED'"
            }
            Self::Load => {
                "the role needs SELECT on the table, and the table's owner needs USAGE on its external volume. If the \
                 volume is under your own KMS key, the vended credentials lack kms:Decrypt: put the key's full ARN in \
                 the volume's KMS_KEY_ID, or allow its IAM role kms:DescribeKey. A clone needs access to its source and \
                 all other clones, and a converted table gets no credentials"
            }
            Self::Commit => {
                "changing rows needs all of SELECT, INSERT, UPDATE, DELETE and TRUNCATE, and any other change needs \
                 OWNERSHIP. Dynamic, shared and converted tables are read-only, and so may be one with a masking or row \
                 access policy"
            }
            Self::Own => "the role needs OWNERSHIP",
        }
    }
}

/// An expired or refused credential has nothing to do with grants.
fn is_about_grants(error: &Error) -> bool {
    status_of(error) == Some(403)
}

pub(super) fn explain_connect(error: Error, config: &Config) -> Error {
    let hint = match (error.kind(), config.credential()) {
        (ErrorKind::Unauthorized, _) if is_about_grants(&error) => {
            "the role needs USAGE on the database; a wrong account name or a network policy gives the same".to_owned()
        }
        (ErrorKind::Unauthorized, Credential::KeyPair(key)) => format!(
            "check that the role is granted to the user, that {:?} is its LOGIN_NAME in the account {}, that DESC USER \
             shows the fingerprint {}, and this machine's clock",
            config.user().unwrap_or_default(),
            config.account(),
            key.fingerprint()
        ),
        (ErrorKind::Unauthorized, Credential::AccessToken(_)) => {
            "check that the token has not expired and may use the role, and that its network policy is the account's, \
             not the user's; for an OAuth token, set authenticator to oauth"
                .to_owned()
        }
        (ErrorKind::Unauthorized, _) => "check that the OAuth token has not expired".to_owned(),
        (ErrorKind::NotFound, _) => {
            "the catalog is a database, not a virtual warehouse; a name that is not in capitals needs \"quotes\""
                .to_owned()
        }
        _ => return error,
    };
    error.with_hint(hint)
}
