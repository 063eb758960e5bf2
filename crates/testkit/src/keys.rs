//! RSA keys for a Snowflake user, made afresh so that none is in the repository.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// A key pair, as DER.
#[derive(Debug, Clone)]
pub struct TestKey {
    /// The private half, in PKCS#8.
    pub private: Vec<u8>,
    /// The public half, as a SubjectPublicKeyInfo.
    pub public: Vec<u8>,
}

impl TestKey {
    /// A key that no one else has.
    pub fn generate() -> Self {
        let pair = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let public = pair.public_key().as_der().unwrap().as_ref().to_vec();
        Self { private: pair.as_der().unwrap().as_ref().to_vec(), public }
    }

    /// One key for the whole process, since making one takes a while.
    pub fn shared() -> &'static Self {
        static KEY: LazyLock<TestKey> = LazyLock::new(TestKey::generate);
        &KEY
    }

    /// The private half, as `openssl pkcs8 -topk8 -nocrypt` writes it.
    pub fn pem(&self) -> String {
        pem("PRIVATE KEY", &self.private)
    }
}

/// Any DER in PEM's armour.
pub fn pem(label: &str, der: &[u8]) -> String {
    let lines: Vec<String> = der.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

/// Writes the [shared](TestKey::shared) key into `folder`.
pub fn write_key_file(folder: &Path) -> PathBuf {
    let path = folder.join("rsa_key.p8");
    std::fs::write(&path, TestKey::shared().pem()).unwrap();
    path
}
