//! What `table properties` and `namespace properties` share.

use std::collections::BTreeMap;
use std::io::Write;

use clap::Args;

use crate::arguments::key_and_value;
use crate::failure::{Failure, Outcome};
use crate::output::Destination;
use crate::terminal::escape;

#[derive(Args)]
pub(crate) struct Changes {
    /// Properties to set
    #[arg(value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub(super) updates: Vec<(String, String)>,
    /// Remove a property; may be repeated
    #[arg(long, value_name = "KEY")]
    pub(super) unset: Vec<String>,
}

impl Changes {
    /// Whether there is anything to change.
    pub(super) fn check(&self) -> Outcome<bool> {
        match self.updates.iter().find(|(key, _)| self.unset.contains(key)) {
            Some((key, _)) => Err(Failure::Usage(format!("{key} is both set and unset"))),
            None => Ok(!self.updates.is_empty() || !self.unset.is_empty()),
        }
    }
}

pub(super) fn print(properties: &BTreeMap<String, String>) -> Outcome {
    let mut out = Destination::stdout();
    properties.iter().try_for_each(|(key, value)| writeln!(out, "{}={}", escape(key), escape(value)))?;
    out.finish()
}
