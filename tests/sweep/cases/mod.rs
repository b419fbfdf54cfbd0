//! A resource of each type, and how to find its objects without the provider.

mod incus_instances;
mod incus_objects;
mod kubernetes;
mod libvirt;

use anyhow::{Result, ensure};
use serde_json::Value as Json;
use tokio::process::Command;

use crate::proxy::Server;

/// Only the real engine can construct it.
pub const COMPONENT: &str = "ready:kubernetes:WaitFor";
/// It does the component's waiting, and no program can declare it.
pub const CHILD: &str = "ready:kubernetes:WaitForTargets";
/// The proxies speak neither SSH nor to another provider. These make no object that could be lost.
pub const NOT_SWEPT: [&str; 2] = ["ready:index:Host", "ready:index:Until"];
const RELEASE: &str = "swept";

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    First,
    Changed,
    Replaced,
}

impl Version {
    /// Stands in the live object. It is a number so that it can also be a size.
    pub fn marker(self) -> &'static str {
        if self == Self::Changed { "73728" } else { "65536" }
    }

    /// `base`, with a name of its own for the replacement. The others are auto-named, which is the harder case:
    /// a leftover does not stand in the way of the next attempt.
    fn named(self, tag: &str, mut base: Json) -> Json {
        if self == Self::Replaced {
            base["name"] = format!("{tag}-r").into();
        }
        base
    }
}

pub struct Case {
    pub token: &'static str,
    pub server: Server,
    pub replaces: bool,
    /// Takes a tag that starts every name, and a number that is unique in the sweep.
    pub inputs: fn(&str, usize, Version) -> Json,
    /// A shell command that prints one line for each object of `$TAG`, with its marker. It is empty for a
    /// resource that makes none.
    list: &'static str,
}

async fn shell(script: &str, tag: &str) -> Result<String> {
    let output = Command::new("sh").args(["-c", script]).env("TAG", tag).kill_on_drop(true).output().await?;
    ensure!(output.stderr.is_empty(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub async fn store_release() -> Result<()> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/store-release");
    let object = |kind, name| format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}");
    let manifest = [object("Namespace", "default"), object("ServiceAccount", "default")].join(r"\n---\n");
    shell(&format!("'{script}' {RELEASE} '{manifest}'"), "").await.map(drop)
}

pub async fn create_zone() -> Result<()> {
    shell("incus network zone create swept </dev/null", "").await.map(drop)
}

impl Case {
    pub fn only_waits(&self) -> bool {
        self.list.is_empty()
    }

    pub async fn expect_one(&self, tag: &str, version: Version) -> Result<()> {
        let listed = shell(self.list, tag).await?;
        let is_one = listed.lines().count() == 1 && listed.contains(version.marker());
        ensure!(is_one || self.only_waits(), "there are: {listed:?}");
        Ok(())
    }

    pub async fn expect_none(&self, tag: &str) -> Result<()> {
        let listed = shell(self.list, tag).await?;
        ensure!(listed.is_empty(), "there are: {listed:?}");
        Ok(())
    }
}

/// How often these steps have run, all together.
pub async fn step_runs(instance_id: &str, steps: &[String]) -> Result<usize> {
    let name = instance_id.rsplit('/').next().unwrap_or_default();
    let script: String = steps.iter().map(|step| format!("incus file pull {name}/{step} -;")).collect();
    Ok(shell(&script, "").await?.lines().count())
}

fn described(tag: &str, version: Version, mut base: Json) -> Json {
    base["description"] = format!("{tag}-{}", version.marker()).into();
    version.named(tag, base)
}

pub fn all() -> impl Iterator<Item = &'static Case> {
    [kubernetes::ALL, incus_instances::ALL, incus_objects::ALL, libvirt::ALL].into_iter().flatten()
}
