//! The `sastrugi` command: arguments and printing. The work is done by the `sastrugi` crate.

mod arguments;
mod change;
mod commands;
mod config;
mod connection;
mod failure;
mod input;
mod interrupt;
mod output;
mod progress;
mod target;
mod terminal;
mod text_file;

use std::process::ExitCode;
use std::time::Duration;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::arguments::Arguments;
use crate::failure::Failure;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Arguments::read();
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn")))
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(false)
        .with_writer(|| terminal::Log)
        .init();
    run(arguments).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(arguments: Arguments) -> Result<(), Failure> {
    let runtime = tokio::runtime::Runtime::new().map_err(|error| Failure::io("start its threads", error))?;
    let connections = arguments.catalog.connections.clone();
    let outcome = runtime.block_on(commands::run(arguments));
    runtime.block_on(connections.close());
    // A thread may be waiting for standard input, which nothing can cancel.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}
