//! Getting in: late servers and keys, each kind of credential, host keys and bastions.

use super::stack_with_keys;
use crate::harness::*;

#[test]
fn it_outlasts_a_closed_port_and_a_late_key_without_being_shut_out() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    for name in ["it", "second", "third"] {
        stack.set_host(name, stack.connection(port), json!({}));
    }
    stack.write("authorized", "");
    stack.preview().ok();
    let mut up = stack.start_up();
    up.until_it_says(&format!("the connection was refused; waiting for a login to root@127.0.0.1 on port {port}"));
    // It shuts an address out as soon as it has earned more than one refusal's penalty in advance.
    let sshd = stack.start_sshd(port, "PerSourcePenalties authfail:5s min:9s");
    up.until_it_says("it does not accept this user with this key");
    eventually("two connections to be refused", || (sshd.count("maximum authentication attempts") >= 2).then_some(()));
    stack.shell("cp user.pub authorized");
    up.finish().ok();
    assert_eq!(sshd.count("penalty"), 0);
    assert_eq!(stack.outputs("it")["hostKey"], stack.public_key("host"));
    let key = stack.read("user");
    stack.stored().never_says(key.lines().nth(2).unwrap());
    stack.assert_settled();
    stack.destroy().ok();
}

#[test]
fn many_waits_do_not_crowd_one_server_out_at_a_refresh() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let sshd = stack.start_sshd(port, "MaxStartups 10");
    for number in 0..30 {
        stack.set_host(&format!("host-{number}"), stack.connection(port), json!({}));
    }
    stack.up_all().ok();
    stack.pulumi(&["refresh", "--yes", "--skip-preview", "--parallel=32"]).ok().never_says("no longer ready");
    assert_eq!(sshd.count("Accepted"), 60);
}

#[test]
fn each_kind_of_key_an_agent_and_a_password_get_in() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    stack.shell(
        "new='ssh-keygen -q -a 1'
        $new -t rsa -b 2048 -m PEM -N '' -f rsa; $new -t ecdsa -m PKCS8 -N '' -f ecdsa; $new -t ed25519 -N 'a phrase' -f locked
        $new -t ecdsa -N '' -f second-host; cat rsa.pub ecdsa.pub locked.pub >>authorized",
    );
    let _sshd = stack.start_sshd(port, &format!("HostKey {}", stack.path("second-host")));
    let mut agent = stack.start_shell("exec ssh-agent -D -a $PWD/agent");
    agent.until_it_says("Agent pid");
    stack.shell("SSH_AUTH_SOCK=agent ssh-add rsa");
    stack.environment.insert("SSH_AUTH_SOCK".to_owned(), stack.path("agent"));
    let indented = format!("\n  {}", stack.read("user").replace('\n', "\r\n  "));
    let password = json!({"user": "visitor", "password": "open sesame", "hostKey": stack.read("second-host.pub")});
    for (name, credentials) in [
        ("rsa", json!({"privateKey": stack.read("rsa")})),
        ("ecdsa", json!({"privateKey": stack.read("ecdsa")})),
        ("locked", json!({"privateKey": stack.read("locked"), "privateKeyPassword": "a phrase"})),
        ("indented", json!({"privateKey": indented})),
        ("agent", json!({"agentSocketPath": "agent"})),
        ("ambient", json!({})),
        ("password", password),
    ] {
        stack.set_host(name, with(json!({"host": "localhost", "port": port}), credentials), json!({}));
    }
    stack.up().ok();
    assert_eq!(stack.outputs("password")["hostKey"], stack.public_key("second-host"));
    assert_eq!(stack.outputs("rsa")["hostKey"], stack.public_key("host"));
    stack.stored().never_says("open sesame").never_says("a phrase");
}

