//! Each folder of `src` uses only those that `docs/architecture.md` allows it.

use std::path::{Path, PathBuf};

const BACK_END: &[&str] = &["lifecycle", "machine", "web", "wait", "condition", "pulumi"];
/// What puts the others together, and may use them all.
const TOP: [&str; 4] = ["cli", "lib", "main", "package"];
const MAY_USE: [(&str, &[&str]); 9] = [
    ("condition", &[]),
    ("pulumi", &[]),
    ("web", &[]),
    ("wait", &["condition"]),
    ("lifecycle", &["wait", "condition", "pulumi"]),
    ("machine", &["lifecycle", "wait", "condition", "pulumi"]),
    ("kubernetes", BACK_END),
    ("incus", BACK_END),
    ("libvirt", BACK_END),
];

fn files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        path.read_dir().unwrap().flat_map(|member| files(member.unwrap().path())).collect()
    } else {
        vec![path]
    }
}

#[test]
fn the_arrows_point_one_way() {
    let mention = regex::Regex::new(r"crate::([a-z_]+\b\(?|\{)").unwrap();
    for member in Path::new("src").read_dir().unwrap().map(|member| member.unwrap().path()) {
        let layer = member.file_stem().unwrap().to_str().unwrap();
        if TOP.contains(&layer) {
            continue;
        }
        let (_, allowed) =
            MAY_USE.iter().find(|(name, _)| *name == layer).unwrap_or_else(|| panic!("list {layer} here"));
        for file in files(member.clone()) {
            for found in mention.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
                let used = &found[1];
                assert!(
                    [layer, "seeded("].contains(&used) || allowed.contains(&used),
                    "{} uses {used}",
                    file.display()
                );
            }
        }
    }
}
