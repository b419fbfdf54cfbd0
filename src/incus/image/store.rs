//! Images on a server, for the ownership driver. What a resource owns is its hold on an image.

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::bringing::ImageOrigin;
use super::hold::{Hold, Provenance, upload_time};
use super::holding::Live;
use super::inputs::{Inputs, Outputs};
use super::plan::Image;
use super::preflight::preflight;
use super::state::State;
use super::{aliases, switches};
use crate::condition::Judgement;
use crate::incus::api;
use crate::incus::client::Incus;
use crate::incus::ids::parse_id;
use crate::incus::tasks::wait_for_tasks;
use crate::lifecycle::{
    Claim, Desired, Findings, Imported, Lookup, ObjectState, ObjectStore, Operation, Origin, Owned, Owner, Ownership,
    Prior, Proposal, Uid,
};
use crate::pulumi::Value;
use crate::remote::{Write, WriteError};

/// The server's description of a download, an upload and a publication alike. It does not say which image each is for.
const TASK: &str = "Downloading image";

fn ownership(live: &Live) -> Ownership {
    Ownership { uid: Uid::None, owner: Owner { token: live.hold.as_ref().map(|hold| hold.token.clone()), mark: None } }
}

fn outputs(state: &State, live: &Live) -> Outputs {
    Outputs { fingerprint: live.image.fingerprint.clone(), project: state.project.clone() }
}

/// Once anything has been written, a later refusal must not make the stack forget that.
fn after_a_write(error: WriteError) -> WriteError {
    match error {
        WriteError::Refused(error) => WriteError::Failed(error),
        error => error,
    }
}

impl ObjectStore for Image {
    type Backend = Incus;
    type Live = Live;

    // A new hold has a name that nothing else can have.
    const CREATE_IS_EXCLUSIVE: bool = true;

    fn backend(&self) -> &Incus {
        &self.0
    }

    async fn locate(&self, _: &Operation, inputs: &Inputs, old: Option<&State>, claim: Claim) -> Result<State> {
        let project = self.0.project(inputs.project.as_deref(), old.map(|old| &old.project))?;
        Ok(State { project: project.to_owned(), claim, ..State::default() })
    }

    async fn get(&self, operation: &Operation, state: &State) -> Result<Lookup<Live>> {
        let may_be_under_way = !state.was_created() && state.requested.is_some();
        if may_be_under_way
            && !wait_for_tasks(&self.0, operation, &state.project, |task| task.description == TASK).await?
        {
            return Ok(Lookup::Undecided);
        }
        Ok(Lookup::of(self.catalog(operation, &state.project).find(state).await?, ownership))
    }

    async fn preflight(
        &self,
        operation: &Operation,
        proposal: &Proposal<'_, Self>,
        findings: &mut Findings,
    ) -> Result<()> {
        preflight(self, operation, proposal, findings).await
    }

