//! The daemon's calls about volumes, which the resource `Volume`, a domain's disks and its seed all use.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::objects::{DOMAIN, Handle, INVALID_IN_THIS_STATE, Listing, Object, POOL};
use super::pools::{DEFAULT_POOL, Storage, inactive_pool, tidy_path};
use super::rpc::xdr::{Decoder, Encoder, Malformed};
use super::rpc::{Libvirt, RpcError, refusal_code};
use super::xml::{Element, Tree, element};
use crate::lifecycle::Operation;
use crate::pulumi::blob::Chunks;
use crate::remote::{Missing, Repeat, Write};

const LIST_NAMES: u32 = 92;
const CREATE: u32 = 93;
const DELETE: u32 = 94;
const BY_NAME: u32 = 95;
const BY_PATH: u32 = 97;
const READ_XML: u32 = 99;
const UPLOAD: u32 = 208;
const DOWNLOAD: u32 = 209;
const RESIZE_IN_DOMAIN: u32 = 251;
const RESIZE: u32 = 260;
const LIST: u32 = 282;

const NO_VOLUME: u32 = 50;
const MAX_NAMES: u32 = 16_384;
const SIZE_IN_BYTES: u32 = 1;
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(3);

/// How the name of a domain's cloud-init seed starts.
pub const SEED_PREFIX: &str = "pulumi-ready-seed-";
/// How the name of the tag of an imported volume starts.
pub const TAG_PREFIX: &str = "pulumi-ready-owner-";

pub struct StoredVolume {
    /// The start of the arguments of a call about it.
    handle: Encoder,
    pub pool: String,
    pub name: String,
    pub path: String,
    pub format: String,
    pub capacity: u64,
    /// libvirt's word, such as `file`, `block`, `dir` or `network`.
    pub kind: String,
    /// The path and the format of what it is an overlay on.
    pub backing: Option<(String, String)>,
}

impl StoredVolume {
    pub fn is_block_device(&self) -> bool {
        self.kind == "block"
    }

    /// As `pool/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.pool, self.name)
    }

    /// Whether a disk's `source` element names it. On a network disk, `name` is the path.
    pub fn is_named_by(&self, source: &Element) -> bool {
        ["file", "dev", "name"].iter().any(|key| source.attribute(key) == Some(&self.path))
            || source.attribute("pool").zip(source.attribute("volume")) == Some((&self.pool, &self.name))
    }
}

pub enum Search {
    Found(StoredVolume),
    Absent,
    /// It would be in this pool, of whose volumes libvirt knows nothing now.
    InInactivePool(Handle),
}

impl Search {
    /// An inactive pool is an error, not an absence.
    pub fn found(self) -> Result<Option<StoredVolume>> {
        match self {
            Self::Found(volume) => Ok(Some(volume)),
            Self::Absent => Ok(None),
            Self::InInactivePool(pool) => Err(inactive_pool(&pool.name)),
        }
    }
}

/// Whether it is one that the provider makes for itself.
pub fn is_own_volume(name: &str) -> bool {
    name.starts_with(SEED_PREFIX) || name.starts_with(TAG_PREFIX)
}

/// A domain's disk, and then each image below it.
pub fn layers(disk: &Element) -> impl Iterator<Item = &Element> {
    std::iter::successors(Some(disk), |layer| layer.get_child("backingStore"))
}

/// A volume that is to be made.
pub struct NewVolume<'a> {
    pub name: &'a str,
    pub format: &'a str,
    pub capacity: u64,
    pub backing: Option<&'a StoredVolume>,
}

impl Libvirt {
    async fn look_up(&self, procedure: u32, arguments: Encoder) -> Result<Option<StoredVolume>, RpcError> {
        match self.call(procedure, arguments).await {
            Err(error) if error.is(NO_VOLUME) => Ok(None),
            answer => self.read_volume(Encoder(answer?)).await,
        }
    }

