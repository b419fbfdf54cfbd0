//! JSONPath in every spelling, and the engine's property paths.

#![no_main]

use pulumi_resource_ready::condition::JsonPath;
use pulumi_resource_ready::pulumi::Path;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let object = json!({"a": {"b": [1, "x", {"my-key": null}], "app.io/name": "é"}, "status": {"conditions": [{"type": "Ready"}]}});
    if let Ok(path) = JsonPath::parse(text) {
        let values = path.values(&object);
        // Braces are kubectl's, and change no path's meaning.
        if !text.trim().starts_with('{') {
            assert_eq!(JsonPath::parse(&format!("{{{text}}}")).map(|braced| braced.values(&object)), Ok(values));
        }
    }
    if let Some(path) = Path::parse(text).map(|path| path.spellable()) {
        assert_eq!(Path::parse(&path.to_string()), Some(path));
    }
});
