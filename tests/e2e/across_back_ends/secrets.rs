//! Makes every input of every resource secret, with a marker wherever text is free, and looks for it everywhere.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use sha2::{Digest, Sha256};

use super::released::{never_ready, programs, read, with_servers, write_files};
use crate::harness::*;
use crate::{incus, kubernetes, libvirt};

/// Short enough for the name of a bridge.
const MARKER: &str = "hush4711word";
/// What stands in its place in the programs.
const FREE_TEXT: &str = "tracer";

/// As it is, in base64 at each of the three offsets, and as a digest that would let it be guessed.
fn spellings(secret: &str) -> Vec<String> {
    let in_base64 = (0..3).map(|offset| {
        let encoded = STANDARD_NO_PAD.encode("x".repeat(offset) + secret);
        encoded[2 * offset..encoded.len() - 1].to_owned()
    });
    let digest = Sha256::digest(secret)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    in_base64.chain([secret.to_owned(), digest]).collect()
}

/// Runs the command talkatively, and searches what it printed, its events and the state. From level 9 on, Pulumi
/// itself logs every property in clear.
#[track_caller]
fn searched(stack: &Stack, command: &str, secrets: &[&str]) -> Run {
    let flags: &[&str] = if command == "preview" { &[] } else { &["--yes", "--skip-preview"] };
    let talkative = ["--diff", "--debug", "--logtostderr", "--logflow", "--verbose=8", "--event-log=events"];
    let run = stack.pulumi(&[&[command], flags, &talkative].concat());
    let (events, state) = (stack.read("events"), stack.stored().stdout);
    for spelling in secrets.iter().flat_map(|secret| spellings(secret)) {
        for (place, text) in [("output", &run.text), ("events", &events), ("state", &state)] {
            if let Some(at) = text.find(&spelling) {
                let around = text.floor_char_boundary(at.saturating_sub(600))..text.ceil_char_boundary(at + 100);
                panic!("the {place} of {command} holds {spelling}:\n{}", &text[around]);
            }
        }
    }
    let unlogged = run.text.lines().filter(|line| !line.starts_with("{\"time\""));
    Run { text: unlogged.collect::<Vec<_>>().join("\n"), ..run }
}

fn make_secret(value: &mut Json) {
    match value {
        Json::Object(fields) if !fields.keys().any(|key| key.starts_with("fn::")) => {
            fields.values_mut().for_each(make_secret)
        }
        Json::Array(items) => items.iter_mut().for_each(make_secret),
        leaf => {
            let marked: Json = serde_json::from_str(&leaf.to_string().replace(FREE_TEXT, MARKER)).unwrap();
            *leaf = json!({"fn::secret": marked});
        }
    }
}

/// Inputs for the resource `main` that its server refuses, and quotes.
fn refused(back_end: &str) -> Json {
    let bad = secret(&format!("/{MARKER}!"));
    match back_end {
        "kubernetes" => json!({"metadata": {"name": secret(MARKER), "labels": {"a": bad}}}),
        "incus" => json!({"config": {"limits.memory": bad}}),
        "libvirt" => json!({"disks": [{"path": bad}]}),
        _ => panic!("{back_end} has no refused inputs"),
    }
}

fn nothing_shows(back_end: &str) {
    for program in programs(back_end) {
        let (mut stack, _turn) = with_servers(&program);
        stack.environment.insert("PULUMI_DEBUG_COMMANDS".to_owned(), "true".to_owned());
        write_files(&stack, MARKER);
        for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
            make_secret(&mut resource["properties"]);
            // A step's name is a key among the outputs, so it cannot be secret.
            let lists = resource["properties"].as_object_mut().into_iter().flatten();
            let lists = lists.filter(|(key, _)| ["steps", "deleteSteps"].contains(&key.as_str()));
            for step in lists.filter_map(|(_, steps)| steps.as_array_mut()).flatten() {
                step["name"] = step["name"]["fn::secret"].take();
            }
        }
        let sound = stack.program.clone();
        let run = |stack: &Stack, command| {
            let run = searched(stack, command, &[MARKER]);
            // Its digests are of secrets together with what the program shows anyway.
            for (name, resource) in stack.resources() {
                let is_secret = resource["outputs"]["__ready"]["state"]["ciphertext"].is_string();
                // The states of these hold no digest of their inputs.
                let has_no_digest = back_end == "kubernetes" || resource["type"].as_str().unwrap().contains(":index:");
                assert!(is_secret || has_no_digest, "{name} after {command}");
            }
            run
        };
        run(&stack, "preview").ok();
        never_ready(&mut stack, secret(&format!("not-{MARKER}")));
        run(&stack, "up").fails().says("timed out after");
        run(&stack, "refresh").ok();
        stack.program = sound.clone();
        run(&stack, "up").ok();
        run(&stack, "refresh").ok();
        stack.change_inputs("main", refused(back_end));
        run(&stack, "up").fails().says("[secret]");
        run(&stack, "refresh").ok();
        stack.program = sound;
        run(&stack, "up").ok();
        run(&stack, "destroy").ok();
    }
}

