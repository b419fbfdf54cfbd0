//! A domain's disks in its XML. A disk is known by its path.

use crate::libvirt::volumes::{SEED_PREFIX, layers};
use crate::libvirt::xml::{Element, Tree, element};
use crate::pulumi::Path;

/// The seed is `vdz`, and the other disks have the letters before it.
const SEED_LETTER: u8 = b'z';

/// What a `source` element names: a path, or a volume as `pool/name`.
pub fn reference(source: &Element) -> Option<String> {
    match source.attribute("pool").zip(source.attribute("volume")) {
        Some((pool, name)) => Some(format!("{pool}/{name}")),
        None => source.value("@file").or_else(|| source.value("@dev")),
    }
}

/// A file or a block device. Only one that someone else has written into the XML is named as `pool/name`.
#[derive(Clone, PartialEq)]
pub struct Image {
    pub path: String,
    pub format: String,
    pub is_block: bool,
}

#[derive(Clone, PartialEq)]
pub struct DiskXml {
    pub image: Image,
    pub device: String,
    pub bus: String,
}

impl Image {
    fn of(holder: &Element, format_at: &str) -> Self {
        Self {
            path: holder.get_child("source").and_then(reference).unwrap_or_default(),
            format: holder.value(format_at).unwrap_or_default(),
            is_block: holder.attribute("type") == Some("block"),
        }
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn in_element(&self, name: &str) -> Element {
        if let Some((pool, volume)) = self.path.split_once('/').filter(|(pool, _)| !pool.is_empty()) {
            return element(name, &[("type", "volume")])
                .with([element("source", &[("pool", pool), ("volume", volume)])]);
        }
        let (kind, key) = if self.is_block { ("block", "dev") } else { ("file", "file") };
        element(name, &[("type", kind)]).with([element("source", &[(key, &self.path)])])
    }
}

impl DiskXml {
    pub fn of(disk: &Element) -> Self {
        let [device, bus] = ["@device", "target/@bus"].map(|at| disk.value(at).unwrap_or_default());
        Self { image: Image::of(disk, "driver/@type"), device, bus }
    }

    fn to_element(&self) -> Element {
        let mut disk = self.image.in_element("disk");
        disk.set("device", &self.device);
        disk.with([
            element("driver", &[("name", "qemu"), ("type", &self.image.format)]),
            element("target", &[("bus", &self.bus)]),
        ])
    }

