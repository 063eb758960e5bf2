//! `horizon UPSTREAM`: serves the Horizon stand-in in front of a REST catalog, until its standard input ends.
//!
//! It prints its URL and the user's key file, and at the end the reason for each refusal, a line each.
#![allow(clippy::print_stdout)]

use std::time::Duration;

use sastrugi_testkit::horizon::HorizonStandIn;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let upstream = std::env::args().nth(1).ok_or("usage: horizon UPSTREAM")?;
    // A window longer than the client's pause, so that a command which commits twice meets the refusals.
    let builder = HorizonStandIn::builder().upstream(&upstream).commit_window(Duration::from_millis(1500));
    let server = builder.token_life(Duration::from_secs(2)).burst(4).start().await;
    println!("{}\n{}", server.origin(), server.key_file().display());
    tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin())).await??;
    println!("{}", server.refusals().join("\n"));
    Ok(())
}
