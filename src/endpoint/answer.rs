//! What one attempt has found.

use serde_json::{Value as Json, json};

use crate::web::host::Gone;
use crate::web::why_unanswered;

#[derive(Default)]
pub struct Answer {
    /// What conditions see. None if nothing answered, and then no condition is tested.
    pub status: Option<Json>,
    /// Why the endpoint is not up, if it is not.
    pub obstacle: Option<String>,
    /// Something has said that the endpoint is not there. Silence says nothing.
    pub is_gone: bool,
    /// Why `status` has only the start of the body, if so.
    pub why_partial: Option<&'static str>,
    /// The attempt ran out of time, so the next one gets more.
    pub was_cut_short: bool,
}

impl Answer {
    pub fn up(status: Json) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    pub fn up_without_data() -> Self {
        Self::up(json!({}))
    }

    pub fn down(why: impl Into<String>) -> Self {
        Self { obstacle: Some(why.into()), ..Self::default() }
    }

    pub fn gone(why: impl Into<String>) -> Self {
        Self { is_gone: true, ..Self::down(why) }
    }

    pub fn late(why: impl Into<String>) -> Self {
        Self { was_cut_short: true, ..Self::down(why) }
    }

    pub fn failed(error: &anyhow::Error) -> Self {
        Self { is_gone: error.is::<Gone>(), ..Self::down(why_unanswered(&**error)) }
    }
}
