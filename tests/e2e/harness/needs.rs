//! What a test needs of the testbed, and how it is skipped without that.

use std::io::Write;
use std::path::{Path, PathBuf};

/// What the testbed has beside its servers, unless it is told to leave them out.
const EXTRAS: [&str; 10] = [
    "aws",
    "cert-manager",
    "helm",
    "postgres",
    "pulumi-kubernetes",
    "debian-image",
    "debian-disk",
    "firmware-and-tpm",
    "sshd",
    "released-provider",
];

/// A path in what `scripts/prepare-examples` makes.
pub fn installed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/installed").join(path)
}

/// The plugin's archive of this version.
pub fn archive() -> Option<PathBuf> {
    let mut files = std::fs::read_dir(installed("dist")).ok()?.map(|file| file.unwrap().path());
    let version = concat!("-v", env!("CARGO_PKG_VERSION"), "-");
    files.find(|path| path.extension().unwrap() == "gz" && path.to_str().unwrap().contains(version))
}

fn lists(variable: &str, item: &str) -> bool {
    std::env::var(variable).is_ok_and(|list| list.split([',', ' ']).any(|own| own == item))
}

pub fn is_running(server: &str) -> bool {
    lists("READY_TESTBED", server)
}

/// Says how to get it, if it is missing.
fn lack_of(need: &str) -> Option<String> {
    let (is_there, source) = match need {
        "kubernetes" | "incus" | "libvirt" => (is_running(need), "scripts/testbed"),
        "node" => (is_running(need), "scripts/testbed --only node"),
        "archive" => (archive().is_some(), "scripts/dist and scripts/prepare-examples"),
        "installed" => (installed("").exists(), "scripts/dist and scripts/prepare-examples"),
        "cargo" | "go" | "dotnet" => (installed(need).exists(), "scripts/prepare-examples --all"),
        _ if EXTRAS.contains(&need) => (lists("READY_TESTBED_EXTRAS", need), "scripts/testbed at its full size"),
        _ => panic!("nothing provides {need}"),
    };
    (!is_there).then(|| format!("{need} from {source}"))
}

/// If something is missing, it says that `test` is skipped. In CI that is a failure.
pub fn can_run(test: &str, needs: &[&str]) -> bool {
    let missing: Vec<_> = needs.iter().copied().filter_map(lack_of).collect();
    if !missing.is_empty() {
        let why = format!("it needs {}", missing.join("; "));
        assert!(std::env::var_os("CI").is_none(), "{test} may not be skipped in CI, but {why}");
        say_skipped(test, &why);
    }
    missing.is_empty()
}

pub fn this_test() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}

/// Skips the test even in CI.
pub fn skip(why: &str) {
    say_skipped(&this_test(), why);
}

/// It writes past the test runner's capture, so that a skip is seen.
fn say_skipped(test: &str, why: &str) {
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}
