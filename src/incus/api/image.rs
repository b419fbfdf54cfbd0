//! An image, and its names.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::instance::InstanceType;
use super::values::or_default;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Image {
    /// An alias can be decoded as an image too, and there this field is named `target`.
    #[serde(alias = "target")]
    pub fingerprint: String,
    pub r#type: String,
    pub public: bool,
    pub auto_update: bool,
    /// The server has downloaded it for an instance, and prunes it once it has gone unused.
    pub cached: bool,
    /// When this server got it.
    pub uploaded_at: String,
    #[serde(deserialize_with = "or_default")]
    pub aliases: Vec<Alias>,
}

impl Image {
    pub fn require_type(&self, wanted: InstanceType) -> Result<()> {
        ensure!(json!(wanted) == self.r#type, "type: the image is of type {}", self.r#type);
        Ok(())
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alias {
    pub name: String,
    pub description: String,
    /// The image's fingerprint. It is empty in the list of aliases that an image itself holds.
    pub target: String,
}
