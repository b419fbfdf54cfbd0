//! Instances on a server, for the ownership driver.

use anyhow::{Context, Result, anyhow, ensure};
use http::Method;
use serde_json::json;

use super::configure::configure;
use super::inputs::Inputs;
use super::plan::Instance;
use super::preflight::{preflight, require_room_beside};
use super::start::{ensure_running, start};
use super::state::State;
use crate::condition::Judgement;
use crate::digest::random_token;
use crate::incus::api::{Config, Document, InstanceType, Task, is_true};
use crate::incus::client::{Incus, Url, unless_forgotten};
use crate::incus::guest::{Tracker, View};
use crate::incus::ids::parse_id;
use crate::incus::image_source::ImageSource;
use crate::incus::marks;
use crate::incus::renamed;
use crate::incus::shared_keys::Declared;
use crate::incus::steps::{Outputs, Progress, Results, skip_delete_steps};
use crate::incus::tasks::wait_for_tasks;
use crate::lifecycle::{
    Claim, Desired, Findings, Imported, Lookup, Loss, ObjectState, ObjectStore, Operation, Owned, Owner, Ownership,
    Prior, Proposal, Uid,
};
use crate::machine::{is_meant_to_be_stopped, stop_timeout_seconds};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

/// Incus 7 deletes such a volume with its instance, but data goes only with its own resource.
fn is_dependent_volume(device: &Config) -> bool {
    device.contains_key("source") && device.get("dependent").is_some_and(|value| is_true(value))
}

impl ObjectStore for Instance {
    type Backend = Incus;
    type Live = View;

    fn backend(&self) -> &Incus {
        &self.0
    }

