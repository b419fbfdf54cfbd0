//! How a domain's inputs stand in its XML.

use super::seed;
use crate::libvirt::dialect::Dialect;
use crate::libvirt::objects::{Calls, DOMAIN};
use crate::libvirt::xml::{Element, Tree, element};
use crate::lifecycle::digest;
use crate::pulumi::Path;

pub const AGENT_CHANNEL: &str = "org.qemu.guest_agent.0";
const DEFAULT_MEMORY_MIB: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Type,
    Memory,
    Vcpus,
    CpuMode,
    Firmware,
    Disks,
    Nics,
    Boot,
    Seed,
}

pub struct DomainXml {
    pub r#type: Option<String>,
    pub default_type: &'static str,
    pub memory_mib: Option<u32>,
    pub vcpus: Option<u32>,
    pub cpu_mode: Option<String>,
    pub is_efi: Option<bool>,
    pub disks: Option<Vec<DiskXml>>,
    pub nics: Option<Vec<NicXml>>,
    pub boot: Option<Vec<String>>,
    /// The name of the seed's volume.
    pub seed: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct DiskXml {
    pub path: String,
    pub format: String,
    pub is_block: bool,
    pub device: String,
    pub bus: String,
}

#[derive(Clone)]
pub struct NicXml {
    pub network: Option<String>,
    pub bridge: Option<String>,
    pub mac: Option<String>,
}

pub fn memory_mib(document: &Element) -> Option<u32> {
    (document.value("memory")?.parse::<u64>().ok()? / 1024).try_into().ok()
}

pub fn vcpus(document: &Element) -> Option<u32> {
    document.value("vcpu")?.parse().ok()
}

fn disks(document: &Element) -> Vec<DiskXml> {
    let mut disks: Vec<_> = document.all("devices/disk").into_iter().filter(|disk| !is_seed(disk)).collect();
    // libvirt sorts them by bus, and their letters tell our order.
    disks.sort_by_key(|disk| disk.value("target/@dev").and_then(|name| name.chars().last()));
    let read = |disk: &Element| DiskXml {
        path: source(disk).unwrap_or_default(),
        format: disk.value("driver/@type").unwrap_or_default(),
        is_block: disk.attribute("type") == Some("block"),
        device: disk.value("@device").unwrap_or_default(),
        bus: disk.value("target/@bus").unwrap_or_default(),
    };
    disks.into_iter().map(read).collect()
}

fn nics(document: &Element) -> Vec<NicXml> {
    let read = |nic: &Element| NicXml {
        network: nic.value("source/@network"),
        bridge: nic.value("source/@bridge"),
        mac: nic.value("mac/@address"),
    };
    document.all("devices/interface").into_iter().map(read).collect()
}

fn source(disk: &Element) -> Option<String> {
    disk.value("source/@file").or_else(|| disk.value("source/@dev"))
}

fn is_seed(disk: &Element) -> bool {
    disk.name == "disk" && source(disk).is_some_and(|path| seed::is_seed(&path))
}

pub fn seed_path(document: &Element) -> Option<String> {
    document.all("devices/disk").into_iter().find(|disk| is_seed(disk)).and_then(source)
}

/// The seed comes after all other disks, so that it is never booted from.
pub fn attach_seed(document: &mut Element, path: Option<&str>, is_block: bool) {
    let disk = |path: &str| DiskXml {
        path: path.into(),
        format: "raw".into(),
        is_block,
        device: "disk".into(),
        bus: "virtio".into(),
    };
    let seed = path.map(|path| disk(path).to_element(b'z').with([element("readonly", &[])]));
    document.ensure("devices").replace_where(is_seed, seed);
}

impl DiskXml {
    fn to_element(&self, letter: u8) -> Element {
        let (kind, source_key) = if self.is_block { ("block", "dev") } else { ("file", "file") };
        let prefix = match self.bus.as_str() {
            "virtio" => "vd",
            "ide" => "hd",
            _ => "sd",
        };
        element("disk", &[("type", kind), ("device", &self.device)]).with([
            element("driver", &[("name", "qemu"), ("type", &self.format)]),
            element("source", &[(source_key, &self.path)]),
            element("target", &[("dev", &format!("{prefix}{}", char::from(letter))), ("bus", &self.bus)]),
        ])
    }
}

impl NicXml {
    fn is_in(&self, live: &Self) -> bool {
        [(&self.network, &live.network), (&self.bridge, &live.bridge), (&self.mac, &live.mac)]
            .iter()
            .all(|(wanted, live)| wanted.is_none() || wanted == live)
    }

