//! One interface over both transports.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_spec::{Error, Result};

use super::api::Api;
use super::effect::Effect;
use super::error::bad_reply;
use super::http::Http;
use super::session::Session;
use super::settings::Settings;
use super::{Outcome, Rows, StagePath, Statement, stage};
use crate::Config;
use crate::config::Credential;
use crate::dialect::Identifier;

/// The protocol that carries statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// The documented SQL API. Each statement stands alone.
    Api,
    /// The protocol of Snowflake's drivers, for passwords, transactions across calls, temporary objects and `PUT`.
    Session,
}

/// Runs SQL in Snowflake. Clones share the session, if there is one, and so its transaction.
///
/// Every future starts when it is first polled. Dropping it asks Snowflake to cancel the statement, and dropping the
/// last clone closes the session; both need the runtime to live a little longer.
///
/// # Errors
/// [`SqlError::of`](super::SqlError::of) gives Snowflake's code, SQL state and query id. A request whose answer is lost
/// is sent again under the same id, by which Snowflake knows not to run it twice. If no answer comes even so, the kind
/// is [`CommitStateUnknown`](sastrugi_spec::ErrorKind::CommitStateUnknown).
#[derive(Clone)]
pub struct Client(Backend);

#[derive(Clone)]
enum Backend {
    Api(Arc<Api>),
    Session(Arc<Session>),
}

/// Options for a [`Client`]. Awaiting it connects.
#[derive(Debug)]
#[must_use = "nothing happens until this is awaited"]
pub struct Connect {
    config: Config,
    transport: Option<Transport>,
    parameters: Vec<(String, String)>,
    relogin: bool,
}

impl Client {
    /// Connects through the SQL API, or through a session if the credential is a password or `transport` says so.
    ///
    /// A session logs in at once. The SQL API sends nothing before the first statement.
    pub fn connect(config: &Config) -> Connect {
        Connect { config: config.clone(), transport: None, parameters: Vec::new(), relogin: true }
    }

    /// The protocol in use.
    pub fn transport(&self) -> Transport {
        match self.0 {
            Backend::Api(_) => Transport::Api,
            Backend::Session(_) => Transport::Session,
        }
    }

    /// Runs one statement to its end, and gives its rows.
    pub fn query(&self, statement: impl Into<Statement>) -> BoxFuture<'static, Result<Rows>> {
        let results = self.clone().run(statement.into());
        async { results.await?.pop().ok_or_else(|| bad_reply("the statement ran, but has no result")) }.boxed()
    }

    /// Runs one statement to its end, for its effect.
    pub fn execute(&self, statement: impl Into<Statement>) -> BoxFuture<'static, Result<Outcome>> {
        let rows = self.query(statement);
        async { rows.await?.into_outcome().await }.boxed()
    }

    /// Runs statements separated by `;` in one request, and gives the rows of each. They can take no parameters.
    ///
    /// If one fails, those before it stay executed. On the SQL API this is the only way to run a transaction.
    pub fn script(&self, statements: impl Into<Statement>) -> BoxFuture<'static, Result<Vec<Rows>>> {
        let mut statement = statements.into();
        statement.is_script = true;
        self.clone().run(statement).boxed()
    }

    /// Uploads `content` as the file `name` in a folder of an internal stage, in place of any file of that name.
    ///
    /// It is not compressed, and is encrypted here if the stage asks for that. This needs a [`Transport::Session`].
    pub fn put(&self, folder: &StagePath, name: &str, content: impl Into<Bytes>) -> BoxFuture<'static, Result<()>> {
        let (backend, folder, name, content) = (self.0.clone(), folder.clone(), name.to_owned(), content.into());
        async move {
            let Backend::Session(session) = backend else { return Err(needs_session("PUT")) };
            let uploaded = stage::put(&session, &folder, &name, content).await;
            uploaded.map_err(|error| error.context(format_args!("cannot upload {name} to {folder}")))
        }
        .boxed()
    }

    /// The databases that the role can see.
    pub fn databases(&self) -> BoxFuture<'static, Result<Vec<Identifier>>> {
        self.names("SHOW DATABASES")
    }

    /// The warehouses that the role can see.
    pub fn warehouses(&self) -> BoxFuture<'static, Result<Vec<Identifier>>> {
        self.names("SHOW WAREHOUSES")
    }

    /// Ends the session for every clone, which rolls back an open transaction. A failure is only logged.
    pub fn close(&self) -> BoxFuture<'static, ()> {
        match self.0.clone() {
            Backend::Api(_) => async {}.boxed(),
            Backend::Session(session) => async move { session.close().await }.boxed(),
        }
    }

    fn names(&self, show: &str) -> BoxFuture<'static, Result<Vec<Identifier>>> {
        let rows = self.query(show);
        async {
            let rows = rows.await?.into_text().await?;
            rows.iter()
                .map(|row| Identifier::exact(row.get("name").ok_or_else(|| bad_reply("a name is missing"))?))
                .collect()
        }
        .boxed()
    }

    async fn run(self, statement: Statement) -> Result<Vec<Rows>> {
        let effect = Effect::of(statement.text());
        if statement.is_script && statement.bindings()?.is_some() {
            return Err(Error::unsupported("binding parameters in a script"));
        }
        let results = match (self.0, effect) {
            (_, Effect::Transfer) => return Err(Error::unsupported("PUT or GET as SQL text (Client::put uploads)")),
            (Backend::Api(_), Effect::Begin | Effect::Commit | Effect::Rollback | Effect::Setting)
                if !statement.is_script =>
            {
                return Err(needs_session("a statement that changes the session"));
            }
            (Backend::Api(api), _) => api.run(&statement).await?,
            (Backend::Session(session), _) => session.run(&statement).await?,
        };
        Ok(results.into_iter().map(|result| Rows::new(result, statement.decoding)).collect())
    }
}

fn needs_session(what: &str) -> Error {
    Error::unsupported(format_args!("{what} on the SQL API")).context("set transport to session")
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.transport()).finish()
    }
}

impl Connect {
    /// Chooses the protocol, whatever the setting `transport` says.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// Sets one of Snowflake's session parameters, such as `QUERY_TAG`. The SQL API takes only a few.
    pub fn parameter(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.parameters.push((name.to_ascii_uppercase(), value.to_string()));
        self
    }

    /// Makes the end of the server's session final.
    #[cfg(feature = "loader")]
    pub(crate) fn without_relogin(self) -> Self {
        Self { relogin: false, ..self }
    }

    async fn connect(self) -> Result<Client> {
        let Self { config, transport, parameters, relogin } = self;
        let mut settings = Settings { relogin, ..Settings::new(&config)? };
        settings.parameters.extend(parameters);
        let has_password = matches!(config.credential(), Credential::Password(_));
        let http = Http::new(config.url(), &settings).await?;
        Ok(Client(match (transport.or(settings.transport), has_password) {
            (Some(Transport::Api), true) => return Err(needs_session("a password")),
            (Some(Transport::Api) | None, false) => Backend::Api(Arc::new(Api { config, settings, http })),
            _ => Backend::Session(Arc::new(Session::open(config, settings, http).await?)),
        }))
    }
}

impl IntoFuture for Connect {
    type Output = Result<Client>;
    type IntoFuture = BoxFuture<'static, Result<Client>>;

    fn into_future(self) -> Self::IntoFuture {
        self.connect().boxed()
    }
}
