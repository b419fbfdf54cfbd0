//! `kubernetes:CustomResource`: an object of any kind, written by server-side apply.

mod baseline;
mod drift;
mod inputs;
mod lookup;
mod write;

use std::sync::Arc;

use anyhow::Result;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::baseline::Baseline;
use self::inputs::{Inputs, Outputs};
use self::write::{Writer, Written};
use super::locator::{Locator, group_of};
use super::warnings::WithWarnings;
use super::watch::{Query, Sighting, Watch};
use super::{Cluster, VOCABULARY, object};
use crate::condition::Vocabulary;
use crate::lifecycle::{Claim, Found, Ledger, Marked, Operation, Prior, Refreshed, Resource, Server, Want};
use crate::pulumi::{Diff, NameRules, Path, Problem, Value};
use crate::wait::Standing;

const FIELD_MANAGER: &str = "pulumi-ready";

pub struct CustomResource(pub Arc<Cluster>);

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    locator: Locator,
    claim: Claim,
    /// None while a write is under way whose outcome we have not learnt.
    baseline: Option<Baseline>,
}

impl State {
    fn covers(&self, live: &serde_json::Value) -> bool {
        self.claim.covers(object::uid(live), object::token(live))
    }

    fn query(&self, api_version: &str) -> Query {
        let Locator { kind, namespace, name, .. } = self.locator.clone();
        Query { api_version: api_version.to_owned(), kind, namespace, name: Some(name), ..Query::default() }
    }
}

impl Resource for CustomResource {
    const TOKEN: &'static str = "ready:kubernetes:CustomResource";
    /// As long as the strictest built-in kind, CronJob, allows.
    const NAME: Option<(&'static [&'static str], NameRules)> =
        Some((&["metadata", "name"], NameRules { max_length: 52, lowercase: true }));
    const IDENTITY: &'static [&'static [&'static str]] =
        &[&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
    const PLACE: &'static [&'static [&'static str]] = &[&["apiVersion"], &["kind"], &["metadata", "namespace"]];
    const VOCABULARY: Option<Vocabulary> = Some(VOCABULARY);

    type Inputs = Inputs;
    type Outputs = Outputs;
    type State = State;

    fn check(&self, inputs: &mut Value) -> Vec<Problem> {
        inputs::check(inputs)
    }

    fn server(&self) -> Option<&Server> {
        Some(&self.0.target().ok()?.server)
    }

    fn home(state: &mut State) -> &mut Server {
        &mut state.claim.server
    }

    fn why_nothing_waits(inputs: &Value) -> Option<&'static str> {
        let conditions = inputs.field("readyConditions").map(Value::revealed);
        let has_none = conditions.is_none_or(|conditions| *conditions == Value::List(Vec::new()));
        has_none.then_some("without readyConditions nothing waits")
    }

    fn needs_replacing(input: &Path, new: Option<&Value>, old: &Prior<Self>) -> bool {
        let (new, recorded) = (new.and_then(Value::as_text), &old.state.locator);
        if *input == Path::of(&["metadata", "namespace"]) {
            new.zip(recorded.namespace.as_deref()).is_some_and(|(new, recorded)| new != recorded)
        } else {
            true
        }
    }

    fn plan(old: &Prior<Self>, inputs: &Value, diff: &mut Diff) -> Result<()> {
        let recorded_group = group_of(&old.state.locator.api_version);
        if inputs.text_at(&["apiVersion"]).is_some_and(|new| group_of(new) != recorded_group) {
            diff.replace_for(&Path::of(&["apiVersion"]));
            diff.delete_before_replace = false;
        }

        Ok(())
    }

    fn preview(&self, _: &Operation, old: Option<&Prior<Self>>, inputs: &Value, outputs: &mut Value) -> Result<()> {
        let known = |text: &Option<String>| text.as_deref().map_or(Value::Null, Value::from);
        let uid = old.and_then(|old| old.state.claim.uid.as_deref()).map_or(Value::Unknown, Value::from);
        outputs.set(&Path::of(&["metadata", "uid"]), uid);
        if inputs.get(&Path::of(&["metadata", "namespace"])).is_none() {
            let namespace = old.map_or(Value::Unknown, |old| known(&old.state.locator.namespace));
            outputs.set(&Path::of(&["metadata", "namespace"]), namespace);
        }
        if inputs.text_at(&["kind"]).is_some_and(|kind| kind != "Secret") {
            outputs.remove(&Path::of(&["secretData"]));
        }
        Ok(())
    }

    fn copy_of(input: &Path) -> Option<Path> {
        let object = Path::of(&["object"]);
        match input.root()? {
            "otherFields" => Some(object.join(&input.segments()[1..])),
            _ => Some(object.join(input.segments())),
        }
    }

    fn conceal(_: &State, outputs: &mut Value) {
        object::conceal_secret(outputs, &Path::of(&["object"]));
    }

    async fn converge(&self, operation: &Operation, want: &Want<Self>, ledger: &Ledger<Self>) -> Result<Outputs> {
        let writer = Writer { cluster: &self.0, operation, want, ledger };
        let Written { state, kind, object } = operation.persist(|| writer.attempt()).await?;
        let outputs = |live: &_| Outputs::of(want.inputs.metadata.clone(), live);
        if operation.criteria().ready.is_empty() {
            return Ok(outputs(&object));
        }
        ledger.observe(&outputs(&object));

        let mut baseline =
            state.baseline.clone().filter(|_| !want.inputs.ignore_observed_generation).unwrap_or_default();
        let query = state.query(&kind.api_version);
        let watch = Watch::new(&self.0, operation, query.clone()).starting_at(kind, object);
        let mut source = WithWarnings::new(watch, &self.0, query);
        source.repeat_at = baseline.end_of_doubt();
        let goal = |sighting: &Sighting| match sighting.objects().next() {
            Some(live) if object::uid(live) != state.claim.uid.as_deref() => {
                Standing::failed(state.locator.to_string(), "it deleted and made again by someone else")
            }
            Some(live) if !object::is_terminating(live) => {
                Standing::from(operation.criteria().judge(&baseline.snapshot(live)))
                    .with_notes(sighting.warnings.clone())
            }
            _ => Standing::deleted(state.locator.to_string()),
        };
        let passed = operation.wait_until_ready(&mut source, goal).await?;
        Ok(outputs(passed.objects().next().unwrap_or(&serde_json::Value::Null)))
    }

    async fn settle(&self, _: &Operation, state: &State) -> Result<()> {
        let Some((kind, uid)) =
            self.0.kind(&state.locator.api_version, &state.locator.kind).await?.zip(state.claim.uid.as_ref())
        else {
            return Ok(());
        };
        let url = format!("{}?fieldManager={FIELD_MANAGER}", kind.url_of(&state.locator));
        let patch = json!({"metadata": {"uid": uid, "labels": {object::CREATING_LABEL: null}}});
        self.0.request(Method::PATCH, &url, Some(("application/merge-patch+json", &patch))).await?;
        Ok(())
    }

    async fn marked_objects(&self, inputs: &Value) -> Result<Vec<Marked>> {
        lookup::marked_objects(&self.0, inputs).await
    }

    async fn refresh(&self, operation: &Operation, old: &Prior<Self>) -> Result<Refreshed<Self>> {
        lookup::refresh(&self.0, operation, old).await
    }

    async fn import(&self, operation: &Operation, id: &str) -> Result<Found<Self>> {
        lookup::import(&self.0, operation, id).await
    }

    async fn delete(&self, operation: &Operation, old: &Prior<Self>) -> Result<()> {
        lookup::delete(&self.0, operation, &old.state).await
    }
}
