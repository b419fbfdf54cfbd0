//! Refresh, import, delete and the search for leftovers: the operations that start by finding the object.

use anyhow::{Context, Result, anyhow, bail};
use http::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::inputs::{self, Outputs};
use super::{Baseline, CustomResource, State, drift};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::discovery::Kind;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::watch::{Sighting, Watch};
use crate::kubernetes::{Cluster, object};
use crate::lifecycle::{Absence, Claim, Found, Marked, Operation, Prior, Refreshed, Server};
use crate::pulumi::Value;
use crate::wait::{SourceError, Standing};
use crate::web::encoded;

const UNREACHABLE_ADVICE: &str = "If the cluster is gone for good, set the provider's deleteUnreachable to forget the \
    resource; if this stack made the cluster, give the resource the option deletedWith";

/// Gives the cluster that answered, and our object if it has that.
async fn find(cluster: &Cluster, state: &State) -> Result<(Server, Option<(Kind, Json)>), ApiError> {
    let Locator { api_version, kind, namespace, name } = &state.locator;
    let (server, kind) = tokio::try_join!(cluster.server(), cluster.kind_in_any_version(api_version, kind))?;
    let Some(kind) = kind else { return Ok((server, None)) };
    let live = cluster.read(&kind, namespace.as_deref(), name).await?;
    Ok((server, live.filter(|live| state.covers(live)).map(|live| (kind, live))))
}

pub async fn refresh(
    cluster: &Cluster,
    operation: &Operation,
    old: &Prior<CustomResource>,
) -> Result<Refreshed<CustomResource>> {
    let mut state = old.state.clone();
    let (server, found) = operation.persist(|| async { Ok(find(cluster, &old.state).await?) }).await?;
    let Some((_, live)) = found else {
        let home = &state.claim.server;
        if home.absence_from(&server) == Absence::Misdirected && !cluster.settings.delete_unreachable {
            bail!("{} is not on this server: {}", state.locator, home.contrast(&server));
        }
        return Ok(Refreshed::Absent(server));
    };
    (state.claim.server, state.claim.uid) = (server, object::uid(&live).map(str::to_owned));
    Ok(Refreshed::Here(described(drift::live_inputs(&old.inputs, &live), &live, state)))
}

pub async fn import(cluster: &Cluster, operation: &Operation, id: &str) -> Result<Found<CustomResource>> {
    let locator = &Locator::parse(id)?;
    let read = || async {
        let Some(kind) = cluster.kind(&locator.api_version, &locator.kind).await? else {
            return Err(SourceError::Fatal(anyhow!(cluster.missing_kind(&locator.api_version, &locator.kind).await)));
        };
        let namespace = locator.namespace.clone().map_or_else(|| cluster.default_namespace(), Ok)?;
        let namespace = Some(namespace).filter(|_| kind.namespaced);
        let live = cluster.read(&kind, namespace.as_deref(), &locator.name).await?;
        Ok((cluster.server().await?, Locator { namespace, ..locator.clone() }, live))
    };
    let (server, locator, live) = operation.persist(read).await?;
    let live = live.with_context(|| format!("there is no {locator} in the cluster at {}", server.address))?;
    let claim =
        Claim { server, uid: object::uid(&live).map(str::to_owned), token: object::token(&live).map(str::to_owned) };
    Ok(described(inputs::describing(&live), &live, State { locator, claim, baseline: Some(Baseline::default()) }))
}

