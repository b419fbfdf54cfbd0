//! Each kind's inputs, and where the API keeps it.

#![expect(dead_code, reason = "the structs only declare the inputs")]

use schemars::JsonSchema;

use super::kind::{Global, InProject, Kind};
use crate::incus::client::Url;
use crate::incus::shared_keys::{Config, Devices};

#[derive(JsonSchema)]
struct Named {
    /// The name. The default is the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true))]
    name: Option<String>,
}

#[derive(JsonSchema)]
struct Configured {
    /// A description for people.
    description: Option<String>,
    /// Config keys to set. Those that others set are left alone.
    config: Option<Config>,
}

#[derive(JsonSchema)]
struct Placed {
    /// The project. The default is the one that it was made in; for a new one, the provider's `incusProject`.
    #[schemars(extend("x-replaces" = true))]
    project: Option<String>,
}

#[derive(JsonSchema)]
struct Targeted {
    /// In a cluster: the member that it is for.
    #[schemars(extend("x-replaces" = true))]
    target: Option<String>,
}

/// An Incus profile: config keys and devices that instances share. Import id: `[project/]name`.
#[derive(JsonSchema)]
pub struct Profile {
    #[schemars(flatten)]
    named: Named,
    #[schemars(flatten)]
    configured: Configured,
    #[schemars(flatten)]
    placed: Placed,
    /// Devices by name, each with its properties as in Incus. Those that others add are left alone.
    devices: Option<Devices>,
}

impl Kind for Profile {
    const TOKEN: &str = "ready:incus:Profile";
    const NOUN: &str = "profile";
    const ID_PARTS: &[&str] = &["name"];
    type Outputs = InProject;

    fn collection(_: &[String]) -> Url {
        Url::to(&["profiles"])
    }
}

/// A network that Incus manages, by default a bridge with DHCP and DNS. Import id: `[project/]name`.
#[derive(JsonSchema)]
pub struct Network {
    #[schemars(flatten)]
    named: Named,
    #[schemars(flatten)]
    configured: Configured,
    #[schemars(flatten)]
    placed: Placed,
    #[schemars(flatten)]
    targeted: Targeted,
    /// The kind of network, such as `bridge`, `ovn`, `macvlan` or `physical`.
    #[schemars(extend("x-replaces" = true, "default" = "bridge"))]
    r#type: Option<String>,
}

impl Kind for Network {
    const TOKEN: &str = "ready:incus:Network";
    const NOUN: &str = "network";
    const ID_PARTS: &[&str] = &["name"];
    /// Linux's limit for the name of an interface.
    const LONGEST_NAME: Option<usize> = Some(15);
    const FIXED: &[&str] = &["type"];
    type Outputs = InProject;

    fn collection(_: &[String]) -> Url {
        Url::to(&["networks"])
    }
}

/// Forwards an outside address, or ports of it, into an Incus network. Import id:
/// `[project/]network/listenAddress`.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct NetworkForward {
    #[schemars(flatten)]
    configured: Configured,
    #[schemars(flatten)]
    placed: Placed,
    #[schemars(flatten)]
    targeted: Targeted,
    /// The network to forward into.
    #[schemars(extend("x-replaces" = true))]
    network: String,
    /// The address to listen on.
    #[schemars(extend("x-replaces" = true))]
    listen_address: String,
    /// The ports to forward.
    ports: Option<Vec<ForwardedPort>>,
}

/// Where one or more ports of a forward lead.
#[derive(JsonSchema)]
#[schemars(rename = "ready:incus:ForwardedPort", rename_all = "camelCase")]
struct ForwardedPort {
    /// `tcp` or `udp`.
    #[schemars(extend("default" = "tcp", "enum" = ["tcp", "udp"]))]
    protocol: Option<String>,
    /// The ports to listen on, such as `80` or `80,8000-8010`.
    listen_port: String,
    /// The address in the network to forward to.
    target_address: String,
    /// The ports there. The default is the same as `listenPort`.
    target_port: Option<String>,
    /// A description for people.
    description: Option<String>,
}

impl Kind for NetworkForward {
    const TOKEN: &str = "ready:incus:NetworkForward";
    const NOUN: &str = "network forward";
    const ID_PARTS: &[&str] = &["network", "listenAddress"];
    const LONGEST_NAME: Option<usize> = None;
    type Outputs = InProject;

    fn collection(place: &[String]) -> Url {
        Url::to(&["networks", place.first().map_or("", String::as_str), "forwards"])
    }
}

/// An Incus project, which keeps instances and other resources apart. Import id: `name`.
#[derive(JsonSchema)]
pub struct Project {
    #[schemars(flatten)]
    named: Named,
    #[schemars(flatten)]
    configured: Configured,
}

impl Kind for Project {
    const TOKEN: &str = "ready:incus:Project";
    const NOUN: &str = "project";
    const ID_PARTS: &[&str] = &["name"];
    const IN_PROJECT: bool = false;
    type Outputs = Global;

    fn collection(_: &[String]) -> Url {
        Url::to(&["projects"])
    }
}

/// An Incus storage pool. A change that would replace it, and so lose its data, is refused. Import id: `name`.
#[derive(JsonSchema)]
pub struct StoragePool {
    #[schemars(flatten)]
    named: Named,
    #[schemars(flatten)]
    configured: Configured,
    #[schemars(flatten)]
    targeted: Targeted,
    /// The storage driver, such as `dir`, `zfs`, `btrfs` or `lvm`.
    #[schemars(extend("x-replaces" = true))]
    driver: String,
}

impl Kind for StoragePool {
    const TOKEN: &str = "ready:incus:StoragePool";
    const NOUN: &str = "storage pool";
    const ID_PARTS: &[&str] = &["name"];
    const FIXED: &[&str] = &["driver"];
    const IN_PROJECT: bool = false;
    const HOLDS_DATA: bool = true;
    type Outputs = Global;

    fn collection(_: &[String]) -> Url {
        Url::to(&["storage-pools"])
    }
}

/// A custom volume in an Incus storage pool. A change that would replace it, and so lose its data, is refused.
/// Import id: `[project/]pool/name`.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct StorageVolume {
    #[schemars(flatten)]
    named: Named,
    #[schemars(flatten)]
    configured: Configured,
    #[schemars(flatten)]
    placed: Placed,
    #[schemars(flatten)]
    targeted: Targeted,
    /// The pool that holds it.
    #[schemars(extend("x-replaces" = true, "default" = "default"))]
    pool: Option<String>,
    /// `filesystem` or `block`.
    #[schemars(extend("x-replaces" = true, "default" = "filesystem"))]
    content_type: Option<String>,
}

impl Kind for StorageVolume {
    const TOKEN: &str = "ready:incus:StorageVolume";
    const NOUN: &str = "storage volume";
    const ID_PARTS: &[&str] = &["pool", "name"];
    const FIXED: &[&str] = &["contentType"];
    const HOLDS_DATA: bool = true;
    type Outputs = InProject;

    fn collection(place: &[String]) -> Url {
        Url::to(&["storage-pools", place.first().map_or("", String::as_str), "volumes", "custom"])
    }
}