    fn to_element(&self, earlier_mac: Option<&str>) -> Element {
        let (kind, source) = if self.bridge.is_some() { ("bridge", &self.bridge) } else { ("network", &self.network) };
        element("interface", &[("type", kind)])
            .with([
                element("source", &[(kind, source.as_deref().unwrap_or_default())]),
                element("model", &[("type", "virtio")]),
            ])
            .with(self.mac.as_deref().or(earlier_mac).map(|mac| element("mac", &[("address", mac)])))
    }
}

impl DomainXml {
    /// Takes the fields of disks and NICs that `ignoreChanges` names from the saved XML.
    pub fn keep_ignored(&mut self, saved: &Element, ignored: &[Path]) {
        let is_ignored =
            |list: &str, index: usize, key: &str| Path::of(&[list]).index(index).key(key).is_covered_by_any(ignored);
        for (index, (disk, live)) in self.disks.iter_mut().flatten().zip(disks(saved)).enumerate() {
            if is_ignored("disks", index, "volume") || is_ignored("disks", index, "path") {
                (disk.path, disk.format, disk.is_block) = (live.path, live.format, live.is_block);
            }
            for (key, wanted, live) in [("device", &mut disk.device, live.device), ("bus", &mut disk.bus, live.bus)] {
                if is_ignored("disks", index, key) {
                    *wanted = live;
                }
            }
        }
        for (index, (nic, live)) in self.nics.iter_mut().flatten().zip(nics(saved)).enumerate() {
            if is_ignored("nics", index, "network") || is_ignored("nics", index, "bridge") {
                (nic.network, nic.bridge) = (live.network, live.bridge);
            }
            if is_ignored("nics", index, "mac") {
                nic.mac = live.mac;
            }
        }
    }

    /// QEMU's own default processor is too old for many of today's distributions.
    fn cpu_mode_in(&self, document: &Element) -> Option<&str> {
        self.cpu_mode.as_deref().or((document.attribute("type") == Some("kvm")).then_some("host-passthrough"))
    }

    /// libvirt fills an empty list in.
    fn boot_devices(&self) -> Vec<&str> {
        let given = self.boot.as_ref().filter(|devices| !devices.is_empty());
        given.map_or_else(|| vec!["hd"], |devices| devices.iter().map(String::as_str).collect())
    }
}

impl Dialect for DomainXml {
    type Part = Part;

    const CALLS: &Calls = &DOMAIN;
    const PARTS: &[(Part, &str)] = &[
        (Part::Type, "type"),
        (Part::Memory, "memoryMib"),
        (Part::Vcpus, "vcpus"),
        (Part::CpuMode, "cpuMode"),
        (Part::Firmware, "firmware"),
        (Part::Disks, "disks"),
        (Part::Nics, "nics"),
        (Part::Boot, "boot"),
        (Part::Seed, "cloudInit"),
    ];

    fn template() -> Element {
        let os = element("os", &[]).with([element("type", &[]).with_text("hvm")]);
        element("domain", &[]).with([os, element("features", &[]).with([element("acpi", &[])])])
    }

    fn is_given(&self, part: Part) -> bool {
        match part {
            Part::Type => self.r#type.is_some(),
            Part::Memory => self.memory_mib.is_some(),
            Part::Vcpus => self.vcpus.is_some(),
            Part::CpuMode => self.cpu_mode.is_some(),
            Part::Firmware => self.is_efi.is_some(),
            Part::Disks => self.disks.is_some(),
            Part::Nics => self.nics.is_some(),
            Part::Boot => self.boot.is_some(),
            Part::Seed => self.seed.is_some(),
        }
    }

