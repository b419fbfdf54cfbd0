use super::*;

#[test]
fn a_volume_is_uploaded_whole_grows_under_a_running_domain_and_is_never_replaced() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({
        "upload": resource("Volume", json!({"source": "source.img"})),
        "data": resource("Volume", json!({"backingVolume": "default/${upload.name}"})),
        "domain": domain(json!({"disks": [{"volume": "${data.path}"}]})),
    }));
    stack.up().fails().says("source: cannot read source.img");
    assert!(stack.resources().is_empty());
    let contents: Vec<u8> = (0..=250).cycle().take(3 << 20).collect();
    stack.write("source.img", &contents);
    stack.up().ok();
    let upload = stack.outputs("upload");
    assert!(upload["format"] == "raw" && std::fs::read(upload["path"].as_str().unwrap()).unwrap() == contents);

    let name = stack.name_of("domain");
    let id = stack.domain_id(&name);
    stack.inputs("data")["size"] = json!("1GiB");
    stack.pulumi(&["up", "--yes"]).ok().says("1 updated");
    stack.virsh(&["domblkinfo", &name, "vda"]).ok().says("Capacity:       1073741824");
    assert_eq!(stack.domain_id(&name), id);
    stack.assert_settled();

    stack.inputs("data")["size"] = json!("500MiB");
    stack.preview().fails().says("size: a volume cannot shrink");
    stack.inputs("data")["size"] = json!("1GiB");
    stack.inputs("upload")["source"] = json!("other.img");
    stack.preview().fails().says("source: changing it would replace the volume").says("lose its data");
    stack.destroy().ok();
}

#[test]
fn a_strangers_volume_is_left_alone_until_it_is_imported() {
    needs!("libvirt");
    let mut stack = Stack::new(
        json!({"volume": resource("Volume", json!({"name": "theirs", "source": "lost.img", "size": "2MiB"}))}),
    );
    stack.virsh(&["vol-create-as", "default", "theirs", "1M"]).ok();
    stack.up().fails().says("already exists").says("default/theirs");
    *stack.options("volume") = json!({"import": "default/theirs"});
    stack.up().ok();
    stack.virsh(&["vol-info", "--pool=default", "theirs"]).ok().says("Capacity:       2.00 MiB");
    stack.virsh(&["vol-delete", "--pool=default", "theirs"]).ok();
    stack.refresh().ok();
    assert!(stack.resources().is_empty());
}

#[test]
fn a_volume_is_kept_while_someone_elses_overlay_or_domain_uses_it() {
    needs!("libvirt");
    let stack = Stack::new(json!({"base": resource("Volume", json!({"size": "1MiB", "format": "raw"}))}));
    stack.up().ok();
    let (name, base, path) = (&stack.name, stack.name_of("base"), stack.outputs("base")["path"].take());
    let path = path.as_str().unwrap();
    let is_kept_for = |user: String| {
        stack.destroy().fails().says(&format!("cannot delete the volume {base}: it is in use by {user}. "));
        assert!(std::path::Path::new(path).exists() && stack.resources().contains_key("base"));
    };

    stack.shell(&format!(
        "mkdir pool; virsh pool-create-as {name} dir --target $PWD/pool
        virsh vol-create-as {name} top 1M --format qcow2 --backing-vol {path} --backing-vol-format raw"
    ));
    is_kept_for(format!("the overlay {name}/top"));
    stack.virsh(&["pool-destroy", name]).ok();

    let below = format!("<backingStore type='file'><format type='raw'/><source file='{path}'/></backingStore>");
    for (kind, source) in [
        ("file", format!("<source file='{path}'/>")),
        ("volume", format!("<source pool='default' volume='{base}'/>")),
        ("file", format!("<driver type='qcow2'/><source file='{}'/>{below}", stack.path("pool/top"))),
    ] {
        let devices = format!("<devices><disk type='{kind}'>{source}<target dev='vda'/></disk></devices>");
        let basics = format!("<name>{name}</name><memory>65536</memory><os><type>hvm</type></os>");
        stack.write("domain.xml", format!("<domain type='qemu'>{basics}{devices}</domain>"));
        stack.virsh(&["define", "domain.xml"]).ok();
        is_kept_for(format!("the domain {name}"));
        stack.virsh(&["undefine", name]).ok();
    }
    stack.destroy().ok();
    assert!(!std::path::Path::new(path).exists());
}

#[test]
fn a_disk_is_replaced_only_after_its_domain_has_let_go_of_it_and_can_be_retained_under_it() {
    needs!("libvirt");
    let mut stack = Stack::new(json!({"domain": domain(json!({"disks": [{"volume": "${disk.path}"}]}))}));
    stack.program["resources"]["disk"] = resource("Volume", json!({"size": "1MiB", "format": "raw"}));
    stack.options("disk")["deleteBeforeReplace"] = json!(true);
    stack.up().ok();
    let (name, path) = (stack.name_of("domain"), stack.outputs("disk")["path"].take());
    let path = path.as_str().unwrap();
    stack.shell(&format!("printf data | dd of={path} conv=notrunc"));
    let has_data = || std::fs::read(path).unwrap().starts_with(b"data");
    let replace = |stack: &Stack| stack.pulumi(&["up", "--yes", "--skip-preview", "--replace", &stack.urn("disk")]);

    replace(&stack).fails().says(&format!("it is in use by the domain {name}."));
    stack.virsh(&["destroy", &name]).ok();
    replace(&stack).fails().says(&format!("it is in use by the domain {name}."));
    assert!(has_data());
    stack.options("disk")["deleteBeforeReplace"] = json!(false);
    stack.inputs("domain")["allowRestart"] = json!(true);
    stack.up().ok();
    replace(&stack).ok();
    assert!(!std::path::Path::new(path).exists());
    let path = stack.outputs("disk")["path"].take();
    let path = path.as_str().unwrap();
    stack.virsh(&["domblklist", &name]).ok().says(path);

    stack.inputs("domain")["disks"] = json!([{"volume": path}]);
    stack.options("disk")["retainOnDelete"] = json!(true);
    stack.up().ok();
    stack.program["resources"].as_object_mut().unwrap().remove("disk");
    stack.up().ok();
    stack.destroy().ok();
    stack.virsh(&["vol-delete", path]).ok();
}
