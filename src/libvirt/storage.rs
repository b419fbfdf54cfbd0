//! Volumes in storage pools.

use anyhow::{Context, Result, bail};

use super::objects::{DOMAIN, Handle, Listing};
use super::rpc::xdr::{Decoder, Encoder, Malformed};
use super::rpc::{Libvirt, RpcError, refusal_code};
use super::xml::{Element, Tree, element};
use crate::lifecycle::{Missing, Operation, Repeat, Write, WriteError};
use crate::pulumi::blob::Chunks;

const POOL_BY_NAME: u32 = 84;
const LIST_NAMES: u32 = 92;
const CREATE: u32 = 93;
const DELETE: u32 = 94;
const BY_NAME: u32 = 95;
const BY_PATH: u32 = 97;
const READ_XML: u32 = 99;
const UPLOAD: u32 = 208;
const RESIZE_IN_DOMAIN: u32 = 251;
const RESIZE: u32 = 260;

const NO_POOL: u32 = 49;
const NO_VOLUME: u32 = 50;
const MOST_NAMES: u32 = 16_384;
const SIZE_IN_BYTES: u32 = 1;

pub const DEFAULT_POOL: &str = "default";

pub struct StoredVolume {
    /// The start of the arguments of a call about it.
    handle: Encoder,
    pub pool: String,
    pub path: String,
    pub format: String,
    pub capacity: u64,
    pub is_block_device: bool,
}

impl Libvirt {
    async fn pool(&self, name: &str) -> Result<Option<Handle>, RpcError> {
        match self.call(POOL_BY_NAME, Encoder::default().text(name)).await {
            Err(error) if error.is(NO_POOL) => Ok(None),
            answer => Ok(Some(Handle::decode(&mut Decoder(&answer?), false)?)),
        }
    }

    async fn look_up(&self, procedure: u32, arguments: Encoder) -> Result<Option<StoredVolume>, RpcError> {
        let handle = match self.call(procedure, arguments).await {
            Err(error) if error.is(NO_VOLUME) => return Ok(None),
            answer => Encoder(answer?),
        };
        let document = self.xml(READ_XML, handle.clone().u32(0)).await?;
        Ok(Some(StoredVolume {
            pool: Decoder(&handle.0).text()?,
            path: document.value("target/path").unwrap_or_default(),
            format: document.value("target/format/@type").unwrap_or_else(|| "raw".to_owned()),
            capacity: document.value("capacity").and_then(|bytes| bytes.parse().ok()).ok_or(Malformed)?,
            is_block_device: document.attribute("type") == Some("block"),
            handle,
        }))
    }

    /// An inactive pool is an error, not an absence.
    pub(super) async fn volume(&self, operation: &Operation, pool: &str, name: &str) -> Result<Option<StoredVolume>> {
        let attempt = || async {
            let Some(pool) = self.pool(pool).await? else { return Ok(None) };
            Ok(self.look_up(BY_NAME, pool.arguments().text(name)).await?)
        };
        operation.retry(attempt).await
    }

    pub(super) async fn volume_names(&self, pool: &str) -> Result<Vec<String>, RpcError> {
        let Some(pool) = self.pool(pool).await? else { return Ok(Vec::new()) };
        Ok(Decoder(&self.call(LIST_NAMES, pool.arguments().u32(MOST_NAMES)).await?).list(Decoder::text)?)
    }

    /// Takes a path, `pool/name`, or the name of one in the default pool.
    pub(super) async fn volume_named(&self, operation: &Operation, reference: &str) -> Result<Option<StoredVolume>> {
        match reference.split_once('/').unwrap_or((DEFAULT_POOL, reference)) {
            ("", _) => {
                operation.retry(|| async { Ok(self.look_up(BY_PATH, Encoder::default().text(reference)).await?) }).await
            }
            (pool, name) => self.volume(operation, pool, name).await,
        }
    }

    pub(super) async fn require_pool(&self, operation: &Operation, name: &str) -> Result<Handle> {
        let pool = operation.retry(|| async { Ok(self.pool(name).await?) }).await?;
        pool.ok_or_else(|| Missing::error(name, format!("pool: there is no storage pool {name}")))
    }

