//! What a program gives and gets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::platform::ARM;
use crate::libvirt::mapping::check_name_and_xml;
use crate::libvirt::objects::DOMAIN;
use crate::libvirt::xml::{check_mac, check_strings};
use crate::lifecycle::{Check, Checkable, check_duration};
use crate::machine::{Interfaces, check_switch};
use crate::pulumi::{Input, Marks, Path};

/// One letter each, and one is left for the seed.
const MAX_DISKS: usize = 25;
const LONGEST_TAG_BYTES: usize = 36;

/// A libvirt domain that is done only when its `readyConditions` hold. Its condition types are `Running`, `IPv4`,
/// `IPv6` and `Agent`. Deleting it deletes no disk but its own cloud-init seed. Import id: its name or UUID.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The domain's name. The default is the one in `xml`, and else the resource's name with a random suffix. A change
    /// renames the domain, which needs `allowRestart` while it runs.
    #[schemars(extend("x-identity" = true, "x-name" = true))]
    pub name: Input<Option<String>>,
    /// `kvm`, or `qemu` for software emulation, which is much slower. The default is `kvm` if the host has it.
    #[schemars(extend("enum" = ["kvm", "qemu"]))]
    pub r#type: Input<Option<String>>,
    /// Its architecture as libvirt names it, such as `x86_64` or `aarch64`. The default is the host's.
    pub architecture: Input<Option<String>>,
    /// QEMU's machine type, such as `pc`, `q35`, `virt` or `pc-q35-8.2`. The default is `pc` with BIOS, `q35` with EFI,
    /// and `virt` on `aarch64`.
    pub machine: Input<Option<String>>,
    /// Its memory in MiB. The default is 1024.
    #[schemars(range(min = 1))]
    pub memory_mib: Input<Option<u32>>,
    /// Its number of processors. The default is 1.
    #[schemars(range(min = 1))]
    pub vcpus: Input<Option<u32>>,
    /// `host-passthrough`, `host-model` or `maximum`. The default is `host-passthrough` with KVM; without
    /// it, `maximum` on x86 and a Cortex-A72 on `aarch64`.
    #[schemars(extend("enum" = ["host-passthrough", "host-model", "maximum"]))]
    pub cpu_mode: Input<Option<String>>,
    /// `bios`, or `efi` without Secure Boot. The default is `bios`, and `efi` on `aarch64`.
    #[schemars(extend("enum" = ["bios", "efi"]))]
    pub firmware: Input<Option<String>>,
    /// Its disks, in order.
    pub disks: Input<Option<Vec<Disk>>>,
    /// Its NICs. In `interfaces` they are named `net0`, `net1` and so on.
    pub nics: Input<Option<Vec<Nic>>>,
    /// What it boots from, in order: `hd`, `cdrom` or `network`. The default is `hd`.
    pub boot: Input<Option<Vec<String>>>,
    /// Its display adapter: `vga`, `virtio`, `qxl`, `cirrus`, `bochs`, `ramfb` or `none`. The default for a new domain is
    /// `vga`, and `virtio` on `aarch64`.
    #[schemars(extend("enum" = ["vga", "virtio", "qxl", "cirrus", "bochs", "ramfb", "none"]))]
    pub video: Input<Option<String>>,
    /// `vnc` or `spice`, to serve its screen on a free port of the host's loopback address. There is no password.
    #[schemars(extend("enum" = ["vnc", "spice"]))]
    pub graphics: Input<Option<String>>,
    /// Whether it has an emulated TPM 2.0. The host needs `swtpm`.
    pub tpm: Input<Option<bool>>,
    /// Directories of the host that the guest can mount. The host needs `virtiofsd`.
    pub shared_folders: Input<Option<Vec<SharedFolder>>>,
    /// Data for cloud-init, which the guest finds on a small extra disk.
    pub cloud_init: Input<Option<CloudInit>>,
    /// The whole `<domain>` element, instead of the inputs from `type` to `sharedFolders`.
    pub xml: Input<Option<String>>,
    /// Whether the domain is to run. If not, nothing starts and nothing waits.
    #[schemars(extend("default" = true))]
    pub running: Input<bool>,
    /// Whether libvirt starts it when the host boots.
    pub autostart: Input<Option<bool>>,
    /// Whether a change that needs a restart may restart the domain, instead of failing.
    pub allow_restart: Input<Option<bool>>,
    /// How long the guest gets to shut down before it is stopped by force. The default is `60s`.
    pub stop_timeout: Input<Option<String>>,
}

