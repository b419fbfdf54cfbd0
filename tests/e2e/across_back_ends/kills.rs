//! Ctrl-C, kills and rivals, in the middle of a wait, a step or an upload.

use rustix::process::Signal;

use crate::harness::*;
use crate::{incus, kubernetes, libvirt};

#[derive(Clone, Copy, Debug)]
enum Blow {
    CtrlC,
    KillProvider,
    KillCli,
}

impl Stack {
    /// Runs `up` until it says `words`.
    #[track_caller]
    fn suffer(&self, blow: Blow, words: &str) {
        let mut up = self.start_up();
        up.until_it_says(words);
        let (providers, hosts) = (up.children("pulumi-resource"), up.children("pulumi-language"));
        match blow {
            Blow::CtrlC => drop(up.signal(Signal::INT)),
            Blow::KillProvider => providers.iter().for_each(Offspring::kill),
            Blow::KillCli => drop(up.signal(Signal::KILL)),
        }
        up.finish().fails();
        providers.iter().for_each(Offspring::until_it_has_ended);
        // Pulumi's own do outlive it.
        if matches!(blow, Blow::KillCli) {
            hosts.iter().for_each(Offspring::kill);
        }
        self.unlock();
    }
}

/// A stack of one resource that never gets ready. The resource's logical name is the stack's.
struct Scene {
    stack: Stack,
    /// Prints a line for each object, which starts with its name and changes if it is made or started anew.
    list: &'static str,
    name_key: &'static str,
}

impl Scene {
    fn of(mut stack: Stack, resource: Json, list: &'static str) -> Self {
        let name_key = if resource["properties"].get("metadata").is_some() { "metadata" } else { "name" };
        stack.program["resources"] = json!({&stack.name: resource});
        stack.environment.insert("NAME".to_owned(), stack.name.clone());
        Self { stack, list, name_key }
    }

    fn inputs(&mut self) -> &mut Json {
        self.stack.inputs(&self.stack.name.clone())
    }

    fn named(mut self) -> Self {
        let (key, name) = (self.name_key, json!(self.stack.name));
        self.inputs()[key] = if key == "name" { name } else { json!({"name": name}) };
        self
    }

    fn stop_waiting(&mut self) {
        self.inputs()["readyConditions"] = json!([]);
    }

    fn objects(&self) -> Vec<String> {
        self.stack.run("sh", &["-c", self.list]).ok().stdout.lines().map(str::to_owned).collect()
    }

    fn as_rival(&self, command: &str) -> Process {
        self.stack.start(&[command, "--stack", "rival", "--yes", "--skip-preview"])
    }
}

fn widget() -> Scene {
    let resource = kubernetes::widget(json!({"metadata": {}, "readyConditions": [{"type": "Ready"}]}));
    Scene::of(
        kubernetes::stack(json!({})),
        resource,
        "kubectl get widgets --no-headers -o custom-columns=:metadata.name,:metadata.uid",
    )
}

fn instance() -> Scene {
    let resource = incus::instance(json!({"readyConditions": [{"type": "Ready"}]}));
    Scene::of(incus::stack(json!({})), resource, "incus list -f csv -c np,volatile.uuid | tr , ' '")
}

fn domain() -> Scene {
    let resource = libvirt::domain(json!({"cloudInit": {}, "readyConditions": [{"status": "Paused"}]}));
    let list = "for name in $(virsh list --all --name | grep ^$NAME); do echo $name $(virsh domuuid $name) $(virsh domid $name); done";
    Scene::of(Stack::new(json!({})), resource, list)
}

fn network() -> Scene {
    let resource =
        libvirt::resource("Network", json!({"mode": "isolated", "readyConditions": [{"status": "Inactive"}]}));
    let list = "for name in $(virsh net-list --all --name | grep ^$NAME); do echo $name $(virsh net-uuid $name); done";
    Scene::of(Stack::new(json!({})), resource, list)
}

/// Each blow meets a create, and then an update.
fn the_same_object_outlasts_every_blow(scene: Scene) {
    let mut scene = scene.named();
    scene.stack.suffer(Blow::KillProvider, "waiting for");
    let first = scene.objects();
    assert_eq!(first.len(), 1);
    for blow in [Blow::KillCli, Blow::CtrlC, Blow::KillProvider, Blow::KillCli, Blow::CtrlC] {
        scene.stack.suffer(blow, "waiting for");
        assert_eq!(scene.objects(), first, "after {blow:?}");
    }
    scene.stop_waiting();
    scene.stack.pulumi(&["refresh", "--yes", "--skip-preview", "--clear-pending-creates"]).ok();
    scene.stack.up().ok().never_says("pending operations");
    assert_eq!(scene.objects(), first);
    scene.stack.destroy().ok();
    assert_eq!(scene.objects(), [""; 0]);
}

