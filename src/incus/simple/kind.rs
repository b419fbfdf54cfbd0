//! What a kind has to say of itself.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::incus::client::Url;

/// Implemented by the struct that declares a kind's inputs.
pub trait Kind: JsonSchema + Send + Sync + 'static {
    const TOKEN: &'static str;
    const NOUN: &'static str;
    /// The inputs that make up its id after the project. The last is its own name.
    const ID_PARTS: &'static [&'static str];
    /// None if it is not auto-named.
    const LONGEST_NAME: Option<usize> = Some(63);
    /// The inputs that only a create can set.
    const FIXED: &'static [&'static str] = &[];
    const IN_PROJECT: bool = true;
    const HOLDS_DATA: bool = false;

    /// [`InProject`], or [`Global`].
    type Outputs: Serialize + JsonSchema + From<Option<String>> + Send;

    /// `place` holds the values of [`Self::ID_PARTS`].
    fn collection(place: &[String]) -> Url;
}

#[derive(Serialize, JsonSchema)]
pub struct InProject {
    /// The project that it is in.
    project: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Global {}

impl From<Option<String>> for InProject {
    fn from(project: Option<String>) -> Self {
        Self { project: project.unwrap_or_default() }
    }
}

impl From<Option<String>> for Global {
    fn from(_: Option<String>) -> Self {
        Self {}
    }
}

/// The inputs are used as they come, so `K` only lends its schema.
pub struct Declared<K>(PhantomData<K>);

impl<'de, K> Deserialize<'de> for Declared<K> {
    fn deserialize<D: serde::Deserializer<'de>>(inputs: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(inputs).map(|_| Self(PhantomData))
    }
}

impl<K: JsonSchema> JsonSchema for Declared<K> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        K::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        K::json_schema(generator)
    }
}
