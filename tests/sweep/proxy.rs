//! Stands between the provider and a real server, counts requests, and breaks one of them.

use std::io::Read;
use std::net::Shutdown;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::harness::relay::libvirt::{CALL, ERROR, Message, REPLY, Treatment, words};
use crate::harness::{Address, Link, Relay};

/// `kubectl proxy` adds TLS and the credentials, so that requests can be read here.
static KUBERNETES: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Kubernetes,
    Incus,
    Libvirt,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Fault {
    Refused,
    DroppedAfterActing,
    ServerError,
    /// For libvirt, which has no such answer, it is another error.
    TooManyRequests,
    Hung,
}

impl Fault {
    pub const ALL: [Self; 5] =
        [Self::Refused, Self::DroppedAfterActing, Self::ServerError, Self::TooManyRequests, Self::Hung];
}

#[derive(Default)]
struct Plan {
    fault: Option<(usize, Fault)>,
    requests: usize,
    broken: Option<String>,
}

type Shared = Arc<Mutex<Plan>>;

pub struct Proxy {
    plan: Shared,
    config: Json,
    relay: Relay,
    _directory: TempDir,
}

pub async fn start_kubectl_proxy() -> Result<Child> {
    let mut command = Command::new("kubectl");
    let mut proxy = command
        .args(["proxy", "--address=127.0.0.1", "--port=0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let line = BufReader::new(proxy.stdout.as_mut().unwrap())
        .lines()
        .next_line()
        .await?
        .context("kubectl proxy did not start")?;
    KUBERNETES.get_or_init(|| line.rsplit(' ').next().unwrap().to_owned());
    Ok(proxy)
}

fn fault_for(plan: &Shared, request: &str) -> Option<Fault> {
    let mut plan = plan.lock().unwrap();
    plan.requests += 1;
    let (_, fault) = plan.fault.filter(|(nth, _)| nth + 1 == plan.requests)?;
    plan.broken = Some(request.to_owned());
    Some(fault)
}

impl Proxy {
    pub fn start(server: Server) -> Result<Self> {
        let (plan, directory) = (Shared::default(), tempfile::tempdir()?);
        let (shared, socket) = (Arc::clone(&plan), directory.path().join("socket"));
        let hook = move |link: Link| match server {
            Server::Kubernetes | Server::Incus => break_http(link, &shared, server),
            Server::Libvirt => break_rpc(link, &shared),
        };
        let (relay, config) = match server {
            Server::Kubernetes => {
                let relay = Relay::on_loopback(Address::Tcp(KUBERNETES.get().unwrap().clone()), hook);
                let cluster = json!({"name": "c", "cluster": {"server": format!("http://{}", relay.address())}});
                let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [cluster]});
                let path = directory.path().join("kubeconfig");
                std::fs::write(&path, kubeconfig.to_string())?;
                (relay, json!({"kubeconfig": path}))
            }
            Server::Incus => (
                Relay::on_socket(&socket, Address::of_incus(&std::env::var("INCUS_DIR")?), hook),
                json!({"incusAddress": format!("unix://{}", socket.display())}),
            ),
            Server::Libvirt => (
                Relay::on_socket(&socket, Address::of_libvirt(), hook),
                json!({"libvirtUri": format!("qemu+unix:///system?socket={}", socket.display())}),
            ),
        };
        Ok(Self { plan, config, relay, _directory: directory })
    }

    pub fn config(&self) -> Json {
        self.config.clone()
    }

    /// For the resources that name their server among their own inputs.
    pub fn fill_in(&self, inputs: &Json) -> Json {
        let text = inputs.to_string().replace("$PROXY", &format!("http://{}", self.relay.address()));
        serde_json::from_str(&text.replace("$KUBECONFIG", self.config["kubeconfig"].as_str().unwrap_or_default()))
            .unwrap()
    }

    pub fn arm(&self, fault: Option<(usize, Fault)>) {
        *self.plan.lock().unwrap() = Plan { fault, ..Plan::default() };
    }

    /// Gives how many requests there were since it was armed.
    pub fn disarm(&self) -> usize {
        let mut plan = self.plan.lock().unwrap();
        plan.fault = None;
        plan.requests
    }

    pub fn broken_request(&self) -> Option<String> {
        self.plan.lock().unwrap().broken.clone()
    }
}

fn break_http(mut link: Link, plan: &Shared, server: Server) -> std::io::Result<()> {
    let code = match fault_for(plan, &link.read_request()?) {
        None => return link.pass_on(),
        Some(Fault::Refused) => return Ok(()),
        Some(Fault::Hung) => return link.stall(),
        Some(Fault::DroppedAfterActing) => return lose_answer(link),
        Some(Fault::ServerError) => 500,
        Some(Fault::TooManyRequests) => 429,
    };
    let body = match server {
        Server::Kubernetes => json!({"kind": "Status", "code": code, "message": "injected"}),
        Server::Incus | Server::Libvirt => json!({"type": "error", "error_code": code, "error": "injected"}),
    };
    link.answer(code, &[], &body.to_string())
}

/// Lets the server act, and hangs up as soon as it begins to answer.
fn lose_answer(link: Link) -> std::io::Result<()> {
    link.pass_on_with(|mut server, client| server.read_exact(&mut [0]).and(client.shutdown(Shutdown::Both)))
}

fn break_rpc(link: Link, plan: &Shared) -> std::io::Result<()> {
    let doomed_serial = OnceLock::new();
    let treat_call = |call: &mut Message| match fault_for(plan, &format!("procedure {}", call.procedure)) {
        None => Treatment::Pass,
        Some(Fault::Refused) => Treatment::HangUp,
        Some(Fault::Hung) => Treatment::Lose,
        Some(Fault::DroppedAfterActing) => {
            doomed_serial.set(call.serial).unwrap();
            Treatment::Pass
        }
        Some(Fault::ServerError | Fault::TooManyRequests) => {
            // This is an internal error, from no part of the daemon and without a message.
            (call.kind, call.status, call.body) = (REPLY, ERROR, words(&[1, 0, 0]));
            Treatment::SendToClient
        }
    };
    link.pass_messages(|message| match message.kind {
        CALL => treat_call(message),
        REPLY if doomed_serial.get() == Some(&message.serial) => Treatment::HangUp,
        _ => Treatment::Pass,
    })
}
