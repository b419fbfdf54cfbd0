//! How a domain's inputs stand in its XML.

use anyhow::{Context, Result};
use serde_json::{Value as Json, json};

use super::seed;
use crate::libvirt::Libvirt;
use crate::libvirt::dialect::{Dialect, items};
use crate::libvirt::objects::{Calls, DOMAIN, NETWORK, parse_uuid};
use crate::libvirt::rpc::xdr::Encoder;
use crate::libvirt::xml::{Element, Tree, element};
use crate::lifecycle::{Operation, digest};
use crate::pulumi::Value;

pub const AGENT_CHANNEL: &str = "org.qemu.guest_agent.0";
const DEFAULT_MEMORY_MIB: u64 = 1024;
const READ_CAPABILITIES: u32 = 7;
/// Beside the inputs: the type for a domain whose program names none.
const BEST_TYPE: &str = "bestType";

pub struct DomainXml;

/// The inputs, spelled as [`DomainXml::describe`] gives them back, and the pool of the first disk that has one.
pub async fn comparable(libvirt: &Libvirt, operation: &Operation, inputs: &Value) -> Result<(Json, Option<String>)> {
    let (mut inputs, mut pool) = (inputs.to_json(), None);
    for (index, disk) in inputs.get_mut("disks").and_then(Json::as_array_mut).into_iter().flatten().enumerate() {
        let named = disk["volume"].as_str().or(disk["path"].as_str()).unwrap_or_default();
        let (path, is_qcow2, is_block) =
            match libvirt.volume_named(operation, named).await.with_context(|| format!("disks[{index}]"))? {
                Some(volume) => {
                    pool.get_or_insert(volume.pool);
                    (volume.path, volume.format == "qcow2", volume.is_block_device)
                }
                None if disk["volume"].is_string() => {
                    anyhow::bail!("disks[{index}].volume: there is no volume {named}")
                }
                None => (named.to_owned(), named.ends_with(".qcow2"), named.starts_with("/dev/")),
            };
        let device = disk["device"].as_str().unwrap_or("disk");
        let bus = disk["bus"].as_str().unwrap_or(if device == "cdrom" { "sata" } else { "virtio" });
        *disk = json!({"path": path, "format": if is_qcow2 { "qcow2" } else { "raw" }, "block": is_block, "device": device, "bus": bus});
    }
    for nic in inputs.get_mut("nics").and_then(Json::as_array_mut).into_iter().flatten() {
        if let Some(mac) = nic["mac"].as_str().map(str::to_lowercase) {
            nic["mac"] = mac.into();
        }
        // A network's id is its UUID.
        if let Some(uuid) = nic["network"].as_str().filter(|named| parse_uuid(named).is_some())
            && let Some(network) = libvirt.read(operation, &NETWORK, uuid).await?
        {
            nic["network"] = network.handle.name.into();
        }
    }
    // libvirt fills an empty list in.
    if inputs["boot"] == json!([]) {
        inputs["boot"] = json!(["hd"]);
    }
    if inputs.get("type").is_none() {
        let host = operation.retry(|| async { Ok(libvirt.xml(READ_CAPABILITIES, Encoder::default()).await?) }).await?;
        let has_kvm = host.all("guest/arch/domain").iter().any(|domain| domain.attribute("type") == Some("kvm"));
        inputs[BEST_TYPE] = if has_kvm { "kvm" } else { "qemu" }.into();
    }
    Ok((inputs, pool))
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
    let seed =
        path.map(|path| json!({"path": path, "format": "raw", "block": is_block, "device": "disk", "bus": "virtio"}));
    document
        .ensure("devices")
        .replace_where(is_seed, seed.map(|seed| disk_element(b'z', &seed).with([element("readonly", &[])])));
}

fn disk_element(letter: u8, disk: &Json) -> Element {
    let text = |key: &str| disk[key].as_str().unwrap_or_default();
    let (kind, source_key) = if disk["block"] == true { ("block", "dev") } else { ("file", "file") };
    let prefix = match text("bus") {
        "virtio" => "vd",
        "ide" => "hd",
        _ => "sd",
    };
    element("disk", &[("type", kind), ("device", text("device"))]).with([
        element("driver", &[("name", "qemu"), ("type", text("format"))]),
        element("source", &[(source_key, text("path"))]),
        element("target", &[("dev", &format!("{prefix}{}", char::from(letter))), ("bus", text("bus"))]),
    ])
}

fn nic_element(nic: &Json, earlier_mac: Option<&str>) -> Element {
    let kind = if nic["bridge"].is_string() { "bridge" } else { "network" };
    element("interface", &[("type", kind)])
        .with([
            element("source", &[(kind, nic[kind].as_str().unwrap_or_default())]),
            element("model", &[("type", "virtio")]),
        ])
        .with(nic["mac"].as_str().or(earlier_mac).map(|mac| element("mac", &[("address", mac)])))
}

