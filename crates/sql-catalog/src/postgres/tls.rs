//! TLS for PostgreSQL, with the meanings that libpq gives to `sslmode`.

use std::fmt::Display;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::read_settings_file;

/// What of the server's certificate is checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Check {
    #[default]
    Nothing,
    Authority,
    AuthorityAndHost,
}

/// The settings, with the paths of PEM files.
#[derive(Default)]
pub(super) struct Tls {
    pub(super) check: Check,
    /// `None` stands for the system's authorities.
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Tls {
    /// Reads files, so it blocks.
    pub(super) fn client_config(self) -> Result<ClientConfig> {
        // Named, since rustls panics when it has to choose among several providers in the user's build.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = Verifier { chain: self.chain(&provider)?, check: self.check, provider: Arc::clone(&provider) };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(path)) => {
                let no_key = |_| unusable("no unencrypted key can be read from it").with_file(path);
                let key = PrivateKeyDer::from_pem_slice(pem(path)?.as_bytes()).map_err(no_key)?;
                builder.with_client_auth_cert(certificates(certificate)?, key).map_err(unusable)?
            }
            _ => return Err(Error::invalid("sslcert and sslkey must be given together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn chain(&self, provider: &Arc<CryptoProvider>) -> Result<Option<Arc<dyn ServerCertVerifier>>> {
        let provider = Arc::clone(provider);
        Ok(match &self.roots {
            _ if self.check == Check::Nothing => None,
            None => Some(Arc::new(rustls_platform_verifier::Verifier::new(provider).map_err(unusable)?)),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(path)?);
                let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
                Some(verifier.map_err(|error| unusable(error).with_file(path))?)
            }
        })
    }
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<_, _> = CertificateDer::pem_slice_iter(pem(path)?.as_bytes()).collect();
    found.map_err(|error| unusable(error).with_file(path))
}

fn pem(path: &str) -> Result<String> {
    read_settings_file(path).map_err(|error| unusable(error).with_file(path))
}

fn unusable(cause: impl Display) -> Error {
    Error::invalid(format_args!("cannot set up TLS for PostgreSQL: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    chain: Option<Arc<dyn ServerCertVerifier>>,
    check: Check,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        // rustls looks at the name only after the chain has passed.
        match chain.verify_server_cert(certificate, intermediates, host, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.check == Check::Authority => Ok(ServerCertVerified::assertion()),
            other => other,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
