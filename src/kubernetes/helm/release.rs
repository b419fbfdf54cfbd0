//! Judges a release by its latest revision, and tells which objects that has.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value as Json;

use super::history::History;
use super::hooks::unfinished_hooks;
use super::manifest::{self, Manifest};
use super::own_revision::OwnRevision;
use super::record::{StoredRelease, Versions};
use super::skip::Skip;
use crate::condition::{Finding, Judgement, Snapshot, Verdict};
use crate::kubernetes::cluster::Cluster;
use crate::kubernetes::locator::Locator;
use crate::kubernetes::object;
use crate::kubernetes::watch::{Query, Selection};
use crate::lifecycle::Operation;
use crate::web::encoded;

const LONGEST_NAME: usize = 53;

pub struct Release {
    name: String,
    namespace: String,
    /// The revision that the stack has made, if it has. No other will do.
    own_revision: Option<OwnRevision>,
    pub history: History,
    /// Those that the revision must have.
    pub versions: Versions,
    skip: Vec<String>,
    pub deployed: Option<Deployed>,
}

pub struct Deployed {
    /// The uid of its Secret. The number is not enough, because after an uninstall the revisions start at 1 again.
    pub uid: String,
    pub revision: u32,
    /// When Helm had written its objects.
    pub finished_at: Option<Timestamp>,
    pub objects: Vec<Locator>,
}

/// Helm's own rule, which also keeps the name from being read as part of a selector.
pub fn name_fault(name: &str) -> Option<&'static str> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'))
    };
    (name.len() > LONGEST_NAME || !name.split('.').all(is_label))
        .then_some("must be a release's name: at most 53 lower-case letters, digits, \"-\" and \".\"")
}

impl Release {
    pub fn new(name: &str, namespace: &str, own_revision: Option<OwnRevision>, skip: &[String]) -> Self {
        Self {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            own_revision,
            history: History::default(),
            versions: Versions::default(),
            skip: skip.to_vec(),
            deployed: None,
        }
    }

    /// Whether its own revision is another than the one that passed, as after an uninstall, when the numbers start again.
    pub async fn was_installed_again(&self, cluster: &Cluster) -> Result<bool> {
        let Some(OwnRevision { number, .. }) = self.own_revision else { return Ok(false) };
        let selector = format!("owner=helm,name={},version={number}", self.name);
        let url =
            format!("/api/v1/namespaces/{}/secrets?labelSelector={}", encoded(&self.namespace), encoded(&selector));
        let secrets = cluster.list_metadata::<Json>(&url).await?;
        Ok(secrets.iter().filter_map(object::uid).any(|uid| !self.history.revisions.iter().any(|passed| passed == uid)))
    }

    pub fn subject(&self) -> String {
        format!("the release {}/{}", self.namespace, self.name)
    }

    pub fn query(&self) -> Query {
        Query {
            api_version: "v1".to_owned(),
            kind: "Secret".to_owned(),
            namespace: Some(self.namespace.clone()),
            label_selector: Some(format!("owner=helm,name={},status!=superseded", self.name)),
            ..Query::default()
        }
    }

