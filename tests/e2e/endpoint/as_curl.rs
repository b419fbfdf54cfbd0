//! Given the same server and environment, we pass if curl succeeds, and with the body that curl prints.

use super::many::Case;
use super::*;

/// Gives nothing if curl fails.
fn curl(stack: &Stack, inputs: &Json) -> Option<String> {
    let mut command = stack.command("curl", &["--disable", "--silent", "--fail", "--compressed", "--max-time", "60"]);
    for (input, flag) in [("caCertificate", "--cacert"), ("clientCertificate", "--cert"), ("clientKey", "--key")] {
        inputs[input].as_str().map(|path| command.args([flag, path]));
    }
    inputs["address"].as_str().map(|address| command.args(["--connect-to", &format!("::{address}")]));
    command.args((inputs["insecure"] == true).then_some("--insecure"));
    let run = Process::start(command.arg(inputs["url"].as_str().unwrap()), "").finish();
    run.succeeded.then_some(run.stdout)
}

fn compare(stack: &mut Stack, cases: &[Case]) {
    let (statuses, _) = stack.try_all(cases);
    for ((inputs, _), status) in cases.iter().zip(statuses) {
        assert_eq!(status["body"].as_str(), curl(stack, inputs).as_deref(), "{inputs} with {:?}", stack.environment);
    }
}

#[test]
fn odd_answers_and_certificates() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    stack.make_odd_certificates();
    let odd =
        stack.start_odd(&["web", "p256", "p521", "p521+12", "p256+group", "p521+mutual", "p256+12+mutual", "sha512"]);
    let web = |path| json!({"url": odd.url(path)});
    let tls = |server, more| {
        with(json!({"url": format!("https://127.0.0.1:{}/plain", odd.port(server)), "caCertificate": "ca.crt"}), more)
    };
    let login = |key| json!({"clientCertificate": "client.crt", "clientKey": key});
    let (port, secure_port) = (odd.port("web"), odd.port("p256"));
    let mut cases =
        Vec::from_iter(["closing", "old", "headers", "folded", "hints", "gzip"].map(|path| (web(path), None)));
    cases.extend([
        (web("cut-sized"), Some("it answers 200 OK, but the body breaks off")),
        (web("cut-chunked"), Some("the body breaks off")),
        (web("nothing"), Some("the connection was closed without an answer")),
        (web("other"), Some("it answers, but not in valid HTTP")),
        (json!({"url": format!("http://shop.localhost:{port}/who")}), None),
        (json!({"url": format!("http://ann%40shop@127.0.0.1:{port}/who")}), None),
        (json!({"url": "http://shop.example/who", "address": format!("127.0.0.1:{port}")}), None),
        (tls("p256", json!({"url": "https://shop.example/who", "address": format!("localhost:{secure_port}")})), None),
        (
            tls("p256", json!({"url": "https://other.example/who", "address": format!("127.0.0.1:{secure_port}")})),
            Some("not valid for name \"other.example\""),
        ),
        (tls("p256", json!({"url": format!("https://127.0.0.1:{secure_port}/closing")})), None),
        (
            tls("p256", json!({"url": format!("https://127.0.0.1:{secure_port}/cut-chunked")})),
            Some("the body breaks off"),
        ),
        (tls("p521", json!({})), None),
        (tls("p521", json!({"caCertificate": null, "insecure": true})), None),
        (tls("p521+12", json!({})), None),
        (tls("p256+group", json!({})), None),
        (tls("p521+mutual", login("client.key")), None),
        (tls("p256+12+mutual", login("client-sec1.key")), None),
        (tls("p521+mutual", json!({})), Some("the server requires a client certificate")),
        (tls("sha512", json!({"caCertificate": "sha512.crt"})), None),
        (tls("sha512", json!({})), Some("it signs itself, and is not among the trusted authorities")),
        (tls("p521", json!({"caCertificate": "forged.crt"})), Some("its signature does not match the authority's key")),
    ]);
    stack.shell("openssl req -x509 -key client.key -subj /CN=ca -out forged.crt");
    compare(&mut stack, &cases);
}

#[test]
fn proxy_variables() {
    needs!("kubernetes");
    let mut stack = Stack::new(json!({}));
    stack.make_odd_certificates();
    let odd = stack.start_odd(&["web", "p256", "proxy"]);
    let (port, proxy, closed) = (odd.port("web"), format!("127.0.0.1:{}", odd.port("proxy")), "127.0.0.1:1");
    let cases = [
        json!({"url": odd.url("plain")}),
        json!({"url": format!("http://shop.localhost:{port}/plain")}),
        json!({"url": format!("https://shop.localhost:{}/plain", odd.port("p256")), "caCertificate": "ca.crt"}),
        json!({"url": "http://shop.localhost/plain", "address": format!("shop.localhost:{port}")}),
    ];
    let through = |scheme: &str| format!("{scheme}://{proxy}");
    for environment in [
        &[("http_proxy", &*format!("http://ann:p%40ss@{proxy}")), ("HTTPS_PROXY", &format!("ann@{proxy}/"))][..],
        &[("https_proxy", &proxy), ("HTTPS_PROXY", closed), ("no_proxy", "hop.localhost"), ("NO_PROXY", "*")],
        &[("all_proxy", &proxy), ("no_proxy", "*")],
        &[("ALL_PROXY", &proxy), ("NO_PROXY", "other.example, .LOCALHOST.")],
        &[("all_proxy", &through("socks5h")), ("no_proxy", "127.0.0.0/8")],
        &[("http_proxy", &through("socks5")), ("all_proxy", &through("socks4"))],
    ] {
        stack.use_no_proxy();
        stack.environment.extend(environment.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        compare(&mut stack, &cases.clone().map(|inputs| (inputs, None)));
    }
    stack.environment.insert("http_proxy".to_owned(), format!("htp://ann:hunter22@{proxy}"));
    assert_eq!(curl(&stack, &cases[0]), None);
    stack.program["resources"] = json!({"it": {"type": "ready:index:Endpoint", "properties": cases[0]}});
    stack.up().fails().says("the variable http_proxy: a proxy must be").never_says("hunter22");
}
