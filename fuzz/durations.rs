//! Durations, and how messages spell them.

#![no_main]

use std::time::Duration;

use pulumi_resource_ready::condition::parse_duration;
use pulumi_resource_ready::wait::spelled;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(duration) = parse_duration(text) {
        assert!(duration <= Duration::from_secs(30 * 24 * 3600));
        assert!(parse_duration(&spelled(duration)).unwrap().abs_diff(duration) < Duration::from_secs(1));
    }
});
