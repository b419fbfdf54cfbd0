//! Runs a kubeconfig's exec plugin. The library would run it three times, and hide what it says to the user.

use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use kube::config::ExecConfig;
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::process::GroupKiller;
use crate::remote::prompt;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct Printed {
    status: Credential,
}

pub async fn run(plugin: &ExecConfig) -> Result<Credential> {
    let program = plugin.command.as_deref().context("the kubeconfig's exec plugin has no command")?;
    let mut request =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    plugin.cluster.iter().for_each(|cluster| request["spec"]["cluster"] = json!(cluster));
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    // Our standard input is the engine's pipe, on which a question would hang for ever.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot start the kubeconfig's exec plugin {program}"))?;
    // A plugin is often a script, whose own children would outlive it after Ctrl-C.
    let killer = GroupKiller::of(&child);

    let (mut stderr, mut said) = (child.stderr.take().context("it has no standard error")?, Vec::with_capacity(4096));
    // It may ask the user to sign in.
    let pass_on = async {
        while let Ok(count @ 1..) = stderr.read_buf(&mut said).await {
            prompt(String::from_utf8_lossy(&said[said.len() - count..]).trim_end());
            said.reserve(4096);
        }
    };
    let (output, ()) = tokio::join!(child.wait_with_output(), pass_on);
    // A browser or an agent that it has started may stay.
    killer.disarm();
    let (output, said) = (output?, String::from_utf8_lossy(&said));
    ensure!(output.status.success(), "the kubeconfig's exec plugin failed ({}): {}", output.status, said.trim());
    let printed = serde_saphyr::from_slice::<Printed>(&output.stdout);
    Ok(printed.map_err(|_| anyhow!("the kubeconfig's exec plugin did not print an ExecCredential"))?.status)
}
