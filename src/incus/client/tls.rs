//! Whom we trust over HTTPS, and who we are there.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;

/// All are PEM. `client_identity` is a certificate and its key.
pub fn config(server_certificate: Option<&str>, client_identity: Option<&(String, String)>) -> Result<ClientConfig> {
    let crypto = CryptoProvider::get_default().context("TLS has not been set up")?;
    let algorithms = crypto.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(Arc::clone(crypto)).with_safe_default_protocol_versions()?;
    let builder = match server_certificate {
        Some(pem) => {
            let certificate =
                CertificateDer::from_pem_slice(pem.as_bytes()).context("the Incus server certificate is not PEM")?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Pin { certificate, algorithms }))
        }
        None => builder.with_platform_verifier()?,
    };
    let Some((certificate, key)) = client_identity else { return Ok(builder.with_no_client_auth()) };
    if key.contains("ENCRYPTED") || key.contains("OPENSSH") {
        bail!("the Incus client key has a password; give it without one in incusClientKey");
    }
    let chain = CertificateDer::pem_slice_iter(certificate.as_bytes()).collect::<Result<_, _>>();
    // The parser's own error may quote the key.
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| anyhow!("the Incus client key is not PEM"))?;
    let config = builder.with_client_auth_cert(chain.context("the Incus client certificate is not PEM")?, key);
    config.context("the Incus client certificate and key cannot be used")
}

/// Accepts one certificate and no other. Incus's own is self-signed and does not name the address we dial.
#[derive(Debug)]
struct Pin {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if *shown == self.certificate {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(rustls::Error::General("the server's certificate is not the one that is pinned for it".to_owned()))
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
