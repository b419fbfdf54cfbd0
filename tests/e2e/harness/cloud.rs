//! The tests' own provider, for the package `cloud`.

use super::{Json, Stack, json};

impl Stack {
    /// Gives the program `cloud.py` as the plugin of the package `cloud`.
    pub fn with_cloud(mut self) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/harness/cloud.py");
        self.write("plugin/launcher", format!("#!/bin/sh\nexec \"$PULUMI_PYTHON_CMD\" '{script}'\n"));
        // A file that this process has written may still be open in a child of another test, and so could not be run.
        self.shell("install plugin/launcher plugin/pulumi-resource-cloud");
        self.program["plugins"] = json!({"providers": [{"name": "cloud", "path": "plugin"}]});
        self.write("calls", "");
        self
    }

    /// What `getThing` is to answer from now on.
    pub fn set_thing(&self, name: &str, result: Json) {
        std::fs::rename(self.write("things/.next", result.to_string()), self.path(&format!("things/{name}"))).unwrap();
    }
}
