//! What a failure and a preview tell of the cause.

use super::*;

#[test]
fn a_guest_that_never_answers_shows_its_console_and_leaves_it_free() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({}));
    // The firmware is the guest: it finds nothing to boot, and tries again every second.
    let os = "<os><type>hvm</type><bios useserial='yes' rebootTimeout='1000'/></os>";
    let xml = format!("<domain type='qemu'><memory unit='MiB'>64</memory>{os}</domain>");
    let inputs = json!({"xml": xml, "stopTimeout": 0, "readyConditions": [{"type": "Agent"}], "readyTimeout": 5});
    stack.program["resources"]["domain"] = resource("Domain", inputs);
    let mut shown = 0;
    // Twice, because a console that we had kept would not open again.
    eventually("the firmware to be heard", || {
        let run = stack.up().fails().says("timed out after 5s");
        shown += usize::from(
            run.text.contains("the end of the console of the domain") && run.text.contains("No bootable device"),
        );
        (shown == 2).then_some(())
    });
    stack.stored().never_says("No bootable device");
    stack.destroy().ok();
}

#[test]
fn a_preview_names_what_is_missing_and_a_change_that_needs_a_restart() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({
        "volume": resource("Volume", json!({"pool": "nopool", "size": "1MiB"})),
        "domain": domain(json!({"nics": [{"network": "nonet"}], "disks": [{"volume": "default/nodisk"}]})),
    }));
    stack.configure("previewChecks", "strict");
    let run = stack
        .preview()
        .ok()
        .says("pool: there is no storage pool nopool")
        .says("nics[0].network: there is no network nonet");
    run.says("disks[0].volume: there is no volume default/nodisk");

    stack.program["resources"] =
        json!({"volume": resource("Volume", json!({"size": "1MiB"})), "domain": domain(json!({}))});
    stack.pulumi(&["up", "--yes"]).ok().never_says("there is no");
    stack.inputs("domain")["readyTimeout"] = json!("1m");
    stack.preview().ok().never_says("restart");
    stack.inputs("domain")["disks"] = json!([{"volume": "${volume.id}"}]);
    stack.preview().fails().says("disks: this change needs a restart. Set allowRestart");
    stack.inputs("domain")["allowRestart"] = json!(true);
    stack.pulumi(&["up", "--yes"]).ok().says("disks: this change restarts it");
    stack.destroy().ok();
}