/// A domain's disk. It has exactly one of `volume` and `path`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:Disk")]
pub struct Disk {
    /// A volume: its `path`, or `pool/name`, or the name of one in the pool `default`.
    pub volume: Input<Option<String>>,
    /// A file or a block device on the host. One outside any pool is raw, unless its name ends in `.qcow2`.
    pub path: Input<Option<String>>,
    /// `disk`, the default, or `cdrom`.
    #[schemars(extend("enum" = ["disk", "cdrom"]))]
    pub device: Input<Option<String>>,
    /// `virtio`, `sata`, `scsi`, `ide` or `usb`. The default is `virtio`; for a CD-ROM it is `sata` on x86, and
    /// else `scsi`.
    #[schemars(extend("enum" = ["virtio", "sata", "scsi", "ide", "usb"]))]
    pub bus: Input<Option<String>>,
}

/// A domain's NIC. It has exactly one of `network` and `bridge`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:Nic")]
pub struct Nic {
    /// The name of a libvirt network.
    pub network: Input<Option<String>>,
    /// The name of a bridge on the host. There, only the guest agent can tell the NIC's address.
    pub bridge: Input<Option<String>>,
    /// Its MAC address. The default is one that stays the same for this domain.
    pub mac: Input<Option<String>>,
}

/// A directory of the host, which the guest mounts with `mount -t virtiofs TAG DIRECTORY`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:SharedFolder")]
pub struct SharedFolder {
    /// Its path on the host.
    pub source: Input<String>,
    /// The name that the guest knows it by, of at most 36 bytes.
    pub tag: Input<String>,
}

/// What cloud-init reads. After a change and a restart, it runs again as in a new instance.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:libvirt:CloudInit")]
pub struct CloudInit {
    /// The user data, such as a `#cloud-config` document.
    pub user_data: Input<Option<String>>,
    /// The meta data. The default gives an instance id, and the domain's name as the host name.
    pub meta_data: Input<Option<String>>,
    /// The network configuration. The default is cloud-init's own: DHCP on the first NIC.
    pub network_config: Input<Option<String>>,
    /// The pool for the disk that holds these. The default is that of the domain's first disk; else `default`; else
    /// any active one.
    pub pool: Input<Option<String>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The domain's UUID.
    #[schemars(extend("x-public" = true))]
    pub uuid: String,
    /// Its state: `Running`, `Paused`, `Shutdown`, `Shutoff`, `Crashed` or `Suspended`.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    pub status: String,
    /// A global IPv4 address of one of its NICs, if it has one. It stays the same while the NIC has it.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    pub ipv4_address: Option<String>,
    /// A global IPv6 address of one of its NICs, if it has one. It stays the same while the NIC has it.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    pub ipv6_address: Option<String>,
    /// Its NICs, as `net0`, `net1` and so on.
    #[schemars(extend("x-observed" = true, "x-public" = true))]
    pub interfaces: Interfaces,
}

impl Disk {
    /// Its `volume` or its `path`.
    pub fn reference(&self) -> Option<&String> {
        self.volume.get().or(self.path.get())
    }
}

impl CloudInit {
    pub fn files(&self) -> [&str; 3] {
        [&self.user_data, &self.meta_data, &self.network_config].map(|file| file.as_deref().unwrap_or_default())
    }
}

impl Inputs {
    /// The inputs that `xml` stands in for.
    pub fn parts(&self) -> [&Marks; 14] {
        [
            self.r#type.marks(),
            self.architecture.marks(),
            self.machine.marks(),
            self.memory_mib.marks(),
            self.vcpus.marks(),
            self.cpu_mode.marks(),
            self.firmware.marks(),
            self.disks.marks(),
            self.nics.marks(),
            self.boot.marks(),
            self.video.marks(),
            self.graphics.marks(),
            self.tpm.marks(),
            self.shared_folders.marks(),
        ]
    }

