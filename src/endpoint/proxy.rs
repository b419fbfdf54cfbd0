//! Which proxy the environment names for a host, by curl's rules. `HTTP_PROXY` counts too, which curl leaves out.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};
use ipnet::IpNet;
use reqwest::Url;

use crate::web::host::{Host, decoded};

const USUAL_PORT: u16 = 1080;

pub struct Proxy {
    pub kind: Kind,
    pub host: Host,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Http,
    Https,
    Socks4 { resolves: bool },
    Socks5 { resolves: bool },
}

impl Proxy {
    /// `scheme` is `http` or `https`. There is none if `no_proxy` covers any of `hosts`.
    pub fn from_environment(scheme: &str, hosts: [&Host; 2]) -> Result<Option<Self>> {
        let (_, exceptions) = variable("no_proxy").unwrap_or_default();
        let mut exceptions = exceptions.split([',', ' ', '\t']);
        if exceptions.any(|entry| hosts.iter().any(|host| covers(entry, &host.name))) {
            return Ok(None);
        }
        let chosen = variable(&format!("{scheme}_proxy")).or_else(|| variable("all_proxy"));
        chosen.map(|(name, value)| Self::parse(&value).with_context(|| format!("the variable {name}"))).transpose()
    }

    /// No error quotes the value, because it may hold a password.
    fn parse(value: &str) -> Result<Self> {
        let (scheme, rest) = value.trim().split_once("://").unwrap_or(("http", value.trim()));
        let kind = match scheme.to_lowercase().as_str() {
            "http" => Kind::Http,
            "https" => Kind::Https,
            "socks" | "socks4" => Kind::Socks4 { resolves: false },
            "socks4a" => Kind::Socks4 { resolves: true },
            "socks5" => Kind::Socks5 { resolves: false },
            "socks5h" => Kind::Socks5 { resolves: true },
            _ => bail!("a proxy must be an http, https, socks4, socks4a, socks5 or socks5h one"),
        };
        // With a scheme that it knows, the parser would drop the port 80.
        let url = Url::parse(&format!("proxy://{rest}")).context("it is not a valid URL")?;
        let host = Host::of(&url, Some(if kind == Kind::Https { 443 } else { USUAL_PORT }))?;
        let login = (decoded(url.username())?, decoded(url.password().unwrap_or_default())?);
        Ok(Self { kind, host, login: Some(login).filter(|(user, password)| !user.is_empty() || !password.is_empty()) })
    }
}

/// Gives its name and its value. The name in lower case comes first, and an empty variable counts as none.
fn variable(name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .find_map(|name| std::env::var(&name).ok().filter(|value| !value.is_empty()).map(|value| (name, value)))
}

/// `entry` is one of `no_proxy`.
fn covers(entry: &str, host: &str) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        let network = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from));
        return network.is_ok_and(|network| network.contains(&address));
    }
    let (domain, host) = (entry.trim_matches('.').to_lowercase(), host.trim_end_matches('.'));
    !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}")))
}
