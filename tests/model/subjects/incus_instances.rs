//! Incus instances, and what works on them.

use anyhow::Result;

use super::{Object, Place, Readiness, STRANGER, Subject, incus_config, listed_by, never_at, parse_object};
use crate::harness::{Json, json};

const TINY_IMAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tiny-image");

fn address_readiness() -> Readiness {
    Readiness {
        condition: json!({"type": "IPv4"}),
        never: never_at(".metadata.name"),
        rechecks: true,
        output: "ipv4Address",
        passed: |address| address.starts_with("192.0.2."),
        // The client would take a lease that it has just asked for.
        reboot: Some("incus exec $NAME -- sh -c 'killall -STOP udhcpc; ip -4 address flush dev eth0' || true"),
        stop: Some("incus stop --force $NAME || true"),
        // A client that is at work is left alone: its successor would drop the address again.
        recover: "incus exec $NAME -- sh -c 'for pid in $(pidof udhcpc); do grep -q ^State:.T /proc/$pid/status && kill -KILL $pid; done'",
    }
}

fn images(place: &Place) -> Result<Vec<Object>> {
    let listed: Vec<Json> = serde_json::from_str(&place.shell("incus query /1.0/images?recursion=1", "")?)?;
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    let own = listed.iter().filter(|image| text(&image["properties"]["description"]).starts_with(&place.tag));
    own.map(|image| {
        let mut aliases = image["aliases"].as_array().into_iter().flatten().map(|alias| text(&alias["name"]));
        let name = aliases.find(|name| name.starts_with(&place.tag)).unwrap_or_default();
        parse_object(&format!("{name},{},1,1,{}", text(&image["uploaded_at"]), text(&image["properties"]["variant"])))
    })
    .collect()
}

pub fn all() -> Vec<Subject> {
    vec![
        Subject {
            weight: 4,
            plain_path: Some(r#"config["user.plain"]"#),
            optional_path: Some(r#"config["user.optional"]"#),
            has_create_only_input: true,
            mistake: Some(json!({"image": "bisybox"})),
            detects_drift: true,
            readiness: Some(address_readiness()),
            list: listed_by(
                r#"incus list "^$TAG-" -f csv -c n,config:volatile.uuid,config:user.plain,config:user.optional,config:image.variant"#,
            ),
            make_stranger: "incus create --empty $NAME".to_owned(),
            drift: Some("incus config set $NAME user.plain=9".to_owned()),
            delete: Some("incus delete --force $NAME".to_owned()),
            ..Subject::new("ready:incus:Instance", |_, name, values| {
                let image = ["busybox", "busybox-1"][usize::from(values.create_only)];
                json!({"name": name, "image": image, "config": incus_config(values), "stopTimeout": "0"})
            })
        },
        Subject {
            plain_path: Some("triggers"),
            detects_drift: true,
            readiness: Some(Readiness { rechecks: false, stop: None, ..address_readiness() }),
            make_stranger: "incus launch busybox $NAME".to_owned(),
            remove_stranger: Some("incus delete --force $NAME"),
            ..Subject::new("ready:incus:Steps", |place, _, values| {
                let steps = json!([{"name": "note", "file": {"path": "/note", "content": "", "removeWithStep": true}}]);
                let leave = json!([{"name": "leave", "run": {"script": "true"}}]);
                json!({"instance": format!("{}-n{STRANGER}", place.tag), "steps": steps, "deleteSteps": leave, "triggers": [values.plain]})
            })
        },
        Subject {
            can_be_auto_named: false,
            shares_objects: true,
            has_create_only_input: true,
            mistake: Some(json!({"file": "missing.tar"})),
            list: Some(Box::new(images)),
            make_stranger: format!("incus image import $('{TINY_IMAGE}' $NAME) --alias $NAME"),
            delete: Some("incus image delete $NAME".to_owned()),
            // Its alias stands for its name, and each name has contents of its own.
            ..Subject::new("ready:incus:Image", |place, name, values| {
                let file = place
                    .shell(&format!("'{TINY_IMAGE}' $NAME {}", values.create_only), name.as_deref().unwrap())
                    .unwrap();
                let is_strangers = name == Some(format!("{}-n{STRANGER}", place.tag));
                let other = place.shell(&format!("'{TINY_IMAGE}' $TAG-other"), "").unwrap();
                json!({"file": if is_strangers { other } else { file }, "aliases": [name]})
            })
        },
    ]
}
