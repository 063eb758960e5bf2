//! What is far larger than usual works, and what passes a limit is refused, both in bounded memory.
//!
//! Each test runs in a process of its own, whose memory the kernel caps.

mod bombs;
mod large;

use std::process::Command;

const CAPPED: &str = "SASTRUGI_TEST_IS_CAPPED";

/// Runs the current test again in a process that can allocate `mebibytes` in all, and there calls `test`.
fn within(mebibytes: usize, test: impl AsyncFnOnce()) {
    if std::env::var_os(CAPPED).is_some() {
        assert!(Vec::<u8>::new().try_reserve_exact(mebibytes << 20).is_err(), "the cap does not hold");
        return tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test());
    }
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -d "$0" && exec "$@""#, &(mebibytes << 10).to_string()])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(CAPPED, "1")
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{}\n{stdout}\n{stderr}", output.status);
}
