//! Today's schema breaks no program that was written against a release, and every stored state is read whole.
//! `tests/e2e/across_back_ends/released.rs` runs the same states and their programs through the real CLI.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pulumi_resource_ready::incus::{self, Simple};
use pulumi_resource_ready::lifecycle::{Plan, stored_state};
use pulumi_resource_ready::pulumi::Value;
use pulumi_resource_ready::waiter::Driver;
use pulumi_resource_ready::{command, endpoint, host, kubernetes, libvirt, until};
use serde_json::{Value as Json, json};

fn read(path: impl AsRef<Path>) -> Json {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn members(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    directory.as_ref().read_dir().unwrap().map(|member| member.unwrap().path())
}

/// What may change freely, unless it is the name of a property.
const PROSE: [&str; 9] = [
    "description",
    "displayName",
    "keywords",
    "homepage",
    "logoUrl",
    "publisher",
    "version",
    "deprecationMessage",
    "repository",
];
const MAPS_OF_NAMES: [&str; 5] = ["resources", "types", "properties", "inputProperties", "variables"];

/// What has been changed on purpose. `CHANGELOG.md` has the step to take for each.
const ANNOUNCED: [&str; 1] =
    ["/resources/ready:libvirt:Domain/inputProperties/name/willReplaceOnChanges was true and is null"];

fn names(list: &Json) -> BTreeSet<&str> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).collect()
}

/// All that `old` declares must still be so. An addition is free, unless it requires something of a program or
/// changes what an existing property does.
fn find_breaks(old: &Json, new: &Json, at: &str, holds_names: bool, breaks: &mut Vec<String>) {
    let (Json::Object(old_fields), Json::Object(new_fields)) = (old, new) else {
        return breaks.extend((old != new).then(|| format!("{at} was {old} and is {new}")));
    };
    for key in old_fields.keys().chain(new_fields.keys()).collect::<BTreeSet<_>>() {
        let (old, new, inner) = (&old[key], &new[key], format!("{at}/{key}"));
        match key.as_str() {
            _ if holds_names && old.is_null() => {}
            _ if holds_names => find_breaks(old, new, &inner, false, breaks),
            key if PROSE.contains(&key) => {}
            "requiredInputs" if names(new).is_subset(&names(old)) => {}
            // A resource's are outputs that are always there. A type may be an input, an output or both.
            "required" if at.starts_with("/resources") && names(old).is_subset(&names(new)) => {}
            key => find_breaks(old, new, &inner, MAPS_OF_NAMES.contains(&key), breaks),
        }
    }
}

fn breaks(old: &Json, new: &Json) -> Vec<String> {
    let mut found = Vec::new();
    find_breaks(old, new, "", false, &mut found);
    found.retain(|found| !ANNOUNCED.contains(&found.as_str()));
    found
}

#[test]
fn the_schema_breaks_no_released_program() {
    for release in members("tests/released") {
        assert_eq!(breaks(&read(release.join("schema.json")), &read("schema/schema.json")), [""; 0], "{release:?}");
    }
}

#[test]
fn a_break_is_told_from_an_addition() {
    let old = read("tests/released/1/schema.json");
    let breaks_with = |pointer: &str, value: Json| {
        let (mut new, (holder, key)) = (old.clone(), pointer.rsplit_once('/').unwrap());
        new.pointer_mut(holder).unwrap()[key] = value;
        !breaks(&old, &new).is_empty()
    };
    let instance = |rest: &str| format!("/resources/ready:incus:Instance{rest}");
    for (pointer, value, is_a_break) in [
        (instance(""), Json::Null, true),
        (instance("/inputProperties/description"), Json::Null, true),
        (instance("/inputProperties/running/type"), json!("string"), true),
        (instance("/inputProperties/config/willReplaceOnChanges"), json!(true), true),
        (instance("/requiredInputs"), json!(["image"]), true),
        (instance("/required"), json!([]), true),
        (instance("/properties/ipv4Address"), Json::Null, true),
        ("/types/ready:index:Condition/required".to_owned(), json!(["type"]), true),
        ("/config/variables/kubeContext".to_owned(), Json::Null, true),
        ("/language/python/packageName".to_owned(), json!("other"), true),
        (instance("/inputProperties/new"), json!({"type": "string"}), false),
        (instance("/inputProperties/description/description"), json!("Reworded."), false),
        ("/resources/ready:incus:New".to_owned(), json!({}), false),
        ("/resources/ready:kubernetes:Wait/requiredInputs".to_owned(), json!(["kind"]), false),
        ("/version".to_owned(), json!("9.0.0"), false),
    ] {
        assert_eq!(breaks_with(&pointer, value), is_a_break, "{pointer}");
    }
}