    async fn read_volume(&self, handle: Encoder) -> Result<Option<StoredVolume>, RpcError> {
        let document = match self.xml(READ_XML, handle.clone().u32(0)).await {
            Err(error) if error.is(NO_VOLUME) => return Ok(None),
            document => document?,
        };
        Ok(Some(StoredVolume {
            pool: Decoder(&handle.0).string()?,
            name: document.value("name").unwrap_or_default(),
            path: document.value("target/path").unwrap_or_default(),
            format: document.value("target/format/@type").unwrap_or_else(|| "raw".to_owned()),
            capacity: document.value("capacity").and_then(|bytes| bytes.parse().ok()).ok_or(Malformed)?,
            kind: document.value("@type").unwrap_or_default(),
            backing: document.value("backingStore/path").zip(document.value("backingStore/format/@type")),
            handle,
        }))
    }

    /// Takes a path, `pool/name`, or the name of one in the default pool.
    pub(super) async fn search(&self, operation: &Operation, reference: &str) -> Result<Search> {
        let (pool, name) = reference.split_once('/').unwrap_or((DEFAULT_POOL, reference));
        if pool.is_empty() {
            let by_path = || async { Ok(self.look_up(BY_PATH, Encoder::default().string(reference)).await?) };
            return Ok(match operation.retry(by_path).await? {
                Some(volume) => Search::Found(volume),
                None => {
                    self.inactive_pool_at(operation, reference).await?.map_or(Search::Absent, Search::InInactivePool)
                }
            });
        }
        let by_name = || async {
            let Some(pool) = self.handle(&POOL, pool).await? else { return Ok(Search::Absent) };
            match self.look_up(BY_NAME, pool.arguments().string(name)).await {
                Err(error) if error.is(INVALID_IN_THIS_STATE) => Ok(Search::InInactivePool(pool)),
                found => Ok(found?.map_or(Search::Absent, Search::Found)),
            }
        };
        operation.retry(by_name).await
    }

    /// As [`Self::search`], but it also finds a file that was put into a pool's directory without libvirt.
    pub(super) async fn search_anew(&self, operation: &Operation, reference: &str) -> Result<Search> {
        let search = self.search(operation, reference).await?;
        let Search::Absent = search else { return Ok(search) };
        let place = reference.rsplit_once('/').map_or(DEFAULT_POOL, |(place, _)| place);
        for (handle, pool) in self.pools(operation, Listing::Live).await? {
            let holds_it =
                handle.name == place || (place.starts_with('/') && pool.value("target/path") == Some(tidy_path(place)));
            // libvirt refuses while another volume is being made.
            if holds_it && Storage::of(&pool) == Storage::Files && self.refresh_pool(operation, &handle).await.is_ok() {
                return self.search(operation, reference).await;
            }
        }
        Ok(search)
    }

    pub(super) async fn volume(&self, operation: &Operation, pool: &str, name: &str) -> Result<Option<StoredVolume>> {
        self.search(operation, &format!("{pool}/{name}")).await?.found()
    }

    pub(super) async fn volume_names(&self, pool: &str) -> Result<Vec<String>, RpcError> {
        let Some(pool) = self.handle(&POOL, pool).await? else { return Ok(Vec::new()) };
        Ok(Decoder(&self.call(LIST_NAMES, pool.arguments().u32(MAX_NAMES)).await?).list(Decoder::string)?)
    }

    /// Gives none if the pool has been stopped or removed meanwhile.
    pub(super) async fn volumes_in(&self, pool: &Handle) -> Result<Vec<StoredVolume>, RpcError> {
        let read_all = async {
            let listed = self.call(LIST, pool.arguments().u32(1).u32(0)).await?;
            // A handle is the names of the pool and the volume, and the volume's key.
            let handle = |body: &mut Decoder| {
                Ok(Encoder::default().string(&body.string()?).string(&body.string()?).string(&body.string()?))
            };
            let handles = Decoder(&listed).list(handle)?;
            try_join_all(handles.into_iter().map(|handle| self.read_volume(handle))).await
        };
        match read_all.await {
            Err(error) if error.is(INVALID_IN_THIS_STATE) || error.is(POOL.not_found) => Ok(Vec::new()),
            volumes => Ok(volumes?.into_iter().flatten().collect()),
        }
    }

