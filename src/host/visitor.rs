//! One look at the machine: logs in, tries the conditions, and reads the files.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::files;
use super::inputs::Inputs;
use super::session::{Session, Ssh, reach};
use super::shell::Shell;
use super::systemd::{self, System};
use crate::condition::{Finding, Judgement, Needs, Probe, ProbeResult, Snapshot, Verdict};
use crate::lifecycle::Operation;
use crate::machine::cloud_init::{self, Outcome};
use crate::machine::{self, COMMAND_TIMEOUT, snapshot_of};
use crate::pulumi::Path;
use crate::wait::{Extent, Polled, SourceError};

/// sshd allows ten sessions on a connection.
const PROBES_AT_ONCE: usize = 6;
/// How long a look waits for the query of cloud-init. The query goes on until a later look takes its result.
const CLOUD_INIT_PATIENCE: Duration = Duration::from_millis(800);
/// What cloud-init has sshd print for root, in place of any command. It ends only ten seconds later.
const OTHER_USER_NEEDED: &str = "Please login as the user";
const OTHER_USER_PATIENCE: Duration = Duration::from_secs(5);
const BETWEEN_PINGS: Duration = Duration::from_secs(1);
const A_DAY: Duration = Duration::from_secs(24 * 3600);

/// The servers' keys at the last login. This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct KnownKeys {
    pub machine: Option<String>,
    proxy: Option<String>,
}

/// What a look has shown.
pub struct Visit {
    pub judgement: Judgement,
    pub document: Json,
    pub files: BTreeMap<String, String>,
    /// None if no condition tests it.
    pub system: Option<System>,
    extent: Extent,
}

impl Visit {
    fn of(judgement: Judgement) -> Self {
        Self { judgement, document: Json::Null, files: BTreeMap::new(), system: None, extent: Extent::All }
    }

    fn of_silence(wanted: String) -> Self {
        Self { extent: Extent::Nothing, ..Self::of(Judgement::pending(wanted, "it does not answer")) }
    }
}

pub struct Visitor<'a> {
    inputs: &'a Inputs,
    operation: &'a Operation,
    needs: Needs,
    /// False for a refresh, which does not wait for cloud-init to end.
    waits: bool,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    machine: Session<'a>,
    proxy: Option<Session<'a>>,
    login: Option<Login>,
}

/// A connection lies within one boot, so what is known of cloud-init goes with it.
struct Login {
    shell: Shell,
    bastion: Option<Ssh>,
    cloud_init: Outcome,
    query: Option<AbortOnDropHandle<Outcome>>,
    has_been_judged: bool,
}

impl<'a> Visitor<'a> {
    pub fn new(inputs: &'a Inputs, operation: &'a Operation, known: &KnownKeys, waits: bool) -> Result<Self> {
        let (Connection { server, proxy }, is_insecure) = (&*inputs.connection, inputs.is_insecure());
        let machine = Session::new(server, proxy.get(), known.machine.as_deref(), is_insecure)?;
        let proxy =
            proxy.get().map(|proxy| Session::new(proxy, None, known.proxy.as_deref(), is_insecure)).transpose()?;
        Ok(Self {
            inputs,
            operation,
            needs: operation.criteria().needs(),
            waits,
            state: State { machine, proxy, login: None }.into(),
        })
    }

    pub fn known_keys(&mut self) -> KnownKeys {
        let State { machine, proxy, .. } = self.state.get_mut();
        let key = |session: &Session| session.known_key.as_ref()?.to_openssh().ok();
        KnownKeys { machine: key(machine), proxy: proxy.as_ref().and_then(key) }
    }

    pub fn shell(&mut self) -> Option<Shell> {
        Some(self.state.get_mut().login.as_ref()?.shell.clone())
    }

    /// What to say if the wait has ended in the first look after a login.
    pub fn unfinished(&mut self) -> Option<Judgement> {
        self.state.get_mut().login.as_ref().filter(|login| !login.has_been_judged)?;
        Some(Judgement::pending("its conditions", "the login has worked, but the commands there have not ended"))
    }

