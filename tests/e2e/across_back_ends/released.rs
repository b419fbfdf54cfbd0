//! The programs and states in `tests/released` work with today's binary.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::harness::*;
use crate::kubernetes;

/// The later directories have inputs that the released binary lacks.
const NEWEST_OF_THE_RELEASE: &str = "3";

/// The program of each release for one back end.
pub fn programs(back_end: &str) -> Vec<PathBuf> {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").read_dir().unwrap();
    let programs = releases.map(|release| release.unwrap().path().join(format!("{back_end}.yaml")));
    let programs: Vec<_> = programs.filter(|program| program.exists()).collect();
    assert!(!programs.is_empty());
    programs
}

pub fn read(program: &Path) -> Json {
    serde_saphyr::from_str(&std::fs::read_to_string(program).unwrap()).unwrap()
}

fn without_state(program: &Path) -> Stack {
    let mut stack = Stack::without_state(json!({}));
    let has_cloud = read(program).get("plugins").is_some();
    stack = if has_cloud { stack.with_cloud() } else { stack };
    stack.program = read(program);
    stack
}

/// It has a passphrase, as the stored states do.
fn without_servers(program: &Path) -> Stack {
    let stack = without_state(program);
    stack.pulumi(&["stack", "init", "test"]).ok();
    stack
}

fn link_sockets(stack: &Stack) {
    symlink(std::env::var("INCUS_DIR").unwrap() + "/unix.socket", stack.directory().join("incus.sock")).unwrap();
    symlink("/run/libvirt/libvirt-sock", stack.directory().join("libvirt.sock")).unwrap();
}

