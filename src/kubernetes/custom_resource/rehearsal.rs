//! A preview's dry run of the write that `up` would make.

use anyhow::Result;
use http::StatusCode;

use super::ignored;
use super::inputs::Inputs;
use super::state::State;
use super::write::Writer;
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::{Locator, group_of};
use crate::kubernetes::{nesting, object};
use crate::lifecycle::{Objections, Operation, Plan, Prerequisite, Rehearsal};

/// An admission check's words for something that the same run may provide, such as a service account or a role.
const LACKS_SOMETHING: [&str; 4] = ["not found", "was found", "cannot create resource", "cannot patch resource"];

pub async fn dry_run<R: Plan<Inputs = Inputs, State = State>>(
    cluster: &Cluster,
    operation: &Operation,
    kind: &Kind,
    Rehearsal { inputs, old, ignored, .. }: &Rehearsal<'_, R>,
    objections: &mut Objections,
) -> Result<()> {
    let is_known =
        [inputs.metadata.marks(), inputs.spec.marks(), inputs.other_fields.marks()].map(|marks| marks.is_known());
    let is_unchanged = old.is_some_and(|old| old.unfinished.is_none() && old.inputs.fields() == inputs.fields());
    if is_known.contains(&false) || !inputs.force_conflicts.marks().is_known() || is_unchanged {
        return Ok(());
    }
    let namespace = inputs.metadata.namespace.get().or(old.and_then(|old| old.state.locator.namespace.as_ref()));
    let locator = cluster.locate(kind, namespace, inputs.metadata.name.as_deref().unwrap_or_default())?;
    let writer = Writer { cluster, operation, kind, locator: &locator };
    let live = match old {
        Some(_) => cluster.read_at(kind, &locator).await?,
        None => None,
    };
    let (error, advice) =
        match live.filter(|live| old.is_some_and(|old| old.state.claim.uid.as_deref() == object::uid(live))) {
            Some(live) => {
                let fields = ignored::with_live_values(&inputs.fields(), &live, &inputs.in_fields(ignored));
                let Some(objection) = writer.dry_run_update(inputs, fields, &live).await? else { return Ok(()) };
                objection
            }
            // The object that has the name may be one that this run deletes first, or adopts.
            None => match writer.dry_run_create(inputs).await {
                Ok(()) => return Ok(()),
                Err(error) => (error, String::new()),
            },
        };
    object_to(&error, &advice, &locator, objections);
    Ok(())
}

fn object_to(error: &ApiError, advice: &str, locator: &Locator, objections: &mut Objections) {
    if !error.is_lasting_refusal() {
        return;
    }
    let definition = nesting::definition_of(group_of(&locator.api_version), &locator.kind);
    // A namespace's labels choose the admission checks.
    let namespace = locator.namespace.as_deref().filter(|_| error.is(StatusCode::FORBIDDEN)).map(nesting::namespace);
    let mut unless: Vec<_> = [definition].into_iter().chain(namespace).map(Prerequisite::Container).collect();
    let message = error.to_string();
    let text = format!("the cluster would refuse it: {message}{advice}");
    if LACKS_SOMETHING.iter().any(|words| message.contains(words)) {
        let cause = message.split_once(" is forbidden: ").map_or(&*message, |(_, cause)| cause);
        unless.extend(cause.split([' ', '"']).map(Prerequisite::from));
        objections.doubt(text, &unless);
    } else {
        objections.refuse(text, &unless);
    }
}
