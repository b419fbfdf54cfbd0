//! Renames and imports, as `docs/failures.md` describes them.

use crate::harness::*;
use crate::kubernetes::{self, WIDGETS, widget};
use crate::{incus, libvirt};

/// A stack with the resource `old`, and a command that prints something which changes if its object is made again.
struct Scene {
    stack: Stack,
    identity: String,
}

impl Scene {
    fn of(back_end: &str) -> Self {
        let (mut stack, resource, identity) = match back_end {
            "kubernetes" => {
                (kubernetes::stack(json!({})), widget(json!({})), "kubectl get widget/w -o jsonpath={.metadata.uid}")
            }
            "incus" => (
                incus::stack(json!({})),
                incus::resource("StorageVolume", json!({"pool": "default", "name": "data"})),
                "incus storage volume show default data >shown && grep created_at shown",
            ),
            _ => {
                let stack = Stack::new(json!({}));
                let volume = libvirt::resource("Volume", json!({"name": stack.name, "size": "1MiB"}));
                (stack, volume, "stat -c %i-%.9W /var/lib/libvirt/images/NAME")
            }
        };
        stack.program["resources"]["old"] = resource;
        stack.up().ok();
        Self { identity: identity.replace("NAME", &stack.name), stack }
    }

    fn object(&self) -> Option<String> {
        Some(self.stack.run("sh", &["-c", &self.identity])).filter(|run| run.succeeded).map(|run| run.stdout)
    }
}

fn a_rename_is_refused_until_it_has_an_alias(back_end: &str) {
    let mut scene = Scene::of(back_end);
    let (first, old_urn) = (scene.object().unwrap(), scene.stack.rename("old", "new"));
    let refused = scene.stack.up().fails().says("aliases");
    // A libvirt volume has no place for the token that tells whose it is.
    assert_eq!(refused.text.contains("and this stack has it"), back_end != "libvirt", "{}", refused.text);
    let regardless = scene.stack.pulumi(&["up", "--yes", "--continue-on-error"]).fails();
    assert_eq!(scene.object().as_ref(), Some(&first));
    regardless.says(&format!("aliases: [\"{old_urn}\"]"));
    *scene.stack.options("new") = json!({"aliases": [old_urn]});
    scene.stack.up().ok();
    assert_eq!(scene.object(), Some(first));
    scene.stack.assert_settled();
    scene.stack.destroy().ok();
    assert_eq!(scene.object(), None);
}

fn a_rename_by_import_keeps_the_object(back_end: &str) {
    let mut scene = Scene::of(back_end);
    let (first, id) = (scene.object().unwrap(), scene.stack.resources()["old"]["id"].clone());
    scene.stack.rename("old", "new");
    *scene.stack.options("new") = json!({"import": id});
    scene.stack.pulumi(&["up", "--yes"]).ok();
    assert_eq!(scene.object(), Some(first));
    assert_eq!(scene.stack.resources().into_keys().collect::<Vec<_>>(), ["new"]);
    scene.stack.assert_settled();
    scene.stack.destroy().ok();
    assert_eq!(scene.object(), None);
}

fn once_another_stack_has_imported_an_object_the_first_cannot_delete_it(back_end: &str) {
    for by_command in [false, true] {
        let mut scene = Scene::of(back_end);
        let (first, old) = (scene.object().unwrap(), scene.stack.resources().remove("old").unwrap());
        scene.stack.pulumi(&["stack", "init", "other"]).ok();
        scene.stack.environment.insert(SELECTED_STACK.to_owned(), "other".to_owned());
        if by_command {
            let import = ["import", old["type"].as_str().unwrap(), "old", old["id"].as_str().unwrap()];
            scene.stack.pulumi(&[&import[..], &["--yes", "--protect=false", "--generate-code=false"]].concat()).ok();
        } else {
            *scene.stack.options("old") = json!({"import": old["id"]});
        }
        scene.stack.up().ok();
        scene.stack.pulumi(&["destroy", "--yes", "--stack", "test"]).ok().says("is not deleted");
        assert_eq!(scene.object(), Some(first), "by command: {by_command}");
        scene.stack.destroy().ok();
        assert_eq!(scene.object(), None);
    }
}

on_each_back_end!(
    a_rename_is_refused_until_it_has_an_alias,
    a_rename_by_import_keeps_the_object,
    once_another_stack_has_imported_an_object_the_first_cannot_delete_it
);

#[test]
fn after_an_import_a_dropped_key_is_removed_unless_a_controller_holds_it() {
    needs!("kubernetes");
    let mut stack = kubernetes::stack(json!({"w": widget(json!({"spec": {"a": 1, "b": 2, "c": 3}}))}));
    let manifest = |spec| json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": "w"}, "spec": spec});
    stack.write("theirs.json", manifest(json!({"a": 1, "b": 2})).to_string());
    stack.kubectl(&["apply", "-f", "theirs.json"]).ok();
    stack.write("controllers.json", manifest(json!({"c": 3})).to_string());
    stack.kubectl(&["apply", "--server-side", "--field-manager=tuner", "-f", "controllers.json"]).ok();
    *stack.options("w") = json!({"import": format!("{WIDGETS}:Widget:{}/w", stack.name)});
    stack.up().ok();

    stack.patch("widget/w", json!({"spec": {"later": 4}}));
    stack.inputs("w")["spec"] = json!({"a": 1});
    stack.up().ok().says("spec.c stays, because the field manager tuner still holds it");
    assert_eq!(stack.live("widget/w")["spec"], json!({"a": 1, "c": 3, "later": 4}));
}