    async fn log_in<'s>(&self, state: &'s mut State<'a>, time_limit: Duration) -> Result<&'s mut Login, Visit> {
        let bastion = match &mut state.proxy {
            Some(proxy) => Some(log_in(proxy, None, time_limit, "the bastion ").await?),
            None => None,
        };
        let ssh = log_in(&mut state.machine, bastion.as_ref(), time_limit, "").await?;
        state.login.take_if(|login| !Arc::ptr_eq(&login.shell.ssh, &ssh));
        let shell = Shell { ssh, sudo: *self.inputs.sudo == Some(true) };
        if state.login.is_none()
            && let Some(why) = self.why_turned_away(&shell).await
        {
            // A forced command lasts as long as the connection, and the machine's setup may yet remove it.
            state.machine.log_out();
            return Err(Visit::of(Judgement::pending(format!("a login to {}", state.machine.server), why)));
        }
        let cloud_init = Outcome::unfinished();
        Ok(state.login.get_or_insert(Login { shell, bastion, cloud_init, query: None, has_been_judged: false }))
    }

    /// Cloud images accept root's key only to name another user. Any other server without a shell will do.
    async fn why_turned_away(&self, shell: &Shell) -> Option<String> {
        if self.runs_commands() || self.inputs.connection.server.user() != "root" {
            return None;
        }
        let error = shell.run(&["true"], OTHER_USER_PATIENCE).await.err()?;
        Some(error.to_string()).filter(|why| why.contains(OTHER_USER_NEEDED))
    }

    async fn inspect(&self, login: &mut Login) -> Result<Visit> {
        let mut conditions = Vec::new();
        if self.needs.has_type(cloud_init::TYPE) {
            self.follow_cloud_init(login).await;
            conditions.push(login.cloud_init.entry());
        }
        let tries =
            self.needs.probes.iter().map(|probe| self.try_probe(login, probe).map(|result| (probe.clone(), result)));
        let probed: Vec<_> = stream::iter(Vec::from_iter(tries)).buffered(PROBES_AT_ONCE).collect().await;
        let is_tested = self.needs.has_type(systemd::TYPE) || self.needs.anything;
        let system = if is_tested { Some(System::query(&login.shell).await?) } else { None };
        conditions.extend(system.as_ref().map(System::entry));
        let systemd = system.as_ref().map(|system| &system.state);
        let document = json!({"status": {"phase": "Running", "conditions": conditions, "systemd": systemd}});
        let judgement = self.operation.criteria().judge(&Snapshot { probed: &probed, ..snapshot_of(&document) });
        let mut visit = Visit { document, system, ..Visit::of(judgement) };
        // Until the conditions hold, a file may be half written.
        if visit.judgement.is_ready() {
            self.read_files(&login.shell, &mut visit).await;
        }
        // A result that would end the wait must be of a machine that stays up. A booting one is spared the question.
        if visit.judgement.verdict != Verdict::Pending && !is_tested && self.runs_commands() {
            System::query(&login.shell).await?;
        }
        ensure!(login.shell.ssh.send_ping().await.is_ok() && !login.shell.ssh.is_closed(), "the connection has ended");
        Ok(visit)
    }

    fn wanted(&self) -> String {
        format!("{} to be up", self.inputs.connection.server)
    }

    /// A server that has no POSIX shell can still be waited for.
    fn runs_commands(&self) -> bool {
        let Needs { types, probes, .. } = &self.needs;
        !types.is_empty()
            || probes.iter().any(|probe| matches!(probe, Probe::Command(_)))
            || self.inputs.read.iter().flatten().next().is_some()
            || *self.inputs.sudo == Some(true)
    }

