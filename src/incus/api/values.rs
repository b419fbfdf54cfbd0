//! What the API's objects are made of.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

pub type Config = BTreeMap<String, String>;
pub type Devices = BTreeMap<String, Config>;

/// The server writes an empty map or list as null.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(field: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(field)?.unwrap_or_default())
}

/// In any of the spellings that Incus takes.
pub fn is_true(value: &str) -> bool {
    ["true", "1", "yes", "on"].contains(&&*value.to_lowercase())
}

/// The pool and the name of the custom volume that a device attaches, if it does.
pub fn volume_of(device: &Config) -> Option<(&String, &String)> {
    device.get("pool").zip(device.get("source"))
}
