//! Instances on a server, for the ownership driver.

use anyhow::{Context, Result, anyhow, ensure};
use http::Method;
use serde_json::json;

use super::configure::configure;
use super::inputs::Inputs;
use super::plan::Instance;
use super::rehearsal::require_profile;
use super::start::{ensure_running, start};
use super::state::State;
use crate::condition::Judgement;
use crate::incus::api::{Document, InstanceType, Task};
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
    Address, Claim, Desired, Imported, Lookup, Marked, ObjectStore, Operation, Owned, Prior, Record, Signature, Stamp,
    SureRefusal, Uid, Write, WriteError, random_token,
};
use crate::machine::{is_meant_to_be_stopped, stop_timeout_seconds};
use crate::pulumi::Value;

pub struct Live {
    view: View,
    /// Set once the steps have run.
    results: Option<Results>,
}

impl From<View> for Live {
    fn from(view: View) -> Self {
        Self { view, results: None }
    }
}

impl Instance {
    async fn source<'a>(&self, operation: &Operation, inputs: &'a Inputs, state: &State) -> Result<ImageSource<'a>> {
        ImageSource::find(&self.0, operation, &state.project, inputs.image.as_deref()).await.context("image")
    }
}

impl ObjectStore for Instance {
    type Backend = Incus;
    type Live = Live;

    const CREATE_IS_EXCLUSIVE: bool = false;

    fn backend(&self) -> &Incus {
        &self.0
    }

    fn address(State { project, name, .. }: &State) -> Address {
        let (id, subject) = (format!("{project}/{name}"), format!("the instance {name}"));
        Address {
            import_id: id.clone(),
            id,
            subject,
            name: name.clone(),
            collection: format!("instances of {project}"),
        }
    }

    fn stamp(live: &Live) -> Stamp {
        marks::instance_stamp(&live.view.document)
    }

