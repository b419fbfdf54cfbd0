//! The parts of pods, owners, claims and events that a diagnosis reads. A namespace may hold thousands of each.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: Annotations,
    pub owner_references: Vec<Reference>,
    pub finalizers: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Annotations {
    #[serde(rename = "deployment.kubernetes.io/revision")]
    pub of_deployment: Option<String>,
    #[serde(rename = "deprecated.daemonset.template.generation")]
    pub of_daemon_set: Option<String>,
    /// It is set on a claim once a volume has been asked for.
    #[serde(rename = "volume.kubernetes.io/storage-provisioner")]
    pub provisioner: Option<String>,
    #[serde(rename = "kubectl.kubernetes.io/default-container")]
    pub default_container: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub uid: String,
    /// In an event about a container, such as `spec.containers{web}`.
    pub field_path: String,
}

/// Any object that may own pods, or own their owners.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub status: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub node_selector: BTreeMap<String, String>,
    pub restart_policy: String,
    volumes: Vec<Volume>,
    pub init_containers: Vec<ContainerSpec>,
    pub containers: Vec<ContainerSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerSpec {
    pub name: String,
    pub image: String,
    /// `Always` makes an init container a sidecar.
    pub restart_policy: String,
    pub termination_message_policy: String,
    pub resources: Resources,
    readiness_probe: Option<Probe>,
    liveness_probe: Option<Probe>,
    pub startup_probe: Option<Probe>,
    env: Vec<Variable>,
    env_from: Vec<SecretUse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Variable {
    value_from: Option<SecretUse>,
}

/// A source of variables or of files, which may be a Secret.
#[derive(Deserialize)]
struct SecretUse {
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    #[serde(alias = "secretName", alias = "claimName")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub limits: BTreeMap<String, String>,
    pub requests: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<HttpGet>,
    pub exec: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HttpGet {
    pub path: String,
    /// A number or a name.
    pub port: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<Named>,
    secret: Option<Named>,
    projected: Option<Projection>,
}

#[derive(Deserialize)]
struct Projection {
    sources: Option<Vec<SecretUse>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "podIP")]
    pub address: Option<String>,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<ContainerStatus>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub ready: bool,
    pub restart_count: u32,
    pub state: ContainerState,
    pub last_state: ContainerState,
    /// In the minutes before the survey.
    #[serde(skip)]
    pub has_restarted_lately: bool,
}

#[derive(Default, Deserialize)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
    pub terminated: Option<Termination>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Termination {
    pub exit_code: i32,
    pub finished_at: Json,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub metadata: Metadata,
    pub spec: Json,
    pub status: Json,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub involved_object: Reference,
    pub reason: String,
    pub message: String,
    /// What a probe's command has printed. It is taken out of the message, because it counts as a log.
    #[serde(skip)]
    pub output: String,
    last_timestamp: Option<String>,
    event_time: Option<String>,
}

impl Event {
    pub fn time(&self) -> Option<&String> {
        self.last_timestamp.as_ref().or(self.event_time.as_ref())
    }

    pub fn container_name(&self) -> Option<&str> {
        self.involved_object.field_path.split_once('{')?.1.strip_suffix('}')
    }
}

impl ContainerSpec {
    /// The probe that an event's message is about.
    pub fn probe_of(&self, message: &str) -> Option<&Probe> {
        match message.split(' ').next()? {
            "Readiness" => self.readiness_probe.as_ref(),
            "Liveness" => self.liveness_probe.as_ref(),
            _ => self.startup_probe.as_ref(),
        }
    }
}

impl Owner {
    /// The entry of `status.conditions` with this type, if it is True.
    pub fn condition(&self, r#type: &str) -> Option<&Json> {
        self.status["conditions"].as_array()?.iter().find(|entry| entry["type"] == r#type && entry["status"] == "True")
    }
}

impl Pod {
    pub fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether it may be what a wait is held up by.
    pub fn is_suspect(&self) -> bool {
        let has_restarted_lately = self.status.container_statuses.iter().any(|it| it.has_restarted_lately);
        self.is_unready() || self.is_of_a_job() || (has_restarted_lately && self.metadata.deletion_timestamp.is_none())
    }

    pub fn is_unready(&self) -> bool {
        self.metadata.deletion_timestamp.is_none() && self.condition("Ready").is_none_or(|ready| ready.status != "True")
    }

    /// Such a pod holds up its Job for as long as it runs, ready or not.
    pub fn is_of_a_job(&self) -> bool {
        self.metadata.owner_references.iter().any(|owner| owner.kind == "Job")
    }

    /// Whether all its containers have ended. Its phase follows a moment later.
    pub fn has_ended(&self) -> bool {
        let containers = &self.status.container_statuses;
        self.status.phase == "Failed"
            || (!containers.is_empty() && containers.iter().all(|it| it.state.terminated.is_some()))
    }

    pub fn is_unscheduled(&self) -> bool {
        self.spec.node_name.is_empty()
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &String> {
        self.spec.volumes.iter().filter_map(|volume| Some(&volume.persistent_volume_claim.as_ref()?.name))
    }

    pub fn containers(&self) -> impl Iterator<Item = &ContainerSpec> {
        self.spec.init_containers.iter().chain(&self.spec.containers)
    }

    pub fn container(&self, name: &str) -> Option<&ContainerSpec> {
        self.containers().find(|container| container.name == name)
    }

    /// The Secrets in a container's environment and in the pod's volumes.
    pub fn secret_names(&self, container: &str) -> BTreeSet<&String> {
        let container = self.container(container).into_iter();
        let variables = container.flat_map(|it| it.env.iter().flat_map(|it| &it.value_from).chain(&it.env_from));
        let projected = self.spec.volumes.iter().filter_map(|it| it.projected.as_ref()?.sources.as_ref()).flatten();
        let mounted = self.spec.volumes.iter().flat_map(|volume| &volume.secret);
        variables.chain(projected).flat_map(|it| &it.secret).chain(mounted).map(|secret| &secret.name).collect()
    }
}
