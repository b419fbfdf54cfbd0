//! Machines of each kind boot, and keep what their guests know them by.

use super::*;

/// A disk whose boot sector copies itself to the next sector, and halts.
fn disk_that_marks_itself() -> Vec<u8> {
    const WRITE_ONE_SECTOR: [u8; 20] = [
        0x31, 0xc0, // xor ax, ax
        0x8e, 0xc0, // mov es, ax
        0xb8, 0x01, 0x03, // mov ax, 0x0301
        0xbb, 0x00, 0x7c, // mov bx, 0x7c00
        0xb9, 0x02, 0x00, // mov cx, 2
        0x30, 0xf6, // xor dh, dh
        0xcd, 0x13, // int 0x13
        0xf4, // hlt
        0xeb, 0xfd, // jmp to the hlt
    ];
    let mut disk = vec![0; 1 << 20];
    disk[..20].copy_from_slice(&WRITE_ONE_SECTOR);
    disk[100..106].copy_from_slice(b"BOOTED");
    disk[510..512].copy_from_slice(&[0x55, 0xaa]);
    disk
}

#[test]
fn the_first_disk_is_booted_whatever_is_added_around_it() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({
        "base": resource("Volume", json!({"source": "boot.img"})),
        "data": resource("Volume", json!({"size": "1MiB"})),
        "installer": resource("Volume", json!({"size": "1MiB", "format": "raw"})),
        "domain": domain(json!({"cloudInit": {}, "allowRestart": true})),
    }));
    stack.write("boot.img", disk_that_marks_itself());
    let (data, cdrom) = (
        |bus| json!({"volume": "${data.path}", "bus": bus}),
        json!({"volume": "${installer.path}", "device": "cdrom"}),
    );
    let root = |number: usize, bus| json!({"volume": format!("${{root{number}.path}}"), "bus": bus});
    for (number, disks) in [
        json!([root(0, "sata")]),
        json!([root(1, "sata"), data("virtio")]),
        json!([cdrom, root(2, "scsi"), data("sata")]),
    ]
    .into_iter()
    .enumerate()
    {
        // Only a guest that has booted from the overlay writes to it.
        stack.program["resources"][format!("root{number}")] =
            resource("Volume", json!({"backingVolume": "${base.path}"}));
        stack.inputs("domain")["disks"] = disks;
        stack.up().ok();
        let overlay = stack.outputs(&format!("root{number}"))["path"].take();
        eventually("a boot from the first disk", || {
            stack.run("grep", &["BOOTED", overlay.as_str().unwrap()]).succeeded.then_some(())
        });
    }
    let base = format!("<source file='{}'/>\n      </backingStore>", stack.outputs("base")["path"].as_str().unwrap());
    stack
        .saved_xml(&stack.name_of("domain"))
        .says(&base)
        .says("model='virtio-scsi'")
        .says("<model type='vga'")
        .says("<cpu mode='maximum'");
    stack.change_inputs("domain", json!({"allowRestart": false, "autostart": false}));
    stack.up().ok();
    stack.destroy().ok();
}

#[test]
fn a_nic_or_a_disk_keeps_what_it_has_when_an_earlier_one_leaves() {
    needs!("libvirt");
    let (isolated, volume) =
        (resource("Network", json!({"mode": "isolated"})), resource("Volume", json!({"size": "1MiB"})));
    let (nic, disk) =
        (|name| json!({"network": format!("${{{name}.name}}")}), |name| json!({"volume": format!("${{{name}.path}}")}));
    let xml = |networks: &[&str]| {
        let nics: String = networks
            .iter()
            .map(|name| format!("<interface type='network'><source network='${{{name}.name}}'/></interface>"))
            .collect();
        format!("<domain type='qemu'><memory>65536</memory><os><type>hvm</type></os><devices>{nics}</devices></domain>")
    };
    let mut stack = Stack::new(json!({
        "a": isolated, "b": isolated, "one": volume, "two": volume,
        "domain": domain(json!({"nics": [nic("a"), nic("b")], "disks": [disk("one"), disk("two")], "running": false})),
        "raw": resource("Domain", json!({"xml": xml(&["a", "b"]), "running": false})),
    }));
    stack.up().ok();
    let last = |stack: &Stack, tag: &str| {
        let saved = stack.saved_xml(&stack.name_of("domain")).stdout;
        saved[saved.rfind(&format!("<{tag} ")).unwrap()..saved.rfind(&format!("</{tag}>")).unwrap()].to_owned()
    };
    let before =
        (last(&stack, "interface"), last(&stack, "disk"), json!({"net0": stack.outputs("raw")["interfaces"]["net1"]}));
    stack.change_inputs("domain", json!({"nics": [nic("b")], "disks": [disk("two")]}));
    stack.inputs("raw")["xml"] = json!(xml(&["b"]));
    stack.up().ok();
    assert_eq!((last(&stack, "interface"), last(&stack, "disk"), stack.outputs("raw")["interfaces"].take()), before);
    stack.destroy().ok();
}