pub async fn marked_objects(cluster: &Cluster, inputs: &Value) -> Result<Vec<Marked>> {
    let text = |keys: &[&str]| inputs.text_at(keys).map(str::to_owned);
    let (api_version, kind) = text(&["apiVersion"]).zip(text(&["kind"])).unwrap_or_default();
    let Some(found) = cluster.kind(&api_version, &kind).await? else { return Ok(Vec::new()) };
    let namespace = text(&["metadata", "namespace"]).map_or_else(|| cluster.default_namespace(), Ok)?;
    let namespace = Some(namespace).filter(|_| found.namespaced);
    // At version 0 the server answers from its cache, and does not read every object of the kind from etcd.
    let query = format!("labelSelector={}&resourceVersion=0", encoded(object::CREATING_LABEL));
    let listed = cluster.get(&format!("{}?{query}", found.collection_url(namespace.as_deref()))).await?;
    let place = Locator { api_version, kind, namespace, name: String::new() };
    let marked = listed["items"].as_array().into_iter().flatten().map(|live| {
        let locator = Locator { name: object::name(live).to_owned(), ..place.clone() };
        let mark = live["metadata"]["labels"][object::CREATING_LABEL].as_str().unwrap_or_default().to_owned();
        Marked { id: locator.id(), name: locator.name, mark: Some(mark) }
    });
    Ok(marked.collect())
}

fn described(inputs: Value, live: &Json, state: State) -> Found<CustomResource> {
    let declared = inputs.field("metadata").and_then(|metadata| serde_json::from_value(metadata.to_json()).ok());
    Found { outputs: Outputs::of(declared.unwrap_or_default(), live), inputs, state }
}

pub async fn delete(cluster: &Cluster, operation: &Operation, state: &State) -> Result<()> {
    let forget_or_fail = |why: String| {
        if !cluster.settings.delete_unreachable {
            return Err(SourceError::Fatal(anyhow!("cannot delete {}: {why}. {UNREACHABLE_ADVICE}", state.locator)));
        }
        operation.warn(format!("{} is forgotten, not deleted: {why}", state.locator));
        Ok(None)
    };
    let start_deleting = || async {
        match find(cluster, state).await {
            Ok((_, Some((kind, live)))) => ask_to_delete(cluster, state, kind, &live).await,
            Ok((server, None)) if state.claim.server.absence_from(&server) == Absence::Gone => Ok(None),
            Ok((server, None)) => forget_or_fail(state.claim.server.contrast(&server)),
            Err(error @ ApiError::Unreachable { known: false, .. }) => forget_or_fail(error.to_string()),
            Err(error @ ApiError::Setup(_)) if cluster.target().is_err() => forget_or_fail(error.to_string()),
            Err(error) => Err(error.into()),
        }
    };
    let Some((kind, uid)) = operation.persist(start_deleting).await? else { return Ok(()) };
    let gone = |sighting: &Sighting| match sighting.objects().find(|live| object::uid(live) == Some(&uid)) {
        Some(live) => Standing::pending(format!("{} to go", state.locator), object::holders(live)),
        None => Standing::Met,
    };
    let waited = operation.wait(&mut Watch::new(cluster, operation, state.query(&kind.api_version)), gone).await;
    waited.map(drop).map_err(|error| {
        anyhow!("{error:#}\nA delete waits as long as customTimeouts.delete says, or else readyTimeout.")
    })
}

/// Gives what to wait for, unless the object went at once.
async fn ask_to_delete(
    cluster: &Cluster,
    state: &State,
    kind: Kind,
    live: &Json,
) -> Result<Option<(Kind, String)>, SourceError> {
    let uid = object::uid(live).unwrap_or_default();
    // Without a policy, a Job would leave its Pods behind.
    let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
    match cluster.request(Method::DELETE, &kind.url_of(&state.locator), Some(("application/json", &options))).await {
        Ok(answer) if answer["kind"] == "Status" && answer["details"]["uid"] == uid => Ok(None),
        Ok(_) => Ok(Some((kind, uid.to_owned()))),
        Err(error) if error.missing_name().is_some() => Ok(None),
        // Something changed since we looked.
        Err(error) if error.is(StatusCode::CONFLICT) && object::is_terminating(live) => {
            Ok(Some((kind, uid.to_owned())))
        }
        Err(error) if error.is(StatusCode::CONFLICT) => Err(SourceError::Transient(error.into())),
        Err(error) => Err(error.into()),
    }
}
