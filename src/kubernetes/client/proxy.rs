//! Which proxy the environment names for a server, by Go's rules. Those of curl, which Rust's libraries follow, differ
//! for loopback, ports and a leading dot.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use ipnet::IpNet;

pub fn from_environment(server: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|set| !set.is_empty()))
    };
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let (port, exceptions) = (server.port_u16().unwrap_or(usual_port), variable("NO_PROXY").unwrap_or_default());
    let is_direct = host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || exceptions.to_lowercase().split(',').any(|entry| covers(entry.trim(), &host, port));
    let with_scheme = |proxy: String| if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    variable(name).filter(|_| !is_direct).map(|proxy| with_scheme(proxy).parse().context(name)).transpose()
}

/// `entry` is one of `NO_PROXY`.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((_, own_port)) if own_port != port.to_string() => return false,
        Some((name, _)) => name.trim_matches(['[', ']']),
        None => entry,
    };
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        _ if name == "*" => true,
        _ if address.is_some() => name.parse().ok() == address,
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}