#[test]
fn the_programs_have_every_input() {
    let schema: Json = serde_json::from_str(include_str!("../../../schema/schema.json")).unwrap();
    /// Adds each `holder.key` that the schema declares to `declared`, and each that `value` has to `given`.
    fn walk(schema: &Json, holder: &str, properties: &Json, value: &Json, found: &mut [BTreeSet<String>; 2]) {
        for (key, property) in properties.as_object().unwrap() {
            found[0].insert(format!("{holder}.{key}"));
            let Some(value) = value.get(key) else { continue };
            found[1].insert(format!("{holder}.{key}"));
            let reference = property.get("items").unwrap_or(property)["$ref"].as_str();
            if let Some(name) = reference.and_then(|reference| reference.strip_prefix("#/types/")) {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                items.iter().for_each(|item| walk(schema, name, &schema["types"][name]["properties"], item, found));
            }
        }
    }
    let mut found = Default::default();
    let programs: Vec<_> =
        ["kubernetes", "incus", "libvirt"].into_iter().flat_map(programs).map(|path| read(&path)).collect();
    for (token, resource) in schema["resources"].as_object().unwrap() {
        let all = programs.iter().flat_map(|program| program["resources"].as_object().unwrap().values());
        for inputs in all.filter(|own| own["type"] == *token).map(|own| &own["properties"]).chain([&Json::Null]) {
            walk(&schema, token, &resource["inputProperties"], inputs, &mut found);
        }
    }
    // Only a cluster takes a target.
    let missing: Vec<_> = found[0].difference(&found[1]).filter(|input| !input.ends_with(".target")).collect();
    assert_eq!(missing, [""; 0]);
}

/// A stack of one resource `main` without secrets, and the pointer to a text among its inputs.
fn plain_resource(back_end: &str) -> (Stack, &'static str) {
    let (mut stack, pointer) = match back_end {
        "kubernetes" => {
            (kubernetes::stack(json!({"main": kubernetes::widget(json!({"spec": {"text": "plain"}}))})), "/spec/text")
        }
        "incus" => (incus::stack(json!({"main": incus::instance(json!({"description": "plain"}))})), "/description"),
        "libvirt" => (
            Stack::new(
                json!({"main": libvirt::resource("Network", json!({"mode": "isolated", "dnsDomain": "plain", "allowRestart": true}))}),
            ),
            "/dnsDomain",
        ),
        _ => panic!("{back_end} has no plain resource"),
    };
    stack.environment.insert("PULUMI_DEBUG_COMMANDS".to_owned(), "true".to_owned());
    stack.inputs("main")["readyConditions"] = json!([]);
    (stack, pointer)
}

/// After a failed update the engine holds the old inputs, in which nothing is secret.
fn a_secret_from_a_failed_update_stays_hidden(back_end: &str) {
    let (mut stack, pointer) = plain_resource(back_end);
    stack.up().ok();
    let before = stack.program.clone();
    *stack.inputs("main").pointer_mut(pointer).unwrap() = secret(MARKER);
    never_ready(&mut stack, json!("another"));
    stack.inputs("main")["readyTimeout"] = json!("2s");
    searched(&stack, "up", &[MARKER]).fails().says("timed out after");
    if back_end == "kubernetes" {
        stack.set_status("widget/w", json!({"echo": MARKER}));
    }
    searched(&stack, "refresh", &[MARKER]).ok();
    assert!(stack.outputs("main")["__ready"]["state"]["ciphertext"].is_string());
    stack.program = before;
    searched(&stack, "up", &[MARKER]).ok();
    stack.destroy().ok();
}

/// The engine tells an import nothing of the program, so the read itself cannot know what is secret.
fn an_import_leaves_no_secret_in_the_state(back_end: &str) {
    let (mut stack, pointer) = plain_resource(back_end);
    *stack.inputs("main").pointer_mut(pointer).unwrap() = secret(MARKER);
    stack.up().ok();
    let made = stack.resources().remove("main").unwrap();
    stack.pulumi(&["state", "delete", "--yes", made["urn"].as_str().unwrap()]).ok();
    if back_end == "incus" {
        stack.inputs("main")["name"] = made["outputs"]["name"].clone();
    }
    stack.options("main")["import"] = made["id"].clone();
    stack.up().ok().says("import").never_says(MARKER);
    searched(&stack, "refresh", &[MARKER]).ok();
    searched(&stack, "destroy", &[MARKER]).ok();
}

