//! Pulumi's registry shows two pages of `docs/` on its own site, where a relative link would lead nowhere.

const PAGES: [&str; 2] = ["docs/_index.md", "docs/installation-configuration.md"];
const FILES: &str = concat!(env!("CARGO_PKG_REPOSITORY"), "/blob/main/");

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn each_page_has_its_front_matter() {
    for page in PAGES {
        let text = read(page);
        let (front_matter, _) = text.strip_prefix("---\n").unwrap().split_once("---\n").unwrap();
        let keys: serde_json::Value = serde_saphyr::from_str(front_matter).unwrap();
        assert!(keys["title"].is_string() && keys["meta_desc"].is_string(), "{page}");
        assert_eq!(keys["layout"], "package", "{page}");
    }
}

#[test]
fn each_link_leads_to_a_file_of_the_repository() {
    for page in PAGES {
        for rest in read(page).split("](").skip(1) {
            let link = rest.split([')', '#']).next().unwrap();
            assert!(link.strip_prefix(FILES).is_some_and(|file| std::fs::exists(file).unwrap()), "{page}: {link}");
        }
    }
}

#[test]
fn the_overview_has_the_readmes_table_of_waits() {
    let readme = read("README.md");
    let table = readme.split("\n\n").find(|paragraph| paragraph.starts_with("| I wait for")).unwrap();
    assert!(read(PAGES[0]).replace(FILES, "").contains(&format!("\n\n{table}\n\n")));
}
