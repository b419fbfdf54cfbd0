//! What can go wrong with a request, and whether asking again may help.

use std::error::Error;

use http::StatusCode;

use crate::wait::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("Incus says: {message}")]
    Refused { code: StatusCode, message: String },
    /// `sent` tells whether the server may have got the request, and `known` whether it has ever answered.
    #[error("cannot reach Incus at {address}: {cause}")]
    Unreachable { address: String, cause: String, sent: bool, known: bool },
    /// The configuration or the credentials.
    #[error("{0:#}")]
    Setup(anyhow::Error),
}

impl ApiError {
    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// Whether a write that ended so is known to have changed nothing.
    pub fn changed_nothing(&self) -> bool {
        match self {
            Self::Refused { code, .. } => code.is_client_error() || *code == StatusCode::SERVICE_UNAVAILABLE,
            Self::Unreachable { sent, .. } => !sent,
            Self::Setup(_) => true,
        }
    }

    /// Incus answers 500 to all that it has no code for, so that says nothing about a second try. A server
    /// that has never answered is more likely misconfigured than restarting.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused { code, .. } => matches!(code.as_u16(), 429 | 502..=504),
            Self::Unreachable { known, .. } => *known,
            Self::Setup(_) => false,
        }
    }
}

impl From<ApiError> for SourceError {
    fn from(error: ApiError) -> Self {
        if error.is_transient() { Self::Transient(error.into()) } else { Self::Fatal(error.into()) }
    }
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().map(ToString::to_string).unwrap_or_default()
}
