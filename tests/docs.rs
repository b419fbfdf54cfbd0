//! Every example in the manual is part of a file that the tests run, or is run here.

use std::path::{Path, PathBuf};
use std::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_pulumi-resource-ready");

fn files_in(directory: &str) -> Vec<PathBuf> {
    let members = std::fs::read_dir(directory).unwrap().map(|member| member.unwrap().path());
    let members = members.filter(|path| !path.ends_with("node_modules"));
    members.flat_map(|path| if path.is_dir() { files_in(path.to_str().unwrap()) } else { vec![path] }).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = files_in("docs").into_iter().chain(["README.md".into(), "CHANGELOG.md".into()]);
    paths
        .filter(|path| path.extension().unwrap() == "md")
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn unindented(text: &str) -> String {
    text.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_example_is_tested() {
    let sources = [files_in("examples"), files_in("rules")].concat();
    let sources: Vec<_> =
        sources.iter().filter_map(|path| std::fs::read_to_string(path).ok()).map(|text| unindented(&text)).collect();
    let mut count = 0;
    for (page, text) in pages() {
        for (language, code) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
            count += 1;
            match language {
                "sh" | "text" => {}
                "console" => {
                    let (command, expected) =
                        code.strip_prefix("$ pulumi-resource-ready ").unwrap().split_once('\n').unwrap();
                    let printed = Command::new(BINARY).args(command.split(' ')).output().unwrap().stdout;
                    assert_eq!(String::from_utf8(printed).unwrap(), expected, "{page:?}");
                }
                _ if sources.iter().any(|source| source.contains(&unindented(code))) => {}
                _ => {
                    let conditions = tempfile::NamedTempFile::new().unwrap();
                    std::fs::write(&conditions, code).unwrap();
                    let run = Command::new(BINARY)
                        .arg("eval")
                        .arg(conditions.path())
                        .arg("examples/eval/object.yaml")
                        .output()
                        .unwrap();
                    assert!(
                        run.stderr.is_empty(),
                        "{page:?} has code that is not in examples/, nor conditions:\n{code}{run:?}"
                    );
                }
            }
        }
    }
    assert!(count > 10);
}

#[test]
fn each_link_leads_somewhere() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.clone() } else { page.parent().unwrap_or(Path::new(".")).join(file) };
            assert!(
                target.exists() && (anchor.is_empty() || anchors_of(&target).contains(&anchor.to_owned())),
                "{page:?}: {link}"
            );
        }
    }
}

/// As GitHub makes them from headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings =
        text.lines().filter_map(|line| line.strip_prefix('#')).map(|line| line.trim_start_matches(['#', ' ']));
    headings
        .map(|words| words.replace(' ', "-").replace(|letter: char| !letter.is_alphanumeric() && letter != '-', ""))
        .collect()
}

#[test]
fn install_commands_name_this_version() {
    let mention = regex::Regex::new(r"(?:ready@|resource ready |ready-v?)(\d+\.\d+\.\d+)").unwrap();
    let mut count = 0;
    for (page, text) in pages() {
        for found in mention.captures_iter(&text) {
            assert_eq!(&found[1], env!("CARGO_PKG_VERSION"), "{page:?}");
            count += 1;
        }
    }
    assert!(count > 0);
}
