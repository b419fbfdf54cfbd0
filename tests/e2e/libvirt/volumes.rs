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
