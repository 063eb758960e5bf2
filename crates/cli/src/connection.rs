//! Connections to catalogs, kept until the command ends so that their metrics reports can leave.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use sastrugi::{Connect, Lake};

/// The most that a slow server can add to a command whose work is done.
pub(crate) const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Connections(Arc<Mutex<Vec<Lake>>>);

/// A connection to make. Await it.
pub(crate) struct Connecting {
    connect: Connect,
    made: Connections,
}

impl Connections {
    pub(crate) fn open(&self, connect: Connect) -> Connecting {
        Connecting { connect, made: self.clone() }
    }

    pub(crate) async fn close(self) {
        let lakes = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        join_all(lakes.iter().map(|lake| lake.catalog().flush_reports(FLUSH_TIMEOUT))).await;
    }
}

impl Connecting {
    pub(crate) fn existing(self) -> Self {
        Self { connect: self.connect.existing(), ..self }
    }
}

impl IntoFuture for Connecting {
    type Output = sastrugi::Result<Lake>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let lake = self.connect.await?;
            self.made.0.lock().unwrap_or_else(PoisonError::into_inner).push(lake.clone());
            Ok(lake)
        })
    }
}
