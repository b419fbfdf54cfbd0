//! The SSH connection to one server, which is made again whenever it has ended.

use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::stream::{FuturesUnordered, StreamExt};
use russh::client::{AuthResult, Config, Handle, Handler, connect_stream};
use russh::keys::{Algorithm, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, ChannelOpenFailure, MethodSet};
use tokio::time::{Instant, sleep, timeout};

use super::connection::Server;
use super::keys::{fingerprint, public_key};
use super::login::Credentials;
use super::pacing::{BETWEEN_REFUSED_CONNECTIONS, BETWEEN_REFUSED_LOGINS, Pacer};
use crate::registry::Registry;
use crate::wait::SourceError;
use crate::web::host::{Host, Stream};
use crate::web::why_unanswered;

/// The bastion's own tries of a silent address are ever further apart.
const BETWEEN_SILENT_TUNNELS: Duration = Duration::from_secs(3);
/// How long to see whether a server ends the connection after a refusal.
const HANGING_UP: Duration = Duration::from_millis(20);
/// A machine that has rebooted in silence resets the connection only when something is sent.
const KEEPALIVE: Duration = Duration::from_secs(1);
const UNANSWERED_KEEPALIVES: usize = 30;

static PACERS: LazyLock<Registry<Pacer<Greeted>>> = LazyLock::new(Registry::default);

pub type Ssh = Arc<Handle<Greeter>>;

/// Notes the server's key. Nothing of ours is sent before `Session::check_key` has accepted that.
pub struct Greeter(Arc<OnceLock<PublicKey>>);

impl Handler for Greeter {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(matches!(shown, PublicKeyOrCertificate::PublicKey { key, .. } if self.0.set(key.clone()).is_ok()))
    }
}

/// A connection on which we have not logged in yet.
struct Greeted {
    ssh: Handle<Greeter>,
    key: PublicKey,
    methods: MethodSet,
    since: Instant,
    has_let_us_in: bool,
}

pub struct Session<'a> {
    pub server: &'a Server,
    credentials: Credentials<'a>,
    given_key: Option<PublicKey>,
    /// The server's key at the last login.
    pub known_key: Option<PublicKey>,
    accepts_any_key: bool,
    pacer: Arc<Pacer<Greeted>>,
    logged_in: Option<Ssh>,
}

impl<'a> Session<'a> {
    pub fn new(
        server: &'a Server,
        bastion: Option<&Server>,
        known_key: Option<&str>,
        accepts_any_key: bool,
    ) -> Result<Self> {
        let (credentials, route) = (Credentials::of(server)?, bastion.map(Server::digest).unwrap_or_default());
        let [given_key, known_key] = [server.host_key.as_deref(), known_key]
            .map(|text| text.map(public_key).transpose().map_err(anyhow::Error::msg));
        Ok(Self {
            server,
            credentials,
            given_key: given_key?,
            known_key: known_key?,
            accepts_any_key,
            pacer: PACERS.of(&(route + &server.digest())),
            logged_in: None,
        })
    }

    /// Waits out the pause that a refusal has called for.
    pub async fn back_off(&self) {
        if self.open_connection().is_none() {
            self.pacer.wait_out_pause().await;
        }
    }

    pub async fn log_in(&mut self, bastion: Option<&Ssh>) -> Result<Ssh, SourceError> {
        if let Some(ssh) = self.open_connection() {
            return Ok(ssh);
        }
        let pacer = Arc::clone(&self.pacer);
        let mut turn = pacer.turn().await.map_err(|why| SourceError::Transient(anyhow!(why)))?;
        let mut greeted = match turn.take_refused().filter(|greeted| !greeted.ssh.is_closed()) {
            Some(greeted) => self.check_key(&greeted.key).map(|()| greeted)?,
            None => self.greet(bastion).await?,
        };
        if greeted.has_let_us_in
            || self.credentials.offer(&mut greeted.ssh, &greeted.methods).await.map_err(SourceError::Fatal)?
        {
            turn.note_admission();
            self.known_key = Some(greeted.key);
            return Ok(Arc::clone(self.logged_in.insert(Arc::new(greeted.ssh))));
        }
        let methods = Vec::from_iter(greeted.methods.iter().map(<&str>::from)).join(", ");
        let why =
            format!("it does not accept this user with this {} (it takes: {methods})", self.credentials.described());
        let has_ended = timeout(HANGING_UP, &mut greeted.ssh).await.is_ok();
        match has_ended {
            true => turn.note_refusal(None, greeted.since + BETWEEN_REFUSED_CONNECTIONS, why.clone()),
            false => {
                turn.note_refusal(Some(greeted), Instant::now() + BETWEEN_REFUSED_LOGINS - HANGING_UP, why.clone())
            }
        }
        Err(SourceError::Transient(anyhow!(why)))
    }

