//! Each folder of `src` uses only those that `docs/architecture.md` allows it.

use std::path::{Path, PathBuf};

const BACK_END: &[&str] = &["lifecycle", "machine", "wait", "condition", "pulumi"];
const MAY_USE: [(&str, &[&str]); 8] = [
    ("condition", &[]),
    ("pulumi", &[]),
    ("wait", &["condition"]),
    ("lifecycle", &["wait", "condition", "pulumi"]),
    ("machine.rs", &["condition", "pulumi"]),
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
    let mention = regex::Regex::new(r"crate::([a-z_]+::|\{)").unwrap();
    for (layer, allowed) in MAY_USE {
        for file in files(Path::new("src").join(layer)) {
            for found in mention.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
                let used = found[1].trim_end_matches(':');
                assert!(used == layer || allowed.contains(&used), "{} uses {used}", file.display());
            }
        }
    }
}
