//! Incus instances, and what works on them.

use serde_json::json;

use super::{Case, Version, described};
use crate::harness::Process;
use crate::proxy::Server;

fn output_of(script: &str) -> String {
    Process::run("sh", &["-ec", script]).ok().stdout
}

pub const ALL: &[Case] = &[
    Case {
        token: "ready:incus:Instance",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| {
            let run = |name: &str| json!({"name": name, "run": {"script": format!("echo ran >>/{name}")}});
            let steps = json!([{"name": "file", "file": {"path": "/f", "content": version.marker()}}, run("first"), run("second")]);
            described(tag, version, json!({"image": "busybox", "stopTimeout": "0", "steps": steps}))
        },
        list: "incus list -f csv -c nd \"^$TAG-\"",
    },
    Case {
        token: "ready:incus:Steps",
        server: Server::Incus,
        replaces: false,
        inputs: |tag, _, version| {
            output_of("flock $INCUS_DIR-swept sh -c 'incus info swept || incus launch busybox swept'");
            let file = json!({"path": format!("/{tag}-{}", version.marker()), "content": "", "removeWithStep": true});
            let run = |name: String| json!({"name": name, "run": {"script": format!("echo ran >>/{name}")}});
            let steps = json!([{"name": "file", "file": file}, run(format!("first-{tag}"))]);
            json!({"instance": "swept", "steps": steps, "deleteSteps": [run(format!("last-{tag}"))]})
        },
        list: "incus exec swept -- ls / | grep ^$TAG-",
    },
    Case {
        token: "ready:incus:Image",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| {
            let variant = u8::from(version == Version::Replaced);
            let file = output_of(&format!("'{}/tests/tiny-image' {tag}- {variant}", env!("CARGO_MANIFEST_DIR")));
            json!({"file": file, "aliases": [format!("{tag}-{}", version.marker())], "public": version == Version::Changed})
        },
        // An image shows its shortest alias, and a hold too many shows in the count of the others.
        list: "incus image list -f csv -c ld | grep $TAG- | sed 's/-[0-9]* (\\([2-9]\\) more)/ has \\1 more aliases/'",
    },
];
