//! Each directory of `src` uses only those that `docs/architecture.md` allows it, and no file is in an import circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const BACK_END: &[&str] = &[
    "lifecycle",
    "machine",
    "waiter",
    "remote",
    "web",
    "wait",
    "condition",
    "pulumi",
    "document",
    "digest",
    "registry",
    "process",
];
/// What puts the others together, and may use them all.
const TOP: [&str; 2] = ["cli", "package"];
const MAY_USE: [(&str, &[&str]); 19] = [
    ("digest", &[]),
    ("document", &[]),
    ("registry", &[]),
    ("process", &[]),
    ("condition", &[]),
    ("pulumi", &[]),
    ("web", &[]),
    ("wait", &["condition"]),
    ("remote", &["web", "wait", "pulumi"]),
    ("lifecycle", &["remote", "wait", "condition", "pulumi", "digest", "registry"]),
    ("waiter", &["lifecycle", "wait", "condition", "pulumi"]),
    ("machine", &["lifecycle", "web", "wait", "condition", "pulumi"]),
    ("kubernetes", BACK_END),
    ("endpoint", BACK_END),
    ("command", BACK_END),
    ("host", BACK_END),
    ("incus", BACK_END),
    ("libvirt", BACK_END),
    ("until", BACK_END),
];

/// A path such as `incus::client`. That of `lib.rs` is empty.
type Module = Vec<String>;
/// For each file, the other files that it names.
type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        path.read_dir().unwrap().flat_map(|member| files(member.unwrap().path())).collect()
    } else {
        vec![path]
    }
}

fn module_of(file: &Path) -> Module {
    let parts = file.with_extension("").iter().map(|part| part.to_str().unwrap().to_owned()).collect::<Vec<_>>();
    parts.into_iter().filter(|part| !["src", "mod", "lib"].contains(&part.as_str())).collect()
}

fn own_imports() -> Imports {
    let sources = files("src".into()).into_iter().filter(|file| !file.ends_with("main.rs"));
    imports(sources.map(|file| (module_of(&file), std::fs::read_to_string(file).unwrap())).collect())
}

fn imports(sources: BTreeMap<Module, String>) -> Imports {
    let imports_of = |(file, source): (&Module, &String)| {
        let mut paths = Vec::new();
        find_paths(source.parse().unwrap(), file, &mut paths);
        let file_of = |path: &Module| (0..=path.len()).map(|n| path[..n].to_vec()).rfind(|m| sources.contains_key(m));
        (file.clone(), paths.iter().filter_map(file_of).filter(|used| used != file).collect())
    };
    sources.iter().map(imports_of).collect()
}

/// Makes each path absolute. One that starts with an imported name comes out as part of its own file.
fn find_paths(tokens: TokenStream, module: &Module, found: &mut Vec<Module>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut rest = &tokens[..];
    loop {
        rest = match rest {
            [TokenTree::Ident(word), TokenTree::Ident(name), TokenTree::Group(body), rest @ ..] if word == "mod" => {
                find_paths(body.stream(), &[&module[..], &[name.to_string()]].concat(), found);
                rest
            }
            [TokenTree::Ident(word), TokenTree::Group(_visible_in), rest @ ..] if word == "pub" => rest,
            [TokenTree::Ident(_), after @ ..] if after_colons(after).is_some() => {
                read_path(rest, module.clone(), found)
            }
            [TokenTree::Group(group), rest @ ..] => {
                find_paths(group.stream(), module, found);
                rest
            }
            [_, rest @ ..] => rest,
            [] => return,
        }
    }
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (colons, rest) = tokens.split_at_checked(2)?;
    colons.iter().all(|token| token.to_string() == ":").then_some(rest)
}

/// Gives the tokens after the path.
fn read_path<'a>(tokens: &'a [TokenTree], mut path: Module, found: &mut Vec<Module>) -> &'a [TokenTree] {
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            match name.to_string().as_str() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            let Some(rest) = after_colons(rest) else {
                found.push(path);
                return rest;
            };
            read_path(rest, path, found)
        }
        [TokenTree::Group(group), rest @ ..] if group.delimiter() == Delimiter::Brace => {
            let inside: Vec<_> = group.stream().into_iter().collect();
            for branch in inside.split(|token| token.to_string() == ",").filter(|branch| !branch.is_empty()) {
                read_path(branch, path.clone(), found);
            }
            rest
        }
        rest => {
            found.push(path);
            rest
        }
    }
}

/// The imports that lead back to the file that makes them.
fn circles(imports: &Imports) -> Vec<String> {
    let leads_to = |start: &Module, goal: &Module| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(file) = open.pop() {
            open.extend(imports[file].iter().filter(|used| seen.insert(*used)));
        }
        seen.contains(goal)
    };
    let all = imports.iter().flat_map(|(file, used)| used.iter().map(move |used| (file, used)));
    let circular = all.filter(|(file, used)| leads_to(used, file));
    circular.map(|(file, used)| format!("{} uses {}", file.join("::"), used.join("::"))).collect()
}

#[test]
fn the_arrows_point_one_way() {
    for (file, used) in own_imports() {
        let Some(layer) = file.first().filter(|layer| !TOP.contains(&layer.as_str())) else { continue };
        let (_, allowed) =
            MAY_USE.iter().find(|(name, _)| name == layer).unwrap_or_else(|| panic!("list {layer} here"));
        for other in used.iter().filter_map(|used| used.first()) {
            assert!(other == layer || allowed.contains(&other.as_str()), "{} uses {other}", file.join("::"));
        }
    }
}

#[test]
fn no_file_is_in_an_import_circle() {
    let circles = circles(&own_imports());
    assert!(circles.is_empty(), "import from the file that defines a name, or split a file:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let circles_with = |b: &str| {
        let sources = [("m/mod.rs", "mod a; mod b; pub use a::A;"), ("m/a.rs", "use super::b::B;"), ("m/b.rs", b)];
        let sources = sources.into_iter().chain([("lib.rs", "mod m;")]);
        circles(&imports(sources.map(|(file, source)| (module_of(file.as_ref()), source.to_owned())).collect()))
    };
    for back in ["use super::A;", "use crate::m::{b, a::A};", "fn f() { x!(super::a::f()) }", "use super::*;"] {
        assert!(circles_with(back).contains(&"m::a uses m::b".to_owned()), "{back}");
    }
    assert_eq!(circles_with("mod tests { use super::*; } use std::a::A;"), [""; 0]);
}
