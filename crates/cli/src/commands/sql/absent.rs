//! `sastrugi sql`, in a build without the feature `sql`.

use std::ffi::OsString;

use clap::Args;

use crate::failure::{Failure, Outcome};
use crate::target::CatalogArguments;

const REMEDY: &str = "this build has no SQL engine; install one with: \
cargo install --locked --path crates/cli --features sql";

/// Run SQL on the tables (needs a build with --features sql)
#[derive(Args)]
#[group(skip)]
#[command(after_help = REMEDY)]
pub(crate) struct Arguments {
    #[arg(hide = true, allow_hyphen_values = true)]
    _ignored: Vec<OsString>,
}

pub(crate) async fn run(_: Arguments, _: &CatalogArguments) -> Outcome {
    Err(Failure::Failed(REMEDY.to_owned()))
}
