//! The images and aliases of one project.

use anyhow::Result;
use http::Method;

use crate::incus::api::{Alias, Image};
use crate::incus::client::{Incus, Url};
use crate::lifecycle::Operation;
use crate::remote::Write;

pub struct Catalog<'a> {
    pub incus: &'a Incus,
    pub operation: &'a Operation,
    pub project: String,
}

impl Catalog<'_> {
    pub fn url(&self, segments: &[&str]) -> Url {
        Url::to(&[&["images"], segments].concat()).with("project", self.project.as_str())
    }

    async fn read<T: serde::de::DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        self.incus.read_as(self.operation, &url).await
    }

    /// The start of a fingerprint will do.
    pub async fn image(&self, fingerprint: &str) -> Result<Option<Image>> {
        self.read(self.url(&[fingerprint])).await
    }

    pub async fn images(&self) -> Result<Vec<Image>> {
        self.incus.list(self.operation, self.url(&[])).await
    }

    pub async fn alias(&self, name: &str) -> Result<Option<Alias>> {
        self.read(self.url(&["aliases", name])).await
    }

    /// Makes the alias, or changes the one of its name.
    pub async fn put_alias(&self, alias: &Alias) -> Write<()> {
        let (method, url) = match self.alias(&alias.name).await? {
            Some(live) if live == *alias => return Ok(()),
            Some(_) => (Method::PUT, self.url(&["aliases", &alias.name])),
            None => (Method::POST, self.url(&["aliases"])),
        };
        self.incus.write(self.operation, method, &url, alias, None).await.map(drop)
    }

    pub async fn remove_alias(&self, name: &str) -> Result<()> {
        self.incus.delete(self.operation, &self.url(&["aliases", name])).await
    }
}