fn an_auto_named_leftover_is_reported_and_left_alone(mut scene: Scene) {
    scene.stack.suffer(Blow::KillCli, "waiting for");
    let leftover = scene.objects();
    let report = format!("{} bears this resource's mark", leftover[0].split(' ').next().unwrap());
    scene.stop_waiting();
    scene.stack.pulumi(&["stack", "init", "rival", "--no-select"]).ok();
    scene.as_rival("up").finish().ok().never_says("left it behind");
    scene.as_rival("destroy").finish().ok();
    let told = scene.stack.up().ok().says(&report).text;
    assert_eq!(scene.objects().len(), 2);
    scene.stack.destroy().ok();
    assert_eq!(scene.objects(), leftover);

    let (id, name) =
        (told.split("import it as \"").nth(1).unwrap().split('"').next().unwrap(), scene.stack.name.clone());
    let r#type = scene.stack.program["resources"][&name]["type"].as_str().unwrap();
    scene.stack.pulumi(&["import", r#type, &name, id, "--yes", "--protect=false", "--generate-code=false"]).ok();
    scene.stack.destroy().ok();
    assert_eq!(scene.objects(), [""; 0]);
}

fn two_stacks_do_not_steal_a_name_from_each_other(scene: Scene) {
    let mut scene = scene.named();
    scene.stack.pulumi(&["stack", "init", "rival", "--no-select"]).ok();
    scene.stack.suffer(Blow::KillCli, "waiting for");
    let first = scene.objects();
    scene.stop_waiting();
    // While it has the first stack's mark, and then when it has none.
    for _ in 0..2 {
        scene.as_rival("up").finish().fails().says("already exists, and this resource did not make it");
        scene.as_rival("destroy").finish().ok();
        scene.stack.up().ok();
        assert_eq!(scene.objects(), first);
    }
    scene.stack.destroy().ok();

    let [own, rival] = [scene.stack.start_up(), scene.as_rival("up")].map(|mut up| up.finish());
    assert_ne!(own.succeeded, rival.succeeded, "{}{}", own.text, rival.text);
    let won = scene.objects();
    let destroy = |is_own| if is_own { scene.stack.destroy() } else { scene.as_rival("destroy").finish() }.ok();
    destroy(!own.succeeded);
    assert!(won.len() == 1 && scene.objects() == won);
    destroy(own.succeeded);
    assert_eq!(scene.objects(), [""; 0]);
}

macro_rules! on_each {
    ($($scene:ident on $server:literal),*) => {$(
        mod $scene {
            on_each!($scene, $server: the_same_object_outlasts_every_blow,
                an_auto_named_leftover_is_reported_and_left_alone, two_stacks_do_not_steal_a_name_from_each_other);
        }
    )*};
    ($scene:ident, $server:literal: $($test:ident),*) => {$(
        #[test]
        fn $test() {
            needs!($server);
            super::$test(super::$scene());
        }
    )*};
}

on_each!(widget on "kubernetes", instance on "incus", domain on "libvirt", network on "libvirt");

#[test]
fn a_step_outlasts_every_blow_and_only_a_kill_repeats_the_one_before() {
    needs!("incus");
    let slow = "echo in the middle; until [ -e /go ]; do sleep 0.1; done";
    let steps = json!([incus::run_step("first", "echo ran >>/first"), incus::run_step("slow", slow)]);
    let mut scene = instance().named();
    scene.inputs()["steps"] = steps;
    scene.stop_waiting();
    let mut boots = Vec::new();
    // A kill saves nothing, so the first step is repeated until Ctrl-C has saved it.
    for (blow, runs) in
        [(Blow::KillProvider, 1), (Blow::KillCli, 2), (Blow::CtrlC, 3), (Blow::KillProvider, 3), (Blow::KillCli, 3)]
    {
        scene.stack.suffer(blow, "step slow: in the middle");
        assert_eq!(scene.stack.in_guest("cat /first").lines().count(), runs, "after {blow:?}");
        boots.extend(scene.objects());
    }
    scene.stack.in_guest("touch /go");
    scene.stack.up().ok();
    assert_eq!(scene.stack.in_guest("cat /first").lines().count(), 3);
    boots.dedup();
    assert_eq!(boots, scene.objects());
    scene.stack.destroy().ok();
}

#[test]
fn an_interrupted_upload_is_made_again_and_a_killed_one_is_reported_and_never_overwritten() {
    needs!("libvirt");
    let resource = libvirt::resource("Volume", json!({"source": "source.img"}));
    let mut scene = Scene::of(Stack::new(json!({})), resource, "ls /var/lib/libvirt/images | grep ^$NAME || true");
    let source = scene.stack.write("source.img", "");
    let resize = |bytes| std::fs::File::create(&source).unwrap().set_len(bytes).unwrap();
    resize(2 << 30);
    scene.stack.suffer(Blow::KillProvider, "uploading");
    let leftover = scene.objects().remove(0);
    let mut up = scene.stack.start_up();
    up.until_it_says("uploading")
        .signal(Signal::INT)
        .finish()
        .fails()
        .says(&format!("{leftover} is named like this resource"));
    resize(1024);
    scene.stack.up().ok();
    scene.stack.run("cmp", &["source.img", scene.stack.outputs(&scene.stack.name)["path"].as_str().unwrap()]).ok();
    scene.stack.destroy().ok();
    assert_eq!(scene.objects(), [&*leftover]);

    scene.inputs()["name"] = json!(leftover);
    scene.stack.up().fails().says("already exists");
    scene.stack.virsh(&["vol-delete", "--pool", "default", &leftover]).ok();
}
