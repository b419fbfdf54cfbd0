mod changes;
mod cluster;
mod daemons;
mod deletion;
mod diagnosis;
mod examples;
mod files;
mod golden_images;
mod images;
mod lifecycle;
mod mock;
mod mounts;
mod networking;
mod operations;
mod readiness;
mod remotes;
mod simple;
mod standalone_steps;
mod steps;
mod upkeep;
mod virtual_machines;

use std::sync::OnceLock;

use crate::harness::*;

/// What a guest runs to say that it is ready. A busy daemon does not always take the signal the first time.
const SIGNAL_READY: &str = r#"until curl -s --unix-socket /dev/incus/sock http://incus/1.0 | grep -q '"Ready"'; do
    curl -s --unix-socket /dev/incus/sock -X PATCH -d '{"state":"Ready"}' http://incus/1.0 || true; sleep 0.1; done"#;
const LOST_ACL_USER: [&str; 2] = ["usage: Network ACL not found", "usage: Failed to load project"];

pub fn stack(resources: Json) -> Stack {
    with_project(Stack::new(resources))
}

/// Gives the stack a project of its own, which shares the default one's images and has a default profile like its.
pub fn with_project(mut stack: Stack) -> Stack {
    stack.incus(&["project", "create", &stack.name, "-c", "features.images=false"]).ok();
    stack.environment.insert("INCUS_PROJECT".to_owned(), stack.name.clone());
    stack.shell("incus profile show default --project default | incus profile edit default");
    stack
}

/// As `NAME.crt` and `NAME.key`. No daemon trusts it yet.
pub fn make_client_certificate(stack: &Stack, name: &str) {
    let request = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt"
    );
    stack.shell(&request);
}

/// Has the testbed's daemon listen on loopback.
pub fn https_address() -> &'static str {
    static ADDRESS: OnceLock<String> = OnceLock::new();
    ADDRESS.get_or_init(|| {
        let address = format!("127.0.0.1:{}", free_port());
        Process::run("incus", &["config", "set", &format!("core.https_address={address}")]).ok();
        format!("https://{address}")
    })
}

pub fn resource(kind: &str, properties: Json) -> Json {
    json!({"type": format!("ready:incus:{kind}"), "properties": properties})
}

pub fn instance(more: Json) -> Json {
    json!({"type": "ready:incus:Instance", "properties": with(json!({"image": "busybox", "stopTimeout": 0}), more)})
}

pub fn run_step(name: &str, script: &str) -> Json {
    json!({"name": name, "run": {"script": script}})
}

fn file_step(name: &str, file: Json) -> Json {
    json!({"name": name, "file": file})
}

/// A step that adds its name to `/log`.
fn logging(name: &str, more: Json) -> Json {
    with(run_step(name, &format!("echo {name} >>/log")), more)
}

impl Stack {
    /// The logging steps that have run since the last call.
    fn take_log(&self) -> String {
        self.in_guest("touch /log; xargs </log; rm /log").trim().to_owned()
    }

    /// To read an ACL, Incus goes through all others and all projects, and fails if another test deletes one meanwhile.
    pub fn incus(&self, arguments: &[&str]) -> Run {
        let has_raced = |run: &Run| !run.succeeded && LOST_ACL_USER.iter().any(|words| run.text.contains(words));
        eventually("Incus to find the users of an ACL", || {
            Some(self.run("incus", arguments)).filter(|run| !has_raced(run))
        })
    }

    /// Has the provider reach the stack's daemon through a relay.
    fn use_incus_relay(&self, hook: impl relay::Hook) -> Relay {
        let directory = self.environment.get("INCUS_DIR").cloned().unwrap_or(std::env::var("INCUS_DIR").unwrap());
        let relay = Relay::on_socket(&self.directory().join("relay.socket"), Address::of_incus(&directory), hook);
        self.configure("incusAddress", &format!("unix://{}", relay.address()));
        relay
    }

    /// Gives the stack's CLI a configuration of its own, in the directory `cli`.
    fn use_own_cli_config(&mut self) {
        self.environment.insert("INCUS_CONF".to_owned(), self.path("cli"));
    }

    /// Has the stack's daemon trust its CLI, which then knows `address` as this remote.
    fn join_remote(&mut self, name: &str, address: &str) {
        self.use_own_cli_config();
        let token = self.incus(&["config", "trust", "add", "--quiet", &self.name]).ok().stdout;
        self.incus(&["remote", "add", name, address, "--accept-certificate", "--token", token.trim()]).ok();
    }

    pub fn instances(&self) -> Vec<Json> {
        serde_json::from_value(self.incus(&["list", "--format=json"]).json()).unwrap()
    }

    /// The only instance.
    #[track_caller]
    pub fn machine(&self) -> Json {
        let mut instances = self.instances();
        assert_eq!(instances.len(), 1);
        instances.remove(0)
    }

    pub fn machine_name(&self) -> String {
        self.machine()["name"].as_str().unwrap().to_owned()
    }

    /// Runs a script in the only instance.
    #[track_caller]
    pub fn in_guest(&self, script: &str) -> String {
        self.incus(&["exec", &self.machine_name(), "--", "sh", "-ec", script]).ok().stdout
    }

    pub fn boots(&self) -> Vec<Json> {
        self.instances().iter().map(|live| json!([live["name"], live["state"]["pid"], live["last_used_at"]])).collect()
    }
}