    /// `reference` is as for [`Self::search`].
    pub(super) async fn require_volume(&self, operation: &Operation, reference: &str) -> Result<StoredVolume> {
        let name = reference.rsplit('/').next().unwrap_or_default();
        let found = self.search_anew(operation, reference).await?.found()?;
        found.ok_or_else(|| Missing::error(name, format!("there is no volume {reference}")))
    }

    pub(super) async fn create_volume(&self, operation: &Operation, pool: &Object, new: &NewVolume<'_>) -> Write<()> {
        let arguments = pool.handle.arguments().string(&new.to_element(Storage::of(&pool.saved)).to_xml()).u32(0);
        self.write_as(Repeat::Unsafe, operation, CREATE, arguments).await
    }

    /// `reference` is as for [`Self::search`]. Succeeds also if the volume is gone already.
    pub(super) async fn delete_volume(&self, operation: &Operation, reference: &str) -> Result<()> {
        let mut search = self.search(operation, reference).await?;
        if let Search::InInactivePool(pool) = &search {
            self.start_own_pool(operation, &pool.name).await?;
            search = self.search(operation, reference).await?;
        }
        let Some(volume) = search.found()? else { return Ok(()) };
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

    /// A few bytes of a volume. It gives fewer if they are no text.
    pub(super) async fn read_text(&self, volume: &StoredVolume, range: Range<usize>) -> Result<String> {
        let arguments = volume.handle.clone().u64(range.start as u64).u64(range.len() as u64).u32(0);
        let (download, began) = (self.listen(DOWNLOAD, arguments).await?, Instant::now());
        while download.end().len() < range.len() && began.elapsed() < DOWNLOAD_PATIENCE {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(download.end())
    }

    /// QEMU locks a disk that it has open, so a running domain has to grow it itself.
    pub(super) async fn grow(&self, operation: &Operation, volume: &StoredVolume, bytes: u64) -> Result<()> {
        let is_ours = |source: &&Element| volume.is_named_by(source);
        let domains = async |listing| operation.retry(|| async { Ok(self.list(&DOMAIN, listing).await?) }).await;
        let mut user = None;
        for (domain, document) in domains(Listing::Live).await? {
            if document.all("devices/disk/backingStore/source").iter().any(is_ours) {
                bail!("the running domain {} has a disk that is based on it", domain.name);
            }
            let own = document.all("devices/disk").into_iter().find(|disk| disk.all("source").iter().any(is_ours));
            user = own.and_then(|disk| disk.value("target/@dev")).map(|disk| (domain, disk)).or(user);
        }
        if user.is_none() || volume.is_block_device() {
            self.write(operation, RESIZE, volume.handle.clone().u64(bytes).u32(0)).await?;
            for (domain, document) in domains(Listing::WithSavedMemory).await? {
                if document.all("devices/disk/source").iter().any(is_ours) {
                    operation.warn(format!(
                        "the domain {} is saved, so its guest sees the new size only after it boots",
                        domain.name
                    ));
                }
            }
        }
        if let Some((domain, disk)) = user {
            self.write(operation, RESIZE_IN_DOMAIN, domain.arguments().string(&disk).u64(bytes).u32(SIZE_IN_BYTES))
                .await?;
        }
        Ok(())
    }
}

impl NewVolume<'_> {
    fn to_element(&self, storage: Storage) -> Element {
        // ZFS takes only whole blocks.
        const BLOCK_BYTES: u64 = 1 << 20;
        // A sparse logical volume gets one extent, and fails once that is full.
        let (capacity, allocation) = match storage {
            Storage::BlockDevices => [self.capacity.next_multiple_of(BLOCK_BYTES); 2].into(),
            _ => (self.capacity, 0),
        };
        let sizes = [("capacity", capacity), ("allocation", allocation)];
        let format_element = |format: &str| element("format", &[("type", format)]);
        let backing = self.backing.map(|backing| {
            element("backingStore", &[])
                .with([element("path", &[]).with_text(&backing.path), format_element(&backing.format)])
        });
        element("volume", &[])
            .with([
                element("name", &[]).with_text(self.name),
                element("target", &[]).with([format_element(self.format)]),
            ])
            .with(sizes.map(|(name, bytes)| element(name, &[]).with_text(bytes)))
            .with(backing)
    }
}
