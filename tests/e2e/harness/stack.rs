use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Json, Process, Run, json};

/// A stack with a YAML program, in a folder and a state store of its own.
pub struct Stack {
    /// Unique in the testbed, and valid as any server's name.
    pub name: String,
    /// Written out before each command.
    pub program: Json,
    pub environment: BTreeMap<String, String>,
    folder: TempDir,
}

impl Stack {
    pub fn new(resources: Json) -> Self {
        let folder = tempfile::Builder::new().prefix("t").tempdir().unwrap();
        let name = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        let environment = BTreeMap::from([
            ("PULUMI_BACKEND_URL".to_owned(), format!("file://{}", folder.path().display())),
            ("PULUMI_IGNORE_AMBIENT_PLUGINS".to_owned(), "true".to_owned()),
            // The limit that the engine's gRPC library has announced, under which a large failure loses its resource.
            ("GRPC_GO_EXPERIMENTAL_ENABLE_8KB_DEFAULT_HEADER_LIST_SIZE".to_owned(), "true".to_owned()),
        ]);
        let program = json!({"name": name, "runtime": "yaml", "resources": resources});
        let stack = Self { name, program, environment, folder };
        stack.pulumi(&["stack", "init", "test"]).ok();
        stack
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn inputs(&mut self, resource: &str) -> &mut Json {
        &mut self.program["resources"][resource]["properties"]
    }

    pub fn options(&mut self, resource: &str) -> &mut Json {
        &mut self.program["resources"][resource]["options"]
    }

    pub fn configure(&self, key: &str, value: &str) {
        self.pulumi(&["config", "set", "--plaintext", &format!("ready:{key}"), "--", value]).ok();
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder()).envs(&self.environment);
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Run {
        Process::start(&mut self.command(program, arguments), "").finish()
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        self.write("Pulumi.yaml", format!("{:#}", self.program));
        Process::start(self.command("pulumi", &["--non-interactive", "--color=never"]).args(arguments), "")
    }

    pub fn pulumi(&self, arguments: &[&str]) -> Run {
        self.start(arguments).finish()
    }

    pub fn start_up(&self) -> Process {
        self.start(&["up", "--yes", "--skip-preview"])
    }

    pub fn up(&self) -> Run {
        self.start_up().finish()
    }

    pub fn preview(&self) -> Run {
        self.pulumi(&["preview", "--diff"])
    }

    pub fn refresh(&self) -> Run {
        self.pulumi(&["refresh", "--yes", "--skip-preview"])
    }

    pub fn destroy(&self) -> Run {
        self.pulumi(&["destroy", "--yes", "--skip-preview"])
    }

    #[track_caller]
    pub fn assert_settled(&self) {
        self.pulumi(&["refresh", "--yes", "--skip-preview", "--diff", "--expect-no-changes"]).ok();
        self.pulumi(&["preview", "--diff", "--expect-no-changes"]).ok();
    }

    /// The state as it is stored, with secrets encrypted.
    pub fn export(&self) -> Run {
        self.pulumi(&["stack", "export"]).ok()
    }

    /// Our resources in the state, by name.
    pub fn resources(&self) -> BTreeMap<String, Json> {
        let resources = self.export().json()["deployment"]["resources"].take();
        let ours = resources
            .as_array()
            .into_iter()
            .flatten()
            .filter(|one| one["type"].as_str().unwrap().starts_with("ready:"));
        ours.map(|one| (one["urn"].as_str().unwrap().rsplit("::").next().unwrap().to_owned(), one.clone())).collect()
    }

    #[track_caller]
    pub fn outputs(&self, resource: &str) -> Json {
        self.resources().remove(resource).unwrap_or_else(|| panic!("{resource} is not in the stack"))["outputs"].take()
    }

    /// The program's outputs, with secrets in clear.
    pub fn exported(&self) -> Json {
        self.pulumi(&["stack", "output", "--json", "--show-secrets"]).json()
    }

    /// Clears what a killed CLI leaves: its lock.
    pub fn unlock(&self) {
        self.pulumi(&["cancel", "--yes"]).ok();
    }
}
