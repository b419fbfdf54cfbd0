//! Our subset of the plugin protocol against the real one, and the schema against Pulumi's own linter.

use std::collections::BTreeSet;

use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};

use crate::harness::Process;

/// Every name, number and type, as one line each.
fn facts(file: &FileDescriptorProto) -> BTreeSet<String> {
    fn of_enum(at: &str, own: &EnumDescriptorProto) -> Vec<String> {
        own.value.iter().map(|value| format!("{at}.{}.{} = {}", own.name(), value.name(), value.number())).collect()
    }
    fn of_message(at: &str, own: &DescriptorProto) -> Vec<String> {
        let at = format!("{at}.{}", own.name());
        let fields = own
            .field
            .iter()
            .map(|f| format!("{at}.{} = {} {:?} {:?} {}", f.name(), f.number(), f.label(), f.r#type(), f.type_name()));
        let inner = own.nested_type.iter().flat_map(|inner| of_message(&at, inner));
        fields.chain(inner).chain(own.enum_type.iter().flat_map(|inner| of_enum(&at, inner))).collect()
    }
    let methods = file.service.iter().flat_map(|service| {
        service
            .method
            .iter()
            .map(|m| format!("{}/{}({}) {}", service.name(), m.name(), m.input_type(), m.output_type()))
    });
    let messages = file.message_type.iter().flat_map(|own| of_message(file.package(), own));
    methods.chain(messages).chain(file.enum_type.iter().flat_map(|own| of_enum(file.package(), own))).collect()
}

#[test]
fn our_protocol_is_a_subset_of_pulumis() {
    needs!("kubernetes");
    let script = "from pulumi.runtime.proto import provider_pb2, engine_pb2, plugin_pb2, resource_pb2, alias_pb2\n\
                  for module in provider_pb2, engine_pb2, plugin_pb2, resource_pb2, alias_pb2:\n  \
                  print(*module.DESCRIPTOR.serialized_pb)";
    let printed = Process::run(&std::env::var("PULUMI_PYTHON_CMD").unwrap(), &["-c", script]).ok().stdout;
    let decode = |line: &str| {
        FileDescriptorProto::decode(&line.split(' ').map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>()[..])
    };
    let theirs: BTreeSet<_> = printed.lines().flat_map(|line| facts(&decode(line).unwrap())).collect();

    let compiled = protox::compile(["pulumi.proto"], [concat!(env!("CARGO_MANIFEST_DIR"), "/proto")]).unwrap();
    let ours = facts(compiled.file.last().unwrap());
    assert!(ours.len() > 80, "{ours:?}");
    assert_eq!(&ours - &theirs, BTreeSet::new());
}

#[test]
fn pulumi_finds_no_fault_in_the_schema() {
    needs!("kubernetes");
    let checked =
        Process::run("pulumi", &["schema", "check", concat!(env!("CARGO_MANIFEST_DIR"), "/schema/schema.json")]);
    assert_eq!(checked.ok().text, "");
}