    fn is_in(&self, part: Part, document: &Element) -> bool {
        match part {
            Part::Type => document.attribute("type") == self.r#type.as_deref().or(Some(self.default_type)),
            Part::Memory => memory_mib(document) == self.memory_mib.or(Some(DEFAULT_MEMORY_MIB)),
            Part::Vcpus => vcpus(document) == self.vcpus.or(Some(1)),
            // libvirt calls its default processor custom.
            Part::CpuMode => {
                document.value("cpu/@mode").filter(|mode| mode != "custom").as_deref() == self.cpu_mode_in(document)
            }
            Part::Firmware => {
                let has_efi =
                    document.value("os/@firmware").as_deref() == Some("efi") || !document.all("os/nvram").is_empty();
                has_efi == self.is_efi.unwrap_or(false)
            }
            Part::Disks => disks(document) == self.disks.as_deref().unwrap_or_default(),
            Part::Nics => {
                let (wanted, live) = (self.nics.as_deref().unwrap_or_default(), nics(document));
                wanted.len() == live.len() && wanted.iter().zip(&live).all(|(wanted, live)| wanted.is_in(live))
            }
            Part::Boot => {
                document.all("os/boot").into_iter().filter_map(|boot| boot.attribute("dev")).eq(self.boot_devices())
            }
            Part::Seed => {
                seed_path(document).as_deref().and_then(|path| path.rsplit('/').next()) == self.seed.as_deref()
            }
        }
    }

    fn write(&self, part: Part, document: &mut Element) {
        match part {
            Part::Type => {
                document
                    .attributes
                    .insert("type".to_owned(), self.r#type.as_deref().unwrap_or(self.default_type).to_owned());
                self.write(Part::CpuMode, document);
            }
            Part::Memory => {
                let mib = self.memory_mib.unwrap_or(DEFAULT_MEMORY_MIB);
                document.replace("currentMemory", []);
                document.replace("memory", [element("memory", &[("unit", "MiB")]).with_text(mib)]);
            }
            Part::Vcpus => document.replace("vcpu", [element("vcpu", &[]).with_text(self.vcpus.unwrap_or(1))]),
            Part::CpuMode => {
                document.replace("cpu", self.cpu_mode_in(document).map(|mode| element("cpu", &[("mode", mode)])))
            }
            Part::Firmware => {
                let os = document.ensure("os");
                os.replace_where(|child| ["loader", "nvram", "firmware"].contains(&child.name.as_str()), []);
                os.attributes.remove("firmware");
                os.attributes.extend((self.is_efi == Some(true)).then(|| ("firmware".to_owned(), "efi".to_owned())));
            }
            Part::Boot => {
                document
                    .ensure("os")
                    .replace("boot", self.boot_devices().into_iter().map(|device| element("boot", &[("dev", device)])));
            }
            Part::Disks => {
                let disks = (b'a'..).zip(self.disks.iter().flatten()).map(|(letter, disk)| disk.to_element(letter));
                document.ensure("devices").replace_where(|child| child.name == "disk" && !is_seed(child), disks);
            }
            Part::Nics => {
                let (wanted, earlier) = (self.nics.as_deref().unwrap_or_default(), nics(document));
                // A NIC keeps its MAC, and so its address, unless another now names that MAC.
                let kept = |index: usize| {
                    earlier.get(index).filter(|old| wanted.iter().all(|nic| nic.mac != old.mac))?.mac.as_deref()
                };
                document
                    .ensure("devices")
                    .replace("interface", wanted.iter().enumerate().map(|(index, nic)| nic.to_element(kept(index))));
            }
            // A new one has to be uploaded first, and is attached then.
            Part::Seed => attach_seed(document, None, false),
        }
    }

    fn complete(document: &mut Element) {
        let uuid = document.value("uuid").unwrap_or_default();
        let devices = document.ensure("devices");
        // libvirt would choose another MAC each time that it is defined.
        for (index, nic) in
            devices.each_mut("interface").into_iter().enumerate().filter(|(_, nic)| nic.all("mac").is_empty())
        {
            let hex = digest(&[uuid.as_bytes(), &index.to_le_bytes()]);
            nic.replace(
                "mac",
                [element("mac", &[("address", &format!("52:54:00:{}:{}:{}", &hex[..2], &hex[2..4], &hex[4..6]))])],
            );
        }
        if !devices.all("channel/target").iter().any(|target| target.attribute("name") == Some(AGENT_CHANNEL)) {
            let target = element("target", &[("type", "virtio"), ("name", AGENT_CHANNEL)]);
            devices.replace_where(|_| false, [element("channel", &[("type", "unix")]).with([target])]);
        }
        if devices.all("serial").is_empty() && devices.all("console").is_empty() {
            devices.replace("serial", [element("serial", &[("type", "pty")])]);
        }
    }
}
