//! Connections between processes: who may make them, and what happens when they break.

mod dial;
mod gate;
mod links;
mod serve;
mod sever;

pub(crate) use dial::{Dialer, endpoint, parse_url};
pub(crate) use gate::{Digest, Gate, VERSION, digest, secret_headers, secret_value};
pub(crate) use links::{Links, Losses};
pub(crate) use serve::{Server, Serving, serving_steps};

/// Streams share a connection. If stalled ones could fill its window, they would stop the one that they wait for.
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
const STREAM_WINDOW: u32 = 4 << 20;
