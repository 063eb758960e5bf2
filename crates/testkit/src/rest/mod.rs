//! A stand-in for REST catalogs, written from the OpenAPI file, and a proxy that spoils requests to any server.
//!
//! Both listen on 127.0.0.1, record what they receive, and take [`HttpFault`]s. [`StandIn`] has what the real servers
//! at hand lack: scan planning, remote signing, token exchange, idempotency keys and vended Azure tokens. With a
//! [`Service`] it shows the quirks that users of that service have reported. It is no proof of what the service does.

mod catalog;
mod faults;
mod files;
mod identity;
mod listener;
mod message;
mod planning;
mod proxy;
mod quirks;
mod stand_in;
mod tables;

pub use faults::HttpFault;
pub use files::Access;
pub use listener::Listener;
pub use message::{Answer, Received};
pub use planning::Planning;
pub use proxy::proxy;
pub use quirks::Service;
pub use stand_in::{StandIn, StandInBuilder};
#[cfg(feature = "horizon")]
pub(crate) use {
    message::decode,
    proxy::{forward, loopback_client},
};
