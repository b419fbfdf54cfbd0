use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Json, Process, Run, installed, json, vault, with};

/// The limit that the engine's gRPC library has announced, under which a large failure loses its resource. It is on
/// unless a test takes it out of the environment.
pub const SMALL_HEADERS: &str = "GRPC_GO_EXPERIMENTAL_ENABLE_8KB_DEFAULT_HEADER_LIST_SIZE";

/// A stack in a directory and a state store of its own.
pub struct Stack {
    /// Unique in the testbed, and valid as any server's name.
    pub name: String,
    /// Written out before each command, unless it is null.
    pub program: Json,
    pub environment: BTreeMap<String, String>,
    directory: TempDir,
}

impl Stack {
    /// With a YAML program.
    pub fn new(resources: Json) -> Self {
        Self::without_state(resources).initialized()
    }

    /// Before `pulumi stack init`.
    pub fn without_state(resources: Json) -> Self {
        let mut stack = Self::empty(&std::env::temp_dir());
        stack.program = json!({"name": stack.name, "runtime": "yaml", "resources": resources});
        stack
    }

    /// For what YAML cannot say, or refuses by itself. The program has only Pulumi's own SDK.
    pub fn with_python(mut self, source: &str) -> Self {
        self.program = json!({"name": self.name, "runtime": "python"});
        self.write("__main__.py", source);
        self
    }

    /// With a copy of an example, beside the installed packages that it needs.
    pub fn of_example(name: &str) -> Self {
        let stack = Self::copy_of_example(name, &installed("examples"));
        if stack.directory().join("Pulumi.yaml").exists() {
            return stack.initialized();
        }
        // A program of the Automation API makes its own project and stack.
        stack
    }

    /// With a copy of an example that needs no SDK, and so nothing installed.
    pub fn of_yaml_example(name: &str) -> Self {
        let stack = Self::empty(&std::env::temp_dir());
        stack.run("cp", &["-r", &format!("{}/examples/{name}/.", env!("CARGO_MANIFEST_DIR")), "."]).ok();
        stack.initialized()
    }

    /// In another directory, and with a passphrase.
    pub fn of_example_in(name: &str, parent: &Path) -> Self {
        let stack = Self::copy_of_example(name, parent);
        stack.pulumi(&["stack", "init", "test"]).ok();
        stack
    }

