//! Compiles the plugin protocol with protox, so that building needs no `protoc`, and embeds the health rules.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["pulumi.proto", "status.proto"], ["proto"])?;
    tonic_prost_build::configure().btree_map(".").compile_fds(descriptors)?;

    // With the unwinder linked in, the Linux binary needs no library but the C library.
    if env::var("TARGET")?.ends_with("linux-gnu") {
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }

    println!("cargo::rerun-if-changed=rules");
    let mut files = Vec::new();
    for entry in fs::read_dir("rules")? {
        let path = entry?.path();
        if let Some(group) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".yaml")) {
            files.push((group.to_owned(), fs::read_to_string(&path)?));
        }
    }
    files.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.rs"), format!("&{files:?}"))?)
}
