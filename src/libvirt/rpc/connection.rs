//! One connection: replies matched by serial, streams, events and keepalive.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore, broadcast, mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::error::Refusal;
use super::link::Link;
use super::message::{self, FRAME_BYTES, Message};
use super::xdr::{Encoder, Malformed, Uuid};
use crate::lifecycle::Operation;
use crate::machine::Tail;

/// What every version of the daemon accepts in one frame of a stream.
const STREAM_FRAME_BYTES: usize = 256 * 1024 - 24;
/// How much is kept of a stream that is listened to.
const KEPT_BYTES: usize = 16 << 10;
const PING_INTERVAL: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// With five unanswered calls the daemon stops reading from a client. It then misses our keepalives, and hangs up.
pub const CALLS_AT_ONCE: usize = 4;

pub enum Failure {
    Refused(Refusal),
    Broken(String),
}

type Answer = Result<Vec<u8>, Failure>;

struct Pending {
    caller: oneshot::Sender<Answer>,
    /// It is held until the daemon answers, even if the caller has given up.
    _permit: Option<OwnedSemaphorePermit>,
}

enum Calls {
    Open(HashMap<u32, Pending>, broadcast::Sender<Uuid>),
    Closed(String),
}

#[derive(Clone)]
pub struct Connection {
    frames: mpsc::Sender<Vec<u8>>,
    calls: Arc<Mutex<Calls>>,
    serial: Arc<AtomicU32>,
    permits: Arc<Semaphore>,
    /// The domains whose guests have rebooted since anyone last asked.
    rebooted: Arc<Mutex<HashSet<Uuid>>>,
    /// The end of each stream that is being listened to, by its serial.
    tails: Arc<Mutex<HashMap<u32, Tail<KEPT_BYTES>>>>,
    /// Set once the daemon has been asked to send events.
    pub gets_events: Arc<OnceCell<()>>,
    /// Closes the link when the last handle goes, as after a refused login. The link's own task has none.
    _keeps_open: Option<Arc<DropGuard>>,
}

/// The data that follows an upload's call.
pub struct Stream {
    connection: Connection,
    procedure: u32,
    serial: u32,
    ended: oneshot::Receiver<Answer>,
}

/// A stream that the daemon sends, until this is dropped.
pub struct Listener {
    connection: Connection,
    procedure: u32,
    serial: u32,
}

