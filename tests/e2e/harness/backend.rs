//! A stack's settings and state, as the files that Pulumi's file backend keeps. Starting the CLI to write or read one
//! of them would cost as much as a whole `up`.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Json, Run, Stack, json};

/// The variable that names the stack which commands work on.
pub const SELECTED_STACK: &str = "PULUMI_STACK";
const SETTINGS: &str = "Pulumi.test.yaml";

impl Stack {
    /// As after `pulumi stack init test`, with its key in the stand-in for Vault.
    pub fn initialized(mut self) -> Self {
        self.write_program();
        let project = self.project();
        let checkpoint = json!({"version": 3, "checkpoint": {"stack": format!("organization/{project}/test")}});
        self.write(".pulumi/meta.yaml", "version: 1");
        self.write(&format!(".pulumi/stacks/{project}/test.json"), checkpoint.to_string());
        // Vault's API has keys in base64, and Pulumi encodes what it is given once more.
        let key = STANDARD.encode(STANDARD.encode([7; 32]));
        self.write(SETTINGS, json!({"secretsprovider": "hashivault://test", "encryptedkey": key}).to_string());
        self.environment.insert(SELECTED_STACK.to_owned(), "test".to_owned());
        self
    }

    fn read_yaml(&self, name: &str) -> Json {
        serde_saphyr::from_str(&self.read(name)).unwrap()
    }

    fn project(&self) -> String {
        let name = self.program.get("name").cloned().unwrap_or_else(|| self.read_yaml("Pulumi.yaml")["name"].take());
        name.as_str().unwrap().to_owned()
    }

    pub fn set_config(&self, key: &str, value: &str) {
        let mut settings = self.read_yaml(SETTINGS);
        let key = if key.contains(':') { key.to_owned() } else { format!("{}:{key}", self.project()) };
        settings["config"][key] = json!(value);
        self.write(SETTINGS, settings.to_string());
    }

    /// Sets one of the provider's settings.
    pub fn configure(&self, key: &str, value: &str) {
        self.set_config(&format!("ready:{key}"), value);
    }

    #[track_caller]
    fn checkpoint(&self) -> PathBuf {
        let name = format!("{}.json", self.environment.get(SELECTED_STACK).map_or("test", String::as_str));
        let projects = self.directory().join(".pulumi/stacks").read_dir().unwrap();
        projects.map(|project| project.unwrap().path().join(&name)).find(|file| file.exists()).unwrap()
    }

    /// The state's text as it is stored, with secrets encrypted.
    #[track_caller]
    pub fn stored(&self) -> Run {
        let text = std::fs::read_to_string(self.checkpoint()).unwrap();
        Run { succeeded: true, stdout: text.clone(), text }
    }

    /// Makes a resource's private state that of a release which did not have this field.
    pub fn drop_from_state(&mut self, resource: &str, field: &str) {
        let (mut state, urn) = (self.pulumi(&["stack", "export"]).json(), self.urn(resource));
        let resources = state["deployment"]["resources"].as_array_mut().unwrap();
        let private = &mut resources.iter_mut().find(|one| one["urn"] == urn).unwrap()["outputs"]["__ready"]["state"];
        let mut fields: Json = serde_json::from_str(private.as_str().unwrap()).unwrap();
        fields.as_object_mut().unwrap().remove(field).unwrap();
        *private = json!(fields.to_string());
        self.write("state.json", state.to_string());
        self.pulumi(&["stack", "import", "--file", "state.json"]).ok();
    }

    /// Every resource in the state, in its order.
    pub fn state(&self) -> Vec<Json> {
        match self.stored().json()["checkpoint"]["latest"]["resources"].take() {
            Json::Array(resources) => resources,
            _ => Vec::new(),
        }
    }
}
