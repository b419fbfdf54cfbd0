//! Finds the cluster and the credentials as kubectl would. Nothing here connects.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::FutureExt;
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api_error::Refusal;
use crate::lifecycle::{Route, Server, digest};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The path of a kubeconfig, or its text. The default is where kubectl looks: `KUBECONFIG`, then
    /// `~/.kube/config`, then the service account of the pod that Pulumi runs in.
    #[schemars(extend("x-secret" = true))]
    pub kubeconfig: Option<String>,
    /// The context of the kubeconfig to use. The default is its current one.
    pub kube_context: Option<String>,
    /// The namespace for new objects that name none. The default is the context's.
    pub kube_namespace: Option<String>,
    /// Whether deleting a Kubernetes resource whose cluster cannot be reached forgets it instead of failing.
    #[serde(default)]
    pub delete_unreachable: bool,
}

/// Where requests go.
pub struct Target {
    pub config: kube::Config,
    pub server: Server,
}

impl Route for Target {
    const NOUN: &str = "the cluster";
    type Refusal = Refusal;

    fn server(&self) -> &Server {
        &self.server
    }
}

impl Settings {
    pub(super) fn target(&self) -> Result<Target> {
        let mut config = match self.read_kubeconfig()? {
            Some(kubeconfig) => self.select_context(kubeconfig)?,
            None => kube::Config::incluster().map_err(|_| {
                anyhow!("no cluster is configured: set the provider's kubeconfig or KUBECONFIG, or make ~/.kube/config")
            })?,
        };
        if let Some(namespace) = self.kube_namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
            config.default_namespace.clone_from(namespace);
        }
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // The wait loop retries, within the resource's deadline and in sight of the user.
        config.default_retry = false;
        // Our standard input is the engine's pipe, on which a prompt would hang for ever.
        if let Some(plugin) = &mut config.auth_info.exec {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        Ok(Target { server: self.describe(&config), config })
    }

    fn describe(&self, config: &kube::Config) -> Server {
        let url = &config.cluster_url;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let address = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
        let chosen_by = [&self.kubeconfig, &self.kube_context].map(|key| key.as_deref().unwrap_or_default().as_bytes());
        Server {
            endpoint: digest(&[address.as_bytes(), &config.root_cert.clone().unwrap_or_default().concat()]),
            settings: digest(&chosen_by),
            identity: None,
            address,
        }
    }

    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        match self.kubeconfig.as_deref() {
            // Falling back to the user's own cluster would be the worst reading of an output that came out empty.
            Some(given) if given.trim().is_empty() => bail!("kubeconfig is set, but empty"),
            Some(text) if text.contains('\n') || text.trim_start().starts_with('{') => {
                Kubeconfig::from_yaml(text).map(Some).map_err(explain).context("kubeconfig")
            }
            Some(path) => {
                let in_home = path.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
                Kubeconfig::read_from(in_home.unwrap_or_else(|| path.into()))
                    .map(Some)
                    .map_err(explain)
                    .context("kubeconfig")
            }
            None => read_default_files(),
        }
    }

    fn select_context(&self, kubeconfig: Kubeconfig) -> Result<kube::Config> {
        let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        let chosen =
            [&self.kube_context, &kubeconfig.current_context].into_iter().flatten().find(|name| !name.is_empty());
        let context = match chosen {
            Some(name) if names.contains(&name.as_str()) => name.clone(),
            Some(name) => bail!("kubeContext: the kubeconfig has no context \"{name}\", only [{}]", names.join(", ")),
            None => bail!("the kubeconfig has no current context; set kubeContext to one of [{}]", names.join(", ")),
        };
        let options = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
        // It is async in name only: it reads files, and awaits nothing.
        let loaded = kube::Config::from_custom_kubeconfig(kubeconfig, &options).now_or_never();
        loaded.context("loading the kubeconfig did not finish")?.map_err(explain)
    }
}

/// Like kubectl, and unlike the library, this passes over files that do not exist.
fn read_default_files() -> Result<Option<Kubeconfig>> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    let mut merged = None;
    for path in paths.iter().filter(|path| path.exists()) {
        let next = Kubeconfig::read_from(path).map_err(explain).with_context(|| path.display().to_string())?;
        merged = Some(merged.unwrap_or_else(Kubeconfig::default).merge(next).map_err(explain)?);
    }
    Ok(merged)
}

/// The parser's own message quotes the lines around the mistake, credentials and all.
fn explain(error: KubeconfigError) -> anyhow::Error {
    match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => anyhow!("not a valid kubeconfig, at line {} and column {}", at.line(), at.column()),
            None => anyhow!("not a valid kubeconfig"),
        },
        other => anyhow!("{other}"),
    }
}