    async fn locate(&self, operation: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        let project = self.0.project(inputs.project.as_deref(), old.map(|old| &old.project))?;
        let (name, steps) = (inputs.name.as_deref().unwrap_or_default(), Progress::new(operation.creating_mark()));
        let (keys, stop_timeout_seconds) = (inputs.declared().keys(), stop_timeout_seconds(&inputs.stop_timeout));
        Ok(State { keys, stop_timeout_seconds, ..State::new(project, name, claim, steps) })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Live>> {
        // Until its creation has ended, the instance is neither there nor gone.
        let own_path = Url::to(&["instances", &state.name]).to_string();
        let is_on_ours = |task: &Task| {
            task.resources.get("instances").into_iter().flatten().any(|url| url.split('?').next() == Some(&own_path))
        };
        if !state.was_created() && !wait_for_tasks(&self.0, operation, &state.project, is_on_ours).await? {
            return Ok(Lookup::Undecided);
        }
        let found = state.guest(&self.0).read_any(operation, state.boot.ready_boot.as_deref()).await?;
        match found {
            Some(view) => Ok(Lookup::Found(view.into())),
            None if state.was_created() => {
                let all = Url::to(&["instances"]).with("project", state.project.as_str());
                let is_ours = |live: &Document| state.claim.covers_by_uid(&marks::instance_stamp(live));
                renamed::look_among(&self.0, operation, all, &Self::address(state).subject, is_ours).await
            }
            None => Ok(Lookup::NotFound),
        }
    }

    async fn list_marked(&self, _: &Operation, State { project, .. }: &State) -> Result<Vec<Marked>> {
        let collection = Url::to(&["instances"]).with("project", project.as_str());
        marks::list_marked(&self.0, collection, |name| format!("{project}/{name}")).await
    }

    async fn check_create(&self, operation: &Operation, inputs: &Inputs, state: &State) -> Result<()> {
        let project = state.project.as_str();
        self.0.require_project(operation, project).await?;
        if let Some(target) = inputs.target.get() {
            self.0.require_target(operation, target).await.context("target")?;
        }
        let source = self.source(operation, inputs, state).await?;
        source.check().await.context("image")?;
        source.require_type(*inputs.r#type).map_err(SureRefusal)?;
        for name in inputs.profiles.items() {
            require_profile(&self.0, operation, project, name).await?;
        }
        for (pool, source) in inputs.volumes() {
            self.0.require_volume(operation, project, pool, source).await.context("devices")?;
        }
        let declared = inputs.declared();
        self.0
            .validate_as_profile(project, declared.to_document())
            .await
            .map_err(|error| declared.name_refused_key(error))
    }

    async fn create(
        &self,
        operation: &Operation,
        Desired { inputs, .. }: &Desired<Self>,
        own: &mut Owned<'_, State>,
        signature: &Signature,
    ) -> Write<Option<Live>> {
        let source = async { self.source(operation, inputs, own).await?.request(operation).await.context("image") };
        let declared = inputs.declared();
        let mut document = declared.to_document();
        marks::sign(&mut document, signature);
        document.name = Some(own.name.clone());
        let source = source.await.map_err(WriteError::Refused)?;
        document.rest.extend([("type".to_owned(), json!(inputs.r#type)), ("source".to_owned(), source)]);
        let url =
            Url::to(&["instances"]).with("project", own.project.as_str()).with("target", inputs.target.as_deref());
        let created = self.0.perform(operation, Method::POST, &url, &document, "creating").await;
        created.or_else(unless_forgotten).map_err(|error| error.map(|error| declared.name_refused_key(error)))?;
        Ok(None)
    }

    async fn update(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
        signature: &Signature,
    ) -> Write<Live> {
        configure(&self.0, operation, desired, own, live.view, signature).await.map(Live::from)
    }

    async fn start(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Live> {
        let started = start(&self.0, operation, desired, own, live.view).await;
        let (view, results) = own.guest(&self.0).show_console_after(operation, started).await?;
        Ok(Live { view, results: Some(results) })
    }

    async fn wait(
        &self,
        operation: &Operation,
        desired: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Outputs> {
        let (guest, earlier_outputs) = (own.guest(&self.0), desired.earlier_outputs());
        let results = live.results.unwrap_or_else(|| Results::among(earlier_outputs.field("stepResults"), &own.steps));
        let mut tracker = Tracker::new(guest, operation, live.view, &mut own.boot, earlier_outputs);
        if *desired.inputs.running {
            let waited = tracker.wait_until_ready().await;
            tracker.guest.show_console_after(operation, waited).await?;
        }
        Ok(Outputs::of(&tracker.guest.project, &tracker.view, earlier_outputs, results))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        Ok(own.guest(&self.0).modify(operation, marks::unmark).await?)
    }

    async fn remove(
        &self,
        operation: &Operation,
        inputs: &Inputs,
        own: &Owned<'_, State>,
        Live { view, .. }: Live,
    ) -> Result<()> {
        // The server would refuse too, but only after we had stopped it.
        ensure!(!view.live.is_on("security.protection.delete"), "it has security.protection.delete set");
        let (guest, steps, memory) = (own.guest(&self.0), inputs.delete_steps.items(), &mut own.boot.clone());
        let mut tracker = Tracker::new(guest, operation, view, memory, &Value::Null);
        if !steps.is_empty() {
            ensure_running(&mut tracker).await.map_err(|error| {
                let advice = own.steps.how_to_skip_delete_steps(&tracker.guest);
                anyhow!("{error:#}\nIt stays in the stack, because its deleteSteps have not run. {advice}")
            })?;
        }
        own.steps.run_delete_steps(&mut tracker, steps).await?;
        let Tracker { guest, view, .. } = tracker;
        guest.stop(operation, &view.live, own.stop_timeout_seconds).await?;
        let deleted = self.0.delete(operation, &guest.url()).await;
        // An ephemeral instance deletes itself at the same time.
        if deleted.is_err() && guest.read(operation, None).await?.is_none() { Ok(()) } else { deleted }
    }

    fn note_absence(operation: &Operation, inputs: &Inputs, state: &State) {
        skip_delete_steps(operation, inputs.delete_steps.items(), &state.name, "gone");
    }

    fn drift(inputs: &Inputs, _: &State, Live { view, .. }: &Live, raw: &mut Value) {
        inputs.declared().drift(&view.document, raw);
        raw.set(inputs.running.path(), Value::Bool(view.live.is_running()));
    }

    async fn inspect(
        &self,
        operation: &Operation,
        old: &Prior<Self>,
        state: &mut State,
        Live { view, .. }: Live,
    ) -> Result<(Outputs, Judgement)> {
        let guest = state.guest(&self.0);
        let is_judged =
            old.unfinished.is_none() && !is_meant_to_be_stopped(old, &old.inputs.running, view.live.is_running());
        (state.is_application, state.has_volume) = (view.live.is_application(), view.live.has_volume());
        let mut tracker = Tracker::new(guest, operation, view, &mut state.boot, &old.outputs);
        state.steps.notice_drift(&tracker, old.inputs.steps.items()).await;
        let judgement = if is_judged { tracker.judge_once().await? } else { Judgement::READY };
        let results = Results::among(old.outputs.field("stepResults"), &state.steps);
        Ok((Outputs::of(&state.project, &tracker.view, &old.outputs, results), judgement))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Stamp)> {
        let (project, name) = parse_id(id, 1, "[project/]name")?;
        let steps = Progress::new(random_token()?);
        let mut state = State::new(self.0.project(project, None)?, &name.concat(), claim, steps);
        let Lookup::Found(Live { view, .. }) = self.get(operation, &state).await? else {
            anyhow::bail!("there is no instance {}", Self::address(&state).id);
        };
        let stamp = marks::instance_stamp(&view.document);
        ensure!(
            matches!(stamp.uid, Uid::Own(_)),
            "the instance {} has no volatile.uuid to know it by; start it once",
            state.name
        );
        (state.imported, state.boot.ready_boot, state.is_application) =
            (true, view.ready_boot(), view.live.is_application());
        state.has_volume = view.live.has_volume();

        let mut inputs = Declared::describing(&view.document).as_inputs();
        let r#type =
            if view.live.is_virtual_machine() { InstanceType::VirtualMachine } else { InstanceType::Container };
        (inputs["name"], inputs["type"], inputs["project"]) = (json!(state.name), json!(r#type), json!(project));
        inputs["running"] = view.live.is_running().into();
        let outputs = Outputs::of(&state.project, &view, &Value::Null, Results::default());
        Ok((Imported { inputs, outputs, state }, stamp))
    }
}