#[test]
fn another_host_key_is_refused_until_an_input_changes_and_gets_no_password() {
    needs!("libvirt", "sshd");
    let (mut stack, port) = (stack_with_keys(), free_port());
    let (sshd, first_key) = (stack.start_sshd(port, ""), stack.public_key("host"));
    let marker = json!({"marker": stack.path("marker")});
    stack.set_host(
        "it",
        stack.connection(port),
        json!({"always": true, "triggers": [1], "read": marker, "readyTimeout": "3s"}),
    );
    // The key is known from a wait that has failed, too.
    stack.up().fails().says("marker does not exist");
    stack.write("marker", "");

    drop(sshd);
    stack.shell("rm host host.pub; ssh-keygen -q -t ed25519 -N '' -f host");
    let sshd = stack.start_sshd(port, "");
    stack.up().fails().says("the host key of 127.0.0.1 has changed").says("into triggers");
    assert_eq!(sshd.count("Accepted"), 0);
    stack.change_inputs("it", json!({"triggers": [2], "readyTimeout": "1m"}));
    stack.up().ok();
    assert_eq!(stack.outputs("it")["hostKey"], stack.public_key("host"));

    let password = json!({"host": "127.0.0.1", "port": port, "user": "visitor", "password": "open sesame"});
    stack.set_host("it", with(password.clone(), json!({"hostKey": first_key})), json!({"readyTimeout": "2s"}));
    stack.up().fails().says("its host key is ssh-ed25519 SHA256:").says("but connection.hostKey is");
    assert_eq!(sshd.count("visitor"), 0);
    stack.set_host("it", password.clone(), json!({}));
    stack.preview().fails().says("connection.password").says("Give its hostKey, or set insecure");
    stack.set_host("it", password, json!({"insecure": true}));
    stack.up().ok();
}

#[test]
fn a_machine_and_its_ports_are_reached_through_a_bastion() {
    needs!("libvirt", "sshd");
    let mut stack = stack_with_keys();
    let [outer, inner, web] = [(); 3].map(|()| free_port());
    let connection = with(stack.connection(inner), json!({"proxy": stack.connection(outer)}));
    let conditions = json!([{"tcpPort": web}, {"http": {"port": web, "contains": "all well"}}, {"command": ["true"]}]);
    stack.set_host("it", connection, json!({"readyConditions": conditions}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for a login to the bastion root@127.0.0.1");
    let bastion = stack.start_sshd(outer, "AllowTcpForwarding no");
    up.until_it_says("the bastion does not allow forwarding to it");
    bastion.stop_with_connections();
    let _bastion = stack.start_sshd(outer, "");
    up.until_it_says("the bastion cannot connect to it; waiting for a login");
    let machine = stack.start_sshd(inner, "");
    up.until_it_says("no answer from 127.0.0.1: the bastion cannot connect to it");
    stack.answer("200 starting");
    let _site = stack.start_site(web, &[]);
    up.until_it_says("its body lacks the text");
    stack.answer("200 all well");
    up.finish().ok();
    assert_eq!(machine.count("Accepted"), 1);
}

#[test]
fn mistakes_are_named_at_preview() {
    needs!("libvirt", "sshd");
    let mut stack = stack_with_keys();
    stack.shell("ssh-keygen -q -a 1 -t ed25519 -N 'a phrase' -f locked");
    let connection = |changes| with(json!({"host": "127.0.0.1", "port": 1}), changes);
    let [public, locked] = ["user.pub", "locked"].map(|file| stack.read(file));
    let all_at_once = connection(json!({
        "host": "root@127.0.0.1", "privateKey": public, "hostKey": "SHA256:abc",
        "proxy": {"host": "", "user": "", "privateKey": "~/.ssh/id_ed25519"},
    }));
    let properties =
        json!({"read": {"a": "~/x", "b": ""}, "interval": "0s", "readyConditions": [{"type": "CloudInt"}]});
    stack.set_host("it", all_at_once, properties);
    (stack.preview().fails())
        .says("the user and the port have keys of their own")
        .says("is a public key, and not a private one")
        .says("must be one public key as it stands in a .pub file")
        .says("is empty; the machine may have had no address yet")
        .says("connection.proxy.user")
        .says("and not a path")
        .says("no shell expands")
        .says("must be the path of a file")
        .says("must be longer than zero")
        .says("CloudInit");
    let wrong_phrase = connection(json!({"privateKey": locked, "privateKeyPassword": "wrong"}));
    stack.set_host("it", connection(json!({"privateKey": locked, "proxy": wrong_phrase})), json!({}));
    stack.preview().fails().says("it needs privateKeyPassword").says("cannot be read with this privateKeyPassword");
}
