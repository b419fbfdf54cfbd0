//! The ways to install that the manual gives.

use std::collections::BTreeSet;
use std::path::Path;

use crate::harness::*;
use crate::languages::hands_on_a_working_token;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An example in a directory far from the checkout, where Pulumi finds no provider.
fn without_the_provider(name: &str) -> Stack {
    let mut stack = crate::kubernetes::with_namespace(Stack::of_example_in(name, &std::env::temp_dir()));
    let path = std::env::split_paths(&stack.environment["PATH"])
        .filter(|directory| !directory.join("pulumi-resource-ready").exists());
    let path = std::env::join_paths(path.collect::<Vec<_>>()).unwrap().into_string().unwrap();
    stack.environment.insert("PATH".to_owned(), path);
    stack.use_own_plugins();
    stack.environment.remove("PULUMI_IGNORE_AMBIENT_PLUGINS");
    stack
}

/// Unpacks the archive into the stack's directory, and gives the binary's path.
fn unpack_archive(stack: &Stack) -> String {
    stack
        .run("sh", &["-ec", "mkdir archive; tar -xf \"$0\" -C archive", needs::archive().unwrap().to_str().unwrap()])
        .ok();
    stack.directory().join("archive/pulumi-resource-ready").display().to_string()
}

/// With a binary that is there already, because nothing can be built or downloaded inside the testbed.
fn make_install(stack: &Stack, binary: &str) -> Run {
    let provider = format!("READY_PROVIDER={binary}");
    stack.run("env", &[&provider, "make", "--directory", env!("CARGO_MANIFEST_DIR"), "install"]).ok()
}

#[test]
fn it_works_after_make_install_and_for_a_teammate() {
    needs!("kubernetes", "installed");
    let (own, package) = (without_the_provider("yaml"), format!("ready@{VERSION}"));
    own.preview().fails().says("no resource plugin 'pulumi-resource-ready' found");
    make_install(&own, &provider_binary()).says(&format!("pulumi package add {package}"));
    own.pulumi(&["package", "add", &package]).ok();
    own.pulumi(&["install"]).ok();
    own.preview().ok().never_says("warning");

    let teammate = without_the_provider("yaml");
    let project = own.read("Pulumi.yaml");
    assert!(project.contains("packages:"), "{project}");
    teammate.write("Pulumi.yaml", project);
    make_install(&teammate, &provider_binary());
    teammate.pulumi(&["install"]).ok();
    hands_on_a_working_token(&teammate);
}

/// The versions of the schemas in `tests/released`, other than today's.
fn earlier_versions() -> BTreeSet<String> {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").read_dir().unwrap();
    let schemas = releases.map(|release| std::fs::read_to_string(release.unwrap().path().join("schema.json")).unwrap());
    let versions = schemas.map(|schema| schema.parse::<Json>().unwrap()["version"].as_str().unwrap().to_owned());
    versions.filter(|version| version != VERSION).collect()
}

fn install_as(stack: &Stack, version: &str, binary: &str) {
    stack.pulumi(&["plugin", "install", "resource", "ready", version, "--file", binary]).ok();
}

/// The state has a ConfigMap from each earlier version's default provider, and the program has moved on to today's.
/// Only today's plugin is installed, as on a fresh CI runner.
fn upgraded_on_a_fresh_machine() -> Stack {
    let mut stack = crate::kubernetes::with_namespace(Stack::new(json!({})));
    stack.use_own_plugins();
    let mut resources = json!({});
    for version in earlier_versions() {
        install_as(&stack, &version, &provider_binary());
        resources[format!("of-{}", version.replace('.', "-"))] = json!({
            "type": "ready:kubernetes:CustomResource",
            "properties": {"apiVersion": "v1", "kind": "ConfigMap"},
            "options": {"version": version},
        });
    }
    stack.program["resources"] = resources;
    stack.up().ok();
    stack.stored().says("default_0_1_0");
    for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
        resource["options"]["version"] = json!(VERSION);
    }
    stack.pulumi(&["plugin", "rm", "--all", "--yes"]).ok();
    install_as(&stack, VERSION, &provider_binary());
    stack.pulumi(&["refresh", "--yes"]).fails().says("could not load provider");
    stack
}

#[test]
fn make_install_serves_the_versions_that_wrote_a_state() {
    needs!("kubernetes");
    let stack = upgraded_on_a_fresh_machine();
    make_install(&stack, &provider_binary());
    stack.pulumi(&["refresh", "--yes", "--expect-no-changes"]).ok();
    stack.destroy().ok();
    assert!(stack.resources().is_empty());
}

#[test]
fn running_the_program_needs_an_earlier_plugin_only_for_what_it_removes() {
    needs!("kubernetes");
    let mut stack = upgraded_on_a_fresh_machine();
    let removed = stack.program["resources"].as_object_mut().unwrap().remove("of-0-1-0").unwrap();
    stack.pulumi(&["up", "--yes", "--refresh", "--run-program"]).fails().says("could not load provider");
    stack.program["resources"]["of-0-1-0"] = removed;
    stack.pulumi(&["up", "--yes", "--refresh", "--run-program", "--expect-no-changes"]).ok();
    stack.stored().never_says("default_0_1_0");
    stack.destroy().ok();
}