on_each_back_end!(a_secret_from_a_failed_update_stays_hidden, an_import_leaves_no_secret_in_the_state, nothing_shows);

fn with_provider(stack: &mut Stack, settings: Json) {
    stack.program["resources"]["own"] = json!({"type": "pulumi:providers:ready", "properties": settings});
    stack.options("main")["provider"] = json!("${own}");
}

#[test]
fn a_kubeconfig_shows_nowhere_whether_it_is_broken_refused_or_sound() {
    needs!("kubernetes");
    let (mut stack, _) = plain_resource("kubernetes");
    let sound = stack.kubeconfig().to_string();
    let token = stack.kubeconfig()["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    let refused = sound.replace(&token, MARKER);
    for (kubeconfig, cause) in
        [(&refused[..refused.len() - 2], "not a valid kubeconfig"), (&refused, "does not accept")]
    {
        with_provider(&mut stack, json!({"kubeconfig": secret(kubeconfig)}));
        searched(&stack, "up", &[MARKER]).fails().says(cause);
    }
    with_provider(&mut stack, json!({"kubeconfig": secret(&sound)}));
    searched(&stack, "up", &[&token]).ok();
    assert!(stack.outputs("main")["__ready"]["state"].is_string(), "the credentials have made the state a secret");
    searched(&stack, "refresh", &[&token]).ok();
    searched(&stack, "destroy", &[&token]).ok();
}

#[test]
fn an_incus_key_shows_nowhere_whether_it_is_broken_refused_or_sound() {
    needs!("incus");
    let (mut stack, _) = plain_resource("incus");
    incus::make_client_certificate(&stack, "own");
    let key = stack.read("own.key");
    let (line, pinned) = (key.lines().nth(2).unwrap(), std::env::var("INCUS_DIR").unwrap() + "/server.crt");
    let settings = |key: &str| json!({"incusAddress": incus::https_address(), "incusServerCertificate": pinned, "incusClientCertificate": "own.crt", "incusClientKey": secret(key)});
    with_provider(&mut stack, settings(&key.replace(line, &format!("{MARKER}!"))));
    searched(&stack, "up", &[MARKER]).fails().says("is not PEM");
    with_provider(&mut stack, settings(&key));
    searched(&stack, "up", &[line]).fails().says("does not trust");
    stack.incus(&["config", "trust", "add-certificate", "own.crt"]).ok();
    for command in ["up", "refresh", "destroy"] {
        searched(&stack, command, &[line]).ok();
    }
}

#[test]
fn a_secret_libvirt_uri_shows_nowhere() {
    needs!("libvirt");
    let (mut stack, _) = plain_resource("libvirt");
    with_provider(&mut stack, json!({"libvirtUri": secret(&format!("qemu+unix:///system?socket={MARKER}"))}));
    searched(&stack, "up", &[MARKER]).fails().says("cannot reach libvirt");
    std::os::unix::fs::symlink("/run/libvirt/libvirt-sock", stack.directory().join(MARKER)).unwrap();
    for command in ["up", "refresh", "destroy"] {
        searched(&stack, command, &[MARKER]).ok();
    }
}

#[test]
fn what_logs_in_to_a_host_and_what_is_read_there_show_nowhere_although_the_program_has_not_marked_them() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (Stack::new(json!({})), free_port());
    stack.environment.insert("PULUMI_DEBUG_COMMANDS".to_owned(), "true".to_owned());
    stack.make_ssh_keys();
    let (_sshd, key, file) = (stack.start_sshd(port, ""), stack.read("user"), stack.write("file", MARKER));
    let connection = json!({"host": "127.0.0.1", "port": port, "privateKey": key, "password": "hush-password"});
    let properties = json!({"connection": connection, "insecure": true, "read": {"file": file}, "readyTimeout": "2s"});
    stack.program["resources"]["main"] = json!({"type": "ready:index:Host", "properties": properties});
    let secrets = [MARKER, "hush-password", key.lines().nth(3).unwrap()];
    stack.write("authorized", "");
    searched(&stack, "up", &secrets).fails().says("does not accept");
    stack.shell("cp user.pub authorized");
    stack.inputs("main")["readyTimeout"] = json!("1m");
    for command in ["up", "refresh", "destroy"] {
        searched(&stack, command, &secrets).ok();
    }
}
