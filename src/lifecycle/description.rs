//! What a resource type says about itself.

use schemars::JsonSchema;

use crate::condition::Vocabulary;
use crate::pulumi::{Declaration, NameRules};

pub struct Description {
    pub token: &'static str,
    /// Its own inputs. Their doc comments, defaults and flags are the schema's.
    pub inputs: Declaration,
    /// What is added to the inputs, or stands in their place, among the outputs.
    pub outputs: Declaration,
    /// The server's rules for the input that is flagged `x-name`, if there is one.
    pub naming: Option<NameRules>,
    /// Set if the resource takes `readyConditions` and the other wait inputs.
    pub readiness: Option<Readiness>,
    /// Whether a plain `pulumi up` is to refresh it first, unless the provider's `detectDrift` is false.
    pub detects_drift: bool,
}

impl Description {
    /// For a resource that makes nothing and only waits.
    pub fn of_wait<Inputs: JsonSchema, Outputs: JsonSchema>(token: &'static str, vocabulary: Vocabulary) -> Self {
        Self {
            token,
            inputs: Declaration::of::<Inputs>(),
            outputs: Declaration::of::<Outputs>(),
            naming: None,
            readiness: Some(Readiness { vocabulary, rechecks: false }),
            detects_drift: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Readiness {
    pub vocabulary: Vocabulary,
    /// The default of `recheck`.
    pub rechecks: bool,
}

/// Something that takes its contents with it when it is deleted, or that cannot be deleted before them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    /// Such as `namespace`.
    pub noun: &'static str,
    /// Unique on its server, so in Incus it starts with the project.
    pub name: String,
}

impl Container {
    pub fn named(noun: &'static str, name: Option<impl ToString>) -> Option<Self> {
        name.map(|name| Self { noun, name: name.to_string() })
    }
}

#[derive(Default)]
pub struct Nesting {
    /// What the object is to the objects inside it.
    pub is: Option<Container>,
    /// Whether the server deletes those with it, instead of refusing.
    pub deletes_contents: bool,
    pub inside: Vec<Container>,
    /// Whether deleting it loses data, so that it goes only when the program removes or replaces it.
    pub holds_data: bool,
}
