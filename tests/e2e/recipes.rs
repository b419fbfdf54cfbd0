//! The programs of `docs/recipes.md` that no other test runs, each through `up`, a change and `destroy`.

use rustix::process::Signal;

use crate::harness::*;
use crate::incus::with_project;
use crate::kubernetes::kubelet::name_of;
use crate::kubernetes::{definition, with_namespace};

fn image_of(stack: &Stack, deployment: &str) -> Json {
    stack.live(&format!("deployment/{deployment}"))["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

#[test]
fn a_load_balancers_address_is_handed_on_only_once_it_has_one() {
    needs!("kubernetes");
    let stack = with_namespace(Stack::of_yaml_example("load-balancer"));
    let theirs = |arguments: &[&str]| stack.kubectl(&[&["--namespace=ingress-nginx"], arguments].concat()).ok();
    let assign = |ingress: Json| {
        let patch = json!({"status": {"loadBalancer": {"ingress": ingress}}}).to_string();
        theirs(&["patch", "service/ingress-nginx-controller", "--subresource=status", "--type=merge", "-p", &patch]);
    };
    let url = || stack.live("configmap/settings")["data"]["publicUrl"].take();
    const NO_ADDRESS: &str = "waiting for .status.loadBalancer.ingress[0].ip";

    let mut up = stack.start(&["up", "--yes"]);
    up.until_it_says("there is no such object");
    theirs(&["create", "namespace", "ingress-nginx"]);
    theirs(&["create", "service", "loadbalancer", "ingress-nginx-controller", "--tcp=80"]);
    up.until_it_says(NO_ADDRESS);
    assert!(!stack.has("configmap/settings"));
    assign(json!([{"ip": "192.0.2.1"}]));
    up.finish().ok();
    assert_eq!(url(), "http://192.0.2.1");

    assign(json!([]));
    stack.pulumi(&["up", "--yes", "--skip-preview", "--expect-no-changes"]).ok();
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--refresh"]);
    up.until_it_says("balancer updating").until_it_says(NO_ADDRESS);
    assert_eq!(url(), "http://192.0.2.1");
    assign(json!([{"ip": "192.0.2.2"}]));
    up.finish().ok();
    assert_eq!(url(), "http://192.0.2.2");

    stack.destroy().ok();
    assert!(!stack.has("configmap/settings"));
    theirs(&["get", "service/ingress-nginx-controller"]);
}

/// Runs `up` until it waits for a new Job, and gives that Job's pod. The real controller judges the Job by it.
fn start_migration(stack: &Stack, version: &str, flags: &[&str]) -> (Process, Json) {
    let earlier = stack.live("pods")["items"].take();
    stack.set_config("version", version);
    let mut up = stack.start(&[&["up", "--yes"], flags].concat());
    up.until_it_says("there is no condition Complete");
    let is_new = |pod: &&Json| {
        pod["spec"]["containers"][0]["image"] == format!("shop-migrations:{version}")
            && earlier.as_array().unwrap().iter().all(|old| name_of(old) != name_of(pod))
    };
    let pod = eventually("the Job's pod", || stack.live("pods")["items"].as_array()?.iter().find(is_new).cloned());
    (up, pod)
}

#[test]
fn a_version_is_rolled_out_only_after_its_migration_has_succeeded() {
    needs!("kubernetes");
    let stack = with_namespace(Stack::of_yaml_example("migration"));
    let end = |pod: Json, phase: &str| stack.report(&[pod], &json!({"phase": phase}));
    let jobs = || stack.live("jobs")["items"].as_array().unwrap().len();

    let (mut up, pod) = start_migration(&stack, "v1", &[]);
    assert!(!stack.has("deployment/web"));
    end(pod, "Succeeded");
    up.finish().ok();
    assert_eq!(image_of(&stack, "web"), "shop:v1");

    let (mut up, pod) = start_migration(&stack, "v2", &[]);
    end(pod, "Failed");
    up.finish().fails().says("failed after").says("BackoffLimitExceeded");
    assert_eq!((image_of(&stack, "web"), jobs()), (json!("shop:v1"), 1));

    let (mut up, pod) = start_migration(&stack, "v2", &["--replace", &stack.urn("migrate")]);
    assert_eq!(image_of(&stack, "web"), "shop:v1");
    end(pod, "Succeeded");
    up.finish().ok();
    assert_eq!((image_of(&stack, "web"), jobs()), (json!("shop:v2"), 1));

    // This is what the Job's TTL does an hour later.
    stack.kubectl(&["delete", "jobs", "--all"]).ok();
    stack.assert_settled();
    stack.destroy().ok();
    assert!(!stack.has("deployment/web"));
}

#[test]
fn a_migration_that_an_interrupted_run_has_left_running_never_overlaps_with_another() {
    needs!("kubernetes");
    let stack = with_namespace(Stack::of_yaml_example("migration"));
    let pods =
        || Vec::from_iter(stack.live("pods")["items"].as_array().unwrap().iter().map(|pod| name_of(pod).to_owned()));
    let (mut up, pod) = start_migration(&stack, "v1", &[]);
    up.kill_with_plugins();
    stack.unlock();
    for _ in 0..2 {
        stack.start_up().until_it_says("there is no condition Complete").signal(Signal::INT).finish().fails();
    }
    assert_eq!(pods(), [name_of(&pod)]);

    // The finalizer plays a container that is slow to end.
    let first = format!("pod/{}", name_of(&pod));
    stack.patch(&first, json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    stack.set_config("version", "v2");
    let mut up = stack.start_up();
    up.until_it_says("foregroundDeletion");
    assert_eq!(pods(), [name_of(&pod)]);
    stack.patch(&first, json!({"metadata": {"finalizers": null}}));
    up.until_it_says("there is no condition Complete").signal(Signal::INT).finish().fails();
    assert!(!stack.has(&first));
    stack.destroy().ok();
}

#[test]
fn an_operator_is_destroyed_only_after_its_objects_have_gone() {
    needs!("kubernetes");
    const DATABASE: &str = "databases.db.example.com/orders";
    let stack = with_namespace(Stack::of_yaml_example("drain-at-destroy"));
    stack.define(definition("db.example.com", "Database", &["v1"]));
    let metadata = json!({"name": "orders", "finalizers": ["db.example.com/backup"]});
    stack.apply(json!({"apiVersion": "db.example.com/v1", "kind": "Database", "metadata": metadata}));
    for version in ["v1", "v2"] {
        stack.set_config("version", version);
        stack.pulumi(&["up", "--yes"]).ok().never_says("still exists");
        assert_eq!(image_of(&stack, "operator"), format!("database-operator:{version}"));
    }

    let mut destroy = stack.start_destroy();
    destroy.until_it_says("orders still exists");
    stack.kubectl(&["delete", DATABASE, "--wait=false"]).ok();
    destroy.until_it_says("the finalizer db.example.com/backup holds");
    assert!(stack.has("deployment/operator"));
    stack.patch(DATABASE, json!({"metadata": {"finalizers": null}}));
    destroy.finish().ok();
    assert!(!stack.has("deployment/operator"));
}

#[test]
fn an_instance_is_replaced_or_destroyed_only_after_its_backup_has_succeeded() {
    needs!("incus");
    let stack = with_project(Stack::of_yaml_example("backup-at-destroy"));
    stack.incus(&["storage", "volume", "create", "default", "backups"]).ok();
    stack.set_config("image", "busybox");
    stack.pulumi(&["up", "--yes"]).ok();
    let first = stack.machine_name();
    assert_eq!(stack.in_guest("echo 42 >/srv/data/orders; ls /backups"), "");

    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("shop")]).ok();
    assert_eq!(stack.in_guest(&format!("tar -xzOf /backups/{first}.tar.gz data/orders")), "42\n");

    let second = stack.machine_name();
    stack.in_guest("rmdir /srv/data");
    stack.destroy().fails().says("step \"backup\"");
    stack.in_guest("mkdir /srv/data; echo 43 >/srv/data/orders");
    stack.destroy().ok();
    assert_eq!(stack.instances().len(), 0);
    let saved = format!("storage-pools/default/custom/{}_backups/{second}.tar.gz", stack.name);
    stack.shell(&format!("tar -xzOf $INCUS_DIR/{saved} data/orders")).says("43");
}
