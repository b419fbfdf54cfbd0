//! Incus objects that are a plain document.

use serde_json::json;

use super::{Case, Version, described};
use crate::harness::Process;
use crate::proxy::Server;

/// A trial asks for its inputs more than once, so the project may be there already.
fn own_project(tag: &str) -> String {
    let name = format!("of-{tag}");
    Process::run("incus", &["project", "create", &name]);
    name
}

pub const ALL: &[Case] = &[
    Case {
        token: "ready:incus:Profile",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| described(tag, version, json!({})),
        list: "incus profile list -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:Profile",
        server: Server::Incus,
        replaces: false,
        inputs: |tag, _, version| described(tag, version, json!({"name": "default", "project": own_project(tag)})),
        list: "incus profile list --project of-$TAG -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:Network",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| {
            described(tag, version, json!({"config": {"ipv4.address": "none", "ipv6.address": "none"}}))
        },
        list: "incus network list -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:NetworkForward",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, serial, version| {
            let address = format!("198.51.100.{}", serial % 125 * 2 + 1 + usize::from(version == Version::Replaced));
            json!({"network": "incusbr0", "listenAddress": address, "description": format!("{tag}-{}", version.marker())})
        },
        list: "incus network forward list incusbr0 -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:NetworkAcl",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| described(tag, version, json!({"ingress": [{"action": "allow"}]})),
        list: "incus network acl list -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:NetworkZone",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| described(tag, version, json!({"name": tag})),
        list: "incus network zone list -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:NetworkZoneRecord",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| {
            described(
                tag,
                version,
                json!({"zone": "swept", "name": tag, "entries": [{"type": "A", "value": "192.0.2.9"}]}),
            )
        },
        list: "incus network zone record list swept -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:Project",
        server: Server::Incus,
        replaces: true,
        inputs: |tag, _, version| described(tag, version, json!({})),
        list: "incus project list -f csv | grep $TAG-",
    },
    Case {
        token: "ready:incus:StoragePool",
        server: Server::Incus,
        replaces: false,
        inputs: |tag, _, version| described(tag, version, json!({"driver": "dir"})),
        // Listing them with their details fails whenever another is deleted meanwhile.
        list: "for name in $(incus query /1.0/storage-pools | grep -o \"$TAG-[0-9a-f]*\"); do echo $name $(incus storage show $name | grep ^description); done",
    },
    Case {
        token: "ready:incus:StorageVolume",
        server: Server::Incus,
        replaces: false,
        inputs: |tag, _, version| described(tag, version, json!({})),
        list: "incus storage volume list default -f csv | grep $TAG-",
    },
];
