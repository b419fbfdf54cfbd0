//! The requests that change an object, and what their errors mean.

use anyhow::{Result, anyhow};
use http::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::dropped::Dropped;
use super::inputs::Inputs;
use super::managers::FIELD_MANAGER;
use crate::kubernetes::api_error::{ApiError, Refusal};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object::{self, CREATING_LABEL, TOKEN_ANNOTATION};
use crate::lifecycle::{AlreadyExists, Invalid, NotYet, Operation, Signature, Write, WriteError};
use crate::wait::SourceError;

pub struct Writer<'a> {
    pub cluster: &'a Cluster,
    pub operation: &'a Operation,
    pub kind: &'a Kind,
    pub locator: &'a Locator,
}

impl Writer<'_> {
    /// Adds what names the object and whose it is to `fields`.
    pub fn manifest(&self, mut fields: Json, signature: &Signature) -> Json {
        (fields["apiVersion"], fields["kind"]) = (json!(self.kind.api_version), json!(self.kind.name));
        let metadata = &mut fields["metadata"];
        metadata["name"] = json!(self.locator.name);
        self.locator.namespace.iter().for_each(|namespace| metadata["namespace"] = json!(namespace));
        signature.token.iter().for_each(|token| metadata["annotations"][TOKEN_ANNOTATION] = json!(token));
        signature.mark.iter().for_each(|mark| metadata["labels"][CREATING_LABEL] = json!(mark));
        fields
    }

    pub async fn create(&self, inputs: &Inputs, signature: &Signature) -> Write<Json> {
        let mut manifest = self.manifest(inputs.fields(), signature);
        // No stored object has this version, so the apply can only create, and refuses in the same step.
        manifest["metadata"]["resourceVersion"] = json!("1");
        match self.send_apply(&manifest, *inputs.force_conflicts).await? {
            Err(error) if error.is(StatusCode::CONFLICT) => Err(WriteError::Refused(self.why_name_is_taken().await)),
            Err(error) => Err(self.explain(error).await),
            Ok(written) => Ok(written),
        }
    }

    async fn why_name_is_taken(&self) -> anyhow::Error {
        match self.cluster.read(self.kind, self.locator.namespace.as_deref(), &self.locator.name).await {
            Ok(Some(live)) if object::is_terminating(&live) => being_deleted(self.locator, &live),
            _ => AlreadyExists.into(),
        }
    }

    /// `manifest` must hold the object's uid, so that it cannot create one.
    pub async fn update(&self, manifest: &Json, force: bool) -> Write<Json> {
        let failure = match self.send_apply(manifest, force).await? {
            Ok(written) => return Ok(written),
            Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) => {
                WriteError::Refused(Invalid(error.into()).into())
            }
            Err(error) => self.explain(error).await,
        };
        Err(if failure.error().is::<NotYet>() {
            failure
        } else {
            failure.context(format!("cannot update {}", self.locator))
        })
    }

    async fn send_apply(&self, manifest: &Json, force: bool) -> Result<Result<Json, ApiError>> {
        let url = format!("{}?fieldManager={FIELD_MANAGER}&force={force}", self.kind.url_of(self.locator));
        let payload = ("application/apply-patch+yaml", manifest);
        self.operation.attempt(self.cluster.request(Method::PATCH, &url, Some(payload))).await
    }

    async fn explain(&self, error: ApiError) -> WriteError {
        let ending = if error.changed_nothing() { WriteError::Refused } else { WriteError::Unanswered };
        ending(if error.is_field_conflict() {
            anyhow!("{error}\nSet forceConflicts to take these fields, or leave them out.")
        } else if error.is(StatusCode::NOT_FOUND) && error.missing_name().is_none() {
            self.cluster.forget_kinds(&self.kind.api_version).await;
            NotYet(anyhow!("the cluster does not serve {} yet", self.kind.name)).into()
        } else if error.is(StatusCode::CONFLICT) || error.is_transient() {
            NotYet(error.into()).into()
        } else {
            error.into()
        })
    }

    /// The server validates a new object before it looks whether the name is taken.
    pub async fn try_create(&self, inputs: &Inputs) -> Result<()> {
        let manifest = self.manifest(inputs.fields(), &Signature::default());
        let collection = self.kind.collection_url(self.locator.namespace.as_deref());
        let url = format!("{collection}?dryRun=All&fieldValidation=Strict&fieldManager={FIELD_MANAGER}");
        let attempt = || async {
            match self.cluster.request(Method::POST, &url, Some(("application/json", &manifest))).await {
                Err(error)
                    if error.is(StatusCode::CONFLICT) || error.refusal().is_some_and(Refusal::is_about_allocation) =>
                {
                    Ok(())
                }
                answer => Ok(answer.map(drop)?),
            }
        };
        self.operation.retry(attempt).await
    }

    /// Removes what only people still hold, if `may_remove`, and warns of the rest. Gives the object as it is then.
    pub async fn remove_dropped(&self, live: Json, dropped: Vec<Dropped>, may_remove: bool) -> Result<Json> {
        let (mut kept, removed): (Vec<_>, Vec<_>) =
            dropped.into_iter().partition(|one| !(may_remove && one.is_held_by_people()));
        let mut written = live;
        if !removed.is_empty() {
            let unchanged = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": written["metadata"]["resourceVersion"]});
            let removals = removed.iter().map(|one| json!({"op": "remove", "path": one.json_pointer()}));
            let patch: Json = [unchanged].into_iter().chain(removals).collect();
            let url = format!("{}?fieldManager={FIELD_MANAGER}", self.kind.url_of(self.locator));
            match self.cluster.request(Method::PATCH, &url, Some(("application/json-patch+json", &patch))).await {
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
        let url = format!("{}?fieldManager={FIELD_MANAGER}", self.kind.url_of(self.locator));
        let patch = json!({"metadata": {"uid": uid, "labels": {CREATING_LABEL: null}}});
        Ok(self.cluster.request(Method::PATCH, &url, Some(("application/merge-patch+json", &patch))).await.map(drop)?)
    }

    /// Tells whether the object went at once.
    pub async fn delete(&self, uid: &str) -> Result<bool> {
        // Without a policy, a Job would leave its Pods behind.
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        let url = self.kind.url_of(self.locator);
        let attempt = || async {
            match self.cluster.request(Method::DELETE, &url, Some(("application/json", &options))).await {
                Ok(answer) => Ok(answer["kind"] == "Status" && answer["details"]["uid"] == uid),
                Err(error) if error.missing_name().is_some() => Ok(true),
                // It is terminating already, another has its name, or it has changed while the server looked.
                Err(error) if error.is(StatusCode::CONFLICT) => {
                    match self.cluster.read(self.kind, self.locator.namespace.as_deref(), &self.locator.name).await? {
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
