//! Reads a PostgreSQL URL as libpq does: it may list several hosts, and its query outranks its other parts.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};

use crate::web::host::{Host, decoded, host_name, port_number, split_port};

const USUAL_PORT: u16 = 5432;

pub struct Login {
    pub servers: Vec<Server>,
    pub user: String,
    pub database: String,
}

pub enum Server {
    Tcp(Host),
    #[cfg(unix)]
    Socket(String),
}

impl Login {
    /// `url` lacks its scheme and `://`.
    pub fn parse(url: &str) -> Result<Self> {
        let parameters = parameters(url)?;
        let get = |key: &str| parameters.get(key).map(String::as_str).filter(|value| !value.is_empty());
        let list = |key| get(key).map_or(Vec::new(), |list| list.split(',').collect());
        let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = hosts.len().max(addresses.len());
        ensure!(
            get("service").is_none() || (count > 0 && !ports.is_empty()),
            "names a service, and its file is not read here; give the host and the port"
        );
        ensure!(count > 0, "has no host");
        ensure!(
            [&hosts, &addresses].iter().all(|list| [0, count].contains(&list.len())),
            "must have as many of hostaddr as of host"
        );
        ensure!([0, 1, count].contains(&ports.len()), "must have one port, or one for each host");
        let server = |index: usize| {
            let port = ports.get(index).or(ports.first()).filter(|port| !port.is_empty());
            let place = addresses.get(index).filter(|address| !address.is_empty()).or(hosts.get(index));
            Server::at(place.unwrap_or(&""), port.map_or(Ok(USUAL_PORT), |port| port_number(port))?)
        };
        let user = get("user").unwrap_or("postgres");
        Ok(Self {
            servers: (0..count).map(server).collect::<Result<_>>()?,
            user: user.to_owned(),
            database: get("dbname").unwrap_or(user).to_owned(),
        })
    }

    pub fn only_host(&self) -> Option<&Host> {
        if let [Server::Tcp(host)] = &self.servers[..] { Some(host) } else { None }
    }
}

/// Every part of the URL, under libpq's name for it.
fn parameters(url: &str) -> Result<BTreeMap<String, String>> {
    // A password may hold a bare `?`, and a parameter a bare `@`.
    let is_login = |at: &usize| !url[..*at].split_once('?').is_some_and(|(_, query)| query.contains('='));
    let at = url.split('/').next().unwrap_or_default().rmatch_indices('@').map(|(at, _)| at).find(is_login);
    let (login, rest) = at.map_or(("", url), |at| (&url[..at], &url[at + 1..]));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();
    let (user, hosts, ports) = (login.split(':').next().unwrap_or_default(), hosts.join(","), ports.join(","));
    let parts = [("user", user), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let pairs = parts.into_iter().chain(query.split('&').filter_map(|pair| pair.split_once('=')));
    pairs.map(|(key, value)| Ok((decoded(key)?, decoded(value)?))).collect()
}

impl Server {
    fn at(place: &str, port: u16) -> Result<Self> {
        #[cfg(unix)]
        if place.starts_with('/') {
            return Ok(Self::Socket(format!("{place}/.s.PGSQL.{port}")));
        }
        Ok(Self::Tcp(Host { name: host_name(place)?, port }))
    }
}

impl fmt::Display for Login {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = self.servers.iter().map(|server| match server {
            Server::Tcp(host) => host.to_string(),
            #[cfg(unix)]
            Server::Socket(path) => path.clone(),
        });
        out.write_str(&Vec::from_iter(servers).join(" or "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_query_outranks_the_other_parts() {
        for (url, servers, user, database) in [
            ("h", "h:5432", "postgres", "postgres"),
            ("app:p@s?s#@h:1/db?schema=public", "h:1", "app", "db"),
            ("h:1/db?port=2&p%6frt=3", "h:3", "postgres", "db"),
            ("h?user=app@server&dbname=a+b", "h:5432", "app@server", "a+b"),
            ("a:1,[::1],b:3", "a:1 or [::1]:5432 or b:3", "postgres", "postgres"),
            ("/db?host=a,::1&port=2", "a:2 or [::1]:2", "postgres", "db"),
            ("a,b?hostaddr=,192.0.2.1", "a:5432 or 192.0.2.1:5432", "postgres", "postgres"),
            ("bücher.example:1?service=shop", "xn--bcher-kva.example:1", "postgres", "postgres"),
        ] {
            let login = Login::parse(url).unwrap();
            assert_eq!((&*login.to_string(), &*login.user, &*login.database), (servers, user, database), "{url}");
        }
    }

    #[test]
    fn a_target_that_is_not_clear_is_refused() {
        for (url, cause) in [
            ("/db", "has no host"),
            ("h?port=x", "has a port that is not a number"),
            ("h?port=1,2", "one for each host"),
            ("a,b?hostaddr=192.0.2.1", "as many of hostaddr"),
            ("h?service=shop", "names a service"),
        ] {
            assert!(Login::parse(url).err().unwrap().to_string().contains(cause), "{url}");
        }
    }
}
