//! `absent` and `atDelete`.

use super::*;

const UNSURE: Option<&str> = Some("it is not known to be gone");

#[test]
fn an_endpoint_is_gone_only_if_something_says_so() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    stack.set_proxy_variable("HTTPS_PROXY", "127.0.0.1:1");
    stack.set_proxy_variable("NO_PROXY", "127.0.0.1");
    let odd = stack.start_odd(&["web", "silent"]);
    let (gone, port) = (|url: String| json!({"url": url, "absent": true}), odd.port("web"));
    let refused =
        ["http", "tcp", "ssh", "postgres", "grpc"].map(|scheme| (gone(format!("{scheme}://127.0.0.1:1")), None));
    let others = [
        (gone(odd.url("404")), None),
        (gone(odd.url("410")), None),
        (gone("tcp://shop.localhost:1".into()), None),
        // No resolver sends a label of this length anywhere.
        (gone(format!("tcp://{}.invalid:1", "a".repeat(70))), None),
        (gone(odd.url("plain")), Some("it is still there")),
        (gone(odd.url("503")), UNSURE),
        (gone(odd.url("mute")), UNSURE),
        (gone(odd.url("nothing")), UNSURE),
        (gone(odd.url("redirect?http://127.0.0.1:1")), UNSURE),
        (gone(format!("tcp://127.0.0.2:{port}")), UNSURE),
        (gone(format!("postgres://127.0.0.1:1,127.0.0.2:{port}")), UNSURE),
        (gone("dns://127.0.0.1:1/shop.example".into()), UNSURE),
        (gone("https://shop.localhost:1".into()), Some("at the proxy, the connection was refused")),
    ];
    stack.try_all(&[&refused[..], &others].concat());
}

#[test]
fn at_delete_waits_only_then_and_keeps_what_it_depends_on() {
    needs!("kubernetes");
    let port = free_port();
    let mut stack = stack(json!({"url": format!("http://127.0.0.1:{port}/"), "absent": true, "atDelete": true}));
    stack.program["resources"]["base"] =
        json!({"type": "ready:index:Endpoint", "properties": {"url": "tcp://127.0.0.1:1", "absent": true}});
    *stack.options("it") = json!({"dependsOn": ["${base}"]});
    stack.answer("200 here");
    let site = stack.start_site(port, &[]);
    stack.preview().ok();
    stack.up().ok();
    stack.inputs("it")["readyTimeout"] = json!("2s");
    stack.up().ok();
    stack.assert_settled();
    stack.pulumi(&["destroy", "--preview-only"]).ok();
    assert_eq!(site.count("GET"), 0);

    stack.destroy().fails().says("timed out after 2s").says(&format!("pulumi state delete '{}'", stack.urn("it")));
    assert_eq!(stack.resources().len(), 2);
    stack.pulumi(&["state", "delete", "--yes", &stack.urn("it")]).ok();
    stack.inputs("it")["readyTimeout"] = json!("10m");
    stack.up().ok();
    let mut destroy = stack.start_destroy();
    destroy.until_it_says(&format!("it is still there; waiting for http://127.0.0.1:{port}/ to be gone"));
    stack.answer("404 gone");
    destroy.finish().ok();
}