    fn target(&self, letter: u8) -> String {
        let prefix = match self.bus.as_str() {
            "virtio" => "vd",
            "ide" => "hd",
            _ => "sd",
        };
        format!("{prefix}{}", char::from(letter))
    }
}

fn letter(disk: &Element) -> Option<u8> {
    disk.value("target/@dev")?.bytes().last()
}

fn is_seed(disk: &Element) -> bool {
    disk.name == "disk" && DiskXml::of(disk).image.file_name().starts_with(SEED_PREFIX)
}

/// The disks without the seed. libvirt groups them by bus, and their letters tell our order.
pub fn elements(document: &Element) -> Vec<&Element> {
    let mut disks: Vec<_> = document.all("devices/disk").into_iter().filter(|disk| !is_seed(disk)).collect();
    disks.sort_by_key(|disk| letter(disk));
    disks
}

pub fn read(document: &Element) -> Vec<DiskXml> {
    elements(document).into_iter().map(DiskXml::of).collect()
}

/// A disk that stays keeps what others have added to it, and its name if the order allows that.
pub fn write(wanted: &[DiskXml], document: &mut Element, has_own_usb: bool) {
    let earlier = elements(document);
    let mut rest = earlier.iter();
    // The guest names disks in the order of their addresses, so those are given anew unless disks only leave.
    let keeps_addresses = wanted.iter().all(|disk| rest.any(|old| DiskXml::of(old) == *disk));
    let (mut disks, mut free) = (Vec::new(), b'a'..SEED_LETTER);
    for (index, disk) in wanted.iter().enumerate() {
        let old = earlier.iter().copied().find(|old| DiskXml::of(old) == *disk);
        let fits = |letter: &u8| free.contains(letter) && usize::from(free.end - letter) >= wanted.len() - index;
        let own = old.and_then(letter).filter(fits).unwrap_or(free.start);
        free.start = own + 1;
        let mut written = old.map_or_else(|| disk.to_element(), Clone::clone);
        written.ensure("target").set("dev", &disk.target(own));
        disks.push(written);
    }
    // libvirt boots from the first hard disk that it lists, and lists a bus's disks after the first one of them.
    if let Some(first) = wanted.iter().position(|disk| disk.device == "disk") {
        disks[..=first].rotate_right(1);
    }
    let devices = document.ensure("devices");
    devices.replace_where(|child| child.name == "disk" && !is_seed(child), disks);
    for disk in devices.each_mut("disk").into_iter().filter(|_| !keeps_addresses) {
        disk.replace("address", []);
    }
    // libvirt's own choice for SCSI is a controller that neither EFI nor the kernels of cloud images can drive.
    for (bus, model) in [("scsi", "virtio-scsi")].into_iter().chain((!has_own_usb).then_some(("usb", "qemu-xhci"))) {
        let has_controller = devices.all("controller").iter().any(|it| it.attribute("type") == Some(bus));
        if !has_controller && wanted.iter().any(|disk| disk.bus == bus) {
            devices.add(element("controller", &[("type", bus), ("model", model)]));
        }
    }
}

/// Names what the disk at `path` is an overlay on, from the top down.
pub fn write_chain(document: &mut Element, path: &str, chain: &[Image]) {
    for disk in document.ensure("devices").each_mut("disk") {
        let stores = layers(disk).skip(1);
        let named = stores.map(|store| Image::of(store, "format/@type")).filter(|image| !image.path.is_empty());
        if DiskXml::of(disk).image.path == path && !named.eq(chain.iter().cloned()) {
            let stack = |below, image: &Image| {
                Some(image.in_element("backingStore").with([element("format", &[("type", &image.format)])]).with(below))
            };
            disk.replace("backingStore", chain.iter().rev().fold(None, stack));
        }
    }
}

/// Takes the fields that `ignoreChanges` names from the saved XML.
pub fn keep_ignored(wanted: &mut [DiskXml], saved: &Element, ignored: &[Path]) {
    for (index, (disk, live)) in wanted.iter_mut().zip(read(saved)).enumerate() {
        let is_ignored = |key| Path::of(&["disks"]).index(index).key(key).is_covered_by_any(ignored);
        if is_ignored("volume") || is_ignored("path") {
            disk.image = live.image;
        }
        for (key, wanted, live) in [("device", &mut disk.device, live.device), ("bus", &mut disk.bus, live.bus)] {
            if is_ignored(key) {
                *wanted = live;
            }
        }
    }
}

fn seed_element(document: &Element) -> Option<&Element> {
    document.all("devices/disk").into_iter().find(|disk| is_seed(disk))
}

pub fn seed(document: &Element) -> Option<Image> {
    seed_element(document).map(|disk| DiskXml::of(disk).image)
}

pub fn detach_seed(document: &mut Element) {
    document.ensure("devices").replace_where(is_seed, []);
}

pub fn attach_seed(document: &mut Element, image: Image) {
    detach_seed(document);
    let (seed, devices) = (DiskXml { image, device: "disk".into(), bus: "virtio".into() }, document.ensure("devices"));
    let is_free = |name: &String| devices.all("disk/target").iter().all(|it| it.attribute("dev") != Some(name));
    let name =
        (b'a'..=SEED_LETTER).rev().map(|letter| seed.target(letter)).find(is_free).unwrap_or_else(|| "vdzz".to_owned());
    let mut disk = seed.to_element().with([element("readonly", &[])]);
    disk.ensure("target").set("dev", &name);
    devices.add(disk);
}

/// The seed comes last so that it is never booted from.
pub fn put_seed_last(document: &mut Element) {
    let seed = seed_element(document).cloned();
    document.ensure("devices").replace_where(is_seed, seed);
}
