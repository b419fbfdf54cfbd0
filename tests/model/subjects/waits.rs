//! The waits that belong to no back end. The stranger's object of each is a file in the folder `SITE`.

use super::{NEVER, Place, Readiness, SITE, SSHD, STRANGER, Subject, never_at};
use crate::harness::{Json, json, with};
use crate::program::Values;

pub const HOST: &str = "ready:index:Host";
pub const UNTIL: &str = "ready:index:Until";
const UP: &str = r#"printf '{"status": "Up"}' >$SITE/$NAME"#;
const DOWN: &str = r#"printf '{"status": "Down"}' >$SITE/$NAME"#;

fn file_name(place: &Place) -> String {
    format!("{}-n{STRANGER}", place.tag)
}

fn path(place: &Place) -> String {
    SITE.0.join(file_name(place)).display().to_string()
}

fn subject(token: &'static str, readiness: Readiness, inputs: fn(&Place) -> Json) -> Subject {
    let inputs = move |place: &Place, _, values: Values| with(inputs(place), json!({"triggers": [values.plain]}));
    Subject {
        plain_path: Some("triggers"),
        readiness: Some(readiness),
        make_stranger: UP.to_owned(),
        ..Subject::new(token, inputs)
    }
}

/// `output` is where the resource hands on the file's status.
fn readiness(condition: Json, never: Json, output: &'static str) -> Readiness {
    let passed = |status: &str| status == "Up";
    Readiness { condition, never, rechecks: false, output, passed, reboot: Some(DOWN), stop: None, recover: UP }
}

pub fn all() -> Vec<Subject> {
    let of_json = || {
        let condition = json!({"jsonPath": ".status.json.status", "equals": "Up"});
        readiness(condition, never_at(".status.json.status"), "status.json.status")
    };
    let of_host = Readiness {
        passed: |key| key.starts_with("ssh-ed25519 "),
        ..readiness(Json::Null, json!({"readyConditions": [{"command": ["test", "-e", NEVER]}]}), "hostKey")
    };
    vec![
        subject(
            "ready:index:Endpoint",
            of_json(),
            |place| json!({"url": format!("http://127.0.0.1:{}/{}", SITE.1, file_name(place))}),
        ),
        subject(
            "ready:index:Command",
            of_json(),
            |place| json!({"command": ["cat", path(place)], "interval": "100ms"}),
        ),
        subject(HOST, of_host, |place| {
            let (port, key) = SSHD.get().unwrap();
            let connection = json!({"host": "127.0.0.1", "port": port, "privateKey": key});
            json!({"connection": connection, "readyConditions": [{"command": ["grep", "Up", path(place)]}]})
        }),
        subject(UNTIL, readiness(json!({"status": "Up"}), never_at(".status"), "revealed.status"), |place| {
            let function = "cloud:index/getThing:getThing";
            json!({"function": function, "args": {"name": path(place)}, "reveal": ["status"], "interval": "100ms"})
        }),
    ]
}
