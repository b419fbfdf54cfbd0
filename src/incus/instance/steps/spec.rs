//! A step as users write it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use crate::condition::Spec;

/// One step of setting up an instance. It has exactly one of `file`, `run` and `waitFor`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:incus:Step")]
#[expect(dead_code, reason = "`progress` reads some of them by their keys, since it also runs at preview")]
pub struct Step {
    /// The step's identity, unique in the instance. Reordering steps runs nothing, a renamed step is a new one,
    /// and removing one undoes nothing.
    pub name: String,
    /// Writes a file, or unpacks an archive.
    pub file: Option<File>,
    /// Runs a command.
    pub run: Option<Run>,
    /// Waits until all of these conditions hold.
    pub wait_for: Option<Vec<Spec>>,
    /// Any values. When one changes, the step runs again.
    triggers: Option<Vec<Json>>,
    /// Names of earlier steps. This one runs again whenever one of them has run since it last did.
    rerun_after: Option<Vec<String>>,
    /// Whether to run the step one time only, whatever changes. It excludes `triggers` and `rerunAfter`.
    #[serde(default)]
    pub once: bool,
}

/// A file to write in the guest. It has exactly one of `content`, `source` and `archive`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ready:incus:FileStep")]
#[expect(dead_code, reason = "the contents are read from the marked inputs, which have the assets")]
pub struct File {
    /// The absolute path in the guest. Missing parent folders are made.
    pub path: String,
    /// The file's text.
    content: Option<String>,
    /// An asset with the file's contents, such as a `FileAsset`.
    #[schemars(with = "Option<Json>", extend("x-blob" = "asset"))]
    source: Option<IgnoredAny>,
    /// An archive to unpack at `path`, such as a `FileArchive` of a folder. It deletes nothing.
    #[schemars(with = "Option<Json>", extend("x-blob" = "archive"))]
    pub archive: Option<IgnoredAny>,
    /// The permissions in octal, such as `0755`. The default is `0644`, or `0600` for secret contents; a file
    /// that is executable in an archive stays so.
    pub mode: Option<String>,
    /// The owner's numeric id. The default is root's.
    pub uid: Option<u32>,
    /// The group's numeric id. The default is root's.
    pub gid: Option<u32>,
}

/// A command to run in the guest. It has exactly one of `command` and `script`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:incus:RunStep")]
#[expect(dead_code, reason = "`progress` reads `secretOutput` by its key")]
pub struct Run {
    /// The program and its arguments. No shell is involved.
    pub command: Option<Vec<String>>,
    /// A script for `/bin/sh -e`.
    pub script: Option<String>,
    /// Environment variables to add.
    pub environment: Option<BTreeMap<String, String>>,
    /// Text for its standard input. This is the best way in for a secret: Incus shows commands and their
    /// environments to its administrators.
    pub stdin: Option<String>,
    /// The folder to run in.
    pub cwd: Option<String>,
    /// The numeric id of the user to run as. The default is root's.
    pub uid: Option<u32>,
    /// The numeric id of the group to run as. The default is root's.
    pub gid: Option<u32>,
    /// How long each attempt may take, such as `5m`, before it is killed with its children. The default is no
    /// limit.
    pub timeout: Option<String>,
    /// How many more times to try after a failure. The default is none.
    pub retries: Option<u32>,
    /// `fail`, the default, stops the update. With `continue`, a failure is a warning and counts as done.
    pub on_failure: Option<OnFailure>,
    /// Whether the output is secret. It always is if any of the step's inputs are.
    secret_output: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum OnFailure {
    Fail,
    Continue,
}
