//! Accepts the certificates that Go's TLS library does.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// A client's certificate and key, in PEM.
pub type Identity = (Vec<u8>, Vec<u8>);

pub fn config(cluster: &kube::Config, identity: Option<Identity>) -> Result<ClientConfig> {
    let provider = Arc::clone(CryptoProvider::get_default().context("no TLS provider is installed")?);
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider)).with_safe_default_protocol_versions()?;
    let verifier = Verifier::new(cluster, &provider).context("cannot use the kubeconfig's certificate-authority")?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let chain = CertificateDer::pem_slice_iter(&certificate).collect::<Result<Vec<_>, _>>().ok();
    let chain = chain.filter(|chain| !chain.is_empty()).context("the kubeconfig's client certificate is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| anyhow!("the kubeconfig's client key is not PEM"))?;
    let key = provider.key_provider.load_private_key(key).context("cannot use the kubeconfig's client key")?;
    // The usual way parses the certificate, and refuses one of version 1, which MicroK8s issues.
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)))))
}

#[derive(Debug)]
struct Verifier {
    /// None with `insecure-skip-tls-verify`.
    usual: Option<Arc<dyn ServerCertVerifier>>,
    authorities: Vec<Vec<u8>>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn new(cluster: &kube::Config, provider: &Arc<CryptoProvider>) -> Result<Self> {
        let usual: Option<Arc<dyn ServerCertVerifier>> = match &cluster.root_cert {
            _ if cluster.accept_invalid_certs => None,
            Some(authorities) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(authorities.iter().map(|der| CertificateDer::from(&der[..])));
                Some(WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider)).build()?)
            }
            None => Some(Arc::new(rustls_platform_verifier::Verifier::new(Arc::clone(provider))?)),
        };
        Ok(Self { usual, authorities: cluster.root_cert.clone().unwrap_or_default(), provider: Arc::clone(provider) })
    }

    /// A certificate that nobody checks need not even parse.
    fn unless_insecure(
        &self,
        verdict: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.usual.is_some() { verdict } else { Ok(HandshakeSignatureValid::assertion()) }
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
        let Some(usual) = &self.usual else { return Ok(ServerCertVerified::assertion()) };
        let is_named_as_authority = || self.authorities.iter().any(|authority| authority[..] == own[..]);
        match usual.verify_server_cert(own, intermediates, name, ocsp, now) {
            // Its dates are checked before either of these is found. `Other` says that it is an authority's.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if is_named_as_authority() =>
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
