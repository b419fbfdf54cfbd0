//! Has the real Pulumi CLI run a program of one resource.

use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};
use tokio::process::Command;

use crate::Engine;
use crate::cases::COMPONENT;
use crate::harness::Stack;

/// The engine takes this from the state, so the clean destroy has it too.
const DELETE_TIMEOUT: &str = "40s";

pub struct Cli {
    stack: Stack,
    name: String,
}

impl Cli {
    async fn pulumi(&self, arguments: &[&str]) -> Result<()> {
        let output = Command::from(self.stack.pulumi_command(arguments)).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        Ok(())
    }
}

impl Engine for Cli {
    const NAME: &str = "through the CLI";

    async fn new(token: &str, name: &str, config: Json) -> Result<Self> {
        let provider = json!({"type": "pulumi:providers:ready", "properties": config});
        let options = json!({"provider": "${proxy}"});
        let mut resources = json!({"proxy": provider, name: {"type": token, "options": options}});
        if token == COMPONENT {
            let get = json!({"id": "v1:Namespace:default"});
            resources["target"] = json!({"type": "ready:kubernetes:CustomResource", "get": get, "options": options});
        }
        Ok(Self { stack: Stack::new(resources), name: name.to_owned() })
    }

    async fn up(&mut self, inputs: &Json, timeout: f64) -> Result<()> {
        let (resource, timeout) = (&mut self.stack.program["resources"][&self.name], format!("{timeout}s"));
        resource["properties"] = inputs.clone();
        resource["options"]["customTimeouts"] = json!({"create": timeout, "update": timeout, "delete": DELETE_TIMEOUT});
        self.pulumi(&["up", "--yes", "--skip-preview"]).await
    }

    async fn destroy(&mut self, _: f64) -> Result<()> {
        self.pulumi(&["destroy", "--yes", "--skip-preview"]).await
    }

    async fn finished_steps(&self) -> Result<Option<(String, Vec<String>)>> {
        let mut current = self.stack.state().into_iter().filter(|one| one["delete"] != true);
        Ok(current.find_map(|one| {
            Some((one["id"].as_str()?.to_owned(), one["outputs"]["stepResults"].as_object()?.keys().cloned().collect()))
        }))
    }
}
