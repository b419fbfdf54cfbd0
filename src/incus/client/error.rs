//! What Incus's refusals mean.

use http::StatusCode;

use crate::lifecycle::{self, RequestError};

pub type ApiError = RequestError<Refusal>;

#[derive(Debug, thiserror::Error)]
#[error("Incus says: {message}")]
pub struct Refusal {
    pub code: StatusCode,
    pub message: String,
}

impl lifecycle::Refusal for Refusal {
    /// Incus answers 500 to all that it has no code for, so that says nothing about a second try.
    fn is_transient(&self) -> bool {
        matches!(self.code.as_u16(), 429 | 502..=504)
    }

    fn changed_nothing(&self) -> bool {
        self.code.is_client_error() || self.code == StatusCode::SERVICE_UNAVAILABLE
    }
}

impl ApiError {
    pub fn is(&self, wanted: StatusCode) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == wanted)
    }
}