#[test]
fn make_install_keeps_an_earlier_plugin_that_is_there() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.use_own_plugins();
    stack.write("pulumi-resource-ready", "#!/bin/sh\n");
    stack.run("chmod", &["+x", "pulumi-resource-ready"]).ok();
    install_as(&stack, "0.1.0", &stack.path("pulumi-resource-ready"));
    make_install(&stack, &provider_binary());
    stack.run("cmp", &["pulumi-resource-ready", "home/plugins/resource-ready-v0.1.0/pulumi-resource-ready"]).ok();
}

#[test]
#[ignore = "make test-all runs it"]
fn it_works_after_cargo_install() {
    needs!("kubernetes", "cargo");
    let (stack, binary) = (without_the_provider("yaml"), installed("cargo/bin/pulumi-resource-ready"));
    let binary = binary.to_str().unwrap();
    stack.pulumi(&["plugin", "install", "resource", "ready", VERSION, "--reinstall", "--file", binary]).ok();
    stack.pulumi(&["package", "add", &format!("ready@{VERSION}")]).ok();
    stack.pulumi(&["install"]).ok();
    hands_on_a_working_token(&stack);
}

/// The manual of release 0.1.0 gave this way, so it must go on working.
#[test]
#[ignore = "make test-all runs it"]
fn it_works_from_path_after_cargo_install() {
    needs!("kubernetes", "cargo");
    let mut stack = without_the_provider("yaml");
    *stack.environment.get_mut("PATH").unwrap() += &format!(":{}", installed("cargo/bin").display());
    stack.pulumi(&["package", "add", installed("cargo/bin/pulumi-resource-ready").to_str().unwrap()]).ok();
    hands_on_a_working_token(&stack);
}

#[test]
#[ignore = "make test-all runs it"]
fn it_works_after_installing_the_archive_with_the_wheel_or_the_tarball() {
    needs!("kubernetes", "archive");
    let (dist, archive) = (installed("dist"), needs::archive().unwrap());
    Process::run("sh", &["-c", &format!("cd '{}' && sha256sum --check *.sha256", dist.display())]).ok();
    for language in ["python", "typescript"] {
        let stack = without_the_provider(language);
        stack
            .run(
                "cp",
                &[
                    "-r",
                    installed("examples/node_modules").to_str().unwrap(),
                    installed("examples/package.json").to_str().unwrap(),
                    ".",
                ],
            )
            .ok();
        stack.pulumi(&["plugin", "install", "resource", "ready", VERSION, "--file", archive.to_str().unwrap()]).ok();
        hands_on_a_working_token(&stack);
    }
}

#[test]
#[ignore = "make test-all runs it"]
fn the_binary_from_cargo_needs_only_the_c_library() {
    needs!("kubernetes", "cargo");
    let linked = Process::run("ldd", &[installed("cargo/bin/pulumi-resource-ready").to_str().unwrap()])
        .ok()
        .says("libc.so")
        .stdout;
    let is_of_libc =
        |line: &&str| ["libc.so", "libm.so", "ld-linux", "linux-vdso"].iter().any(|part| line.contains(part));
    assert_eq!(linked.lines().find(|line| !is_of_libc(line)), None);
}

/// What runs with no other file around it does not depend on a distribution's C library.
#[test]
#[ignore = "make test-all runs it"]
fn the_binary_in_the_archive_runs_in_an_empty_root() {
    // Changing the root takes the privileges that Incus takes.
    needs!("incus", "archive");
    let stack = Stack::without_state(json!({}));
    unpack_archive(&stack);
    let schema = stack.run("chroot", &["archive", "/pulumi-resource-ready", "schema"]).json();
    assert_eq!(schema["version"], VERSION);
}

#[test]
#[ignore = "make test-all runs it"]
fn the_binary_in_the_archive_resolves_names_without_the_machines_modules() {
    needs!("incus", "archive");
    let port = free_port();
    let url = format!("http://site.test:{port}/");
    let mut stack = Stack::new(
        json!({"site": {"type": "ready:index:Endpoint", "properties": {"url": url, "readyTimeout": "20s"}}}),
    );
    stack.use_own_plugins();
    stack.environment.insert("NO_PROXY".to_owned(), "*".to_owned());
    make_install(&stack, &unpack_archive(&stack));
    stack.answer("200 hello");
    let _site = stack.start_site(port, &[]);
    stack.write("hosts", "127.0.0.1 site.test\n");
    // A program that follows this file gives up at the module.
    stack.write("nsswitch.conf", "passwd: files\nhosts: missing [UNAVAIL=return] files\n");
    let script = "for file in hosts nsswitch.conf; do mount --bind $file /etc/$file; done
        if getent hosts site.test; then exit 1; fi
        pulumi up --yes --skip-preview --non-interactive";
    stack.run("unshare", &["--mount", "sh", "-ec", script]).ok();
    assert_eq!(stack.outputs("site")["status"]["code"], 200);
}
