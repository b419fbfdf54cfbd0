//! What a server tells a preview that `up` would be refused for.

use std::fmt::Display;

use anyhow::Result;

/// Something that an input names does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Missing {
    pub name: String,
    pub message: String,
}

impl Missing {
    pub fn error(name: &str, message: String) -> anyhow::Error {
        Self { name: name.to_owned(), message }.into()
    }
}

pub(super) struct Objection {
    pub text: String,
    /// It is void if this run creates or changes something that has one of these names.
    pub names: Vec<String>,
    /// False if another tool in the same run could still take it away.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct Objections(pub(super) Vec<Objection>);

impl Objections {
    pub fn refuse(&mut self, text: impl Display, names: &[String]) {
        self.0.push(Objection { text: format!("{text:#}"), names: names.to_vec(), is_certain: true });
    }

    pub fn doubt(&mut self, text: impl Display, names: &[String]) {
        self.0.push(Objection { text: format!("{text:#}"), names: names.to_vec(), is_certain: false });
    }

    /// Notes a lookup's error if that is [`Missing`], and passes on any other.
    pub fn note_missing<T>(&mut self, lookup: Result<T>) -> Result<Option<T>> {
        let Err(error) = lookup else { return lookup.map(Some) };
        let Some(missing) = error.downcast_ref::<Missing>() else { return Err(error) };
        self.doubt(&error, std::slice::from_ref(&missing.name));
        Ok(None)
    }
}
