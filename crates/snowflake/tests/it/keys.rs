use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use pkcs8::PrivateKeyInfoRef;
use pkcs8::der::Decode;
use pkcs8::pkcs5::pbes2::{EncryptionScheme, Parameters, Pbkdf2Params};
use sastrugi_snowflake::PrivateKey;
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::keys::{TestKey, pem};
use sastrugi_testkit::saved::as_people_save;
use serde_json::Value as Json;

fn fingerprint() -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &TestKey::shared().public);
    format!("SHA256:{}", STANDARD.encode(digest))
}

fn encrypted(encryption: EncryptionScheme, passphrase: &str) -> String {
    let kdf = Pbkdf2Params::hmac_sha256(2048, b"somesalt").unwrap().into();
    let plain = PrivateKeyInfoRef::from_der(&TestKey::shared().private).unwrap();
    let sealed = plain.encrypt_with_params(Parameters { kdf, encryption }, passphrase).unwrap();
    pem("ENCRYPTED PRIVATE KEY", sealed.as_bytes())
}

#[test]
fn a_key_is_read_however_it_was_saved_or_pasted() {
    let (der, text) = (&TestKey::shared().private, TestKey::shared().pem());
    let pkcs1 = PrivateKeyInfoRef::from_der(der).unwrap().private_key;
    let texts = [
        text.replace('\n', " "),
        text.replace('\n', "\\n"),
        format!("Bag Attributes\n{}{text}", pem("CERTIFICATE", b"not a key")),
        pem("RSA PRIVATE KEY", pkcs1.as_bytes()),
        STANDARD.encode(der),
    ];
    let all = texts.map(String::into_bytes).into_iter().chain([der.clone()]).chain(as_people_save(&text));
    for (number, bytes) in all.enumerate() {
        let key = PrivateKey::from_bytes(bytes, Some("not needed")).unwrap_or_else(|error| panic!("{number}: {error}"));
        assert_eq!(key.fingerprint(), fingerprint(), "{number}");
    }
}

#[test]
fn an_encrypted_key_needs_its_own_passphrase() {
    for scheme in [EncryptionScheme::Aes256Cbc { iv: [7; 16] }, EncryptionScheme::DesEde3Cbc { iv: [7; 8] }] {
        let text = encrypted(scheme, " pass phräse ");
        assert_eq!(PrivateKey::from_bytes(&text, Some(" pass phräse ")).unwrap().fingerprint(), fingerprint());
        assert_error(PrivateKey::from_bytes(&text, Some("guess")), ErrorKind::InvalidInput, "passphrase is wrong");
        assert_error(PrivateKey::from_bytes(&text, None), ErrorKind::InvalidInput, "PRIVATE_KEY_PASSPHRASE");
    }
}

#[test]
fn what_is_no_usable_key_is_named_for_what_it_is() {
    let (key, text) = (TestKey::shared(), TestKey::shared().pem());
    let elliptic = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
    let cases = [
        (pem("PUBLIC KEY", &key.public), "public key"),
        (pem("PRIVATE KEY", elliptic.to_pkcs8v1().unwrap().as_ref()), "not an RSA key"),
        (pem("OPENSSH PRIVATE KEY", b"x"), "ssh-keygen"),
        (pem("PRIVATE KEY", &key.private[..600]), "damaged"),
        (text[..600].to_owned(), "cut short"),
        ("\n".to_owned(), "empty"),
        ("my key!".to_owned(), "not PEM"),
    ];
    for (text, cause) in cases {
        assert_error(PrivateKey::from_bytes(text, None), ErrorKind::InvalidInput, cause);
    }
    assert_error(PrivateKey::from_file("no/rsa_key.p8", None), ErrorKind::NotFound, "no/rsa_key.p8");
}

#[test]
fn a_jwt_names_the_account_without_its_region_and_the_user_in_capitals() {
    let key = PrivateKey::from_bytes(&TestKey::shared().private, None).unwrap();
    let jwt = key.sign_jwt(&"xy12345.eu-central-1".parse().unwrap(), "e\"t.l@example.org").unwrap();
    let claims: Json =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1).unwrap()).unwrap()).unwrap();
    assert_eq!(claims["sub"], "XY12345.E\"T.L@EXAMPLE.ORG");
    assert_eq!(claims["iss"], format!("XY12345.E\"T.L@EXAMPLE.ORG.{}", fingerprint()));
    assert!((60..=3600).contains(&(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap())));
    assert_eq!(claims.as_object().unwrap().len(), 4);
}