    async fn follow_cloud_init(&self, login: &mut Login) {
        if login.cloud_init.is_final() {
            return;
        }
        let query = login.query.get_or_insert_with(|| {
            let (shell, command) = (login.shell.clone(), cloud_init::query(self.waits));
            AbortOnDropHandle::new(tokio::spawn(async move {
                match shell.run(&command, A_DAY).await {
                    Ok(exit) => Outcome::of(exit.code, &exit.text()),
                    Err(error) => Outcome::Unclear(format!("{error:#}")),
                }
            }))
        });
        if let Ok(outcome) = timeout(if self.waits { CLOUD_INIT_PATIENCE } else { COMMAND_TIMEOUT }, query).await {
            login.cloud_init = outcome.unwrap_or_else(|_| Outcome::unfinished());
            login.query = None;
        }
    }

    async fn try_probe(&self, login: &Login, probe: &Probe) -> ProbeResult {
        let (host, bastion) = (self.inputs.connection.server.host(), login.bastion.as_ref());
        match probe {
            Probe::Command(arguments) => match login.shell.run(arguments, COMMAND_TIMEOUT).await {
                Ok(exit) => machine::result_of_command(exit.code, exit.redacted(self.operation, false)),
                Err(error) => ProbeResult::failed(format!("{error:#}")),
            },
            Probe::TcpPort(port) => machine::try_port(host, reach(bastion, host, *port)).await,
            Probe::Http(request) => machine::try_request(host, request, reach(bastion, host, request.port)).await,
        }
    }

    async fn read_files(&self, shell: &Shell, visit: &mut Visit) {
        for (name, path) in self.inputs.read.iter().flatten() {
            let at = Path::of(&["read", name]).to_string();
            match files::read(shell, path).await {
                Ok(contents) => drop(visit.files.insert(name.clone(), contents)),
                Err(SourceError::Transient(why)) => {
                    return visit.judgement =
                        Judgement::of(vec![Finding::pending(&at, "that file".to_owned(), format!("{why:#}"))]);
                }
                Err(SourceError::Fatal(why)) => {
                    return visit.judgement = Judgement::because(Verdict::Failed, format!("{at}: {why:#}"));
                }
            }
        }
    }
}

async fn log_in(
    session: &mut Session<'_>,
    bastion: Option<&Ssh>,
    time_limit: Duration,
    role: &str,
) -> Result<Ssh, Visit> {
    let wanted = format!("a login to {role}{}", session.server);
    session.back_off().await;
    match timeout(time_limit, session.log_in(bastion)).await {
        Ok(Ok(ssh)) => Ok(ssh),
        Ok(Err(SourceError::Transient(why))) => Err(Visit::of(Judgement::pending(wanted, format!("{why:#}")))),
        Ok(Err(SourceError::Fatal(why))) => Err(Visit::of(Judgement::because(Verdict::Failed, format!("{why:#}")))),
        Err(_) => Err(Visit::of_silence(wanted)),
    }
}

/// A command may be slow, but a machine whose sshd does not answer either is not up.
async fn until_silent(ssh: Ssh, time_limit: Duration) {
    while timeout(time_limit, ssh.send_ping()).await.is_ok() {
        sleep(BETWEEN_PINGS).await;
    }
}

impl Polled for Visitor<'_> {
    type Answer = Visit;

    /// The limit is that of a login, and of a silence. Each command has its own.
    async fn attempt(&self, time_limit: Duration) -> Visit {
        let mut state = self.state.lock().await;
        // A reboot between two looks is a break, although both might pass.
        let visit = match state.login.take_if(|login| login.shell.ssh.is_closed()) {
            Some(_) => Err(anyhow!("the connection has ended")),
            None => match self.log_in(&mut state, time_limit).await {
                Ok(login) => {
                    let silence = until_silent(Arc::clone(&login.shell.ssh), time_limit);
                    let visit = tokio::select! {
                        visit = self.inspect(login) => visit,
                        () = silence => Ok(Visit::of_silence(self.wanted())),
                    };
                    login.has_been_judged = true;
                    visit
                }
                Err(visit) => Ok(visit),
            },
        };
        visit.unwrap_or_else(|why| Visit::of(Judgement::pending(self.wanted(), format!("{why:#}"))))
    }

    fn extent(visit: &Visit) -> Extent {
        visit.extent
    }
}
