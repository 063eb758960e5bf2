//! Assertions that many tests make.

use std::fmt::Debug;

use sastrugi_spec::{ErrorKind, Result};

/// Asserts that `result` is an error of this kind whose message contains `says`.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, says: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(says), "expected {kind:?} with {says:?}: {error:?}");
}
