//! Creates or updates the object, and never someone else's.

use anyhow::anyhow;
use http::{Method, StatusCode};
use serde_json::Value as Json;

use super::{Baseline, CustomResource, FIELD_MANAGER, State};
use crate::kubernetes::Cluster;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::discovery::Kind;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object::{self, CREATING_LABEL, TOKEN_ANNOTATION};
use crate::lifecycle::{Absence, Claim, Ledger, Operation, Server, Want, name_is_taken};
use crate::wait::SourceError::{self, Fatal, Transient};

const ADVICE: &str =
    "Switch the context back; or, to make it here, set the provider's kubeconfig, kubeContext or deleteUnreachable";

pub struct Written {
    pub state: State,
    pub kind: Kind,
    pub object: Json,
}

pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub want: &'a Want<CustomResource>,
    pub ledger: &'a Ledger<CustomResource>,
}

impl Writer<'_> {
    /// Safe to repeat: what an earlier attempt may have done stands in the ledger.
    pub async fn attempt(&self) -> Result<Written, SourceError> {
        let inputs = &self.want.inputs;
        let (server, kind) =
            tokio::try_join!(self.cluster.server(), self.cluster.kind(&inputs.api_version, &inputs.kind))?;
        let recorded = self.ledger.state().or_else(|| self.want.old.as_ref().map(|old| old.state.clone()));
        let Some(kind) = kind else {
            if let Some(recorded) = recorded.filter(|state| state.claim.server.absence_from(&server) != Absence::Gone) {
                self.allow_making_again(&recorded, &server)?;
            }
            return Err(Transient(anyhow!(self.cluster.missing_kind(&inputs.api_version, &inputs.kind).await)));
        };
        let locator = self.locate(&kind, recorded.as_ref())?;
        let mut claim = Claim::new(server.clone()).map_err(Fatal)?;
        if let Some(mut state) = recorded {
            state.locator = locator.clone();
            let live = self.cluster.read(&kind, locator.namespace.as_deref(), &locator.name).await?;
            if let Some(live) = live.filter(|live| state.covers(live)) {
                state.claim.server = server;
                return self.update(state, kind, live).await;
            }
            self.allow_making_again(&state, &server)?;
            // The earlier write may still land, and must be known as ours if it does.
            if state.claim.uid.is_none() {
                claim.token = state.claim.token;
            }
        }
        self.create(State { locator, claim, baseline: None }, kind).await
    }

    fn locate(&self, kind: &Kind, recorded: Option<&State>) -> Result<Locator, ApiError> {
        let metadata = &self.want.inputs.metadata;
        let named = metadata.namespace.clone().or_else(|| recorded?.locator.namespace.clone());
        Ok(Locator {
            api_version: kind.api_version.clone(),
            kind: kind.name.clone(),
            namespace: kind
                .namespaced
                .then(|| named.map_or_else(|| self.cluster.default_namespace(), Ok))
                .transpose()?,
            name: metadata.name.clone().unwrap_or_default(),
        })
    }

    fn allow_making_again(&self, State { locator, claim, .. }: &State, server: &Server) -> Result<(), SourceError> {
        let refusal = Some(ADVICE).filter(|_| !self.cluster.settings.delete_unreachable);
        let (subject, existed) = (locator.to_string(), claim.uid.is_some());
        claim.server.allow_making_again(self.operation, server, &subject, existed, refusal).map_err(Fatal)
    }

    async fn create(&self, state: State, kind: Kind) -> Result<Written, SourceError> {
        // No stored object has this version, so the apply can only create, and refuses in the same step.
        let mut result = self.apply(&state, &kind, &[("resourceVersion", "1")], true).await;
        if result.as_ref().is_err_and(|error| error.is(StatusCode::CONFLICT)) {
            let leftover = self.leftover(&state.locator, &kind).await?;
            let version = leftover["metadata"]["resourceVersion"].as_str().unwrap_or_default();
            result = self.apply(&state, &kind, &[("resourceVersion", version)], true).await;
            if let Ok(written) = &result
                && object::generation(written) != object::generation(&leftover)
            {
                return Ok(self.record(state, kind, Baseline::after_change(written), written.clone()));
            }
        }
        match result {
            Ok(written) => Ok(self.record(state, kind, Baseline::after_create(&written), written)),
            Err(error) => Err(self.explain(error, &state.locator).await),
        }
    }

    /// Gives the object that stands in the way, if a killed run of this very resource made it.
    async fn leftover(&self, locator: &Locator, kind: &Kind) -> Result<Json, SourceError> {
        match self.cluster.read(kind, locator.namespace.as_deref(), &locator.name).await? {
            None => Err(Transient(anyhow!("{locator} was there a moment ago"))),
            Some(live) if object::is_terminating(&live) => Err(being_deleted(locator, &live)),
            Some(live) if live["metadata"]["labels"][CREATING_LABEL] == self.operation.creating_mark() => Ok(live),
            Some(_) => Err(Fatal(name_is_taken(&locator.to_string(), &locator.id()))),
        }
    }

    async fn update(&self, mut state: State, kind: Kind, live: Json) -> Result<Written, SourceError> {
        if object::is_terminating(&live) {
            return Err(being_deleted(&state.locator, &live));
        }
        let is_our_unanswered_create = state.claim.uid.is_none();
        state.claim.uid = object::uid(&live).map(str::to_owned);
        let recorded = state.baseline.take();
        let written = if self.want.only_waits {
            live.clone()
        } else {
            let preconditions = [("uid", object::uid(&live).unwrap_or_default())];
            match self.apply(&state, &kind, &preconditions, self.ledger.is_marked()).await {
                Ok(written) => written,
                Err(error) => return Err(self.explain(error, &state.locator).await),
            }
        };
        let is_unchanged = object::generation(&written) == object::generation(&live);
        let mut baseline = match recorded {
            Some(recorded) if is_unchanged => recorded,
            None if is_unchanged && is_our_unanswered_create => Baseline::after_create(&written),
            _ => Baseline::after_change(&written),
        };
        if kind.has_status_subresource {
            baseline.generation = object::generation(&written);
        }
        Ok(self.record(state, kind, baseline, written))
    }

    async fn apply(
        &self,
        state: &State,
        kind: &Kind,
        preconditions: &[(&str, &str)],
        marked: bool,
    ) -> Result<Json, ApiError> {
        let mut manifest = self.want.inputs.manifest(&state.locator);
        let metadata = &mut manifest["metadata"];
        preconditions.iter().for_each(|(key, value)| metadata[key] = (*value).into());
        if let Some(token) = &state.claim.token {
            metadata["annotations"][TOKEN_ANNOTATION] = token.as_str().into();
        }
        if marked {
            metadata["labels"][CREATING_LABEL] = self.operation.creating_mark().into();
            self.ledger.note_mark();
        }
        let url = format!(
            "{}?fieldManager={FIELD_MANAGER}&force={}",
            kind.url_of(&state.locator),
            self.want.inputs.force_conflicts
        );
        let receipt = self.ledger.record(state.locator.id(), state);
        let result = self.cluster.request(Method::PATCH, &url, Some(("application/apply-patch+yaml", &manifest))).await;
        if result.as_ref().is_err_and(ApiError::changed_nothing) {
            self.ledger.retract(receipt);
        }
        result
    }

    fn record(&self, mut state: State, kind: Kind, baseline: Baseline, object: Json) -> Written {
        state.claim.uid = object::uid(&object).map(str::to_owned);
        state.baseline = Some(baseline);
        self.ledger.record(state.locator.id(), &state);
        Written { state, kind, object }
    }

    async fn explain(&self, error: ApiError, locator: &Locator) -> SourceError {
        if error.is_field_conflict() {
            Fatal(anyhow!("{locator}: {error}\nSet forceConflicts to take these fields over, or leave them out."))
        } else if error.is(StatusCode::CONFLICT) {
            Transient(error.into())
        } else if error.is(StatusCode::NOT_FOUND) && error.missing_name().is_none() {
            self.cluster.forget_kinds(&locator.api_version).await;
            Transient(anyhow!("the cluster does not serve {} yet", locator.kind))
        } else {
            match error.into() {
                Fatal(error) => Fatal(error.context(format!("cannot write {locator}"))),
                transient => transient,
            }
        }
    }
}

fn being_deleted(locator: &Locator, live: &Json) -> SourceError {
    Transient(anyhow!(
        "{locator} is being deleted and cannot be made again until it is gone; saw {}",
        object::holders(live)
    ))
}
