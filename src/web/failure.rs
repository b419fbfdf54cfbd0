//! Puts the errors of connections, TLS and HTTP into words.

use std::error::Error;
use std::io::ErrorKind;

use rustls::{AlertDescription, CertificateError};

pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The layers of an HTTP client each say only that the one below has failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

pub fn io_kind(error: &(dyn Error + 'static)) -> Option<ErrorKind> {
    causes(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind)
}

fn tls_failure<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    causes(error).find_map(|cause| {
        // An I/O error does not give the error that it wraps as its source.
        let wrapped = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
        cause.downcast_ref().or_else(|| tls_failure(wrapped?))
    })
}

pub fn is_tls_failure(error: &(dyn Error + 'static)) -> bool {
    tls_failure(error).is_some()
}

/// Says in a few words why a connection or a request has got no answer.
pub fn why_unanswered(error: &(dyn Error + 'static)) -> String {
    if let Some(failure) = tls_failure(error) {
        return about_tls(failure);
    }
    let (cause, http) = (root_cause(error), causes(error).find_map(|cause| cause.downcast_ref::<hyper::Error>()));
    let words = match io_kind(error) {
        // The resolver's errors have no kind of their own.
        _ if cause.starts_with("failed to lookup address") => "the host's name does not resolve",
        _ if http.is_some_and(hyper::Error::is_parse_too_large) => "the headers of its answer are too large",
        _ if http.is_some_and(hyper::Error::is_parse) => "it answers, but not in valid HTTP",
        _ if http.is_some_and(hyper::Error::is_incomplete_message) => "the connection was closed without an answer",
        Some(ErrorKind::ConnectionRefused) => "the connection was refused",
        Some(ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => "the connection was reset",
        Some(ErrorKind::UnexpectedEof) => "the connection was closed without an answer",
        Some(ErrorKind::TimedOut) => "the connection timed out",
        Some(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => "there is no route to the host",
        _ => return cause,
    };
    words.to_owned()
}

fn about_tls(failure: &rustls::Error) -> String {
    match failure {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "its certificate is not signed by a trusted authority".to_owned()
        }
        rustls::Error::InvalidCertificate(fault) => {
            format!("its certificate is not valid: {}", about_certificate(fault))
        }
        rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            "it does not speak TLS on this port".to_owned()
        }
        rustls::Error::AlertReceived(alert) => format!("the TLS handshake failed: {}", about_alert(*alert)),
        rustls::Error::PeerIncompatible(why) => {
            format!("the TLS handshake failed, and it needs TLS 1.2 or 1.3: {}", in_words(&format!("{why:?}")))
        }
        other => format!("the TLS handshake failed: {other}"),
    }
}

fn about_certificate(fault: &CertificateError) -> String {
    match fault {
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "it is signed with an algorithm that is not supported here, such as SHA-1".to_owned()
        }
        CertificateError::BadSignature => {
            "its signature does not match the authority's key, or an RSA key has fewer than 2048 bits".to_owned()
        }
        CertificateError::Other(other) => match other.to_string().as_str() {
            "CaUsedAsEndEntity" => "it signs itself, and is not among the trusted authorities".to_owned(),
            "UnsupportedCertVersion" => "it is of X.509 version 1, which cannot name a host".to_owned(),
            other => in_words(other),
        },
        fault => in_words(&fault.to_string()),
    }
}

fn about_alert(alert: AlertDescription) -> String {
    let words = match alert {
        AlertDescription::CertificateRequired => "the server requires a client certificate",
        AlertDescription::BadCertificate | AlertDescription::CertificateUnknown | AlertDescription::UnknownCA => {
            "the server does not accept the client certificate, or misses one"
        }
        AlertDescription::CertificateExpired => "the server says that the client certificate has expired",
        AlertDescription::HandshakeFailure | AlertDescription::InsufficientSecurity => {
            "the server has no certificate or cipher that suits, or requires a client certificate"
        }
        AlertDescription::ProtocolVersion => "the server speaks neither TLS 1.2 nor 1.3",
        AlertDescription::UnrecognisedName => "the server has no certificate for this name",
        other => return format!("the server reports: {}", in_words(&format!("{other:?}"))),
    };
    words.to_owned()
}

/// The libraries give some errors only as a name, such as `BadEncoding`.
fn in_words(error: &str) -> String {
    if !error.chars().all(|letter| letter.is_ascii_alphanumeric()) {
        return error.to_owned();
    }
    let spaced = error.chars().flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain([letter]));
    String::from_iter(spaced).trim_start().to_lowercase()
}
