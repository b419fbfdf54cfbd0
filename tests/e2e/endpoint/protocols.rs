use tokio::runtime::Runtime;
use tonic_health::ServingStatus;

use super::*;

const REFUSED: &str = "the connection was refused";

#[test]
fn a_port_is_waited_for_and_a_name_that_does_not_resolve_is_said_so() {
    needs!("kubernetes");
    let port = free_port();
    let mut stack = stack(json!({"url": format!("tcp://127.0.0.1:{port}")}));
    let mut up = stack.start_up();
    up.until_it_says(&format!("{REFUSED}; waiting for 127.0.0.1:{port} to accept a connection"));
    let _listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    up.finish().ok();
    stack.assert_settled();

    // No resolver sends a label of this length anywhere.
    for scheme in ["tcp", "http"] {
        *stack.inputs("it") = json!({"url": format!("{scheme}://{}.invalid:80", "a".repeat(70)), "readyTimeout": "2s"});
        stack.set_proxy_variable("NO_PROXY", "*");
        stack.up().fails().says("the host's name does not resolve");
    }
}

#[test]
fn dnsmasq_is_asked_until_it_has_the_record() {
    needs!("libvirt");
    let port = free_port();
    let mut stack = stack(json!({"url": format!("dns://127.0.0.1:{port}/shop.example")}));
    let dnsmasq = |stack: &Stack, records: &str| {
        let own =
            "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --listen-address=127.0.0.1";
        // A client that remembered "not found" would do so for an hour.
        stack.start_shell(&format!(
            "exec dnsmasq {own} --port={port} --local=/example/ --local-ttl=3600 --neg-ttl=3600 {records}"
        ))
    };
    let mut up = stack.start_up();
    up.until_it_says("the DNS server gives no answer");
    let empty = dnsmasq(&stack, "");
    up.until_it_says("the name does not exist; waiting for shop.example to have a record of type A or AAAA");
    drop(empty);
    let records = "--host-record=shop.example,192.0.2.9,2001:db8::1 --cname=www.example,shop.example --txt-record=_proof.example,ab,cd";
    let _full = dnsmasq(&stack, records);
    up.finish().ok();

    for (question, records) in [
        ("shop.example?type=A&type=AAAA", json!(["192.0.2.9", "2001:db8::1"])),
        ("www.example?type=a", json!(["192.0.2.9"])),
        ("www.example?type=CNAME", json!(["shop.example."])),
        ("_proof.example?type=TXT", json!(["abcd"])),
    ] {
        stack.inputs("it")["url"] = json!(format!("dns://127.0.0.1:{port}/{question}"));
        stack.up().ok();
        assert_eq!(stack.outputs("it")["status"], json!({"records": records}));
    }
    *stack.inputs("it") = json!({"url": format!("dns://127.0.0.1:{port}/shop.example?type=MX"), "readyTimeout": "2s"});
    stack.up().fails().says("the name has no record of type MX");
}

#[test]
fn sshd_is_waited_for_and_another_server_is_not_taken_for_it() {
    needs!("libvirt", "sshd");
    let port = free_port();
    let stack = stack(json!({"url": format!("ssh://root@127.0.0.1:{port}")}));
    let mut up = stack.start_up();
    up.until_it_says(REFUSED);
    let site = stack.start_site(port, &[]);
    up.until_it_says("it answers, but not with an SSH banner");
    drop(site);
    stack.run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "host"]).ok();
    let _sshd = stack.start_shell(&format!(
        "exec $(command -v sshd) -D -e -f /dev/null -h $PWD/host -o PidFile=none -o ListenAddress=127.0.0.1:{port}"
    ));
    up.finish().ok();
    assert!(stack.outputs("it")["status"]["banner"].as_str().unwrap().starts_with("SSH-2.0-OpenSSH"));
}

