//! Looks around for what a wait that has found nothing may have meant.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value as Json;

use super::errands::Trip;
use super::roots::is_for_a_release;
use crate::kubernetes::kind::Kind;
use crate::kubernetes::locator::is_near;
use crate::kubernetes::object;
use crate::kubernetes::survey::{Reading, Request};
use crate::kubernetes::watch::Query;

const MAX_SHOWN: usize = 5;

/// Gives a sentence, if it finds something. It reads only metadata.
pub async fn look_around(trip: &Trip<'_>, kind: &Kind, query: &Query) -> Option<String> {
    let list = async |query: Query| -> Option<Arc<Reading>> {
        let request = Request { url: format!("{}&limit=1000", query.url(kind)), is_for_metadata: true };
        trip.read(&request, Some(trip.since)).await?;
        trip.cluster.surveys.readings.of(&request).latest()
    };
    let neighbours = list(Query { namespace: query.namespace.clone(), ..Query::default() }).await?;
    let name = query.name.as_ref().and_then(|name| near_name(neighbours.items(), name));
    if let Some(name) = name {
        return Some(format!("there is a {} named {name}; did you mean that?", kind.name));
    }
    if kind.namespaced && query.namespace.is_some() {
        let everywhere = list(Query { namespace: None, ..query.clone() }).await;
        let items = everywhere.iter().flat_map(|reading| reading.items());
        let namespaces = items.filter_map(object::namespace);
        if let Some(others) = listed(namespaces.filter(|it| Some(*it) != query.namespace.as_deref())) {
            return Some(format!("there is one in the namespace {others}; did you mean that?"));
        }
    }
    // Helm's own labels are none of the user's business.
    let selector = query.label_selector.as_ref().filter(|_| !is_for_a_release(query))?;
    selector.split(',').find_map(|term| unmatched_label(neighbours.items(), &format!("{} there", kind.name), term))
}

pub fn near_name<'a>(others: &'a [Json], name: &str) -> Option<&'a str> {
    let most_typos = (name.len() / 4).min(2);
    others.iter().map(object::name).find(|other| is_near(other, name, most_typos))
}

/// For a term such as `app=shop` that no object meets.
pub fn unmatched_label(objects: &[Json], kind: &str, term: &str) -> Option<String> {
    let (key, value) = term.split_once('=').filter(|(key, _)| !key.ends_with('!'))?;
    let (key, value) = (key.trim(), value.trim_start_matches('=').trim());
    let all = objects.iter().filter_map(|object| object["metadata"]["labels"].as_object()).flatten();
    let labels = Vec::from_iter(all.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))));
    if labels.contains(&(key, value)) {
        return None;
    }
    let halves = labels.iter().filter(|label| label.0 == key || label.1 == value);
    let similar = Vec::from_iter(halves.map(|(key, value)| format!("{key}={value}")));
    Some(format!(
        "no {kind} has the label {key}={value}, but some have {}",
        listed(similar.iter().map(String::as_str))?
    ))
}

fn listed<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    Some(Vec::from_iter(BTreeSet::from_iter(words).into_iter().take(MAX_SHOWN)).join(" or "))
        .filter(|it| !it.is_empty())
}
