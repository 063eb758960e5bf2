//! The drivers' session protocol. Snowflake does not document it.

mod link;
mod login;
mod query;
mod state;

use std::iter::once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sastrugi_spec::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use self::link::{Envelope, Link};
use self::state::{Admission, State};
use super::effect::Effect;
use super::http::Http;
use super::on_drop::OnDrop;
use super::result::ResultSet;
use super::settings::Settings;
use super::{SqlError, Statement};
use crate::Config;

/// A caller's session, which outlives the server's where that is safe.
pub(super) struct Session {
    config: Config,
    settings: Settings,
    pub(super) http: Http,
    /// Held during a login, so that there is one at a time.
    slot: tokio::sync::Mutex<Slot>,
    state: Mutex<State>,
    sequence: AtomicU64,
}

enum Slot {
    Empty,
    /// Dropping the guard closes the session.
    Open(Arc<Link>, OnDrop),
    Closed,
}

impl Session {
    pub(super) async fn open(config: Config, settings: Settings, http: Http) -> Result<Self> {
        let (slot, state, sequence) = (Slot::Empty.into(), Mutex::default(), AtomicU64::new(1));
        let session = Self { config, settings, http, slot, state, sequence };
        session.link().await?;
        Ok(session)
    }

    /// Runs a statement to its end, and gives one result for each statement in it.
    pub(super) async fn run(&self, statement: &Statement) -> Result<Vec<ResultSet>> {
        match self.exchange(statement).await? {
            Some((link, envelope)) => {
                query::results(&link, &envelope).await.map_err(|error| error.context("the statement ran"))
            }
            None => Ok(vec![ResultSet::default()]),
        }
    }

    /// Runs `PUT`, whose reply is not a result.
    pub(super) async fn request_transfer<T: DeserializeOwned>(&self, statement: &Statement) -> Result<T> {
        self.exchange(statement).await?.ok_or_else(transaction_lost)?.1.data()
    }

    async fn exchange(&self, statement: &Statement) -> Result<Option<(Arc<Link>, Envelope)>> {
        let effect = if statement.is_script { Effect::Unknown } else { Effect::of(statement.text()) };
        let in_script = || Effect::of_transactions_in(if statement.is_script { statement.text() } else { "" });
        let mut may_start_over = self.settings.relogin;
        loop {
            let link = self.link().await?;
            let admission = self.state().admit(effect);
            match admission {
                Admission::Run => {}
                Admission::Skip => return Ok(None),
                Admission::Refuse => return Err(transaction_lost()),
            }
            let error = match query::run(&link, statement, self.sequence.fetch_add(1, Ordering::Relaxed)).await {
                Ok(envelope) => {
                    once(effect).chain(in_script()).for_each(|effect| self.state().ran(effect));
                    return Ok(Some((link, envelope)));
                }
                Err(error) => error,
            };
            if !SqlError::of(&error).is_some_and(SqlError::ends_session) {
                let may_have_begun = error.kind() == ErrorKind::CommitStateUnknown || statement.is_script;
                if may_have_begun && !matches!(effect, Effect::Commit | Effect::Rollback) {
                    let opened = in_script().filter(|effect| *effect == Effect::Begin);
                    once(effect).chain(opened).for_each(|effect| self.state().ran(effect));
                }
                return Err(error);
            }
            let nothing_lost = self.forget(&link).await;
            if nothing_lost && std::mem::take(&mut may_start_over) {
                continue;
            }
            if self.state().admit(effect) == Admission::Skip {
                return Ok(None);
            }
            return Err(error.context("the session ended, and its transaction, settings and temporary objects with it"));
        }
    }

    /// The server's session, after logging in if there is none.
    async fn link(&self) -> Result<Arc<Link>> {
        let mut slot = self.slot.lock().await;
        match &*slot {
            Slot::Open(link, _) => return Ok(Arc::clone(link)),
            Slot::Closed => return Err(Error::invalid("the session is closed")),
            Slot::Empty => {}
        }
        let (link, autocommit) = login::log_in(&self.config, &self.settings, &self.http).await?;
        let link = Arc::new(link);
        self.settings.heartbeat.into_iter().for_each(|interval| link.keep_alive(interval));
        self.state().logged_in(autocommit);
        *slot = Slot::Open(Arc::clone(&link), OnDrop::spawn(Arc::clone(&link).close()));
        Ok(link)
    }

    /// Lets go of a session that has ended, and tells whether nothing was lost with it.
    async fn forget(&self, ended: &Arc<Link>) -> bool {
        let mut slot = self.slot.lock().await;
        if matches!(&*slot, Slot::Open(link, _) if Arc::ptr_eq(link, ended)) {
            let next = if self.settings.relogin { Slot::Empty } else { Slot::Closed };
            if let Slot::Open(_, closer) = std::mem::replace(&mut *slot, next) {
                closer.disarm();
            }
            ended.replaceable.store(self.state().ended(), Ordering::Relaxed);
        }
        ended.replaceable.load(Ordering::Relaxed)
    }

    pub(super) async fn close(&self) {
        let slot = std::mem::replace(&mut *self.slot.lock().await, Slot::Closed);
        if let Slot::Open(link, closer) = slot {
            link.close().await;
            closer.disarm();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn transaction_lost() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the session ended and its transaction was undone: run ROLLBACK, and begin again",
    )
}
