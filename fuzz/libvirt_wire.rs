//! What libvirt sends: a frame, and the answers that are decoded from one.

#![no_main]

use pulumi_resource_ready::libvirt::parsers::{Decoder, Handle, Message, from_agent, leases};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Message::Answer { result: Ok(body), .. }) = Message::decode(bytes) {
        assert!(bytes.ends_with(&body));
    }
    let counts = [
        leases(bytes).map(|all| all.len()),
        from_agent(bytes).map(|all| all.len()),
        Decoder(bytes).list(|object| Handle::decode(object, true)).map(|all| all.len()),
    ];
    assert!(counts.into_iter().flatten().all(|count| count * 12 <= bytes.len()));
});