    /// Takes what [`Self::volume_named`] does.
    pub(super) async fn require_volume(&self, operation: &Operation, reference: &str) -> Result<StoredVolume> {
        let name = reference.rsplit('/').next().unwrap_or_default();
        let found = self.volume_named(operation, reference).await?;
        found.ok_or_else(|| Missing::error(name, format!("there is no volume {reference}")))
    }

    pub(super) async fn create_volume(&self, operation: &Operation, pool: &str, document: &Element) -> Write<()> {
        let pool = self.require_pool(operation, pool).await.map_err(WriteError::Refused)?;
        let arguments = pool.arguments().text(&document.to_xml()).u32(0);
        operation.write(Repeat::Unsafe, || self.call(CREATE, arguments.clone())).await.map(drop)
    }

    /// Takes what [`Self::volume_named`] does. That it is gone already is no error.
    pub(super) async fn delete_volume(&self, operation: &Operation, reference: &str) -> Result<()> {
        let Some(volume) = self.volume_named(operation, reference).await? else { return Ok(()) };
        match self.write(operation, DELETE, volume.handle.u32(0)).await {
            Err(error) if refusal_code(&error) != Some(NO_VOLUME) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// `first` is what has been taken from `rest` already.
    pub(super) async fn upload(
        &self,
        volume: &StoredVolume,
        first: &[u8],
        rest: Option<Chunks>,
        mut progress: impl FnMut(u64),
    ) -> Result<()> {
        let mut stream = self.open_stream(UPLOAD, volume.handle.clone().u64(0).u64(0).u32(0)).await?;
        let mut sent = first.len() as u64;
        stream.send(first).await.map_err(|failure| self.failed(failure))?;
        if let Some(mut rest) = rest {
            while let Some(chunk) = rest.recv().await.transpose().context("cannot read the source")? {
                stream.send(&chunk).await.map_err(|failure| self.failed(failure))?;
                sent += chunk.len() as u64;
                progress(sent);
            }
        }
        Ok(stream.finish().await.map_err(|failure| self.failed(failure))?)
    }

    /// QEMU locks a disk that it has open, so a running domain has to grow it itself.
    pub(super) async fn grow(&self, operation: &Operation, volume: &StoredVolume, bytes: u64) -> Result<()> {
        let running = operation.retry(|| async { Ok(self.list(&DOMAIN, Listing::Live).await?) }).await?;
        let mut user = None;
        for (domain, document) in running {
            let is_ours =
                |source: &&Element| source.attribute("file").or(source.attribute("dev")) == Some(&volume.path);
            if document.all("devices/disk/backingStore/source").iter().any(is_ours) {
                bail!("the running domain {} has a disk that is based on it", domain.name);
            } else if document.all("devices/disk/source").iter().any(is_ours) {
                user = Some(domain);
            }
        }
        if user.is_none() || volume.is_block_device {
            self.write(operation, RESIZE, volume.handle.clone().u64(bytes).u32(0)).await?;
        }
        if let Some(domain) = user {
            self.write(
                operation,
                RESIZE_IN_DOMAIN,
                domain.arguments().text(&volume.path).u64(bytes).u32(SIZE_IN_BYTES),
            )
            .await?;
        }
        Ok(())
    }
}

pub fn volume_xml(name: &str, format: &str, capacity: u64, backing: Option<&StoredVolume>) -> Element {
    let format_element = |format: &str| element("format", &[("type", format)]);
    let backing = backing.map(|backing| {
        element("backingStore", &[])
            .with([element("path", &[]).with_text(&backing.path), format_element(&backing.format)])
    });
    let sizes = [("capacity", capacity), ("allocation", 0)].map(|(name, bytes)| element(name, &[]).with_text(bytes));
    element("volume", &[])
        .with([element("name", &[]).with_text(name), element("target", &[]).with([format_element(format)])])
        .with(sizes)
        .with(backing)
}
