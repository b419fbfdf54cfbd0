//! What the schema says about the package itself: its name, its version and where it is published.

use serde_json::{Value as Json, json};

/// These are reserved for examples by RFC 2606, so an address under them is a placeholder.
const RESERVED_DOMAINS: [&str; 6] = ["example.com", "example.net", "example.org", "example", "invalid", "test"];

pub fn about(repository: &str) -> Json {
    let mut about = json!({
        "name": "ready",
        "displayName": "Ready",
        "version": env!("CARGO_PKG_VERSION"),
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "license": env!("CARGO_PKG_LICENSE"),
        "repository": repository,
        "publisher": "The ready project",
        "keywords": ["pulumi", "wait", "readiness", "kubernetes", "helm", "incus", "libvirt", "category/utility", "kind/native"],
        "meta": {"supportPack": true},
        "language": {
            "csharp": {"rootNamespace": "PulumiReady", "respectSchemaVersion": true, "packageReferences": {"Pulumi": "3.*"}},
            "go": {
                "importBasePath": format!("{}/sdk/go/ready", repository.trim_start_matches("https://")),
                "generateResourceContainerTypes": true,
                "respectSchemaVersion": true,
            },
            "nodejs": {"packageName": "pulumi-ready", "respectSchemaVersion": true},
            "python": {
                "packageName": "pulumi_ready",
                "pyproject": {"enabled": true},
                "inputTypes": "classes-and-dicts",
                "respectSchemaVersion": true,
            },
        },
    });
    let repository = repository.trim_end_matches('/').trim_end_matches(".git");
    if !is_placeholder(repository) {
        about["homepage"] = repository.into();
        about["logoUrl"] = format!("{repository}/raw/v{}/docs/logo.svg", env!("CARGO_PKG_VERSION")).into();
        about["pluginDownloadURL"] = download_url(repository).into();
    }
    about
}

fn is_placeholder(repository: &str) -> bool {
    let Some((host, _)) = repository.strip_prefix("https://").and_then(|rest| rest.split_once('/')) else {
        return true;
    };
    RESERVED_DOMAINS.iter().any(|domain| format!(".{host}").ends_with(&format!(".{domain}")))
}

/// Where Pulumi finds the plugin archives that are attached to the repository's releases.
fn download_url(repository: &str) -> String {
    match repository.strip_prefix("https://github.com/") {
        Some(path) => format!("github://api.github.com/{path}"),
        // GitHub Enterprise, Gitea and Forgejo all serve a release's files here.
        None => format!("{repository}/releases/download/v${{VERSION}}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_download_url_follows_from_a_real_repository_only() {
        for (repository, expected) in [
            ("https://example.com/pulumi-ready", None),
            ("https://git.example.org/team/pulumi-ready", None),
            ("https://github.com/team/pulumi-ready", Some("github://api.github.com/team/pulumi-ready")),
            ("https://github.com/team/pulumi-ready.git", Some("github://api.github.com/team/pulumi-ready")),
            ("https://codeberg.org/team/ready/", Some("https://codeberg.org/team/ready/releases/download/v${VERSION}")),
        ] {
            assert_eq!(about(repository).get("pluginDownloadURL"), expected.map(Json::from).as_ref(), "{repository}");
        }
    }

    #[test]
    fn the_registry_gets_a_logo_and_a_homepage_from_a_real_repository_only() {
        let (real, placeholder) = (about("https://github.com/team/ready.git"), about("https://example.com/ready"));
        assert_eq!(real["homepage"], "https://github.com/team/ready");
        let release = format!("https://github.com/team/ready/raw/v{}/", env!("CARGO_PKG_VERSION"));
        let logo = real["logoUrl"].as_str().unwrap().strip_prefix(&release).unwrap();
        assert!(std::fs::read_to_string(logo).unwrap().starts_with("<svg"));
        assert_eq!((placeholder.get("homepage"), placeholder.get("logoUrl")), (None, None));
    }
}
