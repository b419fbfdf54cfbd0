//! Cuts a kubeconfig down to one context. The wait uses the very text that it hands on. Nothing here connects.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::Kubeconfig;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::digest::digest;
use crate::kubernetes::client::{Settings, is_inline_kubeconfig, read_kubeconfig};

const IN_CLUSTER: &str = "in-cluster";

/// The inputs that choose a kubeconfig and a context.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
}

pub struct Login {
    /// A whole kubeconfig.
    pub text: String,
    pub origin: Origin,
}

/// What a resource remembers of the kubeconfig that it has handed on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    /// None if the inputs hold the kubeconfig itself, which then cannot change behind them.
    choice: Option<Choice>,
    digest: String,
    /// Set if it is a file's current context that has chosen the cluster, and not the program.
    followed: Option<Followed>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Followed {
    /// None if the environment has chosen the file too.
    path: Option<String>,
    /// How a message names the cluster.
    cluster: String,
}

impl Choice {
    pub fn login(&self, provider: &Settings) -> Result<Login> {
        // The provider's context and namespace belong to the provider's kubeconfig.
        let none = Settings::default();
        let defaults = if self.kubeconfig.is_some() { &none } else { provider };
        let given = self.kubeconfig.as_deref().or(defaults.kubeconfig.as_deref());
        ensure!(given.is_none_or(|given| !given.trim().is_empty()), "the provider's kubeconfig is set, but empty");
        let context = self.context.as_deref().or(defaults.kube_context.as_deref()).filter(|name| !name.is_empty());
        let whole = read_kubeconfig(given)?.map_or_else(of_service_account, Ok)?;
        let mut chosen = cut_down(&whole, context)?;
        if let Some(namespace) = defaults.kube_namespace.as_deref().filter(|namespace| !namespace.is_empty()) {
            chosen["contexts"][0]["context"]["namespace"] = json!(namespace);
        }
        chosen.sort_all_objects();
        let text = chosen.to_string();
        let origin = Origin {
            choice: (!self.kubeconfig.as_deref().is_some_and(is_inline_kubeconfig)).then(|| self.clone()),
            digest: digest(&[text.as_bytes()]),
            followed: (context.is_none() && !given.is_some_and(is_inline_kubeconfig))
                .then(|| Followed::of(given, &chosen)),
        };
        Ok(Login { text, origin })
    }
}

impl Followed {
    /// A file that the program names may well be written anew for a new cluster, so there only the context counts.
    fn of(path: Option<&str>, chosen: &Json) -> Self {
        let (context, server) = (&chosen["current-context"], &chosen["clusters"][0]["cluster"]["server"]);
        let host = server.as_str().and_then(|server| server.rsplit('@').next()).filter(|_| path.is_none());
        let at = host.map(|host| format!(" at {host}")).unwrap_or_default();
        Self { path: path.map(str::to_owned), cluster: format!("the context {context}{at}") }
    }
}

impl Origin {
    /// Whether the same inputs would now give another kubeconfig, as after a renewal of the file's credentials.
    /// Without the file, as on another machine, the kubeconfig that has passed stays in use.
    pub fn has_changed(&self, provider: &Settings) -> bool {
        let now = self.choice.as_ref().and_then(|choice| choice.login(provider).ok());
        now.is_some_and(|now| now.origin.digest != self.digest)
    }

    /// Providers trust the text that they are given, so a stray `kubectl config use-context` would move their resources.
    pub fn refuse_stray(&self, now: &Self) -> Result<()> {
        match self.followed.as_ref().zip(now.followed.as_ref()) {
            Some((then, now)) if then.path == now.path && then != now => bail!(
                "it has waited for {}, but the kubeconfig now leads to {}. Switch back; or, to use this cluster, set \
                 context",
                then.cluster,
                now.cluster
            ),
            _ => Ok(()),
        }
    }
}

pub fn check_text(text: &str, context: Option<&str>) -> Result<()> {
    read_kubeconfig(Some(text))?.map_or(Ok(()), |whole| cut_down(&whole, context).map(drop))
}

/// The credentials of other clusters are left behind, so that they do not enter the stack's state.
fn cut_down(whole: &Kubeconfig, context: Option<&str>) -> Result<Json> {
    let names = Vec::from_iter(whole.contexts.iter().map(|named| named.name.as_str())).join(", ");
    ensure!(!names.is_empty(), "kubeconfig: it has no context");
    let name = context.or(whole.current_context.as_deref());
    let name = name.with_context(|| format!("context: the kubeconfig has no current one; choose one of [{names}]"))?;
    let named = whole.contexts.iter().find(|named| named.name == name);
    let context = named.and_then(|named| named.context.as_ref());
    let context =
        context.with_context(|| format!("context: the kubeconfig has none named \"{name}\", only [{names}]"))?;
    let cluster = whole.clusters.iter().find(|named| named.name == context.cluster);
    let cluster = cluster.filter(|named| named.cluster.as_ref().is_some_and(|cluster| cluster.server.is_some()));
    let cluster = cluster.with_context(|| format!("kubeconfig: it has no server for the context \"{name}\""))?;
    let user = whole.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    if let (None, Some(missing)) = (user, &context.user) {
        bail!("kubeconfig: it has no user \"{missing}\", which its context \"{name}\" names");
    }
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [named],
        "clusters": [cluster],
        "users": Vec::from_iter(user),
    }))
}

/// For Pulumi in a pod. The token stays in its file, where it is renewed.
fn of_service_account() -> Result<Kubeconfig> {
    let config = kube::Config::incluster()
        .map_err(|_| anyhow!("no cluster is configured: set kubeconfig, the provider's kubeconfig or KUBECONFIG"))?;
    Ok(Kubeconfig::deserialize(as_kubeconfig(&config))?)
}

fn as_kubeconfig(config: &kube::Config) -> Json {
    let as_pem = |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(der));
    let authorities: String = config.root_cert.iter().flatten().map(as_pem).collect();
    let cluster =
        json!({"server": config.cluster_url.to_string(), "certificate-authority-data": STANDARD.encode(authorities)});
    let context = json!({"cluster": IN_CLUSTER, "user": IN_CLUSTER, "namespace": config.default_namespace});
    json!({
        "current-context": IN_CLUSTER,
        "contexts": [{"name": IN_CLUSTER, "context": context}],
        "clusters": [{"name": IN_CLUSTER, "cluster": cluster}],
        "users": [{"name": IN_CLUSTER, "user": config.auth_info}],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_service_account_makes_a_kubeconfig_that_leads_to_the_same_place() {
        let mut config = kube::Config::new("https://127.0.0.1:6443".parse().unwrap());
        (config.root_cert, config.default_namespace) = (Some(vec![vec![1; 100], vec![2; 9]]), "shop".to_owned());
        config.auth_info.token_file = Some("token".to_owned());
        let settings = Settings { kubeconfig: Some(as_kubeconfig(&config).to_string()), ..Settings::default() };
        let kubeconfig = Some(Choice::default().login(&settings).unwrap().text);
        let found = Settings { kubeconfig, ..Settings::default() }.destination().unwrap().config;
        let parts = |it: kube::Config| (it.cluster_url, it.root_cert, it.default_namespace, it.auth_info.token_file);
        assert_eq!(parts(found), parts(config));
    }
}
