//! Replacements, as `docs/failures.md` describes them.

use rustix::process::Signal;

use crate::harness::*;
use crate::kubernetes::{self, config_map, resource, widget};
use crate::{incus, libvirt};

pub const KEPT: &str = "The old object is kept";

pub fn job(image: &str) -> Json {
    with(kubernetes::job(image), json!({"options": {"replaceOnChanges": ["spec"]}}))
}

impl Stack {
    pub fn uid(&self, object: &str) -> Json {
        self.live(object)["metadata"]["uid"].take()
    }
}

#[test]
fn a_mistake_in_a_named_instances_replacement_deletes_nothing() {
    needs!("incus");
    let mut stack = incus::stack(json!({"box": incus::instance(json!({"name": "precious"}))}));
    stack.up().ok();
    let boots = stack.boots();
    for (mistake, words) in [
        (json!({"image": "bisybox"}), "bisybox"),
        (json!({"type": "virtual-machine"}), "type: the image is of type container"),
        (json!({"target": "two"}), "target: the server is not part of a cluster"),
        (json!({"image": "local:busybox", "profiles": ["defualt"]}), "defualt"),
        (json!({"image": "local:busybox", "config": {"limits.cpuu": "1"}}), "limits.cpuu"),
    ] {
        stack.program["resources"]["box"] = incus::instance(with(json!({"name": "precious"}), mistake));
        stack.up().fails().says(words).says(KEPT);
        assert_eq!(stack.boots(), boots);
    }
    stack.destroy().ok();
}

#[test]
fn a_named_job_is_replaced_on_changes_but_not_by_an_invalid_one() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"job": job("app:1")}));
    stack.up().ok();
    let first = stack.uid("job/j");
    stack.program["resources"]["job"] = job("");
    stack.up().fails().says("image: Required value").says(KEPT);
    assert_eq!(stack.uid("job/j"), first);
    stack.program["resources"]["job"] = job("app:2");
    stack.up().ok().says("replaced");
    let second = stack.uid("job/j");
    assert_ne!(second, first);

    let replace = ["up", "--yes", "--skip-preview", "--replace", &stack.urn("job")];
    stack.pulumi(&replace).fails().says("deleteBeforeReplace");
    assert_eq!(stack.uid("job/j"), second);
    stack.options("job")["deleteBeforeReplace"] = json!(true);
    stack.pulumi(&replace).ok();
    assert_ne!(stack.uid("job/j"), second);
}

#[test]
fn a_named_resource_that_never_became_ready_can_be_replaced() {
    needs!("kubernetes");
    let mut stack = kubernetes::waiting_widget();
    stack.inputs("w")["readyTimeout"] = json!(1);
    stack.up().fails();
    let first = stack.uid("widget/w");
    *stack.options("w") = json!({"replaceOnChanges": ["#initerror"]});
    stack.up().fails().says("timed out");
    assert_ne!(stack.uid("widget/w"), first);
}

#[test]
fn what_a_replaced_namespace_takes_along_is_made_again_and_what_mentions_it_stays() {
    needs!("kubernetes");
    for is_named_by_output in [true, false] {
        let mut stack = kubernetes::stack(json!({}));
        let name = format!("{}-inner", stack.name);
        let space = resource(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"round": "1"}}}),
        );
        stack.program["resources"] = json!({
            "space": with(space, json!({"options": {"replaceOnChanges": ["metadata.labels"]}})),
            "inside": with(config_map("inside", json!({"a": "1"})), json!({"options": {"dependsOn": ["${space}"]}})),
            "mention": config_map("mention", json!({"space": "${space.metadata.name}"})),
        });
        stack.inputs("inside")["metadata"]["namespace"] =
            json!(if is_named_by_output { "${space.metadata.name}" } else { &name });
        stack.up().ok();
        let (space, mention) = (stack.uid(&format!("namespace/{name}")), stack.uid("configmap/mention"));

        stack.inputs("space")["metadata"]["labels"]["round"] = json!("2");
        stack.pulumi(&["up", "--yes"]).ok();
        assert_ne!(stack.uid(&format!("namespace/{name}")), space);
        stack.kubectl(&["get", "configmap/inside", "--namespace", &name]).ok();
        assert_eq!(stack.uid("configmap/mention"), mention);
        stack.assert_settled();
    }
}

