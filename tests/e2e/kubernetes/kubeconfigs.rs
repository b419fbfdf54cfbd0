//! For each kubeconfig and environment, we and kubectl must reach the server by the same way, as the same user, and
//! in the same namespace. The users have no rights, so the server's refusal says who and where they are.

use super::*;

/// Makes the certificates, and gives the test's names to loopback.
const PREPARE: &str = r#"authority=$READY_TESTBED_CLIENT_CA
    mkdir deep; cd deep
    openssl req -new -newkey rsa:2048 -nodes -subj /CN=old-style -keyout user.key -out user.csr
    sign="openssl x509 -req -in user.csr -CA $authority.crt -CAkey $authority.key -out user.crt"
    $sign -x509v1 || $sign
    openssl x509 -in user.crt -text | grep 'Version: 1'
    openssl x509 -in ${authority%/*}/apiserver.crt -out own.crt
    for name in first second; do kubectl create serviceaccount $name; kubectl create token $name >$name; done
    printf '#!/bin/sh\necho "{\\"apiVersion\\": \\"client.authentication.k8s.io/v1beta1\\", \\"kind\\": \\"ExecCredential\\", \\"status\\": {\\"token\\": \\"$TOKEN\\"}}"' >plugin
    chmod +x plugin
    echo 127.0.0.1 localhost api.corp.example >../hosts"#;

struct Case {
    what: &'static str,
    /// Merged into a working kubeconfig.
    cluster: Json,
    user: Json,
    context: Json,
    /// A file that comes first in `KUBECONFIG`.
    first: String,
    environment: Vec<(&'static str, String)>,
}

fn cases(stack: &Stack, direct: u16, proxy: u16, front: u64) -> Vec<Case> {
    let token = |name: &str| stack.read(&format!("deep/{name}"));
    let (proxy, second) = (format!("127.0.0.1:{proxy}"), token("second"));
    let case = |what| Case {
        what,
        cluster: json!({}),
        user: json!({"token": token("first")}),
        context: json!({}),
        first: String::new(),
        environment: Vec::new(),
    };
    let named = json!({"server": format!("https://api.corp.example:{direct}"), "tls-server-name": "127.0.0.1"});
    let unless = |what, exceptions: &str| Case {
        cluster: named.clone(),
        environment: vec![("HTTPS_PROXY", format!("http://{proxy}")), ("NO_PROXY", exceptions.to_owned())],
        ..case(what)
    };
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "./plugin", "env": [{"name": "TOKEN", "value": second}]});
    let written = |what, fields: &str| Case {
        first: format!(
            "clusters:\n- name: cluster\n  cluster:\n    server: https://127.0.0.1:{direct}\n    {fields}\n"
        ),
        ..case(what)
    };
    vec![
        written("yes for true", "insecure-skip-tls-verify: yes"),
        written("refused: off for false", "insecure-skip-tls-verify: off"),
        written("refused: yes in quotes", "insecure-skip-tls-verify: 'yes'"),
        written("a repeated key", "insecure-skip-tls-verify: false\n    insecure-skip-tls-verify: true"),
        Case {
            first: format!(
                "users: [{{name: user, user: {{token: wrong}}}}]\nusers: [{{name: user, user: {{token: {second}}}}}]\n"
            ),
            ..case("a repeated list")
        },
        Case {
            cluster: json!({"server": format!("https://127.0.0.1:{front}"), "certificate-authority-data": "", "certificate-authority": "../ca.crt"}),
            user: json!({"token": token("first"), "client-certificate": "../client.crt", "client-key": "../client-sec1.key"}),
            ..case("P-521 in the authority and on both sides")
        },
        Case {
            user: json!({"client-certificate": "user.crt", "client-key": "user.key"}),
            ..case("an X.509 v1 certificate")
        },
        Case { first: "current-context: \"\"\nclusters: null\n".to_owned(), ..case("an empty current context first") },
        Case {
            first: format!("\u{feff}users:\r\n- name: user\r\n  user: {{token: {second}}}\r\n"),
            ..case("the same name twice")
        },
        Case { context: json!({"namespace": ""}), ..case("an empty namespace") },
        Case { context: json!({"namespace": "elsewhere"}), ..case("a namespace") },
        Case { user: json!({"token": "", "tokenFile": "second", "client-key-data": ""}), ..case("empty values") },
        Case { user: json!({"token": token("first"), "tokenFile": "second"}), ..case("a token and its file") },
        Case { user: json!({"exec": plugin}), ..case("a plugin beside the file") },
        Case { user: json!({"exec": plugin, "token": token("first")}), ..case("a plugin and a token") },
        Case {
            user: with(stack.kubeconfig()["users"][0]["user"].take(), json!({"as": "someone"})),
            ..case("impersonation")
        },
        Case {
            cluster: json!({"certificate-authority-data": "", "certificate-authority": "own.crt"}),
            ..case("the server's own certificate")
        },
        Case {
            cluster: json!({"certificate-authority-data": "", "certificate-authority": "own.crt", "tls-server-name": "other"}),
            ..case("refused: its own, with another name")
        },
        Case {
            cluster: json!({"certificate-authority-data": "", "certificate-authority": "user.crt"}),
            ..case("refused: another authority")
        },
        Case {
            cluster: json!({"certificate-authority-data": null, "insecure-skip-tls-verify": true}),
            ..case("no verification")
        },
        Case {
            cluster: json!({"proxy-url": format!("http://{proxy}")}),
            environment: vec![("NO_PROXY", "*".to_owned())],
            ..case("proxy-url")
        },
        Case { environment: vec![("HTTPS_PROXY", format!("http://{proxy}"))], ..case("a proxy and loopback") },
        Case {
            cluster: named.clone(),
            environment: vec![("https_proxy", proxy.clone())],
            ..case("a proxy without a scheme")
        },
        Case {
            cluster: named.clone(),
            environment: vec![("HTTP_PROXY", proxy.clone())],
            ..case("a proxy for HTTP alone")
        },
        unless("a trailing comma", "other.example, "),
        unless("a parent domain", "other.example,Corp.example,"),
        unless("a wildcard", "*.corp.example"),
        unless("only subdomains", ".api.corp.example"),
        unless("half a label", "orp.example"),
        unless("another port", "api.corp.example:1"),
        unless("its port", &format!("api.corp.example:{direct}")),
        unless("a network", "127.0.0.0/8"),
    ]
}

#[test]
fn we_go_where_kubectl_goes() {
    // For root, to give the clients an /etc/hosts of their own.
    needs!("incus", "kubernetes");
    let stack = stack(json!({"wait": wait(json!({"apiVersion": "v1", "kind": "Pod", "labelSelector": "a"}))}));
    stack.shell(PREPARE);
    stack.preview().ok();
    let cluster = stack.kubeconfig()["clusters"][0]["cluster"].take();
    let direct = Relay::on_loopback(stack.apiserver(), |link| link.pass_on());
    let proxy = Relay::on_loopback(stack.apiserver(), |link| link.tunnel());
    let cluster = with(cluster, json!({"server": format!("https://{}", direct.address())}));
    stack.make_odd_certificates();
    let front = format!("p521+mutual+front={}", direct.port());
    let odd = stack.start_odd(&[&front]);
    let refusal = regex::Regex::new(r#"User "[^"]*" cannot list .* in the namespace "[^"]*""#).unwrap();

    for Case { what, cluster: own, user, context, first, environment } in
        cases(&stack, direct.port(), proxy.port(), odd.port(&front))
    {
        let kubeconfig = json!({
            "current-context": "context",
            "contexts": [{"name": "context", "context": with(json!({"cluster": "cluster", "user": "user"}), context)}],
            "clusters": [{"name": "cluster", "cluster": with(cluster.clone(), own)}],
            "users": [{"name": "user", "user": user}],
        });
        let files = [stack.write("first", first), stack.write("deep/config", kubeconfig.to_string())];
        let [theirs, ours] = ["kubectl get pods", "pulumi up --yes --skip-preview --non-interactive"].map(|client| {
            let script = format!("mount --bind hosts /etc/hosts; {client}");
            let mut command = stack.command("unshare", &["--mount", "sh", "-ec", &script]);
            for variable in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
                command.env_remove(variable).env_remove(variable.to_lowercase());
            }
            command.envs(environment.clone()).env("KUBECONFIG", std::env::join_paths(&files).unwrap());
            let text = Process::start(&mut command, "").finish().fails().text;
            (
                (
                    refusal.find(&text).map(|found| found.as_str().to_owned()),
                    direct.take_count() > 0,
                    proxy.take_count() > 0,
                ),
                text,
            )
        });
        assert_eq!(theirs.0.0.is_none(), what.starts_with("refused"), "{what}: {}", theirs.1);
        assert_eq!(ours.0, theirs.0, "{what}: {}", ours.1);
        // A Wait keeps the namespace that it began with.
        stack.destroy().ok();
    }
}
