//! How a domain's inputs stand in its XML.

use super::devices::{self, FolderXml};
use super::disks::{self, DiskXml, Image};
use super::nics::{self, NicXml};
use super::platform::{self, Platform};
use crate::libvirt::mapping::XmlMapping;
use crate::libvirt::objects::{Calls, DOMAIN};
use crate::libvirt::xml::{Element, Tree, element};

pub const AGENT_CHANNEL: &str = "org.qemu.guest_agent.0";
const DEFAULT_MEMORY_MIB: u32 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Architecture,
    Type,
    Memory,
    Vcpus,
    CpuMode,
    Firmware,
    Machine,
    Disks,
    Nics,
    Boot,
    Video,
    Graphics,
    Tpm,
    Folders,
    Seed,
}

#[derive(Default)]
pub struct DomainXml {
    pub platform: Platform,
    pub has_architecture: bool,
    pub r#type: Option<String>,
    pub memory_mib: Option<u32>,
    pub vcpus: Option<u32>,
    pub cpu_mode: Option<String>,
    pub is_efi: Option<bool>,
    pub machine: Option<String>,
    pub disks: Option<Vec<DiskXml>>,
    /// By a disk's path, the backing images that its XML is to name.
    pub chains: Vec<(String, Vec<Image>)>,
    pub nics: Option<Vec<NicXml>>,
    pub boot: Option<Vec<String>>,
    pub video: Option<String>,
    pub graphics: Option<String>,
    pub tpm: Option<bool>,
    pub folders: Option<Vec<FolderXml>>,
    /// The name of the seed's volume.
    pub seed: Option<String>,
}

pub fn memory_mib(document: &Element) -> Option<u32> {
    (document.value("memory")?.parse::<u64>().ok()? / 1024).try_into().ok()
}

pub fn vcpus(document: &Element) -> Option<u32> {
    document.value("vcpu")?.parse().ok()
}

impl DomainXml {
    fn type_name(&self) -> &str {
        self.r#type.as_deref().unwrap_or(if self.platform.has_kvm { "kvm" } else { "qemu" })
    }

    /// ARM machines have no BIOS.
    fn has_efi(&self) -> bool {
        self.is_efi.unwrap_or(self.platform.is_arm())
    }

    fn cpu_in(&self, document: &Element) -> Option<Element> {
        let given = self.cpu_mode.as_deref().map(|mode| element("cpu", &[("mode", mode)]));
        given.or_else(|| self.platform.default_cpu(document.attribute("type") == Some("kvm")))
    }

    /// q35 has no IDE.
    fn machine_in(&self, document: &Element) -> Option<&str> {
        let has_ide = self.disks.clone().unwrap_or_else(|| disks::read(document)).iter().any(|disk| disk.bus == "ide");
        self.machine.as_deref().or_else(|| self.platform.default_machine(platform::has_efi(document) && !has_ide))
    }

    fn video_model(&self) -> Option<&str> {
        self.video.as_deref().or(self.platform.default_video())
    }

    /// libvirt fills an empty list in.
    fn boot_devices(&self) -> Vec<&str> {
        let given = self.boot.as_ref().filter(|devices| !devices.is_empty());
        given.map_or_else(|| vec!["hd"], |devices| devices.iter().map(String::as_str).collect())
    }

    fn write_machine(&self, document: &mut Element) {
        let Some(machine) = self.machine_in(document) else { return };
        if platform::machine(document)
            .is_some_and(|saved| self.platform.chipset(&saved) != self.platform.chipset(machine))
        {
            platform::forget_chipset(document);
        }
        document.ensure("os").ensure("type").set("machine", machine);
    }
}

impl XmlMapping for DomainXml {
    type Part = Part;

    const CALLS: &Calls = &DOMAIN;
    const PARTS: &[(Part, &str)] = &[
        (Part::Architecture, "architecture"),
        (Part::Type, "type"),
        (Part::Memory, "memoryMib"),
        (Part::Vcpus, "vcpus"),
        (Part::CpuMode, "cpuMode"),
        (Part::Firmware, "firmware"),
        (Part::Machine, "machine"),
        (Part::Disks, "disks"),
        (Part::Nics, "nics"),
        (Part::Boot, "boot"),
        (Part::Video, "video"),
        (Part::Graphics, "graphics"),
        (Part::Tpm, "tpm"),
        (Part::Folders, "sharedFolders"),
        (Part::Seed, "cloudInit"),
    ];
    const BESIDE_XML: &[Part] = &[Part::Seed];

    /// A first boot makes host keys, and may stall without entropy.
    fn template() -> Element {
        let source = element("backend", &[("model", "random")]).with_text("/dev/urandom");
        let entropy = element("rng", &[("model", "virtio")]).with([source]);
        element("domain", &[]).with([element("devices", &[]).with([entropy])])
    }

    fn is_given(&self, part: Part) -> bool {
        match part {
            Part::Architecture => self.has_architecture,
            Part::Type => self.r#type.is_some(),
            Part::Memory => self.memory_mib.is_some(),
            Part::Vcpus => self.vcpus.is_some(),
            Part::CpuMode => self.cpu_mode.is_some(),
            Part::Firmware => self.is_efi.is_some(),
            Part::Machine => self.machine.is_some(),
            Part::Disks => self.disks.is_some(),
            Part::Nics => self.nics.is_some(),
            Part::Boot => self.boot.is_some(),
            Part::Video => self.video.is_some(),
            Part::Graphics => self.graphics.is_some(),
            Part::Tpm => self.tpm.is_some(),
            Part::Folders => self.folders.is_some(),
            Part::Seed => self.seed.is_some(),
        }
    }