impl Connection {
    pub fn over(link: Link) -> Self {
        let (frames, outgoing) = mpsc::channel(8);
        let calls = Calls::Open(HashMap::new(), broadcast::channel(1024).0);
        let connection = Self {
            frames,
            calls: Arc::new(Mutex::new(calls)),
            serial: Arc::default(),
            permits: Arc::new(Semaphore::new(CALLS_AT_ONCE)),
            rebooted: Arc::default(),
            tails: Arc::default(),
            gets_events: Arc::default(),
            _keeps_open: None,
        };
        let unused = CancellationToken::new();
        tokio::spawn(unused.clone().run_until_cancelled_owned(connection.clone().run(link, outgoing)));
        Self { _keeps_open: Some(Arc::new(unused.drop_guard())), ..connection }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the uuid of each object that has an event, and ends when the connection does. None if it has.
    pub fn events(&self) -> Option<broadcast::Receiver<Uuid>> {
        if let Calls::Open(_, events) = &*self.calls() { Some(events.subscribe()) } else { None }
    }

    pub async fn call(&self, procedure: u32, arguments: &Encoder) -> Answer {
        self.call_as(self.serial.fetch_add(1, Ordering::Relaxed), procedure, arguments).await
    }

    pub async fn open_stream(&self, procedure: u32, arguments: &Encoder) -> Result<Stream, Failure> {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        self.call_as(serial, procedure, arguments).await?;
        Ok(Stream { connection: self.clone(), procedure, serial, ended: self.expect(serial, None) })
    }

    pub async fn listen(&self, procedure: u32, arguments: &Encoder) -> Result<Listener, Failure> {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        self.tails().insert(serial, Tail::default());
        // Before the call, so that the stream is also ended if this is dropped while it waits for the answer.
        let listener = Listener { connection: self.clone(), procedure, serial };
        self.call_as(serial, procedure, arguments).await.map(|_| listener)
    }

    fn tails(&self) -> MutexGuard<'_, HashMap<u32, Tail<KEPT_BYTES>>> {
        self.tails.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn rebooted(&self) -> MutexGuard<'_, HashSet<Uuid>> {
        self.rebooted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call_as(&self, serial: u32, procedure: u32, arguments: &Encoder) -> Answer {
        let permit = Arc::clone(&self.permits).acquire_owned().await.ok();
        // Reserved first, or a call that is dropped before it is sent would keep its permit for ever.
        let place = self.frames.reserve().await;
        let answer = self.expect(serial, permit);
        place.into_iter().for_each(|place| place.send(message::call(procedure, serial, arguments)));
        answer.await.unwrap_or_else(|_| Err(self.why_broken()))
    }

    fn expect(&self, serial: u32, permit: Option<OwnedSemaphorePermit>) -> oneshot::Receiver<Answer> {
        let (caller, receiver) = oneshot::channel();
        if let Calls::Open(waiting, _) = &mut *self.calls() {
            waiting.insert(serial, Pending { caller, _permit: permit });
        }
        receiver
    }

    fn why_broken(&self) -> Failure {
        Failure::Broken(if let Calls::Closed(cause) = &*self.calls() {
            cause.clone()
        } else {
            "the call was lost".to_owned()
        })
    }

    async fn run(self, Link { mut reader, mut writer, mut ssh }: Link, mut outgoing: mpsc::Receiver<Vec<u8>>) {
        let sign_of_life = Notify::new();
        let write = async {
            // Also while we send, because the daemon says nothing of its own during an upload.
            let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
            pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                let next = tokio::select! {
                    Some(frame) = outgoing.recv() => frame,
                    _ = pings.tick() => message::ping(),
                };
                if let Err(error) = writer.write_all(&next).await {
                    return error;
                }
                // On a slow link a ping waits long behind an upload. A dead link soon takes no more of one.
                if next.len() >= STREAM_FRAME_BYTES {
                    sign_of_life.notify_one();
                }
            }
        };
        let read = async {
            loop {
                let next = read_frame(&mut reader).await;
                if let Err(error) = next.and_then(|frame| self.dispatch(&frame).map_err(io::Error::other)) {
                    return error;
                }
                sign_of_life.notify_one();
            }
        };
        let silence = async { while timeout(LONGEST_SILENCE, sign_of_life.notified()).await.is_ok() {} };
        let error = tokio::select! {
            error = write => error,
            error = read => error,
            () = silence => io::Error::new(io::ErrorKind::TimedOut, "it has gone silent"),
        };
        let mut said = String::new();
        // What ssh has said at the login, such as a banner, is not the cause of a silence.
        if let Some(stderr) =
            ssh.as_mut().and_then(|ssh| ssh.stderr.take()).filter(|_| error.kind() != io::ErrorKind::TimedOut)
        {
            drop(timeout(Duration::from_secs(1), stderr.take(4096).read_to_string(&mut said)).await);
        }
        *self.calls() = Calls::Closed(match said.trim().lines().last() {
            Some(line) => format!("ssh: {line}"),
            None if error.kind() == io::ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
            None => error.to_string(),
        });
    }

    fn dispatch(&self, received: &[u8]) -> Result<(), Malformed> {
        let Calls::Open(waiting, events) = &mut *self.calls() else { return Ok(()) };
        match Message::decode(received)? {
            // If the queue is full, what is in it shows the daemon that we are alive.
            Message::Ping => drop(self.frames.try_send(message::pong())),
            Message::Event { uuid, is_reboot } => {
                self.rebooted().extend(is_reboot.then_some(uuid));
                drop(events.send(uuid));
            }
            Message::Answer { serial, result } => {
                waiting.remove(&serial).map(|pending| pending.caller.send(result.map_err(Failure::Refused)));
            }
            Message::Data { serial, bytes } => {
                if let Some(tail) = self.tails().get_mut(&serial) {
                    tail.push(&bytes);
                }
            }
            Message::Other => {}
        }
        Ok(())
    }
}