#[test]
fn devices_come_and_go_and_a_domain_from_before_the_defaults_is_left_as_it_is() {
    needs!("libvirt", "firmware-and-tpm");
    let mut stack = Stack::new(json!({"domain": domain(json!({"name": "devices", "nics": []}))}));
    stack.up().ok();
    stack.shell("virsh dumpxml --inactive devices | sed '/<video>/,/<.video>/d; /<rng/,/<.rng>/d; /<cpu /d' | virsh define /dev/stdin");
    let before = stack.saved_xml("devices").never_says("<video>").stdout;
    stack.assert_settled();
    stack.change_inputs("domain", json!({"stopTimeout": "0ms"}));
    stack.up().ok().says("1 updated");
    assert_eq!(stack.saved_xml("devices").stdout, before);

    let folder = stack.write("a & <b>/file", "").with_file_name("");
    let folders = json!([{"source": folder, "tag": "a<b>"}]);
    stack.change_inputs(
        "domain",
        json!({"machine": "q35", "video": "qxl", "graphics": "spice", "tpm": true, "sharedFolders": folders}),
    );
    stack.up().fails().says("machine, video, graphics, tpm, sharedFolders: this change needs a restart");
    stack.change_inputs("domain", json!({"allowRestart": true}));
    stack.up().ok();
    let live = |stack: &Stack| stack.virsh(&["dumpxml", "devices"]).ok();
    live(&stack)
        .says("machine='pc-q35-")
        .says("type='qxl'")
        .says("<tpm")
        .says("virtiofs")
        .says("<target dir='a&lt;b&gt;'/>");
    stack.virsh(&["domdisplay", "devices"]).ok().says("spice://127.0.0.1:");
    stack.change_inputs("domain", json!({"allowRestart": false}));
    stack.up().ok();

    *stack.inputs("domain") =
        domain(json!({"name": "devices", "graphics": "vnc", "allowRestart": true}))["properties"].take();
    stack.up().ok();
    live(&stack)
        .says("machine='pc-i440fx-")
        .says("type='vga'")
        .never_says("<tpm")
        .never_says("virtiofs")
        .never_says("memfd");
    stack.virsh(&["domdisplay", "devices"]).ok().says("vnc://127.0.0.1:");
    stack.destroy().ok();
}

#[test]
fn a_renamed_domain_keeps_its_efi_variables() {
    needs!("libvirt", "firmware-and-tpm");
    let mut stack =
        Stack::new(json!({"domain": domain(json!({"name": "efi-first", "firmware": "efi", "allowRestart": true}))}));
    stack.up().ok();
    let variables = "/var/lib/libvirt/qemu/nvram/efi-first_VARS.fd";
    stack.virsh(&["destroy", "efi-first"]).ok();
    stack.inputs("domain")["name"] = json!("efi-second");
    let run = stack.up();
    // A newer libvirt saves the path, and needs no start.
    if !run.succeeded {
        run.says("virsh start efi-first");
        stack.virsh(&["start", "efi-first"]).ok();
        stack.up().ok();
    }
    stack.virsh(&["dumpxml", "efi-second"]).ok().says(variables);
    stack.assert_settled();
    stack.destroy().ok();
    assert!(!std::path::Path::new(variables).exists());
}