    async fn create(
        &self,
        operation: &Operation,
        Desired { inputs, replaced, .. }: &Desired<Self>,
        own: &mut Owned<'_, State>,
        owner: &Owner,
    ) -> Write<Option<Live>> {
        let (catalog, mark) = (self.catalog(operation, &own.project), operation.creating_mark());
        let look = async {
            self.0.require_project(operation, &own.project).await?;
            let token = owner.token.clone().context("the provider has a bug: there is no token")?;
            anyhow::Ok((token, catalog.images().await?, catalog.origin(inputs).await?))
        };
        let (token, before, origin) = look.await.map_err(WriteError::Refused)?;
        let newest = before.iter().map(upload_time).max().unwrap_or_default();
        let provenance = Provenance::Creating { mark: mark.clone(), newest };
        let hold = Hold { token, provenance, switches: switches::spelled(inputs) };
        let target = if let ImageOrigin::Upload { fingerprint, .. } = &origin { fingerprint.as_str() } else { "" };
        own.requested = Some(hold.alias_of(target));
        let is_download = inputs.source.is_some() && matches!(origin, ImageOrigin::Request(..));
        catalog.bring(origin, *inputs.r#type, &hold).await?;

        let lost = || WriteError::Failed(anyhow!("the server does not have it, so the create has failed"));
        let mut image = catalog.find(own).await?.ok_or_else(lost)?.image;
        own.fingerprint = Some(image.fingerprint.clone());
        if is_download && before.iter().any(|was| was.cached && was.fingerprint == image.fingerprint) {
            catalog.replace_cached_copy(inputs, own, &hold).await.map_err(after_a_write)?;
            image = catalog.find(own).await?.ok_or_else(lost)?.image;
            own.fingerprint = Some(image.fingerprint.clone());
        }
        // A download of an image that is there already turns its switches off.
        if let Some(was) = before.iter().find(|was| was.fingerprint == image.fingerprint) {
            // Only its cache has asked for updates, which would change the fingerprint under the program.
            let is_only_cached = was.cached && Hold::all_on(was).next().is_none();
            let was = api::Image { auto_update: was.auto_update && !is_only_cached, ..was.clone() };
            catalog.set_switches(&image, switches::of(&was)).await.map_err(after_a_write)?;
            (image.public, image.auto_update) = (was.public, was.auto_update);
        }
        let tokens: Vec<_> = replaced.iter().flat_map(|old| old.claim.tokens()).chain([hold.token.as_str()]).collect();
        let names = match catalog.vet(inputs, &image, &tokens).await {
            Ok(names) => names,
            Err(error) => {
                catalog.release(&image.fingerprint, &hold, own).await?;
                return Err(WriteError::Refused(error));
            }
        };
        let live = catalog.converge(inputs, own, &image, hold.clone(), &names).await.map_err(after_a_write)?;
        // A killed run may have left its hold, perhaps on an image that arrived only after this create began.
        for image in before.iter().chain([&image]) {
            let is_leftover =
                |other: &Hold| matches!(&other.provenance, Provenance::Creating { mark: own, .. } if *own == mark);
            for leftover in Hold::all_on(image).filter(|other| other.token != hold.token && is_leftover(other)) {
                catalog.release(&image.fingerprint, &leftover, &State::default()).await?;
            }
        }
        Ok(Some(live))
    }

    async fn update(
        &self,
        operation: &Operation,
        Desired { inputs, .. }: &Desired<Self>,
        own: &mut Owned<'_, State>,
        Live { image, hold: former }: Live,
        owner: &Owner,
    ) -> Write<Live> {
        let catalog = self.catalog(operation, &own.project);
        let token = owner.token.clone().context("the provider has a bug: there is no token")?;
        // An import adds a hold, and leaves the others theirs.
        let former = former.filter(|former| own.origin() != Origin::Imported || former.is_of(operation));
        let provenance = former.as_ref().map_or(Provenance::Found, |former| former.settled(&image).provenance);
        let tokens: Vec<_> = own.claim.tokens().collect();
        let mut names = catalog.vet(inputs, &image, &tokens).await.map_err(WriteError::Refused)?;
        // An import adopts the aliases that the program lists.
        if own.origin() == Origin::Imported {
            names = inputs.aliases.items().iter().collect();
        }
        let former_name = former.filter(|former| former.token != token).map(|former| former.name());
        let hold = Hold { token, provenance, switches: switches::spelled(inputs) };
        let live = catalog.converge(inputs, own, &image, hold, &names).await.map_err(after_a_write)?;
        if let Some(name) = former_name {
            catalog.remove_alias(&name).await?;
        }
        self.unmark(operation, own).await?;
        Ok(live)
    }

    async fn make_ready(
        &self,
        _: &Operation,
        _: &Desired<Self>,
        own: &mut Owned<'_, State>,
        live: Live,
    ) -> Result<Outputs> {
        Ok(outputs(own, &live))
    }

    async fn unmark(&self, operation: &Operation, own: &Owned<'_, State>) -> Result<()> {
        self.catalog(operation, &own.project).settle(own).await
    }

    async fn remove(
        &self,
        operation: &Operation,
        _: &Inputs,
        own: &Owned<'_, State>,
        live: Option<Live>,
    ) -> Result<()> {
        let Some(live) = live else { return Ok(()) };
        let Some(hold) = live.hold.filter(|hold| !own.claim.lacks_token() || hold.is_of(operation)) else {
            operation.inform(format!(
                "{} stays on the server, because this resource did not bring it",
                own.address().subject
            ));
            return Ok(());
        };
        self.catalog(operation, &own.project).release(&live.image.fingerprint, &hold, own).await
    }

    fn drift(inputs: &Inputs, _: &State, Live { image, .. }: &Live, raw: &mut Value) {
        let kept: Vec<_> = inputs.aliases.items().iter().filter(|name| aliases::names(image).contains(name)).collect();
        if kept.len() < inputs.aliases.items().len() {
            raw.set(inputs.aliases.path(), json!(kept).into());
        }
        for (input, (_, is_on)) in switches::declared(inputs).into_iter().zip(switches::of(image)) {
            if **input == Some(!is_on) {
                raw.set(input.path(), Value::Bool(is_on));
            }
        }
    }

    async fn inspect(
        &self,
        _: &Operation,
        _: &Prior<Self>,
        state: &mut State,
        live: Live,
    ) -> Result<(Outputs, Judgement)> {
        state.fingerprint = Some(live.image.fingerprint.clone());
        Ok((outputs(state, &live), Judgement::READY))
    }

    async fn describe(&self, operation: &Operation, id: &str, claim: Claim) -> Result<(Imported<Self>, Ownership)> {
        let (project, start) = parse_id(id, 1, "[project/]fingerprint")?;
        let catalog = self.catalog(operation, self.0.project(project, None)?);
        let image = catalog.image(start[0]).await?;
        let image =
            image.with_context(|| format!("there is no image {} in the project {}", start[0], catalog.project))?;
        let inputs = json!({
            "source": format!("local:{}", image.fingerprint),
            "aliases": Some(aliases::names(&image)).filter(|names| !names.is_empty()),
            "public": image.public.then_some(true),
            "autoUpdate": image.auto_update.then_some(true),
            "project": project,
        });
        let state =
            State { project: catalog.project, claim, fingerprint: Some(image.fingerprint.clone()), ..State::default() };
        // Another resource's hold makes the next `up` add one of ours, before that resource can delete the image.
        let hold = Hold::all_on(&image).max_by_key(|hold| hold.is_of(operation));
        let live = Live { image, hold };
        Ok((Imported { inputs, outputs: outputs(&state, &live), state }, ownership(&live)))
    }
}
