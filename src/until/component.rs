//! The component that programs see.

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use super::child::{TOKEN, lend};
use super::inputs::{Inputs, Outputs};
use super::provider::{choose, urn_in_via};
use super::token::Token;
use crate::lifecycle::Waiting;
use crate::pulumi::schema::ResourceSchema;
use crate::pulumi::{Component, Conformed, Construction, Declaration, Path, Problem, Reason, Registered, Value};

pub struct Until;

impl Until {
    pub const TOKEN: &str = "ready:index:Until";

    pub fn schema() -> ResourceSchema {
        let outputs = Declaration::of::<Outputs>();
        ResourceSchema { token: Self::TOKEN, inputs: declaration(), outputs, is_component: true }
    }
}

fn declaration() -> Declaration {
    Declaration::of::<Inputs>().and(Waiting::declaration())
}

impl Component for Until {
    fn construct<'a>(&'a self, construction: &'a Construction) -> BoxFuture<'a, Result<Value, Reason>> {
        let work = async {
            let via = Vec::from_iter(urn_in_via(construction).map(str::to_owned));
            let urns = construction.dependencies.iter().chain(&via);
            let lookups = join_all(urns.map(|urn| construction.look_up(urn))).await;
            let dependencies = Vec::from_iter(lookups.into_iter().flatten());
            let inputs = prepare(construction, &dependencies).await.map_err(|error| construction.reason(error))?;
            let child = construction.register(TOKEN, &construction.name, &inputs, &via).await?;
            // If `--target` has left out the create of a dependency, the wait would be in vain.
            let is_uncreated = |it: &Registered| it.provider.is_some() && it.id.is_none();
            let is_in_vain = dependencies.iter().any(is_uncreated) || !inputs.is_known(&Path::default());
            let caught_up = match is_in_vain && !construction.is_preview {
                true => None,
                false => construction.catch_up(&child, [&child.earlier_inputs(&declaration()), &inputs]).await?,
            };
            Ok(construction.pass_on(&caught_up.unwrap_or(child.outputs), &Outputs::KEYS))
        };
        work.boxed()
    }
}

/// Lends the child its provider, and gives its inputs.
async fn prepare(construction: &Construction, dependencies: &[Registered]) -> Result<Value> {
    let Conformed { value: mut inputs, problems } = declaration().conform(&construction.inputs);
    if !problems.is_empty() {
        bail!(Problem::join(&problems, "\n"));
    }
    let Some(function) = inputs.str_at(&["function"]) else { return Ok(inputs) };
    let function = Token::parse(function).context("function")?;
    if let Some(invoker) = choose(construction, function, dependencies).await? {
        lend(&construction.child_urn(TOKEN), invoker);
    }
    // Another provider may see another cloud, so the child must wait again. A new version of the default one does not.
    let chosen = construction.providers.get(function.package).and_then(|reference| reference.rsplit_once("::"));
    if let Some((_, id)) = chosen.filter(|_| inputs.field("via").is_none_or(|via| *via == Value::Null)) {
        inputs.set(&Path::of(&["via"]), id.into());
    }
    Ok(inputs)
}