impl Dialect for DomainXml {
    const CALLS: &Calls = &DOMAIN;
    const KEYS: &[&str] = &["type", "memoryMib", "vcpus", "cpuMode", "firmware", "disks", "nics", "boot", "cloudInit"];

    fn template() -> Element {
        let os = element("os", &[]).with([element("type", &[]).with_text("hvm")]);
        element("domain", &[]).with([os, element("features", &[]).with([element("acpi", &[])])])
    }

    fn describe(document: &Element) -> Json {
        let number = |path| document.value(path).and_then(|text| text.parse::<u64>().ok());
        let mut disks: Vec<_> = document.all("devices/disk").into_iter().filter(|disk| !is_seed(disk)).collect();
        // libvirt sorts them by bus, and their letters tell our order.
        disks.sort_by_key(|disk| disk.value("target/@dev").and_then(|name| name.chars().last()));
        let disks = disks.into_iter().map(|disk| {
            let (format, bus, is_block) = (disk.value("driver/@type"), disk.value("target/@bus"), disk.attribute("type") == Some("block"));
            json!({"path": source(disk), "format": format, "block": is_block, "device": disk.attribute("device"), "bus": bus})
        });
        let nics = document.all("devices/interface").into_iter().map(|nic| {
            json!({"network": nic.value("source/@network"), "bridge": nic.value("source/@bridge"), "mac": nic.value("mac/@address")})
        });
        let has_efi = document.value("os/@firmware").as_deref() == Some("efi") || !document.all("os/nvram").is_empty();
        json!({
            "type": document.attribute("type"),
            "memoryMib": number("memory").map(|kib| kib / 1024),
            "vcpus": number("vcpu"),
            "cpuMode": document.value("cpu/@mode"),
            "firmware": if has_efi { "efi" } else { "bios" },
            "disks": disks.collect::<Vec<_>>(),
            "nics": nics.collect::<Vec<_>>(),
            "boot": document.all("os/boot").into_iter().map(|boot| boot.attribute("dev")).collect::<Vec<_>>(),
            "cloudInit": seed_path(document).and_then(|path| path.rsplit('/').next().map(str::to_owned)),
        })
    }

    fn write(document: &mut Element, key: &str, inputs: &Json) {
        let (text, number) = (inputs[key].as_str(), inputs[key].as_u64());
        match key {
            "type" => {
                document
                    .attributes
                    .insert("type".to_owned(), text.or(inputs[BEST_TYPE].as_str()).unwrap_or_default().to_owned());
                Self::write(document, "cpuMode", inputs);
            }
            "memoryMib" => {
                document.replace("currentMemory", []);
                document.replace(
                    "memory",
                    [element("memory", &[("unit", "MiB")]).with_text(number.unwrap_or(DEFAULT_MEMORY_MIB))],
                );
            }
            "vcpus" => document.replace("vcpu", [element("vcpu", &[]).with_text(number.unwrap_or(1))]),
            // QEMU's own default processor is too old for many of today's distributions.
            "cpuMode" => {
                let mode = text.or((document.attribute("type") == Some("kvm")).then_some("host-passthrough"));
                document.replace("cpu", mode.map(|mode| element("cpu", &[("mode", mode)])));
            }
            "firmware" => {
                let os = document.ensure("os");
                os.replace_where(|child| ["loader", "nvram", "firmware"].contains(&child.name.as_str()), []);
                os.attributes.remove("firmware");
                os.attributes.extend(
                    text.filter(|firmware| *firmware == "efi").map(|efi| ("firmware".to_owned(), efi.to_owned())),
                );
            }
            "boot" => document.ensure("os").replace(
                "boot",
                items(inputs, key).filter_map(Json::as_str).map(|device| element("boot", &[("dev", device)])),
            ),
            "disks" => {
                let disks = (b'a'..).zip(items(inputs, key)).map(|(letter, disk)| disk_element(letter, disk));
                document.ensure("devices").replace_where(|child| child.name == "disk" && !is_seed(child), disks);
            }
            "nics" => {
                let earlier = Self::describe(document)["nics"].take();
                // A NIC keeps its MAC, and so its address, unless another now names that MAC.
                let kept = |index: usize| {
                    Some(&earlier[index]["mac"])
                        .filter(|mac| items(inputs, key).all(|nic| nic["mac"] != **mac))?
                        .as_str()
                };
                let nics = items(inputs, key).enumerate().map(|(index, nic)| nic_element(nic, kept(index)));
                document.ensure("devices").replace("interface", nics);
            }
            // A seed has to be uploaded first, and is attached then.
            _ => {}
        }
    }

    fn complete(document: &mut Element, _: &Json) {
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