/// The firmware is the guest: it asks for a lease, to boot from the network.
#[test]
fn a_domain_boots_with_efi_and_as_an_arm_machine() {
    needs!("libvirt", "firmware-and-tpm");
    let inputs = json!({"memoryMib": 256, "firmware": "efi", "allowRestart": true, "disks": [{"volume": "${installer.path}", "device": "cdrom"}]});
    let installer = resource("Volume", json!({"size": "1MiB", "format": "raw"}));
    let mut stack = Stack::new(
        json!({"network": network(10, json!({})), "installer": installer, "domain": leasing_domain(inputs)}),
    );
    stack.up().ok();
    let name = stack.name_of("domain");
    stack.virsh(&["dumpxml", &name]).ok().says("machine='pc-q35-").says("OVMF_CODE").never_says(".ms.fd");

    stack.change_inputs(
        "domain",
        json!({"architecture": "aarch64", "firmware": null, "graphics": "vnc", "readyConditions": []}),
    );
    stack.up().ok();
    // This firmware takes no lease that comes without a boot file.
    let mac = stack.outputs("domain")["interfaces"]["net0"]["mac"].take();
    eventually("the ARM firmware to use its NIC", || {
        let counts = stack.virsh(&["domifstat", &name, mac.as_str().unwrap()]).ok().stdout;
        (!counts.contains("tx_packets 0")).then_some(())
    });
    stack.virsh(&["dumpxml", &name]).ok().says("machine='virt-").says("AAVMF_CODE").says("bus='scsi'");
    stack.change_inputs("domain", json!({"allowRestart": false}));
    stack.up().ok();

    stack.configure("previewChecks", "strict");
    stack.change_inputs("domain", json!({"machine": "q35", "allowRestart": true}));
    stack.preview().fails().says("machine: the host has no q35 for aarch64. It has virt");
    stack.change_inputs("domain", json!({"architecture": "vax"}));
    stack.preview().fails().says("architecture: the host has no QEMU for vax");
    stack.destroy().ok();
}

#[test]
fn a_seed_goes_with_xml_and_needs_no_pool_called_default() {
    needs!("libvirt");
    let xml = |mib: u32, devices: &str| {
        format!(
            "<domain type='qemu'><name>raw</name><memory unit='MiB'>{mib}</memory><os><type>hvm</type></os><devices>{devices}</devices></domain>"
        )
    };
    let mut stack = Stack::new(
        json!({"domain": resource("Domain", json!({"xml": xml(64, ""), "cloudInit": {"userData": "first"}, "stopTimeout": 0}))}),
    );
    let _daemon = stack.start_own_daemon("");
    stack.up().fails().says(
        "there is no storage pool for its seed. Declare a ready:libvirt:Pool, and give its name as cloudInit.pool",
    );
    for pool in ["one", "two"] {
        stack.program["resources"][pool] = resource("Pool", json!({"name": pool, "path": stack.path(pool)}));
    }
    stack.inputs("domain")["cloudInit"]["pool"] = json!("${one.name}");
    stack.up().ok();
    let seed = |stack: &Stack| {
        stack
            .virsh(&["domblklist", "raw"])
            .ok()
            .stdout
            .split_whitespace()
            .find(|word| word.contains("seed"))
            .unwrap()
            .to_owned()
    };
    let first = seed(&stack);
    stack.shell("grep first one/*");

    stack.program["resources"]["disk"] =
        resource("Volume", json!({"pool": "${two.name}", "size": "1MiB", "format": "raw"}));
    stack.change_inputs("domain",
        json!({"xml": xml(80, "<disk type='file'><source file='${disk.path}'/><target dev='vdz'/></disk>"), "allowRestart": true}),
    );
    stack.up().ok();
    assert_eq!(seed(&stack), first);

    stack.change_inputs("domain", json!({"cloudInit": {"userData": "second"}, "allowRestart": false}));
    stack.up().fails().says("cloudInit: this change needs a restart");
    stack.change_inputs("domain", json!({"allowRestart": true}));
    stack.up().ok();
    stack.shell("grep -l second $PWD/two/*; ls one").says(&seed(&stack)).never_says(first.rsplit('/').next().unwrap());
    stack.assert_settled();
    stack.change_inputs("domain", json!({"cloudInit": null}));
    stack.up().ok();
    stack.shell("virsh domblklist raw; ls two").never_says("seed");
    stack.destroy().ok();
}
