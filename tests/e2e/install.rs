//! The ways to install that the manual gives.

use std::path::Path;

use crate::harness::*;
use crate::languages::hands_on_a_working_token;

/// An example in a directory far from the checkout, where Pulumi finds no provider.
fn without_the_provider(name: &str) -> Stack {
    let mut stack = crate::kubernetes::with_namespace(Stack::of_example_in(name, &std::env::temp_dir()));
    let path = std::env::split_paths(&stack.environment["PATH"])
        .filter(|directory| !directory.join("pulumi-resource-ready").exists());
    let path = std::env::join_paths(path.collect::<Vec<_>>()).unwrap().into_string().unwrap();
    stack.environment.insert("PATH".to_owned(), path);
    stack.environment.insert("PULUMI_HOME".to_owned(), stack.directory().join("home").display().to_string());
    stack.environment.remove("PULUMI_IGNORE_AMBIENT_PLUGINS");
    stack.pulumi(&["stack", "select", "test"]).ok();
    stack
}

#[test]
fn it_works_after_cargo_install_and_package_add() {
    needs!("kubernetes");
    let mut stack = without_the_provider("yaml");
    stack.preview().fails().says("ready");
    *stack.environment.get_mut("PATH").unwrap() += &format!(":{}", installed("cargo/bin").display());
    stack.pulumi(&["package", "add", installed("cargo/bin/pulumi-resource-ready").to_str().unwrap()]).ok();
    hands_on_a_working_token(&stack);
}

#[test]
fn it_works_after_installing_the_archive_with_the_wheel_or_the_tarball() {
    needs!("kubernetes");
    let dist = installed("dist");
    let version = env!("CARGO_PKG_VERSION");
    let is_ours =
        |path: &Path| path.to_str().unwrap().contains(&format!("-v{version}-")) && path.extension().unwrap() == "gz";
    let archive =
        std::fs::read_dir(&dist).unwrap().map(|file| file.unwrap().path()).find(|path| is_ours(path)).unwrap();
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
        stack.pulumi(&["plugin", "install", "resource", "ready", version, "--file", archive.to_str().unwrap()]).ok();
        hands_on_a_working_token(&stack);
    }
}

#[test]
fn the_binary_needs_only_the_c_library() {
    needs!("kubernetes");
    let linked = Process::run("ldd", &[installed("cargo/bin/pulumi-resource-ready").to_str().unwrap()])
        .ok()
        .says("libc.so")
        .stdout;
    let is_of_libc =
        |line: &&str| ["libc.so", "libm.so", "ld-linux", "linux-vdso"].iter().any(|part| line.contains(part));
    assert_eq!(linked.lines().find(|line| !is_of_libc(line)), None);
}
