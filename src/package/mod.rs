//! The package: its resources, its configuration and its schema.

mod about;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use self::about::about;
use crate::command::Command;
use crate::endpoint::Endpoint;
use crate::host::Host;
use crate::incus::{self, Incus, Simple};
use crate::kubernetes::{self, Cluster, WaitFor};
use crate::libvirt::{self, Libvirt};
use crate::lifecycle::{Adapter, Defaults, PreviewChecks, Resource, Run, check_positive_duration};
use crate::pulumi::schema::{self, ResourceSchema};
use crate::pulumi::{
    Component, Conformed, Declaration, Flag, Handler, Handlers, Input, Path, Problem, Provider, Reason, Redactor, Value,
};
use crate::until::{Until, UntilCall};
use crate::waiter::Driver;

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
    ready_timeout: Input<Option<String>>,
    /// Whether a plain `pulumi up` first reads each instance, Incus `Steps`, domain, libvirt network and libvirt pool,
    /// and so notices one that has stopped. The default is true.
    detect_drift: Input<Option<bool>>,
    /// Whether a preview asks the server what `up` would be refused for. With `warn`, the default, it warns of that;
    /// with `strict` it fails; and with `off` it never connects.
    preview_checks: Input<Option<PreviewChecks>>,
}

type Entry = (ResourceSchema, Arc<dyn Handler>);

/// Gives the resources that programs declare, and those that only our components do.
fn resources(config: Config, defaults: &Defaults) -> [Vec<Entry>; 2] {
    fn entry<R: Resource>(resource: R, (defaults, run): (&Defaults, &Arc<Run>)) -> Entry {
        let adapter = Adapter::new(resource, defaults, run);
        (adapter.schema(), Arc::new(adapter))
    }
    let shared = (defaults, &Arc::default());
    let children =
        vec![entry(kubernetes::WaitForTargets::new(&config.kubernetes), shared), entry(Driver(UntilCall), shared)];
    let cluster = Arc::new(Cluster::new(config.kubernetes));
    let incus = Arc::new(Incus::new(config.incus));
    let libvirt = Arc::new(Libvirt::new(config.libvirt));
    let declared = vec![
        entry(Driver(Command), shared),
        entry(Driver(Endpoint), shared),
        entry(Driver(Host), shared),
        entry(kubernetes::CustomResource(Arc::clone(&cluster)), shared),
        entry(Driver(kubernetes::Wait(Arc::clone(&cluster))), shared),
        entry(Driver(kubernetes::WaitForCluster(Arc::clone(&cluster))), shared),
        entry(Driver(kubernetes::WaitForRelease(cluster)), shared),
        entry(incus::Instance(Arc::clone(&incus)), shared),
        entry(incus::Steps(Arc::clone(&incus)), shared),
        entry(incus::Image(Arc::clone(&incus)), shared),
        entry(Simple::<incus::Network>::new(&incus), shared),
        entry(Simple::<incus::NetworkForward>::new(&incus), shared),
        entry(Simple::<incus::NetworkAcl>::new(&incus), shared),
        entry(Simple::<incus::NetworkZone>::new(&incus), shared),
        entry(Simple::<incus::NetworkZoneRecord>::new(&incus), shared),
        entry(Simple::<incus::Profile>::new(&incus), shared),
        entry(Simple::<incus::Project>::new(&incus), shared),
        entry(Simple::<incus::StoragePool>::new(&incus), shared),
        entry(Simple::<incus::StorageVolume>::new(&incus), shared),
        entry(libvirt::Domain(Arc::clone(&libvirt)), shared),
        entry(libvirt::Network(Arc::clone(&libvirt)), shared),
        entry(libvirt::Pool(Arc::clone(&libvirt)), shared),
        entry(libvirt::Volume(libvirt), shared),
    ];
    [declared, children]
}

pub struct Package;

impl Provider for Package {
    fn schema(&self) -> String {
        let [declared, _] = resources(Config::default(), &Defaults::default());
        let resources: Vec<_> =
            declared.into_iter().map(|(schema, _)| schema).chain([WaitFor::schema(), Until::schema()]).collect();
        format!(
            "{:#}\n",
            schema::package(about(env!("CARGO_PKG_REPOSITORY")), &Declaration::of::<Config>(), &resources)
        )
    }

    fn check_config(&self, config: &Value) -> Vec<Reason> {
        let (config, mut problems, defaults) = read(config);
        problems.extend(config.libvirt.check_parameters().map(|problem| defaults.secrets.redact(&problem)));
        let rules = config.kubernetes.health_rules.as_deref().map(kubernetes::read_own_rules);
        problems.extend(rules.and_then(Result::err).map(|error| defaults.secrets.redact(format!("{error:#}"))));
        problems
    }

    fn configure(&self, config: &Value) -> Result<Handlers, Reason> {
        let (config, problems, defaults) = read(config);
        if let Some(problem) = problems.into_iter().next() {
            return Err(problem);
        }
        Ok(resources(config, &defaults)
            .into_iter()
            .flatten()
            .map(|(schema, handler)| (schema.token, handler))
            .collect())
    }

    fn component(&self, token: &str) -> Option<&dyn Component> {
        match token {
            WaitFor::TOKEN => Some(&WaitFor),
            Until::TOKEN => Some(&Until),
            _ => None,
        }
    }
}

fn read(config: &Value) -> (Config, Vec<Reason>, Defaults) {
    let mut config = config.clone();
    ENGINE_KEYS.iter().for_each(|key| drop(config.remove(&Path::of(&[key]))));
    let declaration = Declaration::of::<Config>();
    let Conformed { value, mut problems } = declaration.conform(&config);
    let config: Config = declaration.decode(&value).map_err(|problem| problems.push(problem)).unwrap_or_default();
    let ready_timeout = check_positive_duration(&config.ready_timeout, &mut problems).unwrap_or(DEFAULT_READY_TIMEOUT);
    problems.extend(config.incus.check());
    problems.extend(config.libvirt.check());

    // A path is no secret, although the SDKs mark it as one, and an error about the file must be able to name it.
    let mut credentials = value.clone();
    for key in declaration.paths(Flag::Secret) {
        let is_path =
            |text: &str| !text.contains(['\n', '{']) && (text.len() < 200 || std::path::Path::new(text).exists());
        match value.get(&key).and_then(Value::as_str) {
            Some(text) if is_path(text) => drop(credentials.remove(&key)),
            _ => credentials.conceal(&key),
        }
    }
    let secrets = Redactor::default().with_secrets_of(&credentials);
    let problems = problems.iter().map(|problem: &Problem| secrets.redact(problem)).collect();
    let (detect_drift, preview_checks) =
        (config.detect_drift.unwrap_or(true), config.preview_checks.unwrap_or_default());
    (config, problems, Defaults { ready_timeout, detect_drift, preview_checks, secrets })
}