    async fn locate(&self, operation: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        let project = self.0.project(inputs.project.as_deref(), old.map(|old| &old.project))?;
        let (name, steps) = (inputs.name.as_deref().unwrap_or_default(), Progress::new(operation.creating_mark()));
        let (keys, stop_timeout_seconds) =
            (inputs.declared().keys().for_state(operation, &[]), stop_timeout_seconds(&inputs.stop_timeout));
        Ok(State { keys, stop_timeout_seconds, ..State::new(project, name, claim, steps) })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<View>> {
        // Until its creation has ended, the instance is neither there nor gone.
        let own_path = Url::to(&["instances", &state.name]).to_string();
        let is_on_ours = |task: &Task| {
            task.resources.get("instances").into_iter().flatten().any(|url| url.split('?').next() == Some(&own_path))
        };
        if !state.was_created() && !wait_for_tasks(&self.0, operation, &state.project, is_on_ours).await? {
            return Ok(Lookup::Undecided);
        }
        let found = state.guest(&self.0).read_any(operation, state.boot.ready_boot.as_deref()).await?;
        if found.is_some() || !state.was_created() {
            return Ok(Lookup::of(found, |view| marks::instance_ownership(&view.document)));
        }
        let is_ours = |live: &Document| {
            let ownership = marks::instance_ownership(live);
            matches!(ownership.uid, Uid::Own(_)) && state.claim.covers(&ownership)
        };
        renamed::look_among(&self.0, operation, state.collection(), &state.address().subject, is_ours).await
    }

    async fn preflight(
        &self,
        operation: &Operation,
        proposal: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        preflight(&self.0, operation, proposal, findings).await
    }

    async fn create(
        &self,
        operation: &Operation,
        Desired { inputs, replaced, .. }: &Desired<Self>,
        own: &mut Owned<'_, State>,
        owner: &Owner,
    ) -> Write<Option<View>> {
        let source = async {
            ImageSource::find(&self.0, operation, &own.project, inputs.image.as_deref()).await?.request(operation).await
        };
        let declared = inputs.declared();
        let mut document = declared.to_document();
        if let Some(replaced) = replaced.as_ref().filter(|_| *inputs.running) {
            let new = (own.project.as_str(), &document);
            require_room_beside(&self.0, operation, replaced, new, inputs.target.as_deref())
                .await
                .map_err(WriteError::Refused)?;
        }
        marks::set_owner(&mut document, owner);
        document.name = Some(own.name.clone());
        let source = source.await.context("image").map_err(WriteError::Refused)?;
        document.rest.extend([("type".to_owned(), json!(inputs.r#type)), ("source".to_owned(), source)]);
        let url = own.collection().with("target", inputs.target.as_deref());
        let created = self.0.perform(operation, Method::POST, &url, &document, "creating").await;
        created.or_else(unless_forgotten).map_err(|error| error.map(|error| declared.name_refused_key(error)))?;
        Ok(None)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        view: View,
        owner: &Owner,
    ) -> Write<View> {
        configure(&self.0, operation, desired, own, view, owner).await
    }

    async fn make_ready(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        view: View,
    ) -> Result<Outputs> {
        let (guest, earlier_outputs) = (own.guest(&self.0), desired.earlier_outputs());
        let started = start(&self.0, operation, desired, own, view).await;
        let (view, results) = guest.show_console_after(operation, started).await?;
        let outputs = Outputs::of(&guest.project, &view, earlier_outputs, &own.steps, results);
        own.steps.leave_checkpoint();
        Ok(outputs)
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        Ok(own.guest(&self.0).modify(operation, marks::unmark).await?)
    }

    async fn remove(
        &self,
        operation: &Operation,
        inputs: &Inputs,
        own: &Owned<'_, State>,
        view: Option<View>,
    ) -> Result<()> {
        let Some(view) = view else { return Ok(()) };
        // The server would refuse too, but only after we had stopped it.
        ensure!(!view.live.is_on("security.protection.delete"), "it has security.protection.delete set");
        let (guest, steps, memory) = (own.guest(&self.0), inputs.delete_steps.items(), &mut own.boot.clone());
        let mut tracker = Tracker::new(guest, operation, view, memory, &Value::Null);
        if !steps.is_empty() {
            ensure_running(&mut tracker).await.map_err(|error| {
                let advice = own.steps.how_to_skip_delete_steps(&tracker.guest);
                anyhow!(
                    "{error:#}\nIt stays in the stack, because its deleteSteps have not run. {advice} If it cannot \
                     start, that `up` also needs `running: false`."
                )
            })?;
        }
        own.steps.run_delete_steps(&mut tracker, steps).await?;
        let Tracker { guest, view, .. } = tracker;
        let has_dependent_volume =
            view.document.devices.iter().flatten().any(|(_, device)| is_dependent_volume(device));
        if has_dependent_volume && view.live.ephemeral {
            guest.modify(operation, |live| drop(live.rest.insert("ephemeral".to_owned(), false.into()))).await?;
        }
        guest.stop(operation, &view.live, own.stop_timeout_seconds).await?;
        if has_dependent_volume {
            let detach =
                |live: &mut Document| live.devices.get_or_insert_default().retain(|_, it| !is_dependent_volume(it));
            guest
                .modify(operation, detach)
                .await
                .map_err(|error| error.context("cannot detach its dependent volumes"))?;
        }
        let deleted = self.0.delete(operation, &guest.url()).await;
        // An ephemeral instance deletes itself at the same time.
        if deleted.is_err() && guest.read(operation, None).await?.is_none() { Ok(()) } else { deleted }
    }

    fn assess_loss(&self, operation: &Operation, old: &Prior<Self>, new: Option<&Inputs>) -> Loss {
        if new.is_none() {
            skip_delete_steps(operation, old.inputs.delete_steps.items(), &old.state.name, "gone");
        }
        Loss::Unexpected
    }

    fn drift(inputs: &Inputs, _: &State, view: &View, raw: &mut Value) {
        inputs.declared().drift(&view.document, raw);
        if !inputs.stops_when_ready() {
            raw.set(inputs.running.path(), Value::Bool(view.live.is_running()));
        } else if !view.live.is_stopped() {
            raw.set(inputs.stop_when_ready.path(), Value::Bool(false));
        }
    }

    async fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        state: &mut State,
        view: View,
    ) -> Result<(Outputs, Judgement)> {
        let guest = state.guest(&self.0);
        let is_judged = old.unfinished.is_none()
            && !old.inputs.stops_when_ready()
            && !is_meant_to_be_stopped(old, &old.inputs.running, view.live.is_running());
        state.note(&view.live);
        let mut tracker = Tracker::new(guest, operation, view, &mut state.boot, &old.outputs);
        state.steps.notice_drift(&tracker, old.inputs.steps.items()).await;
        let judgement = if is_judged { tracker.judge_once().await? } else { Judgement::READY };
        let results = Results::among(old.outputs.field("stepResults"), &state.steps);
        Ok((Outputs::of(&state.project, &tracker.view, &old.outputs, &state.steps, results), judgement))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (project, name) = parse_id(id, 1, "[project/]name")?;
        let steps = Progress::new(random_token()?);
        let mut state = State::new(self.0.project(project, None)?, &name.concat(), claim, steps);
        let Lookup::Found(view, ownership) = self.get(operation, &state).await? else {
            anyhow::bail!("there is no instance {}", state.address().id);
        };
        ensure!(
            matches!(ownership.uid, Uid::Own(_)),
            "the instance {} has no volatile.uuid to know it by; start it once",
            state.name
        );
        (state.imported, state.boot.ready_boot) = (true, view.ready_boot());
        state.note(&view.live);

        let mut inputs = Declared::describing(&view.document).as_inputs();
        let r#type =
            if view.live.is_virtual_machine() { InstanceType::VirtualMachine } else { InstanceType::Container };
        (inputs["name"], inputs["type"], inputs["project"]) = (json!(state.name), json!(r#type), json!(project));
        inputs["running"] = view.live.is_running().into();
        let outputs = Outputs::of(&state.project, &view, &Value::Null, &state.steps, Results::default());
        Ok((Imported { inputs, outputs, state }, ownership))
    }
}
