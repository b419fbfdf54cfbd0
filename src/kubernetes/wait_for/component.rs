//! The component that programs see.

use anyhow::{Result, bail};
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::inputs::{Outputs, Shared};
use super::plan::TOKEN;
use super::resolving::Resolved;
use crate::lifecycle::Waiting;
use crate::pulumi::schema::ResourceSchema;
use crate::pulumi::{Component, Conformed, Construction, Declaration, Path, Problem, Reason, Value};

pub struct WaitFor;

/// Waits for resources of pulumi-kubernetes, or for `CustomResource`s, each in the cluster of its own provider. Without
/// `readyConditions` it waits until they are `healthy`. It waits again whenever a target is written or made anew,
/// and whatever depends on it starts only when all targets are ready at the same moment.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it only declares the inputs, which go to the child with their secret marks")]
struct Inputs {
    /// The resources to wait for. A `helm.sh/v3:Release` stands for its whole release, whose objects must all be
    /// healthy and are not tested by `readyConditions`. For a `Chart` or a `ConfigFile`, give its `resources`.
    targets: Vec<Json>,
    #[serde(flatten)]
    shared: Shared,
}

impl WaitFor {
    pub const TOKEN: &str = "ready:kubernetes:WaitFor";

    pub fn schema() -> ResourceSchema {
        ResourceSchema {
            token: Self::TOKEN,
            inputs: inputs(),
            outputs: Declaration::of::<Outputs>(),
            is_component: true,
        }
    }
}

fn inputs() -> Declaration {
    Declaration::of::<Inputs>().and(Waiting::declaration())
}

impl Component for WaitFor {
    fn construct<'a>(&'a self, construction: &'a Construction) -> BoxFuture<'a, Result<Value, Reason>> {
        let work = async {
            let (own, resolved) = resolve(construction).await.map_err(|error| construction.reason(error))?;
            let child =
                construction.register(TOKEN, &construction.name, &resolved.added_to(&own), &resolved.urns()).await?;
            let (created, has_all) = resolved.only_created();
            let inputs = [child.earlier_inputs(&inputs()), own].map(|own| created.added_to(&own));
            let caught_up = construction.catch_up(&child, inputs.each_ref()).await?;
            let outputs = caught_up.filter(|_| has_all).unwrap_or(child.outputs);
            Ok(construction.pass_on(&outputs, &["objects", "status"]))
        };
        work.boxed()
    }
}

/// Gives the component's own inputs, with their defaults, and its targets.
async fn resolve(construction: &Construction) -> Result<(Value, Resolved)> {
    let covers_targets = |path: &&String| ["targets", "*"].contains(&path.split(['.', '[']).next().unwrap_or_default());
    if let Some(path) = construction.ignored_changes().iter().find(covers_targets) {
        bail!("ignoreChanges: with {path:?} it would go on waiting for objects that are gone, and for no new ones");
    }
    let Conformed { value: mut inputs, problems } = inputs().conform(&construction.inputs);
    if !problems.is_empty() {
        bail!(Problem::join(&problems, "\n"));
    }
    let skip = inputs.field("skip").map_or(&[][..], Value::items).iter().filter_map(Value::as_str);
    let resolved = Resolved::of(construction, skip.map(str::to_owned).collect()).await?;
    let (conditions, healthy) = (Path::of(&["readyConditions"]), json!([{"healthy": true}]));
    match inputs.get(&conditions) {
        None => inputs.set(&conditions, healthy.into()),
        Some(given) if resolved.are_all_releases() && inputs.is_known(&conditions) && given.to_json() != healthy => {
            bail!(
                "readyConditions: would never be tested, because the objects of a release are judged by healthy alone. To \
             test one of them, add a Wait for it; to judge a kind differently, set the provider's healthRules"
            )
        }
        Some(_) => {}
    }
    Ok((inputs, resolved))
}
