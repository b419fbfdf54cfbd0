//! Compiles the plugin protocol with protox, so that building needs no `protoc`, and embeds the health rules and
//! the phrases of our messages.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["pulumi.proto", "status.proto"], ["proto"])?;
    tonic_prost_build::configure().btree_map(".").compile_fds(descriptors)?;

    // With the unwinder linked in, a Linux binary that is not static needs no library but the C library.
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if env::var("TARGET")?.ends_with("linux-gnu") && !is_static {
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
        // Relocating a position-independent binary at start would add 2 MiB to the provider's memory.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    // A linker of the user's choice, such as mold, may not read the script.
    let has_usual_linker = env::var("RUSTC_LINKER").is_err() && !env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if env::var("TARGET")?.ends_with("linux-gnu") && env::var("PROFILE")? == "release" && has_usual_linker {
        println!("cargo::rerun-if-changed=layout.ld");
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", env::var("CARGO_MANIFEST_DIR")?);
        // Aligned to the pieces in which Linux maps a file, a page of code brings in one of them and not two.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x10000");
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
    let generated = env::var("OUT_DIR")?;
    fs::write(Path::new(&generated).join("rules.rs"), format!("&{files:?}"))?;

    println!("cargo::rerun-if-changed=src");
    let mut phrases = BTreeSet::new();
    collect_phrases(Path::new("src"), &mut phrases)?;
    Ok(fs::write(Path::new(&generated).join("phrases.rs"), format!("&{:?}", Vec::from_iter(phrases)))?)
}

/// The redactor must know our own words, so that a secret such as `failed` does not garble every message.
fn collect_phrases(path: &Path, phrases: &mut BTreeSet<String>) -> Result<(), Box<dyn Error>> {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return Ok(());
    } else if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect_phrases(&entry?.path(), phrases));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let source = fs::read_to_string(path)?;
        collect_literals(source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().parse()?, phrases);
    }
    Ok(())
}

fn collect_literals(tokens: TokenStream, phrases: &mut BTreeSet<String>) {
    let mut follows_hash = false;
    for token in tokens {
        match &token {
            // An attribute, which is also what a doc comment is.
            TokenTree::Group(group) if follows_hash && group.delimiter() == Delimiter::Bracket => {}
            TokenTree::Group(group) => collect_literals(group.stream(), phrases),
            TokenTree::Literal(literal) => {
                if let syn::Lit::Str(string) = syn::Lit::new(literal.clone()) {
                    // What stands between the braces of a format string is not ours.
                    let string = format!("}}{}", string.value());
                    let parts = string.split('{').filter_map(|part| Some(part.split_once('}')?.1));
                    phrases.extend(parts.flat_map(str::lines).filter(|part| part.len() > 3).map(str::to_owned));
                }
            }
            _ => {}
        }
        follows_hash = matches!(&token, TokenTree::Punct(mark) if mark.as_char() == '#' || (follows_hash && mark.as_char() == '!'));
    }
}
