//! Finds the cluster and the credentials that the provider's configuration leads to. Nothing here connects.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{kubeconfig, proxy};
use crate::digest::digest;
use crate::document;
use crate::kubernetes::api_error::Refusal;
use crate::remote::{Route, Server};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The path of a kubeconfig, its text, or the same as an object, as EKS gives it. The default is where kubectl
    /// looks: `KUBECONFIG`, then `~/.kube/config`, then the service account of the pod that Pulumi runs in.
    #[schemars(extend("x-secret" = true, "x-or-object" = true))]
    pub kubeconfig: Option<String>,
    /// The context of the kubeconfig to use. The default is its current one.
    pub kube_context: Option<String>,
    /// Stands in for the context's cluster, as pulumi-kubernetes' `cluster` does. It is not a key of ours.
    #[serde(skip)]
    pub cluster_override: Option<String>,
    /// The namespace for new objects that name none. The default is the context's.
    pub kube_namespace: Option<String>,
    /// Whether deleting a Kubernetes resource whose cluster cannot be reached forgets it instead of failing.
    #[serde(default)]
    pub delete_unreachable: bool,
    /// Whether a wait shows containers' log lines. They never enter the state. The default is
    /// true.
    pub pod_logs: Option<bool>,
    /// Your own rules for `healthy`, which outrank the built-in ones: YAML text, the path of a file, or an object. It
    /// is a map from an API group to that group's `rules`, each with `kinds`, `ready`, `unless` and `failed`.
    #[schemars(extend("x-or-object" = true))]
    pub health_rules: Option<String>,
}

/// Where requests go.
pub struct Destination {
    pub config: kube::Config,
    pub server: Server,
}

impl Route for Destination {
    const NOUN: &str = "the cluster";
    type Refusal = Refusal;

    fn server(&self) -> &Server {
        &self.server
    }
}

impl Settings {
    pub(in crate::kubernetes) fn destination(&self) -> Result<Destination> {
        // Falling back to the user's own cluster would be the worst reading of an output that came out empty.
        ensure!(self.kubeconfig.as_ref().is_none_or(|given| !given.trim().is_empty()), "kubeconfig is set, but empty");
        let mut config = match kubeconfig::read(self.kubeconfig.as_deref())? {
            Some(kubeconfig) => self.select_context(&kubeconfig)?,
            None => kube::Config::incluster().map_err(|_| {
                anyhow!("no cluster is configured: set the provider's kubeconfig or KUBECONFIG, or make ~/.kube/config")
            })?,
        };
        if let Some(namespace) = self.kube_namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
            config.default_namespace.clone_from(namespace);
        }
        if config.proxy_url.is_none() {
            config.proxy_url = proxy::from_environment(&config.cluster_url)?;
        }
        Ok(Destination { server: self.describe(&config), config })
    }

    fn describe(&self, config: &kube::Config) -> Server {
        let url = &config.cluster_url;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let address = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
        let chosen_by = [&self.kubeconfig, &self.kube_context].map(|key| key.as_deref().unwrap_or_default().as_bytes());
        Server {
            endpoint: digest(&[address.as_bytes(), &config.root_cert.clone().unwrap_or_default().concat()]),
            settings: match self.kubeconfig.as_deref().is_some_and(kubeconfig::is_inline) {
                true => Server::WHOLLY_CONFIGURED.to_owned(),
                false => digest(&chosen_by),
            },
            address,
            ..Server::default()
        }
    }

    fn select_context(&self, kubeconfig: &Kubeconfig) -> Result<kube::Config> {
        let names = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect::<Vec<_>>().join(", ");
        let chosen =
            [&self.kube_context, &kubeconfig.current_context].into_iter().flatten().find(|name| !name.is_empty());
        let Some(name) = chosen else {
            bail!("the kubeconfig has no current context; set kubeContext to one of [{names}]")
        };
        let context =
            kubeconfig.contexts.iter().find(|named| named.name == *name).and_then(|named| named.context.as_ref());
        let context = context
            .with_context(|| format!("kubeContext: the kubeconfig has no context \"{name}\", only [{names}]"))?;
        let cluster_name = self.cluster_override.as_ref().filter(|name| !name.is_empty()).unwrap_or(&context.cluster);
        let cluster = kubeconfig.clusters.iter().find(|named| named.name == *cluster_name);
        let cluster = cluster.and_then(|named| named.cluster.as_ref()).with_context(|| {
            format!("the kubeconfig has no cluster \"{cluster_name}\", which its context \"{name}\" names")
        })?;
        let user = kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
        let mut config = configure(cluster, user.and_then(|named| named.auth_info.clone()).unwrap_or_default())?;
        context.namespace.iter().for_each(|namespace| config.default_namespace.clone_from(namespace));
        Ok(config)
    }
}

fn configure(cluster: &Cluster, mut user: AuthInfo) -> Result<kube::Config> {
    let authority = pem(cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref())
        .context("the kubeconfig's certificate-authority")?;
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let server = cluster.server.as_deref().context("the kubeconfig's cluster has no server")?;
    let has_tls_settings = authority.is_some()
        || is_insecure
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    let scheme = match (server.contains("://"), has_tls_settings) {
        (true, _) => "",
        (false, true) => "https://",
        (false, false) => "http://",
    };
    let mut config = kube::Config::new(format!("{scheme}{server}").parse().context("the kubeconfig's server")?);
    let certificates =
        |pem: Vec<u8>| CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec())).collect();
    config.root_cert = (authority.map(certificates).transpose())
        .map_err(|_: rustls::pki_types::pem::Error| anyhow!("the kubeconfig's certificate-authority is not PEM"))?;
    config.accept_invalid_certs = is_insecure;
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.proxy_url =
        cluster.proxy_url.as_deref().map(str::parse).transpose().context("the kubeconfig's proxy-url")?;
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(cluster.try_into()?);
    }
    if let Some(path) = &user.token_file {
        document::refuse_stream(path.as_ref()).context("the kubeconfig's tokenFile")?;
    }
    // The file is the one that gets renewed.
    if user.token_file.as_ref().is_some_and(|path| std::path::Path::new(path).exists()) {
        user.token = None;
    }
    config.auth_info = user;
    Ok(config)
}

/// A kubeconfig gives each certificate or key either in base64 or by its path.
pub fn pem(data: Option<&str>, path: Option<&str>) -> Result<Option<Vec<u8>>> {
    match (data, path) {
        (Some(data), _) => STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map(Some)
            .map_err(|_| anyhow!("it is not base64")),
        (None, Some(path)) => document::read_bytes(path).map(Some).with_context(|| format!("cannot read {path}")),
        (None, None) => Ok(None),
    }
}
