//! The disk from which cloud-init reads its data: a FAT file system with the label `CIDATA`.

use std::io::{Cursor, Write};
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};
use serde::{Deserialize, Serialize};

use super::disks::{self, reference};
use super::inputs::{CloudInit, Inputs};
use crate::digest::{digest, random_token};
use crate::libvirt::objects::Listing;
use crate::libvirt::owner::is_of_this_stack;
use crate::libvirt::pools::{DEFAULT_POOL, Storage, inactive_pool, type_of};
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{NewVolume, SEED_PREFIX, Search, StoredVolume};
use crate::libvirt::xml::{self, Element, Tree};
use crate::lifecycle::Operation;
use crate::remote::Missing;

/// A part of the boot sector that is meant for code.
const SALT_AT: Range<usize> = 256..288;
const SPARE_BYTES: usize = 1 << 20;

pub struct Seed {
    /// New for each domain and each content, so that a running domain's seed is never written to.
    pub name: String,
    files: Vec<(&'static str, String)>,
    salt: String,
}

/// Keeps a seed's name from telling anything of its contents.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Naming {
    salt: String,
    /// A seed that the domain had before the salt: the salted name that it stands for, and its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    inherited: Option<(String, String)>,
}

impl Naming {
    /// Chooses a salt if there is none. The seed in the `saved` XML stays if it has these data.
    pub async fn settled(
        &self,
        libvirt: &Libvirt,
        operation: &Operation,
        (inputs, uuid): (&Inputs, &str),
        saved: Option<&Element>,
    ) -> Result<Self> {
        let Some(data) = inputs.cloud_init.get().filter(|_| self.salt.is_empty()) else { return Ok(self.clone()) };
        let (fresh, unsalted) = (Self { salt: random_token()?, inherited: None }, Seed::of(data, inputs, uuid, self));
        let Some(attached) = saved.and_then(disks::seed) else { return Ok(fresh) };
        if attached.file_name() == unsalted.name {
            return Ok(Self { inherited: Some((Seed::of(data, inputs, uuid, &fresh).name, unsalted.name)), ..fresh });
        }
        // After a kill or an import, only the seed itself has its salt.
        let Search::Found(volume) = libvirt.search(operation, &attached.path).await? else { return Ok(fresh) };
        let salt = libvirt.read_text(&volume, SALT_AT).await?;
        let is_salt = salt.len() == SALT_AT.len() && salt.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(if is_salt { Self { salt, inherited: None } } else { fresh })
    }
}

impl Seed {
    pub fn of(data: &CloudInit, inputs: &Inputs, uuid: &str, naming: &Naming) -> Self {
        let domain_name = inputs.name.as_deref().unwrap_or_default();
        let [user_data, meta_data, network_config] = data.files();
        let id = digest(&[uuid, user_data, meta_data, network_config].map(str::as_bytes));
        // JSON is YAML, and escapes whatever the name holds.
        let default_meta_data = || serde_json::json!({"instance-id": id, "local-hostname": domain_name}).to_string();
        let mut files = vec![
            ("user-data", data.user_data.get().cloned().unwrap_or_else(|| "#cloud-config\n".to_owned())),
            ("meta-data", data.meta_data.get().cloned().unwrap_or_else(default_meta_data)),
        ];
        files.extend(data.network_config.get().cloned().map(|text| ("network-config", text)));
        // In another pool it is another volume, but the same instance to cloud-init.
        let place = data.pool.get().map(|pool| format!("-{:.8}", digest(&[uuid, pool].map(str::as_bytes))));
        let id = if naming.salt.is_empty() { id } else { digest(&[&id, &naming.salt].map(String::as_bytes)) };
        let name = format!("{SEED_PREFIX}{id}{}.img", place.unwrap_or_default());
        let inherited = naming.inherited.clone().filter(|(stands_for, _)| *stands_for == name);
        Self { name: inherited.map_or(name, |(_, own)| own), files, salt: naming.salt.clone() }
    }

