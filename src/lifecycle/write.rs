//! How a write can end, which decides what the stack must remember of it.

use std::fmt::Display;

use super::connector::{Refusal, RequestError};

pub type Write<T> = Result<T, WriteError>;

#[derive(Debug)]
pub enum WriteError {
    /// Nothing has changed.
    Refused(anyhow::Error),
    /// The server has stopped with an error, and may have changed something before that.
    Failed(anyhow::Error),
    /// The write may have taken effect, or may still.
    Unanswered(anyhow::Error),
}

impl WriteError {
    pub fn map(self, change: impl FnOnce(anyhow::Error) -> anyhow::Error) -> Self {
        match self {
            Self::Refused(error) => Self::Refused(change(error)),
            Self::Failed(error) => Self::Failed(change(error)),
            Self::Unanswered(error) => Self::Unanswered(change(error)),
        }
    }

    pub fn context(self, context: impl Display + Send + Sync + 'static) -> Self {
        self.map(|error| error.context(context))
    }

    pub fn error(&self) -> &anyhow::Error {
        let (Self::Refused(error) | Self::Failed(error) | Self::Unanswered(error)) = self;
        error
    }

    /// The error of the request itself, unless retries ran out.
    pub fn request_error<R: Refusal>(&self) -> Option<&RequestError<R>> {
        self.error().downcast_ref()
    }
}

/// An error that does not say otherwise may have followed a change, so `?` never loses a resource.
impl From<anyhow::Error> for WriteError {
    fn from(error: anyhow::Error) -> Self {
        Self::Unanswered(error)
    }
}

impl From<WriteError> for anyhow::Error {
    fn from(error: WriteError) -> Self {
        let (WriteError::Refused(error) | WriteError::Failed(error) | WriteError::Unanswered(error)) = error;
        error
    }
}

/// Whether a write may be sent again when nothing is known of its fate.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Safe,
    Unsafe,
}

/// A reason to start the whole write again from its read, for as long as `readyTimeout` allows.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct NotYet(pub anyhow::Error);

/// A create was refused because an object has the name.
#[derive(Debug, thiserror::Error)]
#[error("an object with that name was there a moment ago")]
pub struct AlreadyExists;

/// An object that is not this resource's has its name.
#[derive(Debug, thiserror::Error)]
#[error("{why:#}")]
pub struct NameTaken {
    /// As in `Placement`.
    pub key: String,
    pub why: anyhow::Error,
}

/// An update was refused as invalid, which may be because it changes what only a create can set.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Invalid(pub anyhow::Error);

/// A create would be refused, whatever else the same run does before it.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct SureRefusal(pub anyhow::Error);
