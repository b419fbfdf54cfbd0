//! Cuts a watch's body into batches of events, and tells when it has fallen behind.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::{Instant, timeout};

use crate::web::root_cause;

/// The server ends a watch after this long, so one that stays open much longer is dead.
pub const LIFETIME: Duration = Duration::from_secs(55);
const OVERDUE: Duration = Duration::from_secs(60);
/// A watch that ends sooner was cut, and reopening it at once could spin.
const SHORTEST_HEALTHY: Duration = Duration::from_secs(1);
/// The task wakes this often, by which it knows when the process has been held up.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Events that follow each other this closely are handed over together, for at most `LONGEST_BATCH`.
const SILENCE: Duration = Duration::from_millis(1);
const LONGEST_BATCH: Duration = Duration::from_millis(50);
/// So much at once is a backlog, of which more may follow.
const BACKLOG_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Batch {
    pub lines: Vec<Bytes>,
    /// Newer events may be on their way.
    pub is_lagging: bool,
    /// Set if the watch has run out, or has broken for this cause.
    pub ending: Option<Result<(), String>>,
}

pub struct Stream {
    body: Body,
    unread: BytesMut,
    opened: Instant,
    last_batch: Instant,
    was_lagging: bool,
}

impl Stream {
    pub fn new(body: Body) -> Self {
        Self { body, unread: BytesMut::new(), opened: Instant::now(), last_batch: Instant::now(), was_lagging: false }
    }

    /// After a heartbeat without events, the batch is empty.
    pub async fn next_batch(&mut self) -> Batch {
        let mut batch = self.read_until_silence().await;
        let was_held_up = std::mem::replace(&mut self.last_batch, Instant::now()).elapsed() > 2 * HEARTBEAT;
        batch.is_lagging |= was_held_up || batch.lines.iter().map(Bytes::len).sum::<usize>() > BACKLOG_BYTES;
        // The rest of a backlog may come after a pause.
        batch.is_lagging |= std::mem::replace(&mut self.was_lagging, batch.is_lagging);
        batch
    }

    async fn read_until_silence(&mut self) -> Batch {
        let (mut lines, mut started) = (Vec::new(), None::<Instant>);
        let ending = loop {
            if started.is_some_and(|started| started.elapsed() > LONGEST_BATCH) {
                return Batch { lines, is_lagging: true, ending: None };
            }
            match timeout(if started.is_some() { SILENCE } else { HEARTBEAT }, self.body.frame()).await {
                Ok(Some(Ok(frame))) => self.split(frame.data_ref().map_or(&[], |data| data), &mut lines),
                Ok(Some(Err(error))) => break Err(root_cause(&error)),
                Ok(None) if self.opened.elapsed() < SHORTEST_HEALTHY => break Err("it closed the watch at once".into()),
                Ok(None) => break Ok(()),
                Err(_) if self.opened.elapsed() > OVERDUE && started.is_none() => {
                    break Err("the watch has gone silent".into());
                }
                // Half an event shows that there is a newer one.
                Err(_) => return Batch { lines, is_lagging: !self.unread.is_empty(), ending: None },
            }
            started.get_or_insert_with(Instant::now);
        };
        Batch { lines, is_lagging: ending.is_err(), ending: Some(ending) }
    }

    fn split(&mut self, mut data: &[u8], lines: &mut Vec<Bytes>) {
        while let Some(end) = memchr::memchr(b'\n', data) {
            self.unread.extend_from_slice(&data[..end]);
            lines.push(self.unread.split().freeze());
            data = &data[end + 1..];
        }
        self.unread.extend_from_slice(data);
    }
}