#[test]
fn going_back_after_a_failed_replacement_takes_the_old_object_back() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"w": widget(json!({}))}));
    stack.up().ok();
    let (first, uid) = (stack.program.clone(), stack.uid("widget/w"));
    stack.program["resources"]["w"] =
        widget(json!({"metadata": {"name": "next"}, "readyConditions": [{"type": "Ready"}], "readyTimeout": 1}));
    stack.up().fails();
    stack.program = first;
    stack.up().ok();
    assert!(stack.uid("widget/w") == uid && !stack.has("widget/next"));
    stack.assert_settled();
}

#[test]
fn going_back_takes_the_old_object_back_also_after_a_rename() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"old": widget(json!({}))}));
    stack.up().ok();
    let (old_urn, uid) = (stack.rename("old", "new"), stack.uid("widget/w"));
    *stack.options("new") = json!({"aliases": [old_urn]});
    let renamed = stack.program.clone();
    stack.change_inputs(
        "new",
        json!({"metadata": {"name": "next"}, "readyConditions": [{"type": "Ready"}], "readyTimeout": 1}),
    );
    stack.up().fails();
    stack.program = renamed;
    stack.up().ok();
    assert!(stack.uid("widget/w") == uid && !stack.has("widget/next"));
}

#[test]
fn a_leftover_with_other_create_only_inputs_is_made_again() {
    needs!("incus");
    let inputs = json!({"name": "left", "config": {"user.dropped": "1"}, "readyConditions": [{"type": "Ready"}]});
    for (image, is_adopted) in [("busybox", true), ("local:busybox", false)] {
        let mut stack = incus::stack(json!({"box": incus::instance(inputs.clone())}));
        stack.start_up().until_it_says("waiting for").signal(Signal::KILL).finish();
        stack.unlock();
        let uuid = stack.machine()["config"]["volatile.uuid"].take();
        stack.program["resources"]["box"] = incus::instance(json!({"name": "left", "image": image}));
        let run = stack.up().ok();
        assert_eq!(run.text.contains("with other inputs, so it is created again"), !is_adopted, "{}", run.text);
        let config = stack.machine()["config"].take();
        assert_eq!((config["volatile.uuid"] == uuid, &config["user.dropped"]), (is_adopted, &Json::Null));
        stack.destroy().ok();
    }
}

#[test]
fn a_leftover_job_with_another_image_is_made_again() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"job": job("app:1")}));
    stack.inputs("job")["readyConditions"] = json!([{"type": "Complete"}]);
    stack.start_up().until_it_says("waiting for").signal(Signal::KILL).finish();
    stack.unlock();
    stack.program["resources"]["job"] = job("app:2");
    stack.up().ok();
    assert_eq!(stack.live("job/j")["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");
}

#[test]
fn a_change_of_the_providers_configuration_replaces_nothing() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"w": widget(json!({"metadata": {}}))}));
    *stack.options("w") = json!({"replaceOnChanges": ["*"]});
    stack.up().ok();
    let uid = stack.outputs("w")["metadata"]["uid"].take();
    let authority = stack.kubeconfig()["clusters"][0]["cluster"]["certificate-authority-data"].take();
    let decode = format!("echo {authority} | base64 -d | cat - {} >bundle.crt", stack.make_server_certificate());
    stack.shell(&decode);
    stack.use_kubeconfig(|config| {
        let cluster = &mut config["clusters"][0]["cluster"];
        *cluster = json!({"server": cluster["server"], "certificate-authority": "bundle.crt"});
    });
    stack.up().ok().never_says("replace");
    assert_eq!(stack.outputs("w")["metadata"]["uid"], uid);
    stack.assert_settled();
}

#[test]
fn an_unknown_value_does_not_refuse_a_volume() {
    needs!("libvirt");
    let stack = Stack::new(json!({
        "base": libvirt::resource("Volume", json!({"size": "1MiB", "format": "qcow2"})),
        "overlay": libvirt::resource("Volume", json!({"backingVolume": "${base.path}"})),
    }));
    stack.up().ok();
    let path = stack.outputs("overlay")["path"].take();
    let socket = stack.directory().join("other.sock");
    std::os::unix::fs::symlink("/run/libvirt/libvirt-sock", &socket).unwrap();
    stack.configure("libvirtUri", &format!("qemu+unix:///system?socket={}", socket.display()));
    stack.pulumi(&["up", "--yes"]).ok().never_says("replace");
    assert_eq!(stack.outputs("overlay")["path"], path);
    stack.assert_settled();
    stack.destroy().ok();
}