    pub fn log_out(&mut self) {
        self.logged_in = None;
    }

    fn open_connection(&self) -> Option<Ssh> {
        self.logged_in.clone().filter(|ssh| !ssh.is_closed())
    }

    async fn greet(&self, bastion: Option<&Ssh>) -> Result<Greeted, SourceError> {
        let stream = reach(bastion, self.server.host(), self.server.port()).await.map_err(SourceError::Transient)?;
        let (shown, since) = (Arc::default(), Instant::now());
        let mut ssh = connect_stream(self.config(), stream, Greeter(Arc::clone(&shown))).await.map_err(in_words)?;
        let key = shown.get().cloned().ok_or_else(|| in_words(russh::Error::UnknownKey))?;
        if let Err(error) = self.check_key(&key) {
            drop(ssh);
            // OpenSSH holds it against an address for a second if it does not try to log in.
            sleep(BETWEEN_REFUSED_LOGINS).await;
            return Err(error);
        }
        let (methods, has_let_us_in) = match ssh.authenticate_none(self.server.user()).await.map_err(in_words)? {
            AuthResult::Success => (MethodSet::empty(), true),
            AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() => {
                return Err(in_words(russh::Error::Disconnect));
            }
            AuthResult::Failure { remaining_methods, .. } => (remaining_methods, false),
        };
        Ok(Greeted { ssh, key, methods, since, has_let_us_in })
    }

    fn expected_key(&self) -> Option<&PublicKey> {
        self.given_key.as_ref().or(self.known_key.as_ref().filter(|_| !self.accepts_any_key))
    }

    fn check_key(&self, shown: &PublicKey) -> Result<(), SourceError> {
        let Some(expected) = self.expected_key().filter(|key| key.key_data() != shown.key_data()) else {
            return Ok(());
        };
        let [shown, expected] = [shown, expected].map(fingerprint);
        Err(match self.given_key {
            // cloud-init may yet install it.
            Some(_) => SourceError::Transient(anyhow!(
                "its host key is {shown}, but {} is {expected}",
                self.server.host_key.path()
            )),
            None => SourceError::Fatal(anyhow!(
                "the host key of {} has changed to {shown}, from {expected} at the first login. If the machine has been \
                 made anew, change any input to trust its new key, best by putting the machine's id into triggers. \
                 If it changes its key while it is set up, set insecure",
                self.server.host()
            )),
        })
    }

    fn config(&self) -> Arc<Config> {
        let mut config = Config::default();
        // A server has a key of each type, and shows that of the first type which we name.
        let is_alike = |one: Algorithm, other: &Algorithm| one == *other || (one.is_rsa() && other.clone().is_rsa());
        let is_expected =
            |offered: &Algorithm| self.expected_key().is_some_and(|key| is_alike(key.algorithm(), offered));
        config.preferred.key.to_mut().sort_by_key(|offered| !is_expected(offered));
        config.keepalive_interval = Some(KEEPALIVE);
        config.keepalive_max = UNANSWERED_KEEPALIVES;
        config.inactivity_timeout = Some(Duration::from_secs(120));
        Arc::new(config)
    }
}

/// Connects to a port, from the bastion if there is one.
pub async fn reach(bastion: Option<&Ssh>, host: &str, port: u16) -> Result<Box<dyn Stream>> {
    let Some(bastion) = bastion else {
        return Ok(Box::new(
            Host { name: host.to_owned(), port }.connect().await.map_err(|error| anyhow!(why_unanswered(&*error)))?,
        ));
    };
    let mut tries = FuturesUnordered::new();
    let opened = loop {
        let (bastion, host) = (Arc::clone(bastion), host.to_owned());
        // The task outlives us, so that a tunnel which opens too late is closed.
        tries.push(tokio::spawn(async move {
            bastion.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await.map(Channel::into_stream)
        }));
        if let Ok(Some(opened)) = timeout(BETWEEN_SILENT_TUNNELS, tries.next()).await {
            break opened?;
        }
    };
    match opened {
        Ok(stream) => Ok(Box::new(stream)),
        Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::AdministrativelyProhibited)) => {
            Err(anyhow!("the bastion does not allow forwarding to it"))
        }
        Err(russh::Error::ChannelOpenFailure(_)) => Err(anyhow!("the bastion cannot connect to it")),
        Err(_) => Err(anyhow!("the connection to the bastion has ended")),
    }
}

fn in_words(error: russh::Error) -> SourceError {
    SourceError::Transient(match error {
        russh::Error::IO(error) => anyhow!(why_unanswered(&error)),
        russh::Error::Version => anyhow!("it answers, but not with an SSH banner"),
        russh::Error::Disconnect | russh::Error::HUP | russh::Error::SendError => {
            anyhow!("it closed the connection before the login")
        }
        error => anyhow!("the SSH handshake failed: {error}"),
    })
}
