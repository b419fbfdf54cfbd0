//! `Until`, on a small provider of our own, on pulumi-kubernetes and on the Terraform bridge, and the rest of `docs/until.md`.

mod lifecycle;
mod mistakes;
mod providers;
mod real_providers;
mod recipes;
mod secrets;

use crate::harness::*;

const GET_THING: &str = "cloud:index/getThing:getThing";

fn until(name: &str, more: Json) -> Json {
    json!({"type": "ready:index:Until", "properties": with(json!({"function": GET_THING, "args": {"name": name}}), more)})
}

fn thing(value: Json) -> Json {
    json!({"type": "cloud:index:Thing", "properties": {"value": value}})
}

fn stack(resources: Json) -> Stack {
    Stack::new(resources).with_cloud()
}

impl Stack {
    /// The calls of `getThing` since this was last asked, each as `NAME in REGION`.
    fn take_calls(&self) -> Vec<String> {
        let calls = self.read("calls").lines().map(str::to_owned).collect();
        self.write("calls", "");
        calls
    }

    fn value_of(&self, thing: &str) -> Json {
        let is_it = |one: &Json| one["urn"].as_str().unwrap().ends_with(&format!("Thing::{thing}"));
        self.state().into_iter().find(is_it).map(|mut one| one["outputs"]["value"].take()).unwrap_or_default()
    }
}
