//! The SSH connection to one server, which is made again whenever it has ended.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use russh::client::{AuthResult, Config, Handle, Handler, connect_stream};
use russh::keys::{Algorithm, PublicKey, PublicKeyOrCertificate};
use russh::{ChannelOpenFailure, MethodSet};
use tokio::time::{Instant, sleep_until};

use super::connection::Server;
use super::keys::{fingerprint, public_key};
use super::login::Credentials;
use crate::wait::SourceError;
use crate::web::host::{Host, Stream};
use crate::web::why_unanswered;

/// OpenSSH shuts out an address that has more than one connection refused in five seconds. It lets each connection fail
/// six times, so a key that is late is offered again on the same one.
const BETWEEN_REFUSED_CONNECTIONS: Duration = Duration::from_millis(5200);
const BETWEEN_REFUSED_LOGINS: Duration = Duration::from_millis(870);
/// A machine that has rebooted in silence resets the connection only when something is sent.
const KEEPALIVE: Duration = Duration::from_secs(1);
const UNANSWERED_KEEPALIVES: usize = 30;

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
}

pub struct Session<'a> {
    pub server: &'a Server,
    credentials: Credentials<'a>,
    given_key: Option<PublicKey>,
    /// The server's key at the last login.
    pub known_key: Option<PublicKey>,
    accepts_any_key: bool,
    greeted: Option<Greeted>,
    logged_in: Option<Ssh>,
    next_connection: Instant,
    next_login: Instant,
}

impl<'a> Session<'a> {
    pub fn new(server: &'a Server, known_key: Option<&str>, accepts_any_key: bool) -> Result<Self> {
        let (credentials, now) = (Credentials::of(server)?, Instant::now());
        let [given_key, known_key] = [server.host_key.as_deref(), known_key]
            .map(|text| text.map(public_key).transpose().map_err(anyhow::Error::msg));
        Ok(Self {
            server,
            credentials,
            given_key: given_key?,
            known_key: known_key?,
            accepts_any_key,
            greeted: None,
            logged_in: None,
            next_connection: now,
            next_login: now,
        })
    }

    /// Waits out the pause that a refusal has called for.
    pub async fn back_off(&self) {
        let is_greeted = self.greeted.as_ref().is_some_and(|greeted| !greeted.ssh.is_closed());
        sleep_until(if is_greeted { self.next_login } else { self.next_connection }).await;
    }

    pub async fn log_in(&mut self, bastion: Option<&Ssh>) -> Result<Ssh, SourceError> {
        if let Some(ssh) = self.logged_in.as_ref().filter(|ssh| !ssh.is_closed()) {
            return Ok(Arc::clone(ssh));
        }
        let (mut greeted, is_in) = match self.greeted.take().filter(|greeted| !greeted.ssh.is_closed()) {
            Some(greeted) => (greeted, false),
            None => self.greet(bastion).await?,
        };
        if is_in || self.credentials.offer(&mut greeted.ssh, &greeted.methods).await.map_err(SourceError::Fatal)? {
            self.known_key = Some(greeted.key);
            return Ok(Arc::clone(self.logged_in.insert(Arc::new(greeted.ssh))));
        }
        self.next_login = Instant::now() + BETWEEN_REFUSED_LOGINS;
        self.next_connection = greeted.since + BETWEEN_REFUSED_CONNECTIONS;
        let methods = Vec::from_iter(greeted.methods.iter().map(<&str>::from)).join(", ");
        self.greeted = Some(greeted);
        Err(SourceError::Transient(anyhow!(
            "it does not accept this user with this {} (it takes: {methods})",
            self.credentials.described()
        )))
    }

    /// Also tells whether the server has let us in without any credentials.
    async fn greet(&mut self, bastion: Option<&Ssh>) -> Result<(Greeted, bool), SourceError> {
        let stream = reach(bastion, self.server.host(), self.server.port()).await.map_err(SourceError::Transient)?;
        let (shown, since) = (Arc::default(), Instant::now());
        let mut ssh = connect_stream(self.config(), stream, Greeter(Arc::clone(&shown))).await.map_err(in_words)?;
        let key = shown.get().cloned().ok_or_else(|| in_words(russh::Error::UnknownKey))?;
        // OpenSSH also holds it against an address if it does not try to log in, though only for a second.
        self.check_key(&key).inspect_err(|_| self.next_connection = since + BETWEEN_REFUSED_LOGINS * 2)?;
        let (methods, is_in) = match ssh.authenticate_none(self.server.user()).await.map_err(in_words)? {
            AuthResult::Success => (MethodSet::empty(), true),
            AuthResult::Failure { remaining_methods, .. } if remaining_methods.is_empty() => {
                return Err(in_words(russh::Error::Disconnect));
            }
            AuthResult::Failure { remaining_methods, .. } => (remaining_methods, false),
        };
        Ok((Greeted { ssh, key, methods, since }, is_in))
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
                 made anew, change any input to trust its new key, best by putting the machine's id into triggers",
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
    match bastion.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await {
        Ok(channel) => Ok(Box::new(channel.into_stream())),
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
