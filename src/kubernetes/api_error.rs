//! What can go wrong with a request, and whether a retry may help.

use anyhow::anyhow;
use http::StatusCode;
use kube::client::AuthError;
use serde_json::Value as Json;

use crate::lifecycle::{self, RequestError};
use crate::web::causes;

pub type ApiError = RequestError<Refusal>;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    code: StatusCode,
    message: String,
    /// The server's Status object, or null if something else answered.
    status: Json,
}

impl Refusal {
    /// Whether the object that a create would replace is itself the obstacle, by what it has used up or been given.
    pub fn is_about_allocation(&self) -> bool {
        const ALLOCATED: [&str; 4] = ["clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"];
        let is_allocated = |cause: &Json| {
            cause["field"].as_str().is_some_and(|field| field.split(['.', '[']).any(|key| ALLOCATED.contains(&key)))
        };
        // The server gives a quota's refusal no reason of its own.
        self.message.contains("exceeded quota")
            || self.status["details"]["causes"].as_array().is_some_and(|causes| causes.iter().all(is_allocated))
    }

    /// The server answers 500 to a field that the kind does not have, and a webhook may deny with any code.
    fn is_verdict(&self) -> bool {
        self.message.contains("failed to create typed patch") || self.message.contains("denied the request")
    }
}

impl lifecycle::Refusal for Refusal {
    fn is_transient(&self) -> bool {
        (self.code.is_server_error() || self.code == StatusCode::TOO_MANY_REQUESTS) && !self.is_verdict()
    }

    fn changed_nothing(&self) -> bool {
        self.code.is_client_error() || self.is_verdict() || self.message.contains("failed calling webhook")
    }

    /// After its own timeout the server may still store the object.
    fn is_final(&self) -> bool {
        self.changed_nothing()
    }
}

impl ApiError {
    pub fn from_status(code: StatusCode, status: Json) -> Self {
        let message = match status["message"].as_str() {
            _ if code == StatusCode::UNAUTHORIZED => {
                "the cluster does not accept the kubeconfig's credentials".to_owned()
            }
            Some(message) => message.to_owned(),
            None => format!("the cluster answered {code}"),
        };
        Self::Refused(Refusal { code, message, status })
    }

    pub fn is(&self, wanted: StatusCode) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == wanted)
    }

    /// The name of the object that the server says is missing. A 404 for a kind, or from a proxy, names none.
    pub fn missing_name(&self) -> Option<&str> {
        self.refusal().filter(|_| self.is(StatusCode::NOT_FOUND))?.status["details"]["name"].as_str()
    }

    pub fn is_field_conflict(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.status["details"]["causes"][0]["reason"] == "FieldManagerConflict")
    }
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