/// Gives the frame without its length prefix.
async fn read_frame(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = reader.read_u32().await? as usize;
    if !FRAME_BYTES.contains(&length) {
        return Err(io::Error::other("what answers is not libvirt"));
    }
    let mut frame = vec![0; length - 4];
    reader.read_exact(&mut frame).await?;
    Ok(frame)
}

impl Stream {
    pub async fn send(&mut self, data: &[u8]) -> Result<(), Failure> {
        for part in data.chunks(STREAM_FRAME_BYTES) {
            match self.ended.try_recv() {
                Err(oneshot::error::TryRecvError::Empty) => self.send_frame(Some(part)).await,
                Ok(Err(failure)) => return Err(failure),
                _ => return Err(self.connection.why_broken()),
            }
        }
        Ok(())
    }

    /// Returns once the daemon has written it all.
    pub async fn finish(self) -> Result<(), Failure> {
        self.send_frame(None).await;
        self.ended.await.unwrap_or_else(|_| Err(self.connection.why_broken())).map(drop)
    }

    async fn send_frame(&self, data: Option<&[u8]>) {
        drop(self.connection.frames.send(message::stream(self.procedure, self.serial, data)).await);
    }
}

impl Listener {
    /// The end of what the daemon has sent so far.
    pub fn end(&self) -> String {
        self.connection.tails().get(&self.serial).map(Tail::text).unwrap_or_default()
    }

    /// The same, to be shown.
    pub fn redacted(&self, operation: &Operation) -> Vec<String> {
        self.connection.tails().get(&self.serial).map(|tail| tail.redacted(operation)).unwrap_or_default()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.connection.tails().remove(&self.serial);
        let (frames, finish) = (self.connection.frames.clone(), message::stream(self.procedure, self.serial, None));
        tokio::spawn(async move { frames.send(finish).await });
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::DuplexStream;
    use tokio::time::sleep;

    use super::*;

    fn connect() -> (Connection, DuplexStream) {
        let (own, daemon) = tokio::io::duplex(2 << 20);
        let (reader, writer) = tokio::io::split(own);
        (Connection::over(Link { reader: Box::new(reader), writer: Box::new(writer), ssh: None }), daemon)
    }

    async fn upload(connection: Connection, bytes: usize) -> Result<(), Failure> {
        let ended = connection.expect(u32::MAX, None);
        Stream { connection, procedure: 1, serial: u32::MAX, ended }.send(&vec![0; bytes]).await
    }

    #[tokio::test(start_paused = true)]
    async fn the_link_is_closed_with_the_last_handle() {
        let (_, mut daemon) = connect();
        assert_eq!(daemon.read_to_end(&mut Vec::new()).await.unwrap(), 0, "it went on pinging");
    }

    #[tokio::test(start_paused = true)]
    async fn a_host_that_loses_power_ends_every_call_that_is_sent_or_queued_and_an_upload() {
        let ((connection, _daemon), arguments) = (connect(), Encoder::default());
        let calls = futures::future::join_all((0..10).map(|_| connection.call(1, &arguments)));
        let (answers, uploaded) = tokio::join!(calls, upload(connection.clone(), 8 << 20));
        for answer in answers.into_iter().chain([uploaded.map(|()| Vec::new())]) {
            assert!(matches!(answer, Err(Failure::Broken(cause)) if cause == "it has gone silent"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_upload_on_a_slow_link_is_not_taken_for_silence() {
        let (connection, mut daemon) = connect();
        tokio::spawn(async move {
            while let Ok(frame) = read_frame(&mut daemon).await {
                if matches!(Message::decode(&frame), Ok(Message::Ping)) {
                    daemon.write_all(&message::pong()).await.unwrap();
                } else {
                    sleep(Duration::from_secs(10)).await;
                }
            }
        });
        assert!(upload(connection.clone(), 16 << 20).await.is_ok() && connection.events().is_some());
    }
}
