//! The requests that change an object.

use std::time::Duration;

use anyhow::{Result, anyhow};
use http::{Method, StatusCode};
use serde_json::{Value as Json, json};
use tokio::time::sleep;

use super::apply::{ABOUT_A_CONFLICT, Applier};
use super::dropped::Dropped;
use super::inputs::{Inputs, Propagation};
use super::managers::{FIELD_MANAGER, applied_at};
use super::manifest::{claim_on_refused_defaults, drop_refused_nulls, emptied_fields};
use super::mark;
use super::patch::{removing, unless_changed};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::clock::between;
use crate::kubernetes::cluster::{Cluster, json_payload};
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::{Locator, group_of};
use crate::kubernetes::object::{self, AUTO_NAMED_LABEL, TOKEN_ANNOTATION};
use crate::lifecycle::{Operation, Owner};
use crate::pulumi::Path;
use crate::remote::{NotYet, Write, WriteError};
use crate::wait::SourceError;

pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub kind: &'a Kind,
    pub locator: &'a Locator,
}

impl Writer<'_> {
    /// Adds what names the object and whose it is to `fields`.
    pub fn manifest(&self, mut fields: Json, owner: &Owner, is_auto_named: bool) -> Json {
        (fields["apiVersion"], fields["kind"]) = (json!(self.kind.api_version), json!(self.kind.name));
        let metadata = &mut fields["metadata"];
        metadata["name"] = json!(self.locator.name);
        self.locator.namespace.iter().for_each(|namespace| metadata["namespace"] = json!(namespace));
        owner.token.iter().for_each(|token| metadata["annotations"][TOKEN_ANNOTATION] = json!(token));
        if is_auto_named {
            metadata["labels"][AUTO_NAMED_LABEL] = json!("true");
        }
        fields
    }

    fn applier(&self, inputs: &Inputs, owner: &Owner) -> Applier<'_> {
        let (Self { cluster, operation, kind, locator }, manager) = (self, mark::manager(owner.mark.as_deref()));
        Applier { cluster, operation, kind, locator, manager, force: *inputs.force_conflicts, is_dry_run: false }
    }

    pub async fn create(&self, inputs: &Inputs, owner: &Owner, is_auto_named: bool) -> Write<Json> {
        let (applier, mut manifest) =
            (self.applier(inputs, owner), self.manifest(inputs.fields(), owner, is_auto_named));
        // No stored object has this version, so the apply can only create, and refuses in the same step.
        manifest["metadata"]["resourceVersion"] = json!("1");
        match applier.apply(manifest).await? {
            Err(error) if error.is(StatusCode::CONFLICT) => Err(self.why_name_is_taken(error).await),
            answer => answer.map_err(|error| applier.explain(error)),
        }
    }

    async fn why_name_is_taken(&self, conflict: ApiError) -> WriteError {
        match self.cluster.read_at(self.kind, self.locator).await {
            Ok(Some(live)) if object::is_terminating(&live) => WriteError::Refused(being_deleted(self.locator, &live)),
            _ => WriteError::NameTaken(conflict.into()),
        }
    }

    /// Does what an apply of `fields` cannot do by itself, and gives the object as it is then.
    pub async fn prepare_update(&self, mut live: Json, fields: &Json, owner: &Owner) -> Write<Json> {
        let failure = |error: ApiError| match error.is_transient()
            || [StatusCode::CONFLICT, StatusCode::NOT_FOUND].iter().any(|code| error.is(*code))
        {
            true => NotYet(error.into()).into(),
            false => anyhow::Error::from(error).context(format!("cannot update {}", self.locator)),
        };
        self.leave_second_of_last_apply(&live).await;
        if let Some(patch) = mark::handing_over(&live, &mark::manager(owner.mark.as_deref())) {
            live = self.operation.attempt(self.patch(&unless_changed(&live, patch))).await?.map_err(failure)?;
        }
        let emptied = self.to_remove_first(fields, &live);
        if !emptied.is_empty() {
            live = self.operation.attempt(self.patch(&removing(&live, &emptied))).await?.map_err(failure)?;
        }
        Ok(live)
    }

    /// Only its time, in whole seconds, tells a refresh that an apply came from a run that was killed.
    async fn leave_second_of_last_apply(&self, live: &Json) {
        const SECOND: Duration = Duration::from_secs(1);
        if let Some(last) = applied_at(live).and_then(|time| time.parse().ok()) {
            sleep(SECOND.saturating_sub(between(last, self.cluster.clock.now()))).await;
        }
    }

    /// A built-in kind reads null as empty, and its controller must not see an update in two halves.
    fn to_remove_first(&self, fields: &Json, live: &Json) -> Vec<Path> {
        if group_of(&self.kind.api_version).contains('.') { emptied_fields(fields, live) } else { Vec::new() }
    }

    /// Gives the server's refusal and our advice. An update that takes several writes cannot be tried in this way.
    pub async fn dry_run_update(
        &self,
        inputs: &Inputs,
        fields: Json,
        live: &Json,
    ) -> Result<Option<(ApiError, String)>> {
        let owner = Owner { token: object::token(live).map(str::to_owned), mark: None };
        if mark::of(live).is_some() || !self.to_remove_first(&fields, live).is_empty() {
            return Ok(None);
        }
        let (applier, manifest) = (self.applier(inputs, &owner), self.manifest(fields, &owner, false));
        let Err(error) = Applier { is_dry_run: true, ..applier }.apply(manifest.clone()).await? else {
            return Ok(None);
        };
        let invalid = Vec::from_iter(error.refusal().into_iter().flat_map(|refusal| refusal.invalid_fields()));
        let advice = if error.is_field_conflict() {
            ABOUT_A_CONFLICT.to_owned()
        } else if claim_on_refused_defaults(&manifest, live, &invalid).is_some() {
            return Ok(None);
        } else {
            self.advise_replacing(inputs, &error).await.unwrap_or_default()
        };
        Ok(Some((error, advice)))
    }

    /// `manifest` must hold the object's uid, so that it cannot create one.
    pub async fn update(&self, inputs: &Inputs, mut manifest: Json, live: &Json, owner: &Owner) -> Write<Json> {
        let applier = self.applier(inputs, owner);
        let mut answer = applier.apply(manifest.clone()).await?;
        if let Err(ApiError::Refused(refusal)) = &answer
            && let Some(claim) = claim_on_refused_defaults(&manifest, live, &Vec::from_iter(refusal.invalid_fields()))
            && let Ok(claimed) = applier.apply(claim).await?
        {
            let version = manifest["metadata"].get_mut("resourceVersion");
            version.into_iter().for_each(|version| *version = claimed["metadata"]["resourceVersion"].clone());
            answer = applier.apply(manifest).await?;
        }
        let failure = match answer {
            Ok(written) => return Ok(written),
            Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) => {
                let advice = self.advise_replacing(inputs, &error).await.unwrap_or_default();
                WriteError::Invalid(anyhow!("{error}{advice}"))
            }
            Err(error) => applier.explain(error),
        };
        Err(failure.context(format!("cannot update {}", self.locator)))
    }

    /// If the server would take the object as a new one, then it is only the change that it refuses.
    async fn advise_replacing(&self, inputs: &Inputs, error: &ApiError) -> Option<String> {
        self.dry_run_create(inputs).await.ok()?;
        let as_input = |field: &str| match Path::parse(field)?.up_to_first_list() {
            path if matches!(path.root()?, "spec" | "metadata") => Some(format!("{:?}", path.to_string())),
            _ => Some(format!("{:?}", inputs.other_fields.path().to_string())),
        };
        let paths: std::collections::BTreeSet<_> = error.refusal()?.invalid_fields().filter_map(as_input).collect();
        let paths = Some(Vec::from_iter(paths).join(", ")).filter(|paths| !paths.is_empty())?;
        Some(format!(
            "\nTo replace the object for such a change, give the resource the option replaceOnChanges: [{paths}]"
        ))
    }

    /// A name that is taken counts as a success, because the server validates a new object before it checks that.
    pub async fn dry_run_create(&self, inputs: &Inputs) -> Result<(), ApiError> {
        let mut manifest = self.manifest(inputs.fields(), &Owner::default(), false);
        let collection = self.kind.collection_url(self.locator.namespace.as_deref());
        let url = format!("{collection}?dryRun=All&fieldValidation=Strict&fieldManager={FIELD_MANAGER}");
        loop {
            match self
                .cluster
                .write(self.operation, Method::POST, &url, json_payload("application/json", &manifest))
                .await
            {
                // Here it names an unknown field in quotes.
                Err(ApiError::Refused(refusal))
                    if drop_refused_nulls(&mut manifest, &refusal.to_string().replace('"', ": ")) => {}
                Err(ApiError::Refused(refusal)) if refusal.is_about_allocation() => return Ok(()),
                Err(error) if error.is(StatusCode::CONFLICT) => return Ok(()),
                answer => return answer.map(drop),
            }
        }
    }

    async fn patch(&self, patch: &Json) -> Result<Json, ApiError> {
        let url = format!("{}?fieldManager={FIELD_MANAGER}", self.kind.url_of(self.locator));
        self.cluster
            .write(self.operation, Method::PATCH, &url, json_payload("application/json-patch+json", patch))
            .await
    }

    /// Removes what only people still hold, if `may_remove`, and warns of the rest. Gives the object as it is then.
    pub async fn remove_dropped(&self, live: Json, dropped: Vec<Dropped>, may_remove: bool) -> Result<Json> {
        let (mut kept, removed): (Vec<_>, Vec<_>) =
            dropped.into_iter().partition(|one| !(may_remove && one.is_held_by_people()));
        let mut written = live;
        if !removed.is_empty() {
            match self.patch(&removing(&written, removed.iter().map(|one| &one.path))).await {
                Ok(patched) => written = patched,
                Err(error) if error.is(StatusCode::CONFLICT) || error.is_transient() => {
                    return Err(NotYet(error.into()).into());
                }
                Err(error) => {
                    self.operation.warn(format!("cannot remove what the program has dropped: {error}"));
                    kept.extend(removed);
                }
            }
        }
        for Dropped { path, holders } in kept {
            self.operation
                .warn(format!("{path} stays, because the field manager {} still holds it", holders.join(" and ")));
        }
        Ok(written)
    }

    pub async fn unmark(&self, uid: &str) -> Result<()> {
        // Applies come first in `managedFields`, and ours is the oldest, so this usually saves a read.
        let marked = mark::manager(Some(&self.operation.creating_mark()));
        if self.patch(&mark::renaming(uid, 0, &marked, FIELD_MANAGER)).await.is_err()
            && let Some(live) = self.cluster.read_at(self.kind, self.locator).await?
            && let Some(patch) = mark::handing_over(&live, FIELD_MANAGER).filter(|_| object::uid(&live) == Some(uid))
        {
            self.patch(&patch).await?;
        }
        Ok(())
    }

    /// Tells whether the object went at once.
    pub async fn delete(&self, uid: &str, propagation: Propagation) -> Result<bool> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": propagation});
        let url = self.kind.url_of(self.locator);
        let attempt = || async {
            match self
                .cluster
                .write(self.operation, Method::DELETE, &url, json_payload("application/json", &options))
                .await
            {
                Ok(answer) => Ok(answer["kind"] == "Status" && answer["details"]["uid"] == uid),
                Err(error) if error.missing_name().is_some() => Ok(true),
                // It is terminating already, another has its name, or it has changed while the server looked.
                Err(error) if error.is(StatusCode::CONFLICT) => {
                    match self.cluster.read_at(self.kind, self.locator).await? {
                        Some(live) if object::uid(&live) == Some(uid) && !object::is_terminating(&live) => {
                            Err(SourceError::Transient(error.into()))
                        }
                        _ => Ok(false),
                    }
                }
                Err(error) => Err(error.into()),
            }
        };
        self.operation.persist(attempt).await
    }
}

pub fn being_deleted(locator: &Locator, live: &Json) -> anyhow::Error {
    NotYet(anyhow!("it cannot be created again until it is gone: {}", object::why_still_there(locator, live))).into()
}
