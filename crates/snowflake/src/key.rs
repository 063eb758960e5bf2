//! RSA key files, and the JWTs that they sign.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use pkcs8::der::asn1::{AnyRef, ObjectIdentifier};
use pkcs8::der::{Decode, Reader, SliceReader};
use pkcs8::{EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef};
use sastrugi_spec::{Error, Result};
use secrecy::zeroize::Zeroizing;
use serde_json::json;

use crate::{Account, text_file};

const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
/// Snowflake counts no more than an hour. A token is signed for one request, so this need only cover a skewed clock.
const JWT_LIFE_SECONDS: u64 = 600;
const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out rsa_key.p8`";

/// The private half of a user's RSA key pair. `Debug` shows only its fingerprint.
///
/// It is read from PKCS#8, plain or encrypted with AES or triple DES, or from PKCS#1; each as PEM, DER or bare base64.
///
/// ```
/// use sastrugi_snowflake::PrivateKey;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = sastrugi_testkit::keys::write_key_file(folder.path());
/// let key = PrivateKey::from_file(&path, None)?;
/// assert!(key.fingerprint().starts_with("SHA256:"));
/// let jwt = key.sign_jwt(&"myorg-myaccount".parse()?, "etl")?;
/// assert_eq!(jwt.split('.').count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct PrivateKey {
    pair: Arc<RsaKeyPair>,
    fingerprint: Arc<str>,
}

impl PrivateKey {
    /// Reads a key file, and blocks while it does. A passphrase is ignored if the key is not encrypted.
    ///
    /// # Errors
    /// As [`from_bytes`](Self::from_bytes), with the file's name.
    pub fn from_file(path: impl AsRef<Path>, passphrase: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = Zeroizing::new(text_file::read(path).map_err(|error| error.context("cannot use the private key"))?);
        Self::from_bytes(&*bytes, passphrase).map_err(|error| error.with_file(path.display()))
    }

    /// Reads a key from the contents of its file.
    ///
    /// # Errors
    /// If it is no private RSA key of 2,048 to 8,192 bits, or its passphrase is missing or wrong.
    pub fn from_bytes(contents: impl AsRef<[u8]>, passphrase: Option<&str>) -> Result<Self> {
        let load = || {
            let pair = parse(&der_in(contents.as_ref())?, passphrase)?;
            let public = pair.public_key().as_der().map_err(|_| Error::invalid("it has no public half"))?;
            let fingerprint = format!("SHA256:{}", STANDARD.encode(digest(&SHA256, public.as_ref())));
            Ok(Self { pair: Arc::new(pair), fingerprint: fingerprint.into() })
        };
        load().map_err(|error: Error| error.context("cannot use the private key"))
    }

    /// The fingerprint of the public key, as `DESC USER` shows it in `RSA_PUBLIC_KEY_FP`.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Signs a token that proves to be `user`, which is a `LOGIN_NAME`. Use it at once: a login takes it for a minute.
    ///
    /// # Errors
    /// If the signature cannot be made.
    pub fn sign_jwt(&self, account: &Account, user: &str) -> Result<String> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let subject = format!("{}.{}", account.name(), user.to_uppercase());
        let issuer = format!("{subject}.{}", self.fingerprint);
        let claims = json!({ "iss": issuer, "sub": subject, "iat": now, "exp": now + JWT_LIFE_SECONDS });
        let [header, claims] = [json!({ "alg": "RS256", "typ": "JWT" }), claims].map(|part| part.to_string());
        let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(header), URL_SAFE_NO_PAD.encode(claims));
        let mut signature = vec![0; self.pair.public_modulus_len()];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| Error::invalid("cannot sign with the private key"))?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// Takes the armour off by hand, since strict PEM refuses what environment variables and editors make of a key.
fn der_in(contents: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
    let Some(text) = text_file::decode(contents).map(Zeroizing::new) else {
        return Ok(Zeroizing::new(contents.to_vec()));
    };
    let text = Zeroizing::new(text.replace("\\r", "").replace("\\n", "\n"));
    let blocks: Vec<_> = text.split("-----BEGIN").skip(1).filter_map(|block| block.split_once("-----")).collect();
    let body = match (blocks.iter().find(|(label, _)| label.contains("PRIVATE")), blocks.first()) {
        (Some((label, _)), _) if label.contains("OPENSSH") => {
            return Err(Error::invalid("it is in OpenSSH's format; convert it with `ssh-keygen -p -m PKCS8 -f FILE`"));
        }
        (Some((_, body)), _) if body.contains("DEK-Info") => {
            return Err(Error::invalid(format_args!("it has OpenSSL's legacy encryption; {CONVERT}")));
        }
        (Some((_, body)), _) => {
            body.split_once("-----END").ok_or_else(|| Error::invalid("it is cut short: there is no END line"))?.0
        }
        (None, Some(_)) => return Err(Error::invalid("it is a public key or a certificate; give the private key")),
        (None, None) => text.as_str(),
    };
    let digits = Zeroizing::new(body.replace(|c: char| c.is_whitespace() || c == '=', ""));
    match STANDARD_NO_PAD.decode(&*digits) {
        Ok(der) if der.is_empty() => Err(Error::invalid("it is empty")),
        Ok(der) => Ok(Zeroizing::new(der)),
        Err(_) => Err(Error::invalid("it is not PEM, DER or base64")),
    }
}

fn parse(der: &[u8], passphrase: Option<&str>) -> Result<RsaKeyPair> {
    if let Ok(encrypted) = EncryptedPrivateKeyInfoRef::from_der(der) {
        let passphrase = passphrase.ok_or_else(|| {
            Error::invalid("it is encrypted; give the setting private_key_passphrase, or PRIVATE_KEY_PASSPHRASE")
        })?;
        return match encrypted.decrypt(passphrase) {
            Ok(plain) => parse(plain.as_bytes(), None),
            Err(_) if encrypted.encryption_algorithm.pbes2().is_none() => Err(unknown_encryption()),
            Err(_) => Err(Error::invalid("the passphrase is wrong")),
        };
    }
    let pair = match PrivateKeyInfoRef::from_der(der) {
        Ok(plain) if plain.algorithm.oid != RSA => return Err(Error::invalid("it is not an RSA key")),
        Ok(_) => RsaKeyPair::from_pkcs8(der),
        Err(_) if starts_with_algorithm(der) => return Err(unknown_encryption()),
        Err(_) => RsaKeyPair::from_der(der),
    };
    pair.map_err(|rejected| match rejected.description_() {
        "TooSmall" | "TooLarge" => Error::invalid("it must have from 2,048 to 8,192 bits"),
        _ => Error::invalid("it is damaged, or not a private RSA key"),
    })
}

/// Whether it has the shape of an encrypted key: an algorithm and then bytes, where a plain key starts with a number.
fn starts_with_algorithm(der: &[u8]) -> bool {
    use pkcs8::der::{Tag, Tagged};
    let tags = || -> pkcs8::der::Result<_> {
        let mut fields = SliceReader::new(AnyRef::from_der(der)?.value())?;
        Ok((fields.decode::<AnyRef<'_>>()?.tag(), fields.decode::<AnyRef<'_>>()?.tag()))
    };
    tags() == Ok((Tag::Sequence, Tag::OctetString))
}

fn unknown_encryption() -> Error {
    Error::invalid(format_args!("its encryption, such as PBE-SHA1-3DES, is too old or not known; {CONVERT}"))
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrivateKey").field(&self.fingerprint).finish()
    }
}
