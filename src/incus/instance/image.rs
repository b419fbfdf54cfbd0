//! Turns `[remote:]alias` into the source of a new instance. The client resolves the remote, the server the alias.

use anyhow::{Context, Result, bail};
use http::Method;
use serde_json::{Value as Json, json};

use crate::incus::client::Url;
use crate::incus::{Incus, Settings};
use crate::lifecycle::Operation;

pub async fn source(incus: &Incus, operation: &Operation, project: &str, image: Option<&str>) -> Result<Json> {
    let Some(image) = image else { return Ok(json!({"type": "none"})) };
    let settings = &incus.settings;
    let is_own = |remote: &str| {
        remote == "local" || (settings.incus_address.is_none() && settings.remote_name().is_ok_and(|own| own == remote))
    };
    let (name, alias) = match image.split_once(':') {
        Some((remote, alias)) if !is_own(remote) => (remote, alias),
        own => {
            let alias = own.map_or(image, |(_, alias)| alias);
            return Ok(json!({"type": "image", "fingerprint": fingerprint(incus, operation, project, alias).await?}));
        }
    };
    let remote = settings.remote(name)?;
    let mut source = json!({
        "type": "image",
        "mode": "pull",
        "server": remote.first_address(),
        "protocol": if remote.protocol.is_empty() { "incus" } else { &remote.protocol },
        "certificate": settings.saved_certificate(name),
        "alias": alias,
    });
    if !remote.public && source["protocol"] == "incus" {
        // A private image is fetched with a secret that its server gives us, and that works once.
        let config_dir = settings.incus_config_dir.clone();
        let holder = Incus::new(Settings {
            incus_remote: Some(name.to_owned()),
            incus_config_dir: config_dir,
            ..Settings::default()
        });
        let project = holder.target()?.project.clone();
        let fingerprint = fingerprint(&holder, operation, &project, alias).await?;
        let url = Url::to(&["images", &fingerprint, "secret"]).with("project", project.as_str());
        source["secret"] =
            holder.write(operation, Method::POST, &url, &json!({}), None).await??.metadata["metadata"]["secret"].take();
        (source["alias"], source["fingerprint"], source["project"]) = (Json::Null, fingerprint.into(), project.into());
    }
    Ok(source)
}

async fn fingerprint(incus: &Incus, operation: &Operation, project: &str, name: &str) -> Result<String> {
    let read = async |segments: &[&str], key: &str| -> Result<Option<String>> {
        let found = incus.read(operation, &Url::to(segments).with("project", project)).await?;
        Ok(found.and_then(|reply| reply.metadata[key].as_str().map(str::to_owned)))
    };
    if ["", ".", ".."].contains(&name) {
        bail!("\"{name}\" is not the name of an image");
    }
    let mut found = read(&["images", "aliases", name], "target").await?;
    if found.is_none() && name.chars().all(|letter| letter.is_ascii_hexdigit()) {
        found = read(&["images", name], "fingerprint").await?;
    }
    if found.is_none()
        && incus.read(operation, &Url::to(&["projects", project])).await.is_ok_and(|reply| reply.is_none())
    {
        bail!("the server has no project {project}");
    }
    found.with_context(|| format!("the server has no image \"{name}\" in the project {project}; one from a remote is named like images:debian/12"))
}