/// The programs name their servers by relative paths, so that their states hold on any machine. Their addresses and
/// names are fixed, so only one runs at a time on a back end.
pub fn with_servers(program: &Path) -> (Stack, (Option<Process>, MutexGuard<'static, ()>)) {
    static TURNS: [(&str, Mutex<()>); 3] =
        [("kubernetes", Mutex::new(())), ("incus", Mutex::new(())), ("libvirt", Mutex::new(()))];
    let (back_end, turn) = TURNS.iter().find(|(back_end, _)| program.file_stem().unwrap() == *back_end).unwrap();
    let stack = without_state(program).initialized();
    link_sockets(&stack);
    write_files(&stack, "tracer");
    let stack = if *back_end == "kubernetes" { kubernetes::with_namespace(stack) } else { stack };
    if stack.program["resources"].get("upload").is_some() {
        let split = "incus image export busybox image; tar -xf image.tar; tar -cf metadata.tar metadata.yaml; tar -cf rootfs.tar -C rootfs .";
        stack.shell(split);
    }
    let turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
    let site = stack.program["resources"].get("site").map(|_| {
        stack.make_private_authority();
        stack.answer("200 hello");
        stack.start_site(18443, &["mutual"])
    });
    let sshd = stack.program.pointer("/resources/machine/properties/connection").map(|connection| {
        stack.write("host", connection["privateKey"].as_str().unwrap());
        stack.write("authorized", connection["hostKey"].as_str().unwrap());
        stack.shell("chmod 600 host; ssh-keygen -q -p -P 'open sesame' -N '' -f host");
        // Like every such script, it goes to the stack's directory.
        stack.install_script("sudo", "shift; exec \"$@\"");
        stack.start_sshd(18022, "")
    });
    (stack, (site.or(sshd), turn))
}

/// The files whose names the programs take for free text.
pub fn write_files(stack: &Stack, word: &str) {
    stack.write(&format!("{word}.img"), vec![7; 1 << 20]);
    stack.write(&format!("{word}.txt"), word);
    stack.set_thing(&format!("{word}.json"), json!({"status": "available", "text": word}));
}

/// Has the resource `main` time out.
pub fn never_ready(stack: &mut Stack, operand: Json) {
    let main = stack.inputs("main");
    main["readyConditions"].as_array_mut().unwrap().push(json!({"jsonPath": ".metadata.name", "equals": operand}));
    main["readyTimeout"] = json!("10s");
}

/// Only a state that is missing is written, and only when asked: one that a release wrote never changes.
fn keep_state(stack: &Stack, path: &Path) {
    if std::env::var_os("READY_UPDATE").is_some() && !path.exists() {
        let mut state = stack.pulumi(&["stack", "export", "--show-secrets"]).json();
        for resource in state["deployment"]["resources"].as_array_mut().unwrap() {
            // They are paths on the machine that built the language host.
            resource.as_object_mut().unwrap().retain(|key, _| key != "sourcePosition" && key != "stackTrace");
        }
        std::fs::write(path, format!("{state:#}\n")).unwrap();
    }
}

fn the_programs_run(back_end: &str) {
    for program in programs(back_end) {
        let (mut stack, _turn) = with_servers(&program);
        stack.environment.remove(SMALL_HEADERS);
        never_ready(&mut stack, json!("another"));
        stack.up().fails().says("timed out after");
        keep_state(&stack, &program.with_extension("unfinished.json"));
        stack.program = read(&program);
        stack.up().ok();
        keep_state(&stack, &program.with_extension("json"));
        stack.assert_settled();
        stack.destroy().ok();
    }
}

/// Their servers are long gone, so nothing can be read: all that the binary knows, it has from the state.
fn the_states_open(back_end: &str) {
    for program in programs(back_end) {
        let (mut stack, state) = (without_servers(&program), program.with_extension("json"));
        let import =
            |stack: &Stack, state: &Path| stack.pulumi(&["stack", "import", "--file", state.to_str().unwrap()]).ok();
        import(&stack, &state);
        let before = stack.resources().into_keys().collect::<Vec<_>>();
        stack.pulumi(&["up", "--yes", "--diff", "--expect-no-changes"]).ok();
        assert!(before.len() > 3 && stack.resources().into_keys().eq(before));

        import(&stack, &program.with_extension("unfinished.json"));
        never_ready(&mut stack, json!("another"));
        stack.preview().ok().says("1 to update").never_says("replace").never_says("steps to run");
    }
}

/// An SDK names its version, so a new SDK brings a new default provider, and every resource moves to that.
fn a_new_sdk_changes_nothing(back_end: &str) {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/released/1/{back_end}.yaml"));
    let mut stack = without_servers(&program);
    let state = std::fs::read_to_string(program.with_extension("json")).unwrap();
    let mut state: Json = state.replace("providers:ready::default", "providers:ready::default_0_1_0").parse().unwrap();
    let resources = state["deployment"]["resources"].as_array_mut().unwrap();
    let provider = resources.iter_mut().find(|resource| resource["type"] == "pulumi:providers:ready").unwrap();
    provider["inputs"]["version"] = json!("0.1.0");
    stack.pulumi(&["stack", "import", "--file", stack.write("old.json", state.to_string()).to_str().unwrap()]).ok();

    let version = env!("CARGO_PKG_VERSION");
    for resource in stack.program["resources"].as_object_mut().unwrap().values_mut() {
        resource["options"]["version"] = json!(version);
    }
    // Pulumi refreshes a machine with the plugin version that wrote its state, so the manual says to install both.
    stack.use_own_plugins();
    let install = "pulumi plugin install resource ready $0 --file \"$(command -v pulumi-resource-ready)\"";
    stack.run("sh", &["-c", install, version]).ok();
    if back_end != "kubernetes" {
        stack.preview().fails().says("could not load provider");
        stack.run("sh", &["-c", install, "0.1.0"]).ok();
    }
    let ids = |stack: &Stack| Vec::from_iter(stack.resources().into_values().map(|mut resource| resource["id"].take()));
    let before = ids(&stack);
    stack.pulumi(&["up", "--yes", "--diff", "--expect-no-changes"]).ok();
    assert_eq!(ids(&stack), before);
    stack.stored().says(&format!("default_{}", version.replace('.', "_"))).never_says("default_0_1_0");
}

/// The released binary makes the stack, and today's takes it over. An unfinished stack must be resumed.
fn a_released_stack_is_taken_over(program: &Path, is_finished: bool) {
    let (mut stack, _turn) = with_servers(program);
    let (own_environment, released) = (stack.environment.clone(), std::env::var("READY_RELEASED_PROVIDER").unwrap());
    let path = format!("{}:{}", Path::new(&released).parent().unwrap().display(), std::env::var("PATH").unwrap());
    stack.environment.retain(|key, _| key != "PULUMI_IGNORE_AMBIENT_PLUGINS" && key != SMALL_HEADERS);
    stack.environment.insert("PATH".to_owned(), path);
    if !is_finished {
        never_ready(&mut stack, json!("another"));
    }
    let first = stack.up().says(&released);
    _ = if is_finished { first.ok() } else { first.fails() };
    let identities = |stack: &Stack| {
        let identity =
            |(name, it): (String, Json)| json!([name, it["id"], it["created"], it["outputs"]["metadata"]["uid"]]);
        Vec::from_iter(stack.resources().into_iter().map(identity))
    };
    let before = identities(&stack);

    (stack.environment, stack.program) = (own_environment, read(program));
    if is_finished {
        stack.pulumi(&["up", "--yes", "--diff", "--expect-no-changes"]).ok().never_says(&released);
    } else {
        stack.up().ok().says("1 updated").never_says("created again").never_says(&released);
    }
    stack.assert_settled();
    let after = identities(&stack);
    assert!(!before.is_empty() && before.iter().all(|one| after.contains(one)), "{before:?} became {after:?}");
    stack.destroy().ok().never_says("not deleted");
    assert!(stack.resources().is_empty());
}

fn the_released_stacks_are_taken_over(back_end: &str) {
    needs!("released-provider");
    let is_known = |program: &&PathBuf| program.parent().unwrap().file_name().unwrap() <= NEWEST_OF_THE_RELEASE;
    programs(back_end).iter().filter(is_known).for_each(|program| a_released_stack_is_taken_over(program, true));
    a_released_stack_is_taken_over(programs(back_end).iter().min().unwrap(), false);
}

on_each_back_end!(
    #[ignore = "make test-all runs it"]
    the_released_stacks_are_taken_over
);
on_each_back_end!(the_programs_run, the_states_open, a_new_sdk_changes_nothing);
