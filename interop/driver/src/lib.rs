//! Rust programs (`src/bin`) and tests (`tests/peers`) that need other engines.
//!
//! `cargo test` runs none of them. The pytest suite starts the peers, then runs them through its `driver` fixture.

/// The value of an environment variable by which the pytest suite says where a peer is.
///
/// # Panics
/// If it is not set: a test whose peer is missing fails.
#[allow(clippy::panic)]
pub fn peer_setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run this through interop/run"))
}

/// The Snowflake stand-in that the pytest suite names. No file or other variable of the user's is read.
pub fn snowflake_settings() -> sastrugi_snowflake::ConfigBuilder {
    let keys = ["URL", "ACCOUNT", "USER", "PASSWORD", "DATABASE"];
    // fakesnow would run a second copy of a request as a new statement.
    let builder = sastrugi_snowflake::Config::builder().property("max_retries", "0");
    keys.into_iter().fold(builder, |builder, key| builder.property(key, peer_setting(&format!("SNOWFLAKE_{key}"))))
}
