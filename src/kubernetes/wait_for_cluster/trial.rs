//! One attempt to use the cluster. Until that works, nearly every error means "not yet".

use std::time::Duration;

use anyhow::Result;
use futures::future::{join_all, join3};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::timeout;

use super::admission;
use super::inputs::Inputs;
use crate::condition::{Finding, Judgement, Snapshot, Verdict};
use crate::kubernetes::api_error::ApiError;
use crate::kubernetes::client::Settings;
use crate::kubernetes::cluster::Cluster;
use crate::lifecycle::Operation;
use crate::wait::{Extent, Polled, spelled};

const USABLE: &str = "the API server to be ready for this user";
const MAX_NODES_SHOWN: usize = 3;

pub struct Trial<'a> {
    cluster: Cluster,
    operation: &'a Operation,
    inputs: &'a Inputs,
    has_exec_plugin: bool,
}

pub struct Answer {
    /// Null unless the API server can be used.
    pub status: Json,
    unmet: Vec<Unmet>,
}

struct Unmet {
    finding: Finding,
    is_unanswered: bool,
}

/// A verdict, and the fact behind one that is not ready.
type Asked = Result<(Verdict, String), ApiError>;

#[derive(Deserialize)]
struct Node {
    metadata: NodeMetadata,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeMetadata {
    name: String,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    conditions: Option<Vec<Json>>,
}

impl<'a> Trial<'a> {
    pub fn new(operation: &'a Operation, inputs: &'a Inputs, kubeconfig: &str) -> Result<Self> {
        let cluster = Cluster::new(Settings { kubeconfig: Some(kubeconfig.to_owned()), ..Settings::default() });
        let has_exec_plugin = cluster.destination()?.config.auth_info.exec.is_some();
        Ok(Self { cluster, operation, inputs, has_exec_plugin })
    }

    pub fn judge(&self, answer: &Answer) -> Judgement {
        let mut findings = Vec::from_iter(answer.unmet.iter().map(|unmet| unmet.finding.clone()));
        if !answer.status.is_null() {
            let document = json!({"status": answer.status});
            findings.extend(self.operation.criteria().judge(&Snapshot::of(&document)).conditions);
        }
        Judgement::of(findings)
    }

    async fn ask(
        &self,
        at: String,
        wanted: String,
        limit: Duration,
        question: impl Future<Output = Asked>,
    ) -> Option<Unmet> {
        let answer = timeout(limit, question).await;
        let is_unanswered = answer.is_err();
        let (verdict, fact) = match answer {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => (self.verdict_on(&error), error.to_string()),
            Err(_) => (Verdict::Pending, format!("the cluster has not answered in {}", spelled(limit))),
        };
        let finding = Finding { verdict, ..Finding::pending(&at, wanted, fact) };
        (verdict != Verdict::Ready).then_some(Unmet { finding, is_unanswered })
    }

    /// A plugin that runs and fails may be missing a role that is on its way. One that cannot be started stays so.
    fn verdict_on(&self, error: &ApiError) -> Verdict {
        match error {
            ApiError::Setup(cause) if !self.has_exec_plugin || cause.is::<std::io::Error>() => Verdict::Failed,
            _ => Verdict::Pending,
        }
    }

    async fn reach(&self, status: &mut Json) -> Asked {
        // Anyone may read the other two, so only this one proves the credentials.
        self.cluster.get("/api").await?;
        match self.cluster.get_text("/readyz").await {
            // A gateway in front of the cluster may not pass it on.
            Err(error) if error.is(StatusCode::FORBIDDEN) || error.is(StatusCode::NOT_FOUND) => {}
            Err(error) if error.refusal().is_some() => return Ok((Verdict::Pending, format!("at /readyz, {error}"))),
            answer => drop(answer?),
        }
        *status = json!({"version": self.cluster.get("/version").await?["gitVersion"]});
        Ok((Verdict::Ready, String::new()))
    }

    async fn count_nodes(&self, least: u32) -> Asked {
        let nodes = self.cluster.list::<Node>("/api/v1/nodes").await?;
        let obstacles = Vec::from_iter(nodes.iter().filter_map(Node::obstacle));
        let ready = nodes.len() - obstacles.len();
        let verdict = if ready >= least as usize { Verdict::Ready } else { Verdict::Pending };
        let shown: String = obstacles.iter().take(MAX_NODES_SHOWN).map(|obstacle| format!("; {obstacle}")).collect();
        Ok(match nodes.len() {
            0 => (verdict, "no node has joined".to_owned()),
            all => (verdict, format!("{ready} of {all} nodes are Ready{shown}")),
        })
    }

    async fn try_out(&self, limit: Duration) -> Vec<Unmet> {
        let Self { cluster, operation, inputs, .. } = self;
        let nodes = inputs.nodes.filter(|least| *least > 0).map(|least| {
            self.ask("nodes".to_owned(), format!("at least {least} to be Ready"), limit, self.count_nodes(least))
        });
        let can = inputs.can.items().iter().enumerate().map(|(index, permission)| {
            self.ask(format!("can[{index}]"), permission.wanted(), limit, permission.review(cluster, operation))
        });
        let accepts = inputs.accepts.items().iter().enumerate().map(|(index, object)| {
            let dry_run = admission::dry_run(cluster, operation, object);
            self.ask(format!("accepts[{index}]"), admission::wanted(object), limit, dry_run)
        });
        let (nodes, can, accepts) = join3(join_all(nodes), join_all(can), join_all(accepts)).await;
        [nodes, can, accepts].into_iter().flatten().flatten().collect()
    }
}

impl Polled for Trial<'_> {
    type Answer = Answer;

    async fn attempt(&self, time_limit: Duration) -> Answer {
        // This has no time limit of its own, because a plugin may have asked the user to sign in.
        let line = "waiting for the kubeconfig's exec plugin";
        let (logged_in, mut status) = (self.operation.explain_if_slow(line, self.cluster.log_in()).await, Json::Null);
        let reached = async {
            logged_in?;
            self.reach(&mut status).await
        };
        let unmet = match self.ask(String::new(), USABLE.to_owned(), time_limit, reached).await {
            Some(unmet) => vec![unmet],
            None => self.try_out(time_limit).await,
        };
        Answer { status, unmet }
    }

    fn extent(answer: &Answer) -> Extent {
        match answer.unmet.iter().any(|unmet| unmet.is_unanswered) {
            false => Extent::All,
            true if answer.status.is_null() => Extent::Nothing,
            true => Extent::Part,
        }
    }
}

impl Node {
    fn obstacle(&self) -> Option<String> {
        let name = &self.metadata.name;
        match self.status.conditions.iter().flatten().find(|entry| entry["type"] == "Ready") {
            _ if self.metadata.deletion_timestamp.is_some() => Some(format!("{name} is being deleted")),
            Some(entry) if entry["status"] == "True" => None,
            Some(entry) => Some(format!("{name}: {}", entry["message"].as_str().unwrap_or("it gives no reason"))),
            None => Some(format!("{name} has not reported yet")),
        }
    }
}
