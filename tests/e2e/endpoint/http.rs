use super::*;

fn url(port: u16, path: &str) -> String {
    format!("http://127.0.0.1:{port}{path}")
}

#[test]
fn a_site_that_starts_late_is_waited_for_through_every_change_and_hands_on_its_answer() {
    needs!("kubernetes");
    let port = free_port();
    let version = |number: u32| json!([{"jsonPath": ".status.json.version", "equals": number}]);
    let mut stack = stack(json!({"url": url(port, "/healthz"), "readyConditions": version(1)}));
    stack.answer("503 warming up");
    stack.preview().ok();
    let mut up = stack.start_up();
    up.until_it_says(&format!("the connection was refused; waiting for {} to answer 2xx", url(port, "/healthz")));
    let site = stack.start_site(port, &[]);
    up.until_it_says("it answers 503 Service Unavailable");
    stack.answer(r#"200 {"version": 0}"#);
    up.until_it_says(".status.json.version is 0");
    stack.answer(r#"200 {"version": 1}"#);
    up.finish().ok();
    let status = stack.outputs("it")["status"].take();
    assert_eq!(
        (&status["code"], &status["json"], &status["headers"]["x-served-by"]),
        (&json!(200), &json!({"version": 1}), &json!("site"))
    );
    stack.stored().never_says("crumb42");
    stack.assert_settled();

    let requests = site.count("GET");
    stack.up().ok();
    stack.inputs("it")["readyConditions"] = version(2);
    stack.preview().ok().says("1 to update");
    assert_eq!(site.count("GET"), requests, "neither a preview nor an unchanged `up` connects");
    stack.inputs("it")["readyTimeout"] = json!("2s");
    stack.up().fails().says("timed out after").says("readyConditions[0] waits for .status.json.version = 2");
    assert_eq!(stack.outputs("it")["status"]["json"]["version"], 1);
    stack.answer(r#"200 {"version": 2}"#);
    stack.inputs("it")["recheck"] = json!(true);
    stack.up().ok();

    stack.answer("500 the database is gone");
    stack.refresh().ok().says("no longer ready").says("it answers 500");
    assert_eq!(stack.outputs("it")["status"]["json"]["version"], 2);
    stack.up().fails().says("Set recheck to false").says("the database is gone");
    stack.stored().never_says("the database is gone");
    stack.inputs("it")["recheck"] = json!(false);
    stack.up().ok();

    stack.answer(r#"200 {"version": 2, "again": true}"#);
    stack.pulumi(&["up", "--yes", "--replace", &stack.urn("it")]).ok();
    assert_eq!(stack.outputs("it")["status"]["json"]["again"], true);
    drop(site);
    stack.destroy().ok();
}

#[test]
fn always_waits_on_every_up_and_a_refresh_sees_no_change_in_that() {
    needs!("kubernetes");
    let port = free_port();
    let mut stack = stack(json!({"url": url(port, "/"), "always": true, "stableFor": "0.3"}));
    let _site = stack.start_site(port, &[]);
    for body in ["first", "second"] {
        stack.answer(&format!("200 {body}"));
        stack.up().ok();
        assert_eq!(stack.outputs("it")["status"]["body"], body);
    }
    stack.pulumi(&["refresh", "--yes", "--expect-no-changes"]).ok();
    stack.answer("503 third");
    stack.inputs("it")["always"] = json!(false);
    stack.up().ok();
    stack.pulumi(&["preview", "--expect-no-changes"]).ok();
}

#[test]
fn fail_conditions_see_an_answer_that_is_not_up_and_any_status_can_be_expected() {
    needs!("kubernetes");
    let port = free_port();
    let fail = json!([{"jsonPath": ".status.code", "equals": 401}]);
    let mut stack = stack(json!({"url": url(port, "/"), "body": "ping", "failConditions": fail}));
    stack.answer("401 who?");
    let site = stack.start_site(port, &[]);
    stack.up().fails().says("failed after").says(".status.code is 401; failConditions[0]");
    *stack.inputs("it") = json!({"url": url(port, "/"), "expectStatus": [401]});
    stack.up().ok();
    assert_eq!(site.count("POST / token=None body=ping"), 1);
    *stack.inputs("it") = json!({"url": format!("https://127.0.0.1:{port}"), "readyTimeout": "6s"});
    stack.up().fails().says("it does not speak TLS on this port");
}

#[test]
fn a_private_authority_and_a_client_certificate_work_as_paths_and_as_text() {
    needs!("kubernetes");
    let port = free_port();
    let mut stack = stack(json!({"url": format!("https://127.0.0.1:{port}/"), "readyTimeout": "3s"}));
    stack.make_private_authority();
    stack.answer("200 hello");
    let site = stack.start_site(port, &["mutual"]);
    stack.up().fails().says("its certificate is not signed by a trusted authority");
    stack.inputs("it")["caCertificate"] = json!("ca.crt");
    stack.up().fails().says("timed out after").never_says("not signed");
    stack.change_inputs("it", json!({"clientCertificate": "client.crt", "clientKey": "server.key"}));
    stack.up().fails().says("clientKey: it is not the key of clientCertificate");

    drop(site);
    stack.change_inputs("it", json!({"clientKey": "client.key", "readyTimeout": "10m"}));
    let mut up = stack.start_up();
    up.until_it_says("the connection was refused");
    let _site = stack.start_site(port, &["mutual"]);
    up.finish().ok();
    let certificate = stack.outputs("it")["status"]["certificate"].take();
    assert_eq!((&certificate["dnsNames"], &certificate["issuer"]), (&json!(["shop.example"]), &json!("CN=private-ca")));
    assert!(certificate["notAfter"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now());

    let key = stack.read("client.key");
    let as_text =
        json!({"caCertificate": stack.read("ca.crt"), "clientCertificate": stack.read("client.crt"), "clientKey": key});
    stack.change_inputs("it", as_text);
    stack.up().ok();
    stack.stored().never_says(key.lines().nth(1).unwrap()).never_says("hello");

    stack.inputs("it")["url"] = json!(format!("https://localhost:{port}/"));
    stack.inputs("it")["readyTimeout"] = json!("3s");
    stack.up().fails().says("its certificate is not valid").says("localhost");
    stack.change_inputs("it", json!({"caCertificate": null, "insecure": true, "readyTimeout": "10m"}));
    stack.up().ok();
}

#[test]
fn a_redirect_takes_no_header_to_another_port_and_a_loop_is_explained() {
    needs!("kubernetes");
    let (port, other_port) = (free_port(), free_port());
    let away = url(port, &format!("/redirect?/redirect?{}", url(other_port, "/there")));
    let mut stack = stack(json!({"url": away, "headers": {"X-Token": secret("hunter22")}}));
    stack.answer("200 arrived");
    let (site, other) = (stack.start_site(port, &[]), stack.start_site(other_port, &[]));
    assert_eq!(stack.endpoint_status()["body"], "arrived");
    assert_eq!(
        (site.count("token=hunter22"), other.count("GET /there token=None"), other.count("hunter22")),
        (2, 1, 0)
    );
    stack.stored().never_says("hunter22").never_says("arrived");

    *stack.inputs("it") = json!({"url": url(port, "/redirect"), "readyTimeout": "3s"});
    stack.up().fails().says("it redirects more than 10 times");
    stack.inputs("it")["followRedirects"] = json!(false);
    stack.up().fails().says("it answers 307 Temporary Redirect");
    *stack.inputs("it") = json!({"url": url(port, "/redirect"), "expectStatus": [307]});
    stack.up().ok();
}

#[test]
fn the_proxy_variables_are_honoured() {
    needs!("kubernetes");
    let (proxy_port, port) = (free_port(), free_port());
    let mut stack = stack(json!({"url": url(port, "/healthz")}));
    stack.answer("502 no route");
    let proxy = stack.start_site(proxy_port, &[]);
    stack.set_proxy_variable("HTTP_PROXY", &url(proxy_port, ""));
    stack.set_proxy_variable("NO_PROXY", "other.example");
    let mut up = stack.start_up();
    up.until_it_says("to answer 2xx through the proxy 127.0.0.1");
    stack.answer("200 found");
    up.finish().ok();
    assert!(proxy.count(&format!("GET {}", url(port, "/healthz"))) > 0);

    stack.set_proxy_variable("NO_PROXY", "127.0.0.1");
    stack.inputs("it")["readyTimeout"] = json!("2s");
    stack.up().fails().says("the connection was refused");
}

#[test]
fn a_hostile_server_costs_bounded_memory_and_cannot_outlast_the_timeout() {
    needs!("kubernetes");
    let port = free_port();
    let endpoint = |path: &str, more: Json| json!({"type": "ready:index:Endpoint", "properties": with(json!({"url": url(port, path)}), more)});
    let never = json!({"readyConditions": [{"jsonPath": ".status.body", "equals": "never"}], "readyTimeout": "8s"});
    let paths = ["flood", "drip", "bomb", "silent", "redirect"];
    let mut resources: Json = paths.iter().map(|path| (*path, endpoint(&format!("/{path}"), never.clone()))).collect();
    resources["last"] = endpoint("/", json!({}));
    let mut stack = Stack::new(resources);
    stack.answer("503 not yet");
    let _site = stack.start_site(port, &[]);
    let mut up = stack.start(&["up", "--yes", "--skip-preview", "--continue-on-error"]);
    up.until_it_says("there was no answer in 4s");
    eventually("every wait to time out", || {
        (paths.iter().all(|path| up.count(&format!(" {path} **creating failed")) > 0)).then_some(())
    });
    let peak = up.children("pulumi-resource").iter().map(Offspring::peak_data_mib).max().unwrap();
    assert!(peak < 85, "{peak} MiB");
    stack.answer("200 now");
    up.finish().fails().says("timed out after 8s");

    stack.program["resources"] =
        ["flood", "drip", "bomb"].iter().map(|path| (*path, endpoint(&format!("/{path}"), json!({})))).collect();
    stack.up().ok();
    let length = |name| stack.outputs(name)["status"]["body"].as_str().unwrap().len();
    assert_eq!((length("flood"), length("bomb"), length("drip") > 0), (64 << 10, 64 << 10, true));
}

#[test]
fn a_body_that_imitates_pulumis_own_values_does_not_damage_the_state() {
    needs!("kubernetes");
    let port = free_port();
    let stack = stack(json!({"url": url(port, "/"), "always": true}));
    let _site = stack.start_site(port, &[]);
    let deep = format!("{}{}", "[".repeat(120), "]".repeat(120));
    for body in [r#"{"4dabf18193072939515e22adb298388d": "x"}"#, r#"["04da6b54-80e4-46f7-96ec-b56ff0331ba9"]"#, &deep] {
        stack.answer(&format!("200 {body}"));
        stack.up().ok();
        let status = stack.outputs("it")["status"].take();
        assert_eq!((&status["body"], &status["json"]), (&json!(body), &Json::Null));
    }
    stack.destroy().ok();
}