    fn copy_of_example(name: &str, parent: &Path) -> Self {
        let mut stack = Self::empty(parent);
        stack.run("cp", &["-r", installed(&format!("examples/{name}/.")).to_str().unwrap(), "."]).ok();
        let tools = ["node", "go", "dotnet"].map(|tool| installed(tool).display().to_string()).join(":");
        stack.environment.extend(
            [
                ("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap())),
                ("PULUMI_PYTHON_CMD", installed("python/bin/python").display().to_string()),
                // scripts/lint checks the examples' types.
                ("PULUMI_NODEJS_TRANSPILE_ONLY", "true".to_owned()),
                ("NODE_COMPILE_CACHE", installed("node-cache").display().to_string()),
                ("GOFLAGS", "-buildvcs=false".to_owned()),
                ("GOPROXY", "off".to_owned()),
                ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1".to_owned()),
                ("DOTNET_CLI_TELEMETRY_OPTOUT", "1".to_owned()),
            ]
            .map(|(key, value)| (key.to_owned(), value)),
        );
        stack
    }

    fn empty(parent: &Path) -> Self {
        let directory = tempfile::Builder::new().prefix("t").tempdir_in(parent).unwrap();
        let name = directory.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        let environment = BTreeMap::from([
            ("PULUMI_BACKEND_URL".to_owned(), format!("file://{}", directory.path().display())),
            ("PULUMI_IGNORE_AMBIENT_PLUGINS".to_owned(), "true".to_owned()),
            ("VAULT_SERVER_URL".to_owned(), vault::ADDRESS.clone()),
            ("VAULT_SERVER_TOKEN".to_owned(), "none".to_owned()),
            // Go's collector mostly wastes time in processes that live for a second.
            ("GOGC".to_owned(), "400".to_owned()),
            (SMALL_HEADERS.to_owned(), "true".to_owned()),
        ]);
        Self { name, program: Json::Null, environment, directory }
    }

    /// Gives it a plugin cache of its own, which is empty.
    pub fn use_own_plugins(&mut self) {
        self.environment.insert("PULUMI_HOME".to_owned(), self.directory().join("home").display().to_string());
        // The selected stack is kept in the same directory.
        self.pulumi(&["stack", "select", "test"]).ok();
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// A path in the stack's directory.
    pub fn path(&self, name: &str) -> String {
        self.directory().join(name).display().to_string()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn inputs(&mut self, resource: &str) -> &mut Json {
        &mut self.program["resources"][resource]["properties"]
    }

    /// Sets these inputs, and keeps the others.
    pub fn change_inputs(&mut self, resource: &str, changes: Json) {
        *self.inputs(resource) = with(self.inputs(resource).take(), changes);
    }

    pub fn options(&mut self, resource: &str) -> &mut Json {
        &mut self.program["resources"][resource]["options"]
    }

    /// Renames the Pulumi resource in the program, and gives its old URN.
    pub fn rename(&mut self, old: &str, new: &str) -> String {
        let resources = self.program["resources"].as_object_mut().unwrap();
        let resource = resources.remove(old).unwrap();
        resources.insert(new.to_owned(), resource);
        self.urn(old)
    }

    #[track_caller]
    pub fn urn(&self, resource: &str) -> String {
        self.resources()[resource]["urn"].as_str().unwrap().to_owned()
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.directory()).envs(&self.environment);
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Run {
        Process::start(&mut self.command(program, arguments), "").finish()
    }

    pub fn start_shell(&self, script: &str) -> Process {
        Process::start(&mut self.command("sh", &["-ec", script]), "")
    }

    /// The script must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Run {
        self.start_shell(script).finish().ok()
    }

    pub(super) fn write_program(&self) {
        if !self.program.is_null() {
            self.write("Pulumi.yaml", format!("{:#}", self.program));
        }
    }

    pub fn pulumi_command(&self, arguments: &[&str]) -> Command {
        self.write_program();
        self.command("pulumi", &[&["--non-interactive", "--color=never"], arguments].concat())
    }

    pub fn start(&self, arguments: &[&str]) -> Process {
        Process::start(&mut self.pulumi_command(arguments), "")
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

    pub fn start_destroy(&self) -> Process {
        self.start(&["destroy", "--yes", "--skip-preview"])
    }

    pub fn destroy(&self) -> Run {
        self.start_destroy().finish()
    }

    #[track_caller]
    pub fn assert_settled(&self) {
        self.pulumi(&["refresh", "--yes", "--skip-preview", "--diff", "--expect-no-changes"]).ok();
        self.pulumi(&["preview", "--diff", "--expect-no-changes"]).ok();
    }

    /// `--replace` must be refused with these words and change nothing, and then work as the error advises.
    #[track_caller]
    pub fn is_replaced_only_after_its_delete(&mut self, name: &str, words: &str) {
        let (urn, id) = (self.urn(name), |stack: &Self| stack.resources()[name]["id"].clone());
        let (replace, old) = (["up", "--yes", "--skip-preview", "--replace", &urn], id(self));
        self.pulumi(&replace).fails().says(words).says("the option deleteBeforeReplace");
        assert_eq!(id(self), old);
        self.options(name)["deleteBeforeReplace"] = json!(true);
        self.pulumi(&replace).ok();
        assert_ne!(id(self), old);
    }

    /// Our resources in the state, by name.
    pub fn resources(&self) -> BTreeMap<String, Json> {
        let ours = self.state().into_iter().filter(|one| one["type"].as_str().unwrap().starts_with("ready:"));
        ours.map(|one| (one["urn"].as_str().unwrap().rsplit("::").next().unwrap().to_owned(), one)).collect()
    }

    #[track_caller]
    pub fn outputs(&self, resource: &str) -> Json {
        self.resources().remove(resource).unwrap_or_else(|| panic!("{resource} is not in the stack"))["outputs"].take()
    }

    /// The name that the resource's object has on its server.
    #[track_caller]
    pub fn name_of(&self, resource: &str) -> String {
        self.outputs(resource)["name"].as_str().unwrap().to_owned()
    }

    /// The program's outputs, with secrets in clear.
    pub fn exported(&self) -> Json {
        self.pulumi(&["stack", "output", "--json", "--show-secrets"]).json()
    }

    /// Makes one for 127.0.0.1, and gives its path.
    pub fn make_server_certificate(&self) -> String {
        let request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt";
        self.shell(request);
        self.path("server.crt")
    }

    /// Starts one of `serve.py`'s servers.
    pub fn start_server(&self, which: &str, port: u16) -> Process {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/harness/serve.py");
        let mut server = Process::start(&mut self.command("python3", &[script, which, &port.to_string()]), "");
        server.until_it_says("listening");
        server
    }

    /// Clears what a killed CLI leaves: its lock.
    pub fn unlock(&self) {
        self.pulumi(&["cancel", "--yes"]).ok();
    }
}
