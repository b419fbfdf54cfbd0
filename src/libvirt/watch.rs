//! Follows a domain or a network. An event is a reason to read it again; a timer stands in where there is none.

use anyhow::anyhow;
use futures::future::BoxFuture;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep_until};

use super::Libvirt;
use super::objects::parse_uuid;
use super::rpc::RpcError;
use super::rpc::xdr::Uuid;
use crate::machine::polling_pause;
use crate::wait::{Observation, Source, SourceError};

type Reading<'a, T> = BoxFuture<'a, Result<T, RpcError>>;

/// All that outlasts a call of `next` is kept here, so the call may be dropped at any point.
pub struct Watch<'a, T> {
    libvirt: &'a Libvirt,
    uuid: Uuid,
    read: Box<dyn Fn() -> Reading<'a, T> + Send + 'a>,
    polls: bool,
    events: Option<Receiver<Uuid>>,
    reading: Option<Reading<'a, T>>,
    read_at: Option<Instant>,
    started: Instant,
    after_gap: bool,
}

impl<'a, T> Watch<'a, T> {
    pub fn new(libvirt: &'a Libvirt, uuid: &str, polls: bool, read: impl Fn() -> Reading<'a, T> + Send + 'a) -> Self {
        let (uuid, started) = (parse_uuid(uuid).unwrap_or_default(), Instant::now());
        Self {
            libvirt,
            uuid,
            read: Box::new(read),
            polls,
            events: None,
            reading: None,
            read_at: None,
            started,
            after_gap: false,
        }
    }

    async fn reason_to_read(&mut self) -> Result<(), SourceError> {
        let Some(events) = &mut self.events else {
            self.events = Some(self.libvirt.events().await?);
            return Ok(());
        };
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Ok(uuid) if uuid != self.uuid => continue,
                    Err(RecvError::Closed) => {
                        self.events = None;
                        return Err(SourceError::Transient(anyhow!("the connection to libvirt broke")));
                    }
                    // It may have stopped and started again before we read it.
                    _ => self.after_gap = true,
                },
                () = sleep_until(self.read_at.unwrap_or(self.started)), if self.read_at.is_some() => {}
            }
            return Ok(());
        }
    }

    fn digest(&mut self, reading: Result<T, RpcError>) -> Result<T, SourceError> {
        let pause = if reading.is_err() {
            Some(Default::default())
        } else {
            self.polls.then(|| polling_pause(self.started.elapsed()))
        };
        self.read_at = pause.map(|pause| Instant::now() + pause);
        // An object that is just starting or going can fail a read with any error.
        reading.map_err(|error| SourceError::Transient(error.into()))
    }
}

impl<T: Send> Source for Watch<'_, T> {
    type Seen = T;

    async fn next(&mut self) -> Result<Observation<T>, SourceError> {
        if self.reading.is_none() {
            self.reason_to_read().await?;
        }
        let reading = self.reading.get_or_insert_with(&self.read).await;
        self.reading = None;
        Ok(Observation { seen: self.digest(reading)?, after_gap: std::mem::take(&mut self.after_gap) })
    }

    async fn confirm(&mut self) -> Result<T, SourceError> {
        self.reading = None;
        let reading = (self.read)().await;
        self.digest(reading)
    }
}
