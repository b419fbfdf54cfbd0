//! What a program gives and gets.

#![expect(dead_code, reason = "the inputs that stand in the XML are read by their keys")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lifecycle::check_duration;
use crate::machine::Interfaces;
use crate::pulumi::{Path, Problem, Value};

/// One letter each, and one is left for the seed.
const MOST_DISKS: usize = 25;

/// A libvirt domain that is done only when its `readyConditions` hold. Its condition types are `Running`, `IPv4`,
/// `IPv6` and `Agent`. Deleting it deletes no disk but its own cloud-init seed. Import id: its name or UUID.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// The domain's name. The default is the one in `xml`, and else the resource's name with a random suffix.
    #[schemars(extend("x-replaces" = true))]
    name: Option<String>,
    /// `kvm`, or `qemu` for software emulation, which is much slower. The default is `kvm` if the host has it.
    #[schemars(extend("enum" = ["kvm", "qemu"]))]
    r#type: Option<String>,
    /// Its memory in MiB. The default is 1024.
    #[schemars(range(min = 1))]
    memory_mib: Option<u32>,
    /// Its number of processors. The default is 1.
    #[schemars(range(min = 1))]
    vcpus: Option<u32>,
    /// `host-passthrough`, `host-model` or `maximum`. The default is `host-passthrough` with KVM.
    #[schemars(extend("enum" = ["host-passthrough", "host-model", "maximum"]))]
    cpu_mode: Option<String>,
    /// `bios`, the default, or `efi`.
    #[schemars(extend("enum" = ["bios", "efi"]))]
    firmware: Option<String>,
    /// Its disks, in order.
    disks: Option<Vec<Disk>>,
    /// Its NICs. In `interfaces` they are named `net0`, `net1` and so on.
    nics: Option<Vec<Nic>>,
    /// What it boots from, in order: `hd`, `cdrom` or `network`. The default is `hd`.
    boot: Option<Vec<String>>,
    /// Data for cloud-init, which the guest finds on a small extra disk.
    pub cloud_init: Option<CloudInit>,
    /// The whole `<domain>` element, instead of the inputs from `type` to `cloudInit`.
    xml: Option<String>,
    /// Whether the domain is to run. If not, nothing starts and nothing waits.
    #[serde(default = "yes")]
    pub running: bool,
    /// Whether libvirt starts it when the host boots.
    autostart: Option<bool>,
    /// Whether a change that needs a restart may restart the domain, instead of failing.
    #[serde(default)]
    pub allow_restart: bool,
    /// How long the guest gets to shut down before it is stopped by force. The default is `60s`.
    stop_timeout: Option<String>,
}

fn yes() -> bool {
    true
}

/// A domain's disk. It has exactly one of `volume` and `path`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:Disk")]
struct Disk {
    /// A volume: its `path`, or `pool/name`, or the name of one in the pool `default`.
    volume: Option<String>,
    /// A file or a block device on the host. One outside any pool is raw, unless its name ends in `.qcow2`.
    path: Option<String>,
    /// `disk`, the default, or `cdrom`.
    #[schemars(extend("enum" = ["disk", "cdrom"]))]
    device: Option<String>,
    /// `virtio`, `sata`, `scsi`, `ide` or `usb`. The default is `virtio`, and `sata` for a CD-ROM.
    #[schemars(extend("enum" = ["virtio", "sata", "scsi", "ide", "usb"]))]
    bus: Option<String>,
}

/// A domain's NIC. It has exactly one of `network` and `bridge`.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "ready:libvirt:Nic")]
struct Nic {
    /// The name of a libvirt network.
    network: Option<String>,
    /// The name of a bridge on the host. There, only the guest agent can tell the NIC's address.
    bridge: Option<String>,
    /// Its MAC address. The default is one that stays the same for this domain.
    mac: Option<String>,
}

/// What cloud-init reads. After a change and a restart, it runs again as in a new instance.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:libvirt:CloudInit")]
pub struct CloudInit {
    /// The user data, such as a `#cloud-config` document.
    pub user_data: Option<String>,
    /// The meta data. The default gives an instance id, and the domain's name as the host name.
    pub meta_data: Option<String>,
    /// The network configuration. The default is cloud-init's own: DHCP on the first NIC.
    pub network_config: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The domain's UUID.
    pub uuid: String,
    /// Its state: `Running`, `Paused`, `Shutdown`, `Shutoff`, `Crashed` or `Suspended`.
    pub status: String,
    /// A global IPv4 address of one of its NICs, if it has one. It stays the same while the NIC has it.
    pub ipv4_address: Option<String>,
    /// A global IPv6 address of one of its NICs, if it has one. It stays the same while the NIC has it.
    pub ipv6_address: Option<String>,
    /// Its NICs, as `net0`, `net1` and so on.
    pub interfaces: Interfaces,
}

pub fn mac_fault(mac: &str) -> Option<&'static str> {
    let is_valid = mac.len() == 17
        && mac.split(':').all(|pair| pair.len() == 2 && pair.bytes().all(|digit| digit.is_ascii_hexdigit()));
    (!is_valid).then_some("must be a MAC address, such as 52:54:00:12:34:56")
}

pub fn check(inputs: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    check_duration(inputs, &Path::of(&["stopTimeout"]), &mut problems);
    let items = |key| {
        inputs
            .field(key)
            .map_or(&[][..], Value::items)
            .iter()
            .enumerate()
            .map(move |(index, item)| (Path::of(&[key]).index(index), item))
    };
    for (list, [one, other]) in [("disks", ["volume", "path"]), ("nics", ["network", "bridge"])] {
        for (at, item) in items(list) {
            if inputs.is_known(&at) && item.field(one).is_some() == item.field(other).is_some() {
                problems.push(Problem::new(at.clone(), format!("needs exactly one of {one} and {other}")));
            }
            problems.extend(item.text_at(&["mac"]).and_then(mac_fault).map(|fault| Problem::new(at.key("mac"), fault)));
            if item.text_at(&["path"]).is_some_and(|path| !path.starts_with('/')) {
                problems.push(Problem::new(at.key("path"), "must be absolute"));
            }
        }
    }
    problems.extend(
        items("disks")
            .nth(MOST_DISKS)
            .map(|(at, _)| Problem::new(at, format!("a domain may have at most {MOST_DISKS} disks"))),
    );
    for (at, _) in items("boot")
        .filter(|(_, device)| device.as_text().is_some_and(|device| !["hd", "cdrom", "network"].contains(&device)))
    {
        problems.push(Problem::new(at, "must be \"hd\", \"cdrom\" or \"network\""));
    }
    problems
}