/// Takes off the secret marks of an exported state.
fn revealed(value: &Json) -> Json {
    match value {
        Json::Object(fields) => match fields.get("plaintext").and_then(Json::as_str) {
            Some(text) => revealed(&serde_json::from_str(text).unwrap()),
            None => Json::Object(fields.iter().map(|(key, field)| (key.clone(), revealed(field))).collect()),
        },
        Json::Array(items) => items.iter().map(revealed).collect(),
        other => other.clone(),
    }
}

fn keeps(now: &Json, stored: &Json) -> bool {
    stored.as_object().map_or(now == stored, |fields| fields.iter().all(|(key, field)| keeps(&now[key], field)))
}

type Reopen = fn(&Value) -> Json;

fn reopener<R: Plan>(token: &'static str) -> (&'static str, Reopen) {
    (token, |outputs| json!(stored_state::<R::State>(outputs).unwrap()))
}

#[test]
fn every_resources_stored_state_is_read_whole() {
    let reopeners = [
        reopener::<kubernetes::CustomResource>("ready:kubernetes:CustomResource"),
        reopener::<Driver<kubernetes::Wait>>("ready:kubernetes:Wait"),
        reopener::<Driver<kubernetes::WaitForRelease>>("ready:kubernetes:WaitForRelease"),
        reopener::<kubernetes::WaitForTargets>("ready:kubernetes:WaitForTargets"),
        reopener::<Driver<endpoint::Endpoint>>("ready:index:Endpoint"),
        reopener::<Driver<command::Command>>("ready:index:Command"),
        reopener::<Driver<host::Host>>("ready:index:Host"),
        reopener::<Driver<until::UntilCall>>("ready:index:UntilCall"),
        reopener::<Driver<kubernetes::WaitForCluster>>("ready:kubernetes:WaitForCluster"),
        reopener::<incus::Instance>("ready:incus:Instance"),
        reopener::<incus::Steps>("ready:incus:Steps"),
        reopener::<incus::Image>("ready:incus:Image"),
        reopener::<Simple<incus::Network>>("ready:incus:Network"),
        reopener::<Simple<incus::NetworkForward>>("ready:incus:NetworkForward"),
        reopener::<Simple<incus::NetworkAcl>>("ready:incus:NetworkAcl"),
        reopener::<Simple<incus::NetworkZone>>("ready:incus:NetworkZone"),
        reopener::<Simple<incus::NetworkZoneRecord>>("ready:incus:NetworkZoneRecord"),
        reopener::<Simple<incus::Profile>>("ready:incus:Profile"),
        reopener::<Simple<incus::Project>>("ready:incus:Project"),
        reopener::<Simple<incus::StoragePool>>("ready:incus:StoragePool"),
        reopener::<Simple<incus::StorageVolume>>("ready:incus:StorageVolume"),
        reopener::<libvirt::Domain>("ready:libvirt:Domain"),
        reopener::<libvirt::Network>("ready:libvirt:Network"),
        reopener::<libvirt::Pool>("ready:libvirt:Pool"),
        reopener::<libvirt::Volume>("ready:libvirt:Volume"),
    ];
    let files = members("tests/released").flat_map(members).filter(|file| file.extension().unwrap() == "json");
    let mut opened = BTreeSet::new();
    for state in files.map(read) {
        for resource in state["deployment"]["resources"].as_array().into_iter().flatten().map(revealed) {
            let Some((token, reopen)) = reopeners.iter().find(|(token, _)| resource["type"] == *token) else {
                continue;
            };
            let now = reopen(&resource["outputs"].clone().into());
            let stored: Json = serde_json::from_str(resource["outputs"]["__ready"]["state"].as_str().unwrap()).unwrap();
            assert!(keeps(&now, &stored), "{} was {stored} and is read as {now}", resource["urn"]);
            // The state of a component is that of its child.
            opened.insert(token.trim_end_matches("Targets").trim_end_matches("Call"));
        }
    }
    let schema = read("schema/schema.json");
    assert_eq!(opened, schema["resources"].as_object().unwrap().keys().map(String::as_str).collect());
}
