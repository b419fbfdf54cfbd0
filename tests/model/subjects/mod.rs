//! One entry for each resource type: its inputs, and how a person finds and changes its objects without the provider.

mod incus_instances;
mod incus_objects;
mod kubernetes;
mod libvirt;
mod waits;

use std::path::PathBuf;
use std::process::Command as Shell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, ensure};

pub use self::waits::{HOST, UNTIL};
use crate::harness::{Json, Process, Stack, eventually, free_port, json};
use crate::history::{ByHand, Command, Edit, Move};
use crate::program::Values;

/// The number of the name that a stranger's object has.
pub const STRANGER: u8 = 0;

/// Its program has the stranger's object as the resource `target`.
pub const WAIT_FOR: &str = "ready:kubernetes:WaitFor";
pub const NEVER: &str = "never-ready";

/// What keeps the objects of one run apart from those of all others.
pub struct Place {
    /// It starts every name, and is short enough for that of a bridge.
    pub tag: String,
    /// No two runs have the same at the same time.
    slot: usize,
    /// How many objects have been retained. Each keeps what no other may have, such as a pool's directory.
    pub retained: u8,
}

impl Place {
    pub fn new(slot: usize) -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(0);
        Self { tag: format!("m{:03x}x", SERIAL.fetch_add(1, Ordering::Relaxed)), slot, retained: 0 }
    }

    pub fn shell(&self, script: &str, name: &str) -> Result<String> {
        let mut shell = Shell::new("sh");
        shell.args(["-ec", script]).env("TAG", &self.tag).env("NAME", name).env("SITE", &SITE.0);
        let run = Process::start(&mut shell, "").finish();
        ensure!(run.succeeded, "{script}: {}", run.text);
        Ok(run.stdout)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub name: String,
    /// It changes exactly when the object is made again.
    pub uid: String,
    pub values: Values,
}

pub struct Readiness {
    /// Null for a resource that takes no `readyConditions`.
    pub condition: Json,
    /// Inputs with which its wait never ends, and says `NEVER`.
    pub never: Json,
    pub rechecks: bool,
    /// The output that the dependent is given, and the test of a value of it.
    pub output: &'static str,
    pub passed: fn(&str) -> bool,
    pub reboot: Option<&'static str>,
    pub stop: Option<&'static str>,
    pub recover: &'static str,
}

type Inputs = Box<dyn Fn(&Place, Option<String>, Values) -> Json + Sync>;
type List = Box<dyn Fn(&Place) -> Result<Vec<Object>> + Sync>;

/// The scripts find the object's name in `NAME`. Drift sets the plain value to 9.
pub struct Subject {
    pub token: &'static str,
    /// Its share of the histories.
    weight: usize,
    pub name: fn(&Place, u8) -> String,
    pub can_be_auto_named: bool,
    pub inputs: Inputs,
    pub plain_path: Option<&'static str>,
    pub optional_path: Option<&'static str>,
    has_create_only_input: bool,
    /// A create-only input that only the server knows to be one, which programs name in `replaceOnChanges`.
    pub immutable_path: Option<&'static str>,
    /// Inputs that the server would refuse.
    pub mistake: Option<Json>,
    pub holds_data: bool,
    /// Two objects cannot have the same inputs, whatever their names.
    pub has_exclusive_input: bool,
    /// A replacement may use the very object of the resource that it replaces.
    pub shares_objects: bool,
    pub renames_in_place: bool,
    pub detects_drift: bool,
    pub readiness: Option<Readiness>,
    /// None for a resource that makes no object.
    pub list: Option<List>,
    pub make_stranger: String,
    /// For a stranger that `list` does not find, and that is too costly to leave running.
    pub remove_stranger: Option<&'static str>,
    drift: Option<String>,
    delete: Option<String>,
}

impl Subject {
    fn new(token: &'static str, inputs: impl Fn(&Place, Option<String>, Values) -> Json + Sync + 'static) -> Self {
        Self {
            token,
            weight: 1,
            name: |place, number| format!("{}-n{number}", place.tag),
            can_be_auto_named: true,
            inputs: Box::new(move |place, name, values| without_nulls(inputs(place, name, values))),
            plain_path: None,
            optional_path: None,
            has_create_only_input: false,
            immutable_path: None,
            mistake: None,
            holds_data: false,
            has_exclusive_input: false,
            shares_objects: false,
            renames_in_place: false,
            detects_drift: false,
            readiness: None,
            list: None,
            make_stranger: String::new(),
            remove_stranger: None,
            drift: None,
            delete: None,
        }
    }

    pub fn by_hand(&self, change: ByHand) -> Option<&str> {
        match change {
            ByHand::Drift => self.drift.as_deref(),
            ByHand::Delete => self.delete.as_deref(),
            ByHand::Reboot => self.readiness.as_ref()?.reboot,
            ByHand::Stop => self.readiness.as_ref()?.stop,
        }
    }

    pub fn delete_by_hand(&self, place: &Place, name: &str) {
        self.delete.iter().for_each(|script| drop(place.shell(script, name)));
    }