    /// It is ready once it is deployed, which says nothing of its objects yet.
    pub fn judge(
        &mut self,
        secrets: &Selection,
        operation: &Operation,
        stuck_for: impl Fn(&Json) -> Option<Duration>,
    ) -> Judgement {
        let earlier = self.deployed.take();
        let Some((revision, secret)) = latest_revision(secrets) else {
            return match self.own_revision {
                Some(_) => self.not_our_own("does not exist".to_owned()),
                None => self.judgement(Verdict::Pending, "does not exist".to_owned()),
            };
        };
        let own = self.own_revision.as_ref().map_or(revision, |own| own.number);
        match label(secret, "status") {
            _ if revision != own => {
                self.not_our_own(format!("is at revision {revision}, but this stack made revision {own}"))
            }
            _ if let Some(part) = self.own_revision.as_ref().and_then(|own| own.difference_from(secret)) => {
                self.not_our_own(format!("is not the one that this stack made, because it has {part}"))
            }
            "uninstalled" if self.own_revision.is_some() => {
                let why = format!(
                    "pulumi-kubernetes does not notice that while Helm keeps the history. Run `helm uninstall -n {} {}`, \
                     and then `pulumi up --refresh`.",
                    self.namespace, self.name
                );
                self.judgement(Verdict::Failed, "has been uninstalled".to_owned()).with_notes([why])
            }
            // An earlier version's failure is not that of the awaited one.
            "deployed" | "failed" if let Some(state) = self.other_version_in(secret) => {
                self.judgement(Verdict::Pending, state)
            }
            "deployed" => {
                let same = earlier.filter(|earlier| Some(earlier.uid.as_str()) == object::uid(secret));
                match same.map_or_else(|| self.read(secret, revision, operation), Ok) {
                    Ok(deployed) => {
                        self.deployed = Some(deployed);
                        Judgement::READY
                    }
                    Err(error) => {
                        self.judgement(Verdict::Failed, format!("cannot be read in revision {revision}: {error}"))
                    }
                }
            }
            "failed" => {
                // It may quote the chart's values, so it must not become part of the error.
                let description = StoredRelease::of(secret).map(|record| record.info.description).unwrap_or_default();
                operation.show_log(format!("what Helm says of revision {revision}"), &description);
                let more = format!("more: helm history -n {} {}", self.namespace, self.name);
                let failed = self.judgement(Verdict::Failed, format!("has failed in revision {revision}"));
                with_hook(failed, secret).with_notes([more])
            }
            status => {
                let pending =
                    self.judgement(Verdict::Pending, format!("is {status} in revision {revision}, and not deployed"));
                let snapshot = Snapshot { pods_stuck_for: stuck_for(secret), ..Snapshot::of(&Json::Null) };
                match operation.criteria().only_about_pods().judge(&snapshot) {
                    stuck if stuck.verdict == Verdict::Failed => Judgement { wording: pending.wording, ..stuck },
                    _ => with_hook(pending, secret),
                }
            }
        }
    }

    fn not_our_own(&self, state: String) -> Judgement {
        let why = "If someone has upgraded it, rolled it back or uninstalled it, run `pulumi up --refresh`. If that \
            upgrades nothing, as when the release only lacks a value, change the release's `description` too. If it is \
            in another cluster, give its provider a `kubeconfig`, as `envVarMappings` cannot be seen from here.";
        self.judgement(Verdict::Failed, state).with_notes([why.to_owned()])
    }

    fn other_version_in(&self, secret: &Json) -> Option<String> {
        self.versions.version.as_ref().or(self.versions.app_version.as_ref())?;
        self.versions.unmet_by(&StoredRelease::of(secret).ok()?.chart.metadata)
    }

    fn read(&self, secret: &Json, revision: u32, operation: &Operation) -> Result<Deployed> {
        let record = StoredRelease::of(secret)?;
        let Manifest { mut objects, unnamed } = manifest::read(&record.manifest, record.namespace_or(&self.namespace))?;
        for index in unnamed {
            operation.warn(format!("document {index} of {} names no object, so nothing waits for it", self.subject()));
        }
        for unused in
            self.skip.iter().filter(|skip| !objects.iter().any(|object| Skip(skip).covers(&object.kind, &object.name)))
        {
            operation.warn(format!("skip: {} has no {unused}", self.subject()));
        }
        objects.retain(|object| !self.skip.iter().any(|skip| Skip(skip).covers(&object.kind, &object.name)));
        let finished_at = label(secret, "modifiedAt").parse().ok().and_then(|at| Timestamp::from_second(at).ok());
        Ok(Deployed { uid: object::uid(secret).unwrap_or_default().to_owned(), revision, finished_at, objects })
    }

    fn judgement(&self, verdict: Verdict, state: String) -> Judgement {
        Judgement::stated(verdict, format!("{} {state}", self.subject()))
    }
}

/// Its number and its Secret.
pub fn latest_revision(secrets: &Selection) -> Option<(u32, &Json)> {
    let revisions = secrets.objects().filter_map(|secret| Some((label(secret, "version").parse().ok()?, secret)));
    revisions.max_by_key(|(revision, _)| *revision)
}

/// Adds a finding for the hook that the revision has stopped at, which the diagnosis then explains.
fn with_hook(mut judgement: Judgement, secret: &Json) -> Judgement {
    for Locator { kind, name, .. } in unfinished_hooks(secret).into_iter().take(1) {
        let fact = match judgement.verdict {
            Verdict::Failed => format!("its hook {kind} {name} has failed"),
            _ => format!("the last hook that Helm has begun is {kind} {name}"),
        };
        let finding = Finding::pending("", "the release to be deployed".to_owned(), fact);
        judgement.conditions.push(Finding { verdict: judgement.verdict, ..finding });
    }
    judgement
}

fn label<'a>(secret: &'a Json, key: &str) -> &'a str {
    secret["metadata"]["labels"][key].as_str().unwrap_or_default()
}
