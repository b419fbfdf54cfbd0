//! What can go wrong with a request, and whether asking again may help.

use std::error::Error;

use anyhow::anyhow;
use http::StatusCode;
use kube::client::AuthError;
use serde_json::Value as Json;

use crate::wait::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// `status` is the server's Status object, or null if something else answered.
    #[error("{message}")]
    Refused { code: StatusCode, message: String, status: Json },
    /// `sent` tells whether the server may have got the request, and `known` whether it has ever answered.
    #[error("cannot reach the cluster at {address}: {cause}")]
    Unreachable { address: String, cause: String, sent: bool, known: bool },
    /// The kubeconfig or the credentials.
    #[error("{0:#}")]
    Setup(anyhow::Error),
}

impl ApiError {
    pub fn refusal(code: StatusCode, body: &[u8]) -> Self {
        Self::from_status(code, serde_json::from_slice(body).unwrap_or_default())
    }

    pub fn from_status(code: StatusCode, status: Json) -> Self {
        let message = match status["message"].as_str() {
            _ if code == StatusCode::UNAUTHORIZED => {
                "the cluster does not accept the kubeconfig's credentials".to_owned()
            }
            Some(message) => message.to_owned(),
            None => format!("the cluster answered {code}"),
        };
        Self::Refused { code, message, status }
    }

    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    /// The name of the object that the server says is missing. A 404 for a kind, or from a proxy, names none.
    pub fn missing_name(&self) -> Option<&str> {
        match self {
            Self::Refused { code: StatusCode::NOT_FOUND, status, .. } => status["details"]["name"].as_str(),
            _ => None,
        }
    }

    pub fn is_field_conflict(&self) -> bool {
        matches!(self, Self::Refused { status, .. } if status["details"]["causes"][0]["reason"] == "FieldManagerConflict")
    }

    fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(words))
    }

    /// The server answers 500 to a field that the kind does not have, and a webhook may deny with any code.
    fn is_verdict(&self) -> bool {
        self.says("failed to create typed patch") || self.says("denied the request")
    }

    /// Whether a write that ended so is known to have changed nothing.
    pub fn changed_nothing(&self) -> bool {
        match self {
            Self::Refused { code, .. } => {
                code.is_client_error() || self.is_verdict() || self.says("failed calling webhook")
            }
            Self::Unreachable { sent, .. } => !sent,
            Self::Setup(_) => true,
        }
    }

    /// A cluster that has never answered is more likely misconfigured than restarting.
    fn is_transient(&self) -> bool {
        match self {
            Self::Refused { code, .. } => {
                (code.is_server_error() || *code == StatusCode::TOO_MANY_REQUESTS) && !self.is_verdict()
            }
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

pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The library's own message for a failed plugin holds its environment and its output, and so credentials.
pub fn credentials_error(error: &kube::Error) -> Option<ApiError> {
    let explained = match causes(error).find_map(|cause| cause.downcast_ref::<AuthError>())? {
        AuthError::AuthExecRun { out, .. } => {
            anyhow!(
                "the kubeconfig's exec plugin failed ({}): {}",
                out.status,
                String::from_utf8_lossy(&out.stderr).trim()
            )
        }
        AuthError::AuthExecParse(_) => anyhow!("the kubeconfig's exec plugin did not print an ExecCredential"),
        other => anyhow!("cannot get the kubeconfig's credentials: {other}"),
    };
    Some(ApiError::Setup(explained))
}
