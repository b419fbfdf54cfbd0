//! Names, with an `/etc/hosts` and an `/etc/resolv.conf` of the test's own.

use super::*;

const MOUNT: &str = "mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf";

#[test]
fn each_address_of_a_name_is_tried_and_dns_servers_count_in_their_order() {
    // For root, and a network namespace in which port 53 is free.
    needs!("libvirt");
    let mut stack = Stack::new(json!({}));
    stack.use_no_proxy();
    let odd = stack.start_odd(&["web", "silent", "slow-dns"]);
    let dnsmasq = |address: &str, records: &str| {
        let own = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces";
        let mut server = stack.start_shell(&format!("exec dnsmasq {own} --listen-address={address} {records}"));
        server.until_it_says("started");
        server
    };
    let aliases = "--cname=www.example,shop.example --cname=cdn.example,edge.elsewhere";
    let _inside = dnsmasq("127.53.0.3", &format!("--local=/example/ --host-record=shop.example,192.0.2.1 {aliases}"));
    let _public = dnsmasq("127.53.0.2", "--local=/#/ --address=/example/192.0.2.2 --address=/public/192.0.2.3");
    stack.write("resolv.conf", "nameserver 127.53.0.1\nnameserver 127.53.0.2\n");
    // The resolver would put 127.0.0.1 first, as the address that is nearest to its own.
    let port = odd.port("web");
    let _open = std::net::TcpListener::bind(format!("127.0.0.3:{port}")).unwrap();
    stack.write("hosts", "127.0.0.2 two.test\n127.0.0.3 two.test\n127.0.0.1 xn--bcher-kva.test\n");
    let first = stack.run("unshare", &["--mount", "sh", "-ec", &format!("{MOUNT}; getent ahosts two.test")]).ok();
    assert!(first.stdout.starts_with("127.0.0.2"), "{first:?}");

    let (up, gone) = (|url: &str| json!({"url": url}), |url: &str| json!({"url": url, "absent": true}));
    let (statuses, _) = stack.try_all_after(
        MOUNT,
        &[
            (up("dns:///shop.example"), None),
            (up("dns:///www.example"), None),
            (up("dns:///only.public"), None),
            (up("dns://127.53.0.3/cdn.example?type=CNAME"), None),
            (up("dns:///new.example"), Some("the name does not exist")),
            (up("dns://127.53.0.3/cdn.example"), Some("the name is an alias of edge.elsewhere.")),
            (gone("dns://127.53.0.3/new.example"), None),
            (gone("dns://127.53.0.3/shop.example"), Some("it is still there")),
            (gone("dns://127.53.0.3/cdn.example"), Some("it is not known to be gone")),
            (gone("dns://127.53.0.3/only.public"), Some("it is not known to be gone")),
            (up(&format!("tcp://two.test:{port}")), None),
            (up(&format!("tcp://Bücher.test:{port}")), None),
            (up(&format!("http://bücher.test:{port}/plain")), None),
            (gone("tcp://nowhere.example:1"), None),
        ],
    );
    let records = Vec::from_iter(statuses[..4].iter().map(|status| status["records"].clone()));
    assert_eq!(Json::from(records), json!([["192.0.2.1"], ["192.0.2.1"], ["192.0.2.3"], ["edge.elsewhere."]]));

    stack.write("resolv.conf", "nameserver 127.53.0.9\n");
    stack.try_all_after(MOUNT, &[(gone("tcp://shop.example:1"), Some("because the DNS server fails or is silent"))]);
}
