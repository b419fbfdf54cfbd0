//! Keeps all the waits that log in to one server, such as a bastion, within what OpenSSH tolerates from one address.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{self, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

/// OpenSSH shuts out an address that has more than one connection refused in five seconds. It lets each connection fail
/// six times, so a key that is late is offered again on the same one.
pub const BETWEEN_REFUSED_CONNECTIONS: Duration = Duration::from_millis(5200);
pub const BETWEEN_REFUSED_LOGINS: Duration = Duration::from_millis(870);
/// It starts to drop connections when ten have not logged in yet.
const HANDSHAKES_AT_ONCE: usize = 8;

/// `Refused` is a connection on which the login may be tried again.
pub struct Pacer<Refused> {
    /// Until the server has let someone in, only one at a time may try.
    is_open: AtomicBool,
    refused: sync::Mutex<Option<Refused>>,
    /// Until when nobody is to try, and what the server has last said.
    pause: Mutex<Option<(Instant, String)>>,
    handshakes: Semaphore,
}

/// The right to try a login.
pub struct Turn<'a, Refused> {
    pacer: &'a Pacer<Refused>,
    alone: Option<sync::MutexGuard<'a, Option<Refused>>>,
    _handshake: Option<SemaphorePermit<'a>>,
}

impl<Refused> Default for Pacer<Refused> {
    fn default() -> Self {
        let handshakes = Semaphore::new(HANDSHAKES_AT_ONCE);
        Self { is_open: false.into(), refused: None.into(), pause: None.into(), handshakes }
    }
}

impl<Refused> Pacer<Refused> {
    pub async fn wait_out_pause(&self) {
        if let Some((until, _)) = self.pause() {
            sleep_until(until).await;
        }
    }

    /// The error is what another wait has just been told.
    pub async fn turn(&self) -> Result<Turn<'_, Refused>, String> {
        let alone = self.refused.lock().await;
        if let Some((_, why)) = self.pause() {
            return Err(why);
        }
        let alone = Some(alone).filter(|_| !self.is_open.load(Ordering::Relaxed));
        Ok(Turn { pacer: self, alone, _handshake: self.handshakes.acquire().await.ok() })
    }

    fn pause(&self) -> Option<(Instant, String)> {
        self.pause.lock().unwrap_or_else(PoisonError::into_inner).clone().filter(|(until, _)| *until > Instant::now())
    }
}

impl<Refused> Turn<'_, Refused> {
    pub fn take_refused(&mut self) -> Option<Refused> {
        self.alone.as_mut()?.take()
    }

    pub fn note_admission(self) {
        self.pacer.is_open.store(true, Ordering::Relaxed);
    }

    pub fn note_refusal(mut self, connection: Option<Refused>, until: Instant, why: String) {
        self.pacer.is_open.store(false, Ordering::Relaxed);
        *self.pacer.pause.lock().unwrap_or_else(PoisonError::into_inner) = Some((until, why));
        if let Some(kept) = &mut self.alone {
            **kept = connection;
        }
    }
}
