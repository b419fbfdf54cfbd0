//! The answers to the requests by which diagnoses follow links. All the waits of a cluster share them.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value as Json;
use tokio::time::Instant;

use crate::registry::Registry;

#[derive(Clone, PartialEq)]
pub struct Request {
    pub url: String,
    pub is_for_metadata: bool,
}

pub enum Answer {
    Found(Json),
    Missing,
    Forbidden,
    /// The request has failed in another way.
    Unknown,
}

pub struct Reading {
    pub taken: Instant,
    pub answer: Answer,
}

impl Reading {
    pub fn found(&self) -> &Json {
        if let Answer::Found(found) = &self.answer { found } else { &Json::Null }
    }

    /// The objects of a list.
    pub fn items(&self) -> &[Json] {
        self.found()["items"].as_array().map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Slot {
    latest: Mutex<Option<Arc<Reading>>>,
    /// Held by the wait that is making the request.
    pub turn: tokio::sync::Mutex<()>,
}

impl Slot {
    pub fn latest(&self) -> Option<Arc<Reading>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn store(&self, reading: Reading) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(reading.into());
    }
}

#[derive(Default)]
pub struct Readings(Registry<Slot>);

impl Readings {
    pub fn of(&self, request: &Request) -> Arc<Slot> {
        self.0.of(&format!("{} {}", request.is_for_metadata, request.url))
    }
}
