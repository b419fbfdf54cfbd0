//! `Construct`, with a component of the test's own, whose child is one of our resources.

use futures::FutureExt;
use futures::future::BoxFuture;
use pulumi_resource_ready::pulumi::{Component, Construction, Handlers, Path, Provider, Reason, Value, serve_on};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::harness::*;
use crate::kubernetes::{self, ready};

const TOKEN: &str = "wrapper:index:Widget";

struct Wrapper;

impl Provider for Wrapper {
    fn schema(&self) -> String {
        let text = |key: &str| json!({key: {"type": "string"}});
        let component = json!({"isComponent": true, "inputProperties": text("note"), "properties": text("phase")});
        json!({"name": "wrapper", "version": env!("CARGO_PKG_VERSION"), "resources": {TOKEN: component}}).to_string()
    }

    fn check_config(&self, _: &Value) -> Vec<Reason> {
        Vec::new()
    }

    fn configure(&self, _: &Value) -> Result<Handlers, Reason> {
        Ok(Handlers::new())
    }

    fn component(&self, token: &str) -> Option<&dyn Component> {
        (token == TOKEN).then_some(self)
    }
}

impl Component for Wrapper {
    fn construct<'a>(&'a self, construction: &'a Construction) -> BoxFuture<'a, Result<Value, Reason>> {
        let work = async {
            let widget = kubernetes::widget(json!({"readyConditions": [{"type": "Ready"}]}));
            let mut inputs = Value::from(widget["properties"].clone());
            inputs.set(&Path::of(&["spec", "note"]), construction.inputs.field("note").unwrap().clone());
            let name = format!("{}-widget", construction.name);
            let child = construction.register(widget["type"].as_str().unwrap(), &name, &inputs).await?;
            let phase = child.get(&Path::of(&["status", "phase"])).cloned().unwrap_or(Value::Unknown);
            Ok(Value::Object([("phase".to_owned(), phase)].into()))
        };
        work.boxed()
    }
}

#[test]
fn a_component_holds_its_dependents_until_its_child_is_ready_and_can_be_renamed() {
    needs!("kubernetes");
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let attached = format!("wrapper:{}", listener.local_addr().unwrap().port());
    runtime.spawn(serve_on(listener, Wrapper, None, std::future::pending()));

    let program = |name: &str, options: Json| {
        json!({
            name: {"type": TOKEN, "properties": {"note": secret("hunter-two")}, "options": options},
            "user": kubernetes::config_map("user", json!({"phase": format!("${{{name}.phase}}")})),
        })
    };
    let mut stack = kubernetes::stack(program("first", json!({})));
    stack.environment.insert("PULUMI_DEBUG_PROVIDERS".to_owned(), attached);
    stack.preview().ok().says("first-widget").never_says("hunter-two");
    let mut up = stack.start_up();
    up.until_it_says("waiting for");
    assert!(!stack.has("configmap/user"));
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
    let widget = stack.live("widget/w");
    assert_eq!(widget["spec"]["note"], "hunter-two");
    assert_eq!(stack.live("configmap/user")["data"]["phase"], "Up");
    stack.export().never_says("hunter-two");

    let old = format!("urn:pulumi:test::{}::{TOKEN}::first", stack.name);
    stack.program["resources"] = program("second", json!({"aliases": [old]}));
    stack.up().ok();
    assert!(stack.resources().contains_key("second-widget"));
    assert_eq!(stack.live("widget/w")["metadata"]["uid"], widget["metadata"]["uid"]);
    stack.destroy().ok().says_in_order(" user deleted", " second-widget deleted");
    assert!(!stack.has("widget/w"));
}
