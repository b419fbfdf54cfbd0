//! Disks that have taken the place of declared ones.
//!
//! An external snapshot or a block copy moves a domain to another file, which then has all that the guest writes.
//! Putting the declared file back would lose that, so the other file counts as the declared disk.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::disks::{self, DiskXml};
use super::inputs::{Disk, Inputs};
use crate::digest::digest;
use crate::libvirt::rpc::Libvirt;
use crate::libvirt::volumes::{Search, layers};
use crate::libvirt::xml::{self, Element, Tree};
use crate::lifecycle::Operation;

/// For a digest of each declared disk's source, the disk's name in the domain, such as `vda`, if that is known.
pub type Places = BTreeMap<String, Option<String>>;

/// A digest of each declared disk's source, in order, spelt as the `saved` XML spells it.
pub async fn declared(
    libvirt: &Libvirt,
    operation: &Operation,
    inputs: &Inputs,
    saved: Option<&Element>,
) -> Result<Vec<String>> {
    if let Some(source) = inputs.xml.as_deref() {
        return Ok(keys_in(&xml::parse(source)?));
    }
    let in_xml = Vec::from_iter(saved.map(disks::elements).into_iter().flatten().flat_map(layers).map(key_of));
    let mut keys = Vec::new();
    for named in inputs.disks.items().iter().filter_map(Disk::reference) {
        keys.push(match libvirt.search(operation, named).await? {
            Search::Found(volume) if in_xml.contains(&key(&volume.id())) => key(&volume.id()),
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

fn keys_in(document: &Element) -> Vec<String> {
    disks::elements(document).into_iter().map(key_of).collect()
}

fn target(disk: &Element) -> Option<String> {
    disk.value("target/@dev")
}

pub struct StandIns<'a> {
    saved: Vec<&'a Element>,
    /// The disks of the programs that may have been written to the domain.
    pub earlier: Places,
}

impl<'a> StandIns<'a> {
    /// `saved` is the domain's XML if it exists. If the state has no record of the disks, the `old` inputs tell.
    pub async fn find(
        libvirt: &Libvirt,
        operation: &Operation,
        (recorded, old): (Option<&Places>, Option<&Inputs>),
        saved: Option<&'a Element>,
    ) -> Result<Self> {
        let (document, saved) = (saved, saved.map(disks::elements).unwrap_or_default());
        let (None, Some(old)) = (recorded, old) else {
            return Ok(Self { saved, earlier: recorded.cloned().unwrap_or_default() });
        };
        let keys = declared(libvirt, operation, old, document).await?;
        let is_aligned = keys.len() == saved.len();
        let place = |(index, key)| (key, if is_aligned { target(saved[index]) } else { None });
        Ok(Self { earlier: keys.into_iter().enumerate().map(place).collect(), saved })
    }

    /// For a domain that is given by its `disks`. A disk that someone has attached by hand stays too, in its place.
    pub fn keep_among(&self, wanted: &mut Vec<DiskXml>) {
        let keys: Vec<_> = wanted.iter().map(|disk| key(&disk.image.path)).collect();
        for (disk, key) in wanted.iter_mut().zip(&keys) {
            if let Some(stand_in) = self.of(key, &keys) {
                disk.image = DiskXml::of(stand_in).image;
            }
        }
        // While a declared disk is missing, any other one may stand in for it.
        if self.earlier.keys().any(|key| !self.has(key) && self.of(key, &keys).is_none() && keys.contains(key)) {
            return;
        }
        let stand_ins: Vec<_> = self.earlier.keys().chain(&keys).filter_map(|key| self.of(key, &keys)).collect();
        for (index, disk) in self.saved.iter().enumerate().filter(|_| !self.earlier.is_empty()) {
            if self.is_undeclared(disk, &keys) && !stand_ins.contains(disk) {
                let is_last = index + 1 == self.saved.len();
                wanted.insert(if is_last { wanted.len() } else { index.min(wanted.len()) }, DiskXml::of(disk));
            }
        }
    }

    /// For a domain that is given by its `xml`.
    pub fn keep_in(&self, document: &mut Element) {
        let keys = keys_in(document);
        for disk in document.ensure("devices").each_mut("disk") {
            let Some(stand_in) = self.of(&key_of(disk), &keys) else { continue };
            disk.set("type", stand_in.attribute("type").unwrap_or("file"));
            disk.ensure("driver").set("type", &DiskXml::of(stand_in).image.format);
            for name in ["source", "backingStore"] {
                disk.replace(name, stand_in.get_child(name).cloned());
            }
        }
    }

    /// Where the `declared` disks, or their stand-ins, are in the new XML.
    pub fn places(&self, declared: &[String], document: &Element) -> Places {
        let disks = disks::elements(document);
        let place = |key: &String| {
            let used = self.of(key, declared).map_or_else(|| key.clone(), key_of);
            disks.iter().find(|disk| key_of(disk) == used).and_then(|disk| target(disk))
        };
        declared.iter().map(|key| (key.clone(), place(key))).collect()
    }

    /// Fails if the new XML swaps a disk that may be a stand-in for the file that it may stand in for.
    pub fn refuse_doubtful_swap(&self, document: &Element) -> Result<()> {
        let keys = keys_in(document);
        // Nothing is known of the past of a domain that was imported.
        let comes_back = |key: &String| !self.has(key) && (self.earlier.is_empty() || self.earlier.contains_key(key));
        let dropped = self.saved.iter().find(|disk| self.is_undeclared(disk, &keys));
        if let Some(name) = dropped.filter(|_| keys.iter().any(comes_back)).and_then(|disk| target(disk)) {
            bail!(
                "disks: the domain's disk {name} is a file that the program has never declared, and may hold newer data \
                 than the one that would take its place. Declare the disks as `virsh domblklist` shows them, and run \
                 `pulumi up`. After that you can change them"
            );
        }
        Ok(())
    }

    /// For a replacement, which starts from the `declared` files. Gives the name of a disk that has left one of them.
    pub fn first_among(&self, declared: &[String]) -> Option<String> {
        declared.iter().find_map(|key| target(self.of(key, declared)?))
    }

    fn has(&self, key: &str) -> bool {
        self.saved.iter().any(|disk| key_of(disk) == key)
    }

    fn is_undeclared(&self, disk: &Element, wanted: &[String]) -> bool {
        let own = key_of(disk);
        disk.attribute("device") == Some("disk") && !self.earlier.contains_key(&own) && !wanted.contains(&own)
    }

    /// The disk that no program has declared, and that is based on this one or has its name in the domain.
    fn of(&self, key: &String, wanted: &[String]) -> Option<&'a Element> {
        let is_based_on = |disk: &Element, key: &String| layers(disk).any(|layer| key_of(layer) == *key);
        let is_anothers = |disk: &Element| self.earlier.keys().any(|other| other != key && is_based_on(disk, other));
        let on_top = self.saved.iter().filter(|disk| is_based_on(disk, key));
        let in_its_place =
            self.saved.iter().filter(|disk| self.earlier.get(key) == Some(&target(disk)) && !is_anothers(disk));
        on_top.chain(in_its_place).copied().find(|disk| !self.has(key) && self.is_undeclared(disk, wanted))
    }
}
