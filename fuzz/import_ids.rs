//! The ids that users give to an import. None may lead a URL out of its collection.

#![no_main]

use pulumi_resource_ready::libvirt::parsers::{parse_uuid, spell_uuid};
use pulumi_resource_ready::{incus, kubernetes};

fn is_segment(part: &str) -> bool {
    !["", ".", ".."].contains(&part) && !part.contains('/')
}

libfuzzer_sys::fuzz_target!(|id: &str| {
    if let Ok(locator) = kubernetes::Locator::parse(id) {
        assert_eq!(locator.id(), id);
        let place = locator.namespace.as_deref().into_iter().chain([locator.name.as_str()]);
        assert!(locator.api_version.split('/').chain(place).all(is_segment));
    }
    for count in [1, 2] {
        if let Ok((project, parts)) = incus::parse_id(id, count, "") {
            let parts: Vec<_> = project.into_iter().chain(parts).collect();
            assert!(parts.join("/") == id && parts.into_iter().all(is_segment));
        }
    }
    if let Some(uuid) = parse_uuid(id) {
        assert_eq!(spell_uuid(&uuid).replace('-', ""), id.trim().replace('-', "").to_lowercase());
    }
});