    fn check_hardware(&self, check: &mut Check) {
        let pool = self.cloud_init.get().map(|data| &data.pool);
        for name in [&self.architecture, &self.machine].into_iter().chain(pool) {
            check_strings(name, check);
            if name.as_deref() == Some("") {
                check.refuse(name, "must not be empty");
            }
        }
        for (spelling, name) in [("amd64", "x86_64"), ("x64", "x86_64"), ("arm64", ARM)] {
            if self.architecture.as_deref() == Some(spelling) {
                check.refuse(&self.architecture, format!("libvirt calls it {name}"));
            }
        }
        let is_arm = self.architecture.as_deref() == Some(ARM);
        if is_arm && self.firmware.as_deref() == Some("bios") {
            check.refuse(&self.firmware, "must be efi, because aarch64 has no BIOS");
        }
        let lacks_ide = is_arm || self.machine.as_deref().is_some_and(|machine| machine.contains("q35"));
        for disk in self.disks.items().iter().filter(|disk| lacks_ide && disk.bus.as_deref() == Some("ide")) {
            check.refuse(&disk.bus, "only the machine pc has IDE; use sata, scsi or virtio");
        }
        if self.graphics.is_some() && self.video.as_deref() == Some("none") {
            check.refuse(&self.graphics, "has nothing to show, because video is none");
        }
    }

    fn check_folders(&self, check: &mut Check) {
        check_strings(&self.shared_folders, check);
        let folders = self.shared_folders.items();
        for (index, SharedFolder { source, tag }) in folders.iter().enumerate() {
            if source.known().is_some_and(|source| !source.starts_with('/')) {
                check.refuse(source, "must be absolute");
            }
            let Some(name) = tag.known() else { continue };
            if !(1..=LONGEST_TAG_BYTES).contains(&name.len()) {
                check.refuse(tag, format!("must have between 1 and {LONGEST_TAG_BYTES} bytes"));
            } else if folders[..index].iter().any(|other| other.tag.known() == Some(name)) {
                check.refuse(tag, "is that of an earlier folder");
            }
        }
    }
}

fn exactly_one(at: &Path, [one, other]: [&Input<Option<String>>; 2], names: &str, check: &mut Check) {
    if one.known().zip(other.known()).is_some_and(|(one, other)| one.is_some() == other.is_some()) {
        check.refuse_at(at.clone(), format!("needs exactly one of {names}"));
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        check_name_and_xml(&DOMAIN, &self.name, &self.xml, &self.parts(), check);
        check_strings(&self.disks, check);
        check_strings(&self.nics, check);
        self.check_hardware(check);
        self.check_folders(check);
        check_duration(&self.stop_timeout, &mut check.problems);
        check_switch(&self.running, check);
        for (index, disk) in self.disks.items().iter().enumerate() {
            let at = self.disks.path().index(index);
            exactly_one(&at, [&disk.volume, &disk.path], "volume and path", check);
            if disk.path.get().is_some_and(|path| !path.starts_with('/')) {
                check.refuse(&disk.path, "must be absolute");
            }
            if index == MAX_DISKS {
                check.refuse_at(at, format!("a domain may have at most {MAX_DISKS} disks"));
            }
        }
        for (index, nic) in self.nics.items().iter().enumerate() {
            exactly_one(&self.nics.path().index(index), [&nic.network, &nic.bridge], "network and bridge", check);
            nic.mac.get().and_then(|mac| check_mac(mac).err()).inspect(|fault| check.refuse(&nic.mac, *fault));
        }
        for (at, _) in
            self.boot.known_items().filter(|(_, device)| !["hd", "cdrom", "network"].contains(&device.as_str()))
        {
            check.refuse_at(at, "must be \"hd\", \"cdrom\" or \"network\"");
        }
    }
}
