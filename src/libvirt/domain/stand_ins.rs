//! Disks that have taken the place of declared ones.
//!
//! An external snapshot or a block copy moves a domain to another file, which then has all that the guest writes.
//! Putting the declared file back would lose that, so the other file counts as the declared disk.

use anyhow::Result;

use super::disks::{self, DiskXml};
use super::inputs::Inputs;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{Search, layers};
use crate::libvirt::xml::{self, Element, Tree};
use crate::lifecycle::{Operation, digest};

/// A digest of each declared disk's source, in order.
pub async fn declared(libvirt: &Libvirt, operation: &Operation, inputs: &Inputs) -> Result<Vec<String>> {
    if let Some(source) = inputs.xml.as_deref() {
        return Ok(disks::elements(&xml::parse(source)?).into_iter().map(key_of).collect());
    }
    let mut keys = Vec::new();
    for named in inputs.disks.items().iter().filter_map(|disk| disk.volume.get().or(disk.path.get())) {
        keys.push(match libvirt.search(operation, named).await? {
            Search::Found(volume) => key(&volume.path),
            _ => key(named),
        });
    }
    Ok(keys)
}

fn key(source: &str) -> String {
    digest(&[source.as_bytes()])
}

fn key_of(layer: &Element) -> String {
    let parts = ["file", "dev", "pool", "volume", "name"].map(|key| layer.value(&format!("source/@{key}")));
    key(&parts.into_iter().flatten().collect::<Vec<_>>().join("/"))
}

pub struct StandIns<'a> {
    saved: Vec<&'a Element>,
    /// The result of [`declared`] for the programs that have been written to the domain.
    earlier: &'a [String],
}

impl<'a> StandIns<'a> {
    pub fn new(saved: &'a Element, earlier: &'a [String]) -> Self {
        Self { saved: disks::elements(saved), earlier }
    }

    /// For a domain that is given by its `disks`.
    pub fn keep_among(&self, wanted: &mut [DiskXml]) {
        let keys: Vec<_> = wanted.iter().map(|disk| key(&disk.image.path)).collect();
        for (disk, key) in wanted.iter_mut().zip(&keys) {
            if let Some(stand_in) = self.of(key, &keys) {
                disk.image = DiskXml::of(stand_in).image;
            }
        }
    }

    /// For a domain that is given by its `xml`.
    pub fn keep_in(&self, document: &mut Element) {
        let keys: Vec<_> = disks::elements(document).into_iter().map(key_of).collect();
        for disk in document.ensure("devices").each_mut("disk") {
            let Some(stand_in) = self.of(&key_of(disk), &keys) else { continue };
            disk.set("type", stand_in.attribute("type").unwrap_or("file"));
            disk.ensure("driver").set("type", &DiskXml::of(stand_in).image.format);
            for name in ["source", "backingStore"] {
                disk.replace(name, stand_in.get_child(name).cloned());
            }
        }
    }

    /// The disk that no program has declared, and that is based on this one or stands where it stood.
    fn of(&self, key: &String, wanted: &[String]) -> Option<&'a Element> {
        if self.saved.iter().any(|disk| key_of(disk) == *key) {
            return None;
        }
        let is_undeclared = |disk: &&Element| {
            let own = key_of(disk);
            disk.attribute("device") == Some("disk") && !self.earlier.contains(&own) && !wanted.contains(&own)
        };
        let is_based_on = |disk: &Element, key: &String| layers(disk).any(|layer| key_of(layer) == *key);
        let in_its_place =
            self.earlier.iter().position(|own| own == key).and_then(|index| self.saved.get(index).copied());
        let is_anothers = |disk: &Element| self.earlier.iter().any(|other| other != key && is_based_on(disk, other));
        let on_top = self.saved.iter().copied().filter(|disk| is_based_on(disk, key));
        on_top.chain(in_its_place).find(|disk| is_undeclared(disk) && !is_anothers(disk))
    }
}
