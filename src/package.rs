//! The package: its resources, its configuration and its schema.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::incus::{self, Incus, Simple};
use crate::kubernetes::{self, Cluster};
use crate::libvirt::{self, Libvirt};
use crate::lifecycle::{Adapter, Defaults, Resource, Waiting};
use crate::pulumi::schema::{self, ResourceSchema};
use crate::pulumi::{Conformed, Declaration, Handler, Handlers, Path, Problem, Provider, Reason, Redactor, Value};

const DEFAULT_READY_TIMEOUT: Duration = Duration::from_secs(600);
/// The engine sends these along with ours.
const ENGINE_KEYS: [&str; 3] = ["version", "pluginDownloadURL", "pluginChecksums"];

/// The provider for the `ready` package. Without configuration it goes where `kubectl`, `incus` and `virsh`
/// would go. Each back end connects on first use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Config {
    #[serde(flatten)]
    kubernetes: kubernetes::Settings,
    #[serde(flatten)]
    incus: incus::Settings,
    #[serde(flatten)]
    libvirt: libvirt::Settings,
    /// How long a wait may take where the resource sets no limit: `90s`, `5m`, `1h30m` or plain seconds. The
    /// default is `10m`.
    #[expect(dead_code, reason = "`Waiting::read_timeout` reads it by its key")]
    ready_timeout: Option<String>,
    /// Whether a plain `pulumi up` first reads each instance, domain and libvirt network, and so notices one that
    /// has stopped. The default is true.
    #[expect(dead_code, reason = "`read` takes it by its key")]
    detect_drift: Option<bool>,
}

type Entry = (fn() -> ResourceSchema, &'static str, Arc<dyn Handler>);

fn resources(config: Config, defaults: &Defaults) -> Vec<Entry> {
    fn entry<R: Resource>(resource: R, defaults: &Defaults) -> Entry {
        (Adapter::<R>::schema, R::TOKEN, Arc::new(Adapter::new(resource, defaults)))
    }
    let cluster = Arc::new(Cluster::new(config.kubernetes));
    let incus = Arc::new(Incus::new(config.incus));
    let libvirt = Arc::new(Libvirt::new(config.libvirt));
    vec![
        entry(kubernetes::CustomResource(Arc::clone(&cluster)), defaults),
        entry(kubernetes::Wait(cluster), defaults),
        entry(incus::Instance(Arc::clone(&incus)), defaults),
        entry(Simple::<incus::Network>::new(&incus), defaults),
        entry(Simple::<incus::NetworkForward>::new(&incus), defaults),
        entry(Simple::<incus::Profile>::new(&incus), defaults),
        entry(Simple::<incus::Project>::new(&incus), defaults),
        entry(Simple::<incus::StoragePool>::new(&incus), defaults),
        entry(Simple::<incus::StorageVolume>::new(&incus), defaults),
        entry(libvirt::Domain(Arc::clone(&libvirt)), defaults),
        entry(libvirt::Network(Arc::clone(&libvirt)), defaults),
        entry(libvirt::Volume(libvirt), defaults),
    ]
}

pub struct Package;

impl Provider for Package {
    fn schema(&self) -> String {
        let defaults =
            Defaults { ready_timeout: DEFAULT_READY_TIMEOUT, detect_drift: true, secrets: Redactor::default() };
        let resources: Vec<_> = resources(Config::default(), &defaults).iter().map(|(schema, ..)| schema()).collect();
        format!("{:#}\n", schema::package(about(), &Declaration::of::<Config>(), &resources))
    }

    fn check_config(&self, config: &Value) -> Vec<Reason> {
        read(config).1
    }

    fn configure(&self, config: &Value) -> Result<Handlers, Reason> {
        let (conformed, problems, defaults) = read(config);
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem);
        }
        let config = serde_json::from_value(conformed.to_json()).map_err(|error| defaults.secrets.redact(error))?;
        Ok(resources(config, &defaults).into_iter().map(|(_, token, handler)| (token, handler)).collect())
    }
}

fn read(config: &Value) -> (Value, Vec<Reason>, Defaults) {
    let mut config = config.clone();
    ENGINE_KEYS.iter().for_each(|key| drop(config.remove(&Path::of(&[key]))));
    let declaration = Declaration::of::<Config>();
    let Conformed { value, mut problems } = declaration.conform(&config);
    let ready_timeout = Waiting::read_timeout(&value, &mut problems).unwrap_or(DEFAULT_READY_TIMEOUT);
    problems.extend(incus::check_settings(&value));
    problems.extend(libvirt::check_settings(&value));

    // A path is no secret, although the SDKs mark it as one, and an error about the file must be able to name it.
    let mut credentials = value.clone();
    for key in declaration.secret_paths() {
        let is_path =
            |text: &str| !text.contains(['\n', '{']) && (text.len() < 200 || std::path::Path::new(text).exists());
        match value.get(&key).and_then(Value::as_text) {
            Some(text) if is_path(text) => drop(credentials.remove(&key)),
            _ => credentials.conceal(&key),
        }
    }
    let secrets = Redactor::default().with_secrets_of(&credentials);
    let problems = problems.iter().map(|problem: &Problem| secrets.redact(problem)).collect();
    let detect_drift = !value.is_false("detectDrift");
    (value, problems, Defaults { ready_timeout, detect_drift, secrets })
}

fn about() -> Json {
    let repository = env!("CARGO_PKG_REPOSITORY");
    json!({
        "name": "ready",
        "displayName": "Ready",
        "version": env!("CARGO_PKG_VERSION"),
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "license": env!("CARGO_PKG_LICENSE"),
        "repository": repository,
        "publisher": "The ready project",
        "keywords": ["pulumi", "kubernetes", "incus", "libvirt", "category/infrastructure", "kind/native"],
        "meta": {"supportPack": true},
        "language": {
            "csharp": {"rootNamespace": "PulumiReady", "respectSchemaVersion": true, "packageReferences": {"Pulumi": "3.*"}},
            "go": {
                "importBasePath": format!("{}/sdk/go/ready", repository.trim_start_matches("https://")),
                "generateResourceContainerTypes": true,
                "respectSchemaVersion": true,
            },
            "nodejs": {"packageName": "pulumi-ready", "respectSchemaVersion": true},
            "python": {
                "packageName": "pulumi_ready",
                "pyproject": {"enabled": true},
                "inputTypes": "classes-and-dicts",
                "respectSchemaVersion": true,
            },
        },
    })
}