    pub fn can_take(&self, one: Move) -> bool {
        match one {
            Move::Edit(Edit::Plain | Edit::IgnoreChanges) => self.plain_path.is_some(),
            Move::Edit(Edit::Optional | Edit::ReplaceOnChanges) => self.optional_path.is_some(),
            Move::Edit(Edit::CreateOnly) => self.has_create_only_input,
            Move::Edit(Edit::WaitInput | Edit::Recheck) | Move::Run(Command::TimeOut | Command::Kill) => {
                self.readiness.is_some()
            }
            Move::ByHand(change) => self.by_hand(change).is_some(),
            Move::Run(Command::Mistype) => self.mistake.is_some(),
            Move::Edit(Edit::Name)
            | Move::Run(
                Command::TakeStrangersName | Command::RenameWithImportOption | Command::RenameWithPulumiImport,
            ) => self.list.is_some(),
            _ => true,
        }
    }
}

/// The order in which the seeds go round the subjects: each once, and then again as its weight says.
pub fn in_turns(subjects: Vec<&Subject>) -> Vec<&Subject> {
    let rounds = 0..subjects.iter().map(|subject| subject.weight).max().unwrap_or(0);
    rounds.flat_map(|round| subjects.iter().copied().filter(move |subject| subject.weight > round)).collect()
}

fn without_nulls(value: Json) -> Json {
    let Json::Object(fields) = value else { return value };
    fields.into_iter().filter(|(_, field)| !field.is_null()).map(|(key, field)| (key, without_nulls(field))).collect()
}

/// The script prints a line for each object: its name, uid, plain, optional and create-only values, with commas.
fn listed_by(script: &'static str) -> Option<List> {
    Some(Box::new(move |place| place.shell(script, "")?.lines().map(parse_object).collect()))
}

fn parse_object(line: &str) -> Result<Object> {
    let [name, uid, plain, optional, create_only] =
        line.split(',').collect::<Vec<_>>().try_into().ok().context(line.to_owned())?;
    let values = Values {
        plain: plain.parse().unwrap_or(1),
        optional: optional.parse().ok(),
        create_only: create_only.parse().unwrap_or(0),
    };
    Ok(Object { name: name.to_owned(), uid: uid.to_owned(), values })
}

/// Its folder goes with the testbed's.
static SITE: LazyLock<(PathBuf, u16)> = LazyLock::new(|| {
    let folder = PathBuf::from(std::env::var("KUBECONFIG").unwrap()).with_file_name("site");
    std::fs::create_dir_all(&folder).unwrap();
    (folder, free_port())
});

/// Its port, and a key that it accepts.
static SSHD: OnceLock<(u16, String)> = OnceLock::new();

pub fn start_sshd() -> (Process, Stack) {
    let stack = Stack::without_state(json!({}));
    stack.make_ssh_keys();
    let (port, _) = SSHD.get_or_init(|| (free_port(), stack.read("user")));
    (stack.start_sshd(*port, ""), stack)
}

/// Gives the web server, which serves the files in the folder `SITE`.
pub fn prepare_servers(servers: &str) -> Process {
    let (folder, port) = &*SITE;
    let arguments = ["-u", "-m", "http.server", "--bind", "127.0.0.1", &port.to_string()];
    let mut site = Process::start(Shell::new("python3").args(arguments).current_dir(folder), "");
    site.until_it_says("Serving");
    let number = json!({"type": "integer"});
    let immutable = json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]});
    // The default stands in for a controller.
    let status = json!({"type": "object", "default": {"phase": "Up", "conditions": [{"type": "Ready", "status": "True"}]}, "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({"type": "object", "properties": {"plain": number, "optional": number, "fixed": immutable}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "gadgets.model.example"},
        "spec": {"group": "model.example", "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"}, "versions": [version]},
    });
    Process::start(Shell::new("kubectl").args(["apply", "-f", "-"]), &definition.to_string()).finish().ok();
    eventually("the CRD", || Process::run("kubectl", &["get", "gadgets"]).succeeded.then_some(()));
    if servers.contains("incus") {
        // Incus 6.0.4 crashes if the import itself is given a property.
        let second_image = "incus image show busybox-1 && exit; cd $(mktemp -d); incus image export busybox image; truncate -s +512 image.tar
            incus image import image.tar --alias busybox-1; incus image set-property busybox-1 variant 1; rm -r $PWD";
        Process::run("sh", &["-ec", second_image]).ok();
        Process::run("incus", &["network", "zone", "create", "modelled"]).ok();
    }
    site
}

fn never_at(path: &str) -> Json {
    json!({"readyConditions": [{"jsonPath": path, "equals": NEVER}]})
}

fn incus_config(values: Values) -> Json {
    json!({"user.plain": values.plain.to_string(), "user.optional": values.optional.map(|value| value.to_string())})
}

pub fn all() -> Vec<Subject> {
    [kubernetes::all(), incus_instances::all(), incus_objects::all(), libvirt::all(), waits::all()]
        .into_iter()
        .flatten()
        .collect()
}
