use super::*;

fn their_widget(name: &str, app: &str) -> Json {
    json!({"apiVersion": WIDGETS, "kind": "Widget", "metadata": {"name": name, "labels": {"app": app}}, "spec": {"size": 1}})
}

#[test]
fn it_waits_for_a_named_object_to_come_and_be_ready_and_never_touches_it() {
    needs!("kubernetes");
    let mut stack =
        stack(json!({"wait": wait(json!({"name": "w", "readyConditions": [{"type": "Ready"}], "triggers": [1]}))}));
    let mut up = stack.start_up();
    up.until_it_says(&format!("there is no such object in the namespace {}; waiting for Widget w", stack.name));
    stack.apply(their_widget("w", "web"));
    up.until_it_says("there is no status yet");
    stack.set_status("widget/w", ready(1));
    up.finish().ok();
    assert_eq!(stack.outputs("wait")["status"], ready(1));

    stack.patch("widget/w", json!({"spec": {"size": 2}}));
    stack.assert_settled();
    stack.inputs("wait")["triggers"] = json!([2]);
    stack.up_with_status(ready(2)).ok().says("the status is stale");
    let before = stack.live("widget/w");
    stack.destroy().ok();
    assert_eq!(stack.live("widget/w"), before);
}

#[test]
fn a_selector_needs_enough_objects_and_all_of_them_ready() {
    needs!("kubernetes");
    let stack = stack(
        json!({"wait": wait(json!({"labelSelector": "app in (web)", "minCount": 2, "readyConditions": [{"type": "Ready"}]}))}),
    );
    let mut going = their_widget("going", "web");
    going["metadata"]["finalizers"] = json!(["ready.example/hold"]);
    [their_widget("b", "web"), their_widget("other", "db"), going].into_iter().for_each(|object| stack.apply(object));
    stack.kubectl(&["delete", "widget/going", "--wait=false"]).ok();
    stack.set_status("widget/b", ready(1));

    let mut up = stack.start_up();
    up.until_it_says("the selector finds 1").until_it_says("waiting for at least 2 of Widget with app in (web)");
    stack.apply(their_widget("a", "web"));
    up.until_it_says("a: there is no status yet; waiting for condition Ready = True");
    stack.set_status("widget/a", ready(1));
    up.finish().ok();
    let objects = stack.outputs("wait")["objects"].take();
    assert_eq!(
        objects.as_array().unwrap().iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn it_waits_for_a_kind_to_come_and_for_an_event_by_its_fields() {
    needs!("kubernetes");
    let stack = stack(json!({
        "kind": wait(json!({"apiVersion": "awaited.example/v1", "kind": "Awaited", "name": "a"})),
        "event": wait(json!({"apiVersion": "v1", "kind": "Event", "fieldSelector": "reason=Issued"})),
    }));
    let mut up = stack.start_up();
    up.until_it_says("the cluster has no kind Awaited")
        .until_it_says("waiting for at least 1 of Event with reason=Issued");
    stack.apply(definition("awaited.example", "Awaited", &["v1"]));
    up.until_it_says("there is no such object");
    stack.apply(json!({"apiVersion": "awaited.example/v1", "kind": "Awaited", "metadata": {"name": "a"}}));
    stack.apply(json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": {"namespace": stack.name}, "reason": "Issued"}));
    up.finish().ok();
}

#[test]
fn mistakes_are_refused_and_preview_needs_no_cluster() {
    needs!("kubernetes");
    let mut stack = stack(json!({"wait": wait(json!({}))}));
    stack.preview().fails().says("name: is required, unless");
    stack.program["resources"]["wait"] = wait(json!({"name": "w", "labelSelector": "a=b"}));
    stack.preview().fails().says("labelSelector: does not go with name");
    stack.program["resources"]["wait"] = wait(json!({"labelSelector": "a in ("}));
    stack.up().fails().says("unable to parse requirement");
    stack.configure("kubeconfig", "missing");
    stack.preview().ok();
}
