//! Follows a domain or a network.

use std::time::Duration;

use anyhow::anyhow;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::Instant;

use super::objects::parse_uuid;
use super::rpc::xdr::Uuid;
use super::rpc::{Libvirt, RpcError};
use crate::machine::polling_pause;
use crate::wait::{News, Observation, Rereading, SourceError, Subject};

/// The keys of a snapshot.
pub const ROOTS: &[&str] = &["metadata", "status", "libvirt"];

type Reading<'a, T> = BoxFuture<'a, Result<T, RpcError>>;

pub struct Watched<'a, T> {
    libvirt: &'a Libvirt,
    uuid: Uuid,
    read: Box<dyn Fn() -> Reading<'a, T> + Send + 'a>,
    polls: bool,
    events: Option<Receiver<Uuid>>,
    started: Instant,
}

/// `polls` is for a change that libvirt has no event for.
pub fn watch<'a, T: Send + 'a>(
    libvirt: &'a Libvirt,
    uuid: &str,
    polls: bool,
    read: impl Fn() -> Reading<'a, T> + Send + 'a,
) -> Rereading<Watched<'a, T>> {
    let uuid = parse_uuid(uuid).unwrap_or_default();
    Rereading::new(Watched { libvirt, uuid, read: Box::new(read), polls, events: None, started: Instant::now() })
}

impl<'a, T: Send + 'a> Subject for Watched<'a, T> {
    type Read = BoxFuture<'a, Result<T, SourceError>>;
    type Reading = T;
    type Seen = T;

    async fn news(&mut self) -> Result<News, SourceError> {
        let Some(events) = &mut self.events else {
            self.events = Some(self.libvirt.events().await.map_err(RpcError::in_a_wait)?);
            return Ok(News::Change);
        };
        loop {
            match events.recv().await {
                Ok(uuid) if uuid != self.uuid => {}
                Err(RecvError::Closed) => {
                    self.events = None;
                    return Err(SourceError::Transient(anyhow!("the connection to libvirt broke")));
                }
                // It may have stopped and started again before we read it.
                _ => return Ok(News::Gap),
            }
        }
    }

    fn read(&mut self) -> Self::Read {
        (self.read)().map_err(RpcError::in_a_wait).boxed()
    }

    fn interpret(&mut self, seen: T) -> (Observation<T>, Option<Duration>) {
        (Observation { seen, after_gap: false }, self.polls.then(|| polling_pause(self.started.elapsed())))
    }
}
