//! What the state keeps of an answer.

use serde_json::Value as Json;

use crate::pulumi::{Value, survives_the_wire};

const MAX_TEXT_BYTES: usize = 64 << 10;

/// Cuts the long texts of an answer's `status`. Its `json` goes if the text that it was parsed from is cut.
pub fn storable(mut status: Json, source_of_json: &str) -> Json {
    if let Some(fields) = status.as_object_mut() {
        if fields.get(source_of_json).and_then(Json::as_str).is_some_and(|text| text.len() > MAX_TEXT_BYTES) {
            fields.remove("json");
        }
        for field in fields.values_mut() {
            if let Json::String(text) = field {
                text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            }
        }
        fields.retain(|_, field| survives_the_wire(&Value::from(field.clone())));
    }
    status
}
