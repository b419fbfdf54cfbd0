//! Check, for every resource: conditions, CEL, sizes, modes, subnets and XML. The first line names the type.

#![no_main]

use std::sync::LazyLock;

use pulumi_resource_ready::package::Package;
use pulumi_resource_ready::pulumi::{Handlers, NameSource, Provider, Value};

static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| Package.configure(&Value::empty_object()).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((token, inputs)) = text.split_once('\n') else { return };
    let inputs = serde_json::from_str::<serde_json::Map<_, _>>(inputs).ok().map(serde_json::Value::Object);
    let Some((handler, inputs)) = HANDLERS.get(token).zip(inputs) else { return };
    let names = NameSource::Enforced("name".to_owned());
    let (checked, problems) = handler.check(&Value::empty_object(), &inputs.into(), &names);
    // Create checks again what Check gave, and must find no fault in it.
    if problems.is_empty() {
        assert_eq!(handler.check(&checked, &checked, &names), (checked, Vec::new()));
    }
});
