//! What an `Until` takes and gives. Its child stores the same, so every later release must read them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::lifecycle::{Check, Checkable, Operation};
use crate::pulumi::{Input, Path, Value};
use crate::waiter::{Cadence, Repetition};

/// Calls a function of any provider, with that provider's own login, until it succeeds and the `readyConditions` hold on
/// its result. An error means "not yet". It makes nothing, and a preview does not call the function.
#[derive(Deserialize, JsonSchema)]
pub struct Inputs {
    /// The function's whole token, such as `aws:lb/getLoadBalancer:getLoadBalancer`. It is called again and again, so it
    /// should change nothing.
    pub function: Input<String>,
    /// The function's arguments, named in camel case in every language.
    pub args: Input<Option<BTreeMap<String, Json>>>,
    /// The provider to call, or a resource whose provider to call. The wait is made again when its id changes. The
    /// default is the package's provider in the option `providers`, and else its default provider.
    #[expect(dead_code, reason = "the component reads it as a resource, and the child only stores its id")]
    via: Input<Option<Json>>,
    /// The top-level keys of the result that are not secret.
    reveal: Input<Option<Vec<String>>>,
    #[serde(flatten)]
    pub cadence: Cadence,
    #[serde(flatten)]
    pub repetition: Repetition,
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        self.cadence.check(check);
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outputs {
    /// The result that passed. It is secret, because many providers do not mark their secrets, but for the keys in
    /// `reveal`.
    // Without `x-public`, each of its strings would count as a secret in the next wait, and hide its copies in `revealed`.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    result: BTreeMap<String, Json>,
    /// Only the keys in `reveal`. Use this for values that are to stay in clear, because the SDKs take all of `result`
    /// for secret if a part of it is.
    #[schemars(extend("x-observed" = true))]
    revealed: BTreeMap<String, Json>,
}

impl Outputs {
    pub const KEYS: [&str; 2] = ["result", "revealed"];

    pub fn of(mut result: Value, inputs: &Inputs, operation: &Operation) -> Self {
        operation.redactor().conceal_copies(&mut result);
        let mut revealed = BTreeMap::new();
        for key in inputs.reveal.items() {
            match result.field(key) {
                Some(_) if result.holds_secret(&Path::of(&[key])) => operation.warn(format!(
                    "reveal: {key} stays secret, because its provider marks it so or it repeats a secret"
                )),
                Some(value) => drop(revealed.insert(key.clone(), value.to_json())),
                None => operation.warn(format!("reveal: the result has no key \"{key}\"")),
            }
        }
        Self { result: result.entries().map(|(key, value)| (key.clone(), value.to_json())).collect(), revealed }
    }

    pub fn conceal(outputs: &mut Value) {
        let (result, revealed) = (Path::of(&["result"]), outputs.field("revealed").cloned().unwrap_or_default());
        if revealed.entries().next().is_none() {
            return outputs.conceal(&result);
        }
        let keys = outputs.get(&result).into_iter().flat_map(Value::entries).map(|(key, _)| key);
        let secret = Vec::from_iter(keys.filter(|key| revealed.field(key).is_none()).map(|key| result.key(key)));
        secret.iter().for_each(|path| outputs.conceal(path));
    }
}