#[test]
fn postgres_is_not_up_while_it_recovers_and_then_needs_no_password() {
    needs!("kubernetes", "postgres");
    let port = free_port();
    let mut stack = stack(json!({"url": format!("postgres://app@127.0.0.1:{port}/shop")}));
    // It refuses to run as root.
    let user = if rustix::process::geteuid().is_root() { "unshare --map-user=65534" } else { "" };
    let setup = format!(
        "echo secret >password; {user} initdb --no-sync -D data -U app -A scram-sha-256 --pwfile=password; touch data/standby.signal"
    );
    stack.shell(&setup);
    let mut up = stack.start_up();
    up.until_it_says(REFUSED);
    // The path of a socket must be short.
    let sockets = tempfile::tempdir_in("/tmp").unwrap();
    let mut postgres = stack.start_shell(&format!(
        "exec {user} postgres -D data -h 127.0.0.1 -p {port} -k {} -c hot_standby=off",
        sockets.path().display()
    ));
    up.until_it_says("the database system is ");
    let is_ready = |stack: &Stack| stack.run("pg_isready", &["-h", "127.0.0.1", "-p", &port.to_string()]).succeeded;
    assert!(!is_ready(&stack));
    stack.shell(&format!("{user} pg_ctl -D data promote"));
    up.finish().ok();
    assert!(is_ready(&stack));

    stack.inputs("it")["url"] = json!(format!("postgresql://nobody:hunter22@127.0.0.1:{port}/missing?sslmode=require"));
    stack.pulumi(&["up", "--yes", "--diff"]).ok().never_says("hunter22");
    stack.stored().never_says("hunter22");
    let (closed, mut cases) = (free_port(), Vec::new());
    for (url, is_up) in [
        (format!("postgres://127.0.0.1:{closed}/shop?port={port}&password=hunter22"), true),
        (format!("postgres://127.0.0.1:{closed},127.0.0.1:{port}/shop"), true),
        (format!("postgres://db.invalid/shop?hostaddr=127.0.0.1&port={port}"), true),
        (format!("postgres:///shop?host={}&port={port}", sockets.path().display()), true),
        (format!("postgres://127.0.0.1:{port}/shop?port={closed}"), false),
        (format!("postgres://127.0.0.1:{port}/shop?host=127.0.0.2"), false),
    ] {
        assert_eq!(stack.run("pg_isready", &["-d", &url]).succeeded, is_up, "{url}");
        cases.push((json!({"url": url}), (!is_up).then_some(REFUSED)));
    }
    let mut other = Stack::new(json!({}));
    other.try_all(&cases).1.never_says("hunter22");
    other.stored().never_says("hunter22");
    postgres.signal(rustix::process::Signal::INT).finish();
    let _site = stack.start_site(port, &[]);
    stack.inputs("it")["readyTimeout"] = json!("6s");
    stack.up().fails().says("timed out after").says("to accept PostgreSQL connections");
}

#[test]
fn a_grpc_service_is_waited_for_until_it_is_serving_also_through_a_proxy() {
    needs!("kubernetes");
    let (port, runtime) = (free_port(), Runtime::new().unwrap());
    let mut stack = stack(json!({"url": format!("grpc://127.0.0.1:{port}/shop.Cart")}));
    let mut up = stack.start_up();
    up.until_it_says(REFUSED);
    let (reporter, service) = tonic_health::server::health_reporter();
    runtime.spawn(tonic::transport::Server::builder().add_service(service).serve(([127, 0, 0, 1], port).into()));
    up.until_it_says("its health check does not know the service \"shop.Cart\"");
    runtime.block_on(reporter.set_service_status("shop.Cart", ServingStatus::NotServing));
    up.until_it_says("its health check says NOT_SERVING");
    runtime.block_on(reporter.set_service_status("shop.Cart", ServingStatus::Serving));
    up.finish().ok();

    let proxy = Relay::on_loopback(Address::Tcp(format!("127.0.0.1:{port}")), |link| link.tunnel());
    stack.set_proxy_variable("HTTPS_PROXY", &format!("http://{}", proxy.address()));
    stack.set_proxy_variable("NO_PROXY", "127.0.0.1");
    // Nothing listens there, so only the proxy can lead to the service.
    stack.inputs("it")["url"] = json!(format!("grpc://127.0.0.2:{port}"));
    stack.up().ok();
    assert_eq!(proxy.take_count(), 1);
}

#[test]
fn etcd_passes_the_grpc_health_check_over_mutual_tls() {
    needs!("kubernetes");
    let (port, peer_port) = (free_port(), free_port());
    let credentials = json!({"caCertificate": "ca.crt", "clientCertificate": "client.crt", "clientKey": "client.key"});
    let mut stack = stack(with(json!({"url": format!("grpcs://127.0.0.1:{port}")}), credentials));
    stack.make_private_authority();
    let mut up = stack.start_up();
    up.until_it_says(REFUSED);
    let (client, peer) = (format!("https://127.0.0.1:{port}"), format!("http://127.0.0.1:{peer_port}"));
    let _etcd = stack.start_shell(
        &format!(
            "exec etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer} \
             --cert-file server.crt --key-file server.key --client-cert-auth --trusted-ca-file ca.crt"
        ),
    );
    up.finish().ok();
    *stack.inputs("it") = json!({"url": format!("grpcs://127.0.0.1:{port}"), "readyTimeout": "2s"});
    stack.up().fails().says("its certificate is not signed by a trusted authority");
}

#[test]
fn a_grpc_server_that_quotes_the_token_is_not_quoted() {
    needs!("kubernetes");
    let (port, runtime) = (free_port(), Runtime::new().unwrap());
    let refuse = |_| Err::<tonic::Request<()>, _>(tonic::Status::unauthenticated("no such token: hunter22"));
    let service =
        tonic::service::interceptor::InterceptedService::new(tonic_health::server::health_reporter().1, refuse);
    runtime.spawn(tonic::transport::Server::builder().add_service(service).serve(([127, 0, 0, 1], port).into()));
    let headers = json!({"authorization": secret("Bearer hunter22")});
    let inputs = json!({"url": format!("grpc://shop.example:{port}"), "address": "127.0.0.1", "headers": headers});
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    stack.try_all(&[(inputs, Some("fails with Unauthenticated"))]).1.never_says("hunter22");
    stack.stored().never_says("hunter22");
}
