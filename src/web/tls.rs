//! Accepts the certificates that Go's TLS library does.

use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::curves;
use super::host::Stream;

pub type Certificates = Vec<CertificateDer<'static>>;

/// Whose certificates a client accepts.
#[derive(Debug)]
pub enum Trust {
    System,
    Only(Certificates),
    Anyone,
}

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but it is what the Kubernetes client is built on"
    )]
    static PROVIDER: LazyLock<Arc<CryptoProvider>> =
        LazyLock::new(|| Arc::new(curves::added_to(rustls::crypto::ring::default_provider())));
    Arc::clone(&PROVIDER)
}

/// Gives nothing unless there is at least one.
pub fn certificates(pem: &[u8]) -> Option<Certificates> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty())
}

pub fn signing_key(pem: &[u8]) -> Result<Arc<dyn SigningKey>> {
    let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| anyhow!("it is not an unencrypted private key in PEM"))?;
    let key = provider().key_provider.load_private_key(key.clone_key()).ok().or_else(|| curves::signing_key(&key));
    key.context("it is not an RSA key of at least 2048 bits, nor a P-256, P-384, P-521 or Ed25519 key")
}

/// It fails only if none of the trusted certificates can be used.
pub fn config(trust: Trust, identity: Option<CertifiedKey>) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let verifier = Verifier { trust, usual: OnceLock::new(), provider: provider() };
    if matches!(verifier.trust, Trust::Only(_)) {
        verifier.usual()?;
    }
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        // The usual way parses the certificate, and refuses one of version 1, which MicroK8s issues.
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}

pub async fn connect<S: Stream>(config: ClientConfig, host: &str, stream: S) -> Result<TlsStream<S>> {
    Ok(TlsConnector::from(Arc::new(config)).connect(host.to_owned().try_into()?, stream).await?)
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    /// Made on first use, so that a connection without TLS needs none of the system's certificates.
    usual: OnceLock<Result<Arc<dyn ServerCertVerifier>, Error>>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn usual(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let make = || -> Result<Arc<dyn ServerCertVerifier>, Error> {
            let Trust::Only(authorities) = &self.trust else {
                return Ok(Arc::new(rustls_platform_verifier::Verifier::new(Arc::clone(&self.provider))?));
            };
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().cloned());
            let built = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&self.provider)).build();
            Ok(built.map_err(|error| Error::General(error.to_string()))?)
        };
        self.usual.get_or_init(make).clone()
    }

    /// A certificate that nobody checks need not even parse.
    fn unless_insecure(
        &self,
        verdict: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if matches!(self.trust, Trust::Anyone) { Ok(HandshakeSignatureValid::assertion()) } else { verdict }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_named_as_authority = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Only(authorities) => authorities.iter().any(|authority| authority[..] == own[..]),
            Trust::System => false,
        };
        match self.usual()?.verify_server_cert(own, intermediates, name, ocsp, now) {
            // Its dates are checked before either of these is found. `Other` says that it is an authority's.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if is_named_as_authority =>
            {
                verify_server_name(&ParsedCertificate::try_from(own)?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.unless_insecure(rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.unless_insecure(rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
