//! What can go wrong with a request, and whether a retry may help.

use anyhow::anyhow;
use http::StatusCode;
use kube::client::AuthError;
use serde_json::Value as Json;

use crate::remote::{self, RequestError};
use crate::web::causes;

pub type ApiError = RequestError<Refusal>;

/// The server gives these no code of their own: a field that the kind does not have, a webhook's denial, and an object
/// that is too large for etcd.
const ABOUT_THE_INPUT: [&str; 4] = [
    "failed to create typed patch",
    "denied the request",
    "request is too large",
    "trying to send message larger than max",
];

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    code: StatusCode,
    message: String,
    /// The server's Status object, or null if something else answered.
    status: Json,
    is_about_input: bool,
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

    /// Whether it is a 500 without a reason, which is how the server reports any error that it has no code for.
    pub fn is_unexplained(&self) -> bool {
        self.code == StatusCode::INTERNAL_SERVER_ERROR
            && self.status["kind"] == "Status"
            && self.status["reason"].is_null()
            && !self.is_about_input
    }

    pub fn about_the_input(self) -> Self {
        Self { is_about_input: true, ..self }
    }

    /// The fields that the server has found invalid, as it spells them.
    pub fn invalid_fields(&self) -> impl Iterator<Item = &str> {
        self.status["details"]["causes"].as_array().into_iter().flatten().filter_map(|cause| cause["field"].as_str())
    }
}

impl remote::Refusal for Refusal {
    fn is_transient(&self) -> bool {
        (self.code.is_server_error() || self.code == StatusCode::TOO_MANY_REQUESTS) && !self.is_about_input
    }

    fn changed_nothing(&self) -> bool {
        self.code.is_client_error() || self.is_about_input || self.message.contains("failed calling webhook")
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
        let is_about_input = ABOUT_THE_INPUT.iter().any(|words| message.contains(words));
        let message = match status["details"]["causes"].as_array().filter(|causes| causes.len() > 1) {
            // Each cause gets its own line, so that a long one cannot push the others out.
            Some(causes) if status["reason"] == "Invalid" => {
                let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
                let lines =
                    causes.iter().map(|cause| format!("\n  {}: {}", text(&cause["field"]), text(&cause["message"])));
                format!("{} is invalid:{}", text(&status["details"]["kind"]), lines.collect::<String>())
            }
            _ => message,
        };
        Self::Refused(Refusal { code, message, status, is_about_input })
    }

    pub fn is(&self, wanted: StatusCode) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == wanted)
    }

    /// The name of the object that the server says is missing. A 404 for a kind, or from a proxy, names none.
    pub fn missing_name(&self) -> Option<&str> {
        self.subject().filter(|_| self.is(StatusCode::NOT_FOUND))
    }

    /// The name of the object that a refusal is about.
    pub fn subject(&self) -> Option<&str> {
        self.refusal()?.status["details"]["name"].as_str()
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.missing_name().and(self.refusal()).is_some_and(|refusal| refusal.status["details"]["kind"] == "namespaces")
    }

    /// Whether this user's role, or the kind itself, does not allow the verb.
    pub fn is_not_allowed(&self) -> bool {
        self.is(StatusCode::FORBIDDEN) || self.is(StatusCode::METHOD_NOT_ALLOWED)
    }

    /// Whether a webhook or a policy has refused the request.
    pub fn is_denial(&self) -> bool {
        let message = self.refusal().and_then(|refusal| refusal.status["message"].as_str()).unwrap_or_default();
        ["denied the request", "denied request"].iter().any(|words| message.contains(words))
    }

    pub fn is_name_taken(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.status["reason"] == "AlreadyExists")
    }

    pub fn is_field_conflict(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.status["details"]["causes"][0]["reason"] == "FieldManagerConflict")
    }
}

/// For a token that the library renews by itself, from a file or by OIDC.
pub fn credentials_error(error: &kube::Error) -> Option<ApiError> {
    let cause = causes(error).find_map(|cause| cause.downcast_ref::<AuthError>())?;
    Some(ApiError::Setup(match cause {
        // The library's message would hold the command's output, and so credentials.
        AuthError::AuthExecRun { out, .. } => anyhow!("the kubeconfig's auth provider failed ({})", out.status),
        other => anyhow!("cannot get the kubeconfig's credentials: {other}"),
    }))
}