    fn image(&self) -> std::io::Result<Vec<u8>> {
        let contents: usize = self.files.iter().map(|(_, text)| text.len()).sum();
        let mut disk = Cursor::new(vec![0; (contents * 2 + SPARE_BYTES).next_multiple_of(SPARE_BYTES)]);
        fatfs::format_volume(&mut disk, FormatVolumeOptions::new().volume_label(*b"CIDATA     "))?;
        let system = FileSystem::new(&mut disk, FsOptions::new())?;
        for (name, text) in &self.files {
            system.root_dir().create_file(name)?.write_all(text.as_bytes())?;
        }
        system.unmount()?;
        disk.set_position(SALT_AT.start as u64);
        disk.write_all(self.salt.as_bytes())?;
        Ok(disk.into_inner())
    }

    /// Always writes it: one that is there may be from an upload that broke off.
    pub async fn upload(&self, libvirt: &Libvirt, operation: &Operation, pool: &str) -> Result<StoredVolume> {
        let image = self.image()?;
        if libvirt.volume(operation, pool, &self.name).await?.is_none() {
            let new = NewVolume { name: &self.name, format: "raw", capacity: image.len() as u64, backing: None };
            libvirt.create_volume(operation, &libvirt.require_pool(operation, pool).await?, &new).await?;
        }
        let volume =
            libvirt.volume(operation, pool, &self.name).await?.context("the seed was deleted by someone else")?;
        libvirt.upload(&volume, &image, None, |_| {}).await?;
        Ok(volume)
    }
}

/// The domain's disks, in the form that [`Libvirt::search`] takes.
fn disk_references(inputs: &Inputs) -> Vec<String> {
    let Some(document) = inputs.xml.as_deref().and_then(|source| xml::parse(source).ok()) else {
        return inputs.disks.items().iter().filter_map(|disk| disk.reference().cloned()).collect();
    };
    document.all("devices/disk/source").into_iter().filter_map(reference).collect()
}

/// The pool that is named; else that of the first disk that has one; else `default`, one of the stack's, or any.
pub async fn choose_pool(
    libvirt: &Libvirt,
    operation: &Operation,
    inputs: &Inputs,
    data: &CloudInit,
) -> Result<String> {
    let can_hold_it = |pool: &Element| Storage::of(pool).takes_uploads();
    if let Some(name) = data.pool.get() {
        let pool = libvirt.require_pool(operation, name).await.context(data.pool.path().to_string())?;
        let (at, kind) = (data.pool.path(), type_of(&pool.saved));
        ensure!(can_hold_it(&pool.saved), "{at}: libvirt cannot upload to the pool {name}, whose type is {kind}");
        return Ok(pool.handle.name);
    }
    for reference in disk_references(inputs) {
        if let Search::Found(volume) = libvirt.search(operation, &reference).await?
            && can_hold_it(&libvirt.require_pool(operation, &volume.pool).await?.saved)
        {
            return Ok(volume.pool);
        }
    }
    for (listing, is_active) in [(Listing::Live, true), (Listing::Saved, false)] {
        let pools = libvirt.pools(operation, listing).await?.into_iter().filter(|(_, pool)| can_hold_it(pool));
        let ranked = pools.map(|(it, pool)| (it.name != DEFAULT_POOL, !is_of_this_stack(operation, &pool), it.name));
        if let Some((.., name)) = ranked.min() {
            return if is_active { Ok(name) } else { Err(inactive_pool(&name).context("cloudInit")) };
        }
    }
    let message = "cloudInit: there is no storage pool for its seed. Declare a ready:libvirt:Pool, and give its name as \
                   cloudInit.pool";
    Err(Missing::error(DEFAULT_POOL, message.to_owned()))
}

pub async fn remove(libvirt: &Libvirt, operation: &Operation, seeds: &[String]) -> Result<()> {
    for seed in seeds {
        libvirt.delete_volume(operation, seed).await?;
    }
    Ok(())
}
