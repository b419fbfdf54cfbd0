//! The disk from which cloud-init reads its data: a FAT file system with the label `CIDATA`.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};

use super::inputs::CloudInit;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::storage::{StoredVolume, volume_xml};
use crate::lifecycle::{Operation, digest};

const PREFIX: &str = "pulumi-ready-seed-";
const SPARE_BYTES: usize = 1 << 20;

pub struct Seed {
    /// New for each domain and each content, so that a running domain's seed is never written to.
    pub name: String,
    files: Vec<(&'static str, String)>,
}

pub fn is_seed(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with(PREFIX))
}

impl Seed {
    pub fn of(data: &CloudInit, domain_name: &str, uuid: &str) -> Self {
        let [user_data, meta_data, network_config] = data.files();
        let id = digest(&[uuid, user_data, meta_data, network_config].map(str::as_bytes));
        // JSON is YAML, and keeps the name text.
        let default_meta_data = || serde_json::json!({"instance-id": id, "local-hostname": domain_name}).to_string();
        let mut files = vec![
            ("user-data", data.user_data.get().cloned().unwrap_or_else(|| "#cloud-config\n".to_owned())),
            ("meta-data", data.meta_data.get().cloned().unwrap_or_else(default_meta_data)),
        ];
        files.extend(data.network_config.get().cloned().map(|text| ("network-config", text)));
        Self { name: format!("{PREFIX}{id}.img"), files }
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
        Ok(disk.into_inner())
    }

    /// Always writes it: one that is there may be from an upload that broke off.
    pub async fn upload(&self, libvirt: &Libvirt, operation: &Operation, pool: &str) -> Result<StoredVolume> {
        let image = self.image()?;
        if libvirt.volume(operation, pool, &self.name).await?.is_none() {
            libvirt.create_volume(operation, pool, &volume_xml(&self.name, "raw", image.len() as u64, None)).await?;
        }
        let volume =
            libvirt.volume(operation, pool, &self.name).await?.context("the seed was deleted by someone else")?;
        libvirt.upload(&volume, &image, None, |_| {}).await?;
        Ok(volume)
    }
}

pub async fn remove(libvirt: &Libvirt, operation: &Operation, seeds: &[String]) -> Result<()> {
    for seed in seeds {
        libvirt.delete_volume(operation, seed).await?;
    }
    Ok(())
}