    /// The defaults of earlier releases count too: QEMU's own processor, and no display adapter.
    fn is_in(&self, part: Part, document: &Element) -> bool {
        match part {
            Part::Architecture => platform::architecture(document).as_ref() == Some(&self.platform.architecture),
            Part::Type => document.attribute("type") == Some(self.type_name()),
            Part::Memory => memory_mib(document) == self.memory_mib.or(Some(DEFAULT_MEMORY_MIB)),
            Part::Vcpus => vcpus(document) == self.vcpus.or(Some(1)),
            // libvirt calls a processor custom that is given by its model.
            Part::CpuMode => match document.value("cpu/@mode").filter(|mode| mode != "custom") {
                None => self.cpu_mode.is_none() && document.attribute("type") != Some("kvm"),
                mode => mode == self.cpu_in(document).and_then(|cpu| cpu.value("@mode")),
            },
            Part::Firmware => platform::has_efi(document) == self.has_efi(),
            Part::Machine => self.machine_in(document).is_none_or(|wanted| {
                platform::machine(document).is_some_and(|saved| self.platform.is_machine(&saved, wanted))
            }),
            Part::Disks => disks::read(document) == self.disks.as_deref().unwrap_or_default(),
            Part::Nics => nics::are_in(self.nics.as_deref().unwrap_or_default(), document),
            Part::Boot => {
                document.all("os/boot").into_iter().filter_map(|boot| boot.attribute("dev")).eq(self.boot_devices())
            }
            Part::Video => match devices::video(document) {
                None => self.video.as_deref().is_none_or(|model| model == "none"),
                model => model.as_deref() == self.video_model(),
            },
            Part::Graphics => devices::has_graphics(document, self.graphics.as_deref()),
            Part::Tpm => devices::has_tpm(document) == self.tpm.unwrap_or(false),
            Part::Folders => devices::has_folders(document, self.folders.as_deref().unwrap_or_default()),
            Part::Seed => disks::seed(document).as_ref().map(Image::file_name) == self.seed.as_deref(),
        }
    }

    /// A part also writes those whose defaults follow from it.
    fn write(&self, part: Part, document: &mut Element) {
        match part {
            Part::Architecture => {
                platform::write_architecture(document, &self.platform);
                for part in [Part::Type, Part::Firmware, Part::Machine, Part::Video] {
                    self.write(part, document);
                }
                for part in [Part::Disks, Part::Graphics].into_iter().filter(|part| self.is_given(*part)) {
                    self.write(part, document);
                }
            }
            Part::Type => {
                document.set("type", self.type_name());
                self.write(Part::CpuMode, document);
            }
            Part::Memory => {
                let mib = self.memory_mib.unwrap_or(DEFAULT_MEMORY_MIB);
                document.replace("currentMemory", []);
                document.replace("memory", [element("memory", &[("unit", "MiB")]).with_text(mib)]);
            }
            Part::Vcpus => document.replace("vcpu", [element("vcpu", &[]).with_text(self.vcpus.unwrap_or(1))]),
            Part::CpuMode => document.replace("cpu", self.cpu_in(document)),
            Part::Firmware => {
                platform::write_firmware(document, self.has_efi(), &self.platform);
                if self.has_efi() && !self.is_in(Part::Machine, document) {
                    self.write_machine(document);
                }
            }
            Part::Machine => self.write_machine(document),
            Part::Disks => disks::write(self.disks.as_deref().unwrap_or_default(), document, self.platform.is_x86()),
            Part::Nics => nics::write(self.nics.as_deref().unwrap_or_default(), document),
            Part::Boot => {
                document
                    .ensure("os")
                    .replace("boot", self.boot_devices().into_iter().map(|device| element("boot", &[("dev", device)])));
            }
            Part::Video => devices::write_video(document, self.video_model()),
            Part::Graphics => {
                devices::write_graphics(document, self.graphics.as_deref(), self.platform.is_x86());
                if self.graphics.is_some() && devices::video(document).is_none() {
                    self.write(Part::Video, document);
                }
            }
            Part::Tpm => devices::write_tpm(document, self.tpm.unwrap_or(false)),
            Part::Folders => devices::write_folders(document, self.folders.as_deref().unwrap_or_default()),
            // A new one has to be uploaded first, and is attached then.
            Part::Seed => disks::detach_seed(document),
        }
    }

    fn complete(document: &mut Element, saved: Option<&Element>) {
        nics::give_macs(document, saved);
        disks::put_seed_last(document);
        let devices = document.ensure("devices");
        if !devices.all("channel/target").iter().any(|target| target.attribute("name") == Some(AGENT_CHANNEL)) {
            let target = element("target", &[("type", "virtio"), ("name", AGENT_CHANNEL)]);
            devices.add(element("channel", &[("type", "unix")]).with([target]));
        }
        if devices.all("serial").is_empty() && devices.all("console").is_empty() {
            devices.add(element("serial", &[("type", "pty")]));
        }
    }
}
