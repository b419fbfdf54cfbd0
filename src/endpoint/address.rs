//! What an `Endpoint`'s URL means. No error quotes it, because it may hold a password.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hickory_resolver::proto::rr::{Name, RecordType};
use reqwest::Url;

use super::postgres_url::Login;
use crate::web::host::{Host, decoded};

const SCHEMES: &str = "http, https, tcp, dns, ssh, postgres, grpc or grpcs";
/// Of the keys in a query. They cover all that libpq hides, and the clouds' signed URLs.
const PASSWORD_ENDINGS: [&str; 10] =
    ["password", "passwd", "pwd", "secret", "token", "signature", "sig", "jwt", "scram_client_key", "scram_server_key"];

pub enum Address {
    Http(Url),
    Tcp(Host),
    Dns(Question),
    Ssh(Host),
    Postgres(Login),
    Grpc { host: Host, is_secure: bool, service: String },
}

pub struct Question {
    /// None for the system's own servers.
    pub server: Option<Host>,
    pub name: Name,
    /// A record of any of them will do.
    pub types: Vec<RecordType>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = text.trim().split_once("://") else {
            bail!("must start with a scheme and \"://\"; the schemes are {SCHEMES}")
        };
        if ["postgres", "postgresql"].contains(&scheme.to_lowercase().as_str()) {
            return Ok(Self::Postgres(Login::parse(rest)?));
        }
        let url = Url::parse(text).map_err(|error| anyhow!("is not a valid URL: {error}"))?;
        ensure!(url.port() != Some(0), "has the port 0, on which nothing can listen");
        let path = decoded(url.path().trim_start_matches('/'))?;
        let is_bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        Ok(match url.scheme() {
            // The parser would take the path of `http:///healthz` for its host.
            "http" | "https" if rest.starts_with('/') => bail!("has no host"),
            "http" | "https" => Self::Http(url),
            "tcp" if !is_bare || !path.is_empty() => bail!("must be tcp://host:port, with nothing else"),
            "tcp" => Self::Tcp(Host::of(&url, None)?),
            "dns" => Self::Dns(Question::of(&url, &path)?),
            "ssh" => Self::Ssh(Host::of(&url, Some(22))?),
            "grpc" | "grpcs" if !is_bare => bail!("must be grpc://host:port/service, with no user and no query"),
            "grpc" => Self::Grpc { host: Host::of(&url, None)?, is_secure: false, service: path },
            "grpcs" => Self::Grpc { host: Host::of(&url, Some(443))?, is_secure: true, service: path },
            _ => bail!("has a scheme that is not known here; use {SCHEMES}"),
        })
    }

    /// Where a connection is made, if that is one place.
    pub fn host(&self) -> Option<Host> {
        match self {
            Self::Http(url) => Some(Host::of_site(url)),
            Self::Tcp(host) | Self::Ssh(host) | Self::Grpc { host, .. } => Some(host.clone()),
            Self::Postgres(login) => login.only_host().cloned(),
            Self::Dns(_) => None,
        }
    }

    /// The keys of the snapshot's `status`.
    pub fn status_keys(&self) -> &'static [&'static str] {
        match self {
            Self::Http(_) => &["code", "headers", "body", "json", "certificate", "url"],
            Self::Dns(_) => &["records"],
            Self::Ssh(_) => &["banner"],
            Self::Tcp(_) | Self::Postgres(_) | Self::Grpc { .. } => &[],
        }
    }
}

/// It leaves out the password and the query, which may hold a token.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) => write!(out, "{}{}", url.origin().ascii_serialization(), url.path()),
            Self::Dns(question) => write!(out, "{}", question.name.to_string().trim_end_matches('.')),
            Self::Tcp(host) | Self::Ssh(host) | Self::Grpc { host, .. } => host.fmt(out),
            Self::Postgres(login) => login.fmt(out),
        }
    }
}

/// It does not parse the URL, because one with a mistake must be hidden too.
pub fn holds_password(url: &str) -> bool {
    let authority = url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default();
    let parameters = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
    let mut keys = parameters.filter_map(|pair| Some(decoded(pair.split_once('=')?.0).ok()?.to_lowercase()));
    authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
        || keys.any(|key| PASSWORD_ENDINGS.iter().any(|ending| key.ends_with(ending)))
}

impl Question {
    fn of(url: &Url, path: &str) -> Result<Self> {
        ensure!(!path.is_empty(), "has no name to look up; write dns:///example.com, or dns://server/example.com");
        // A name such as `_acme-challenge.example.com` is no host name, and one that is not ASCII needs encoding.
        let name = if path.is_ascii() { Name::from_ascii(path) } else { Name::from_utf8(path) };
        let mut name = name.map_err(|_| anyhow!("has a name that DNS does not allow"))?;
        name.set_fqdn(true);
        let mut types = Vec::new();
        for (key, value) in url.query_pairs() {
            ensure!(key == "type", "takes no query but type, as in ?type=TXT");
            let is_of_records =
                |parsed: &RecordType| !matches!(parsed, RecordType::ANY | RecordType::AXFR | RecordType::IXFR);
            let is_word = value.chars().all(|letter| letter.is_ascii_alphanumeric());
            let parsed = Some(value.to_uppercase()).filter(|_| is_word).and_then(|word| word.parse().ok());
            types.push(
                parsed.filter(is_of_records).context("has a type that is no record type, as A, CNAME or TXT are")?,
            );
        }
        if types.is_empty() {
            types = vec![RecordType::A, RecordType::AAAA];
        }
        let has_server = url.host_str().is_some_and(|host| !host.is_empty());
        Ok(Self { server: has_server.then(|| Host::of(url, Some(53))).transpose()?, name, types })
    }

    pub fn spelled_types(&self) -> String {
        Vec::from_iter(self.types.iter().map(RecordType::to_string)).join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_found_wherever_a_url_can_hold_one() {
        for url in [
            "postgres://app:p?w#d@a,b/db",
            "postgres://h/db?sslmode=require&password=x",
            "postgres://h?pass%77ord=x",
            "postgres://h/db?sslpassword=x",
            "postgres://h/db?oauth_client_secret=x",
            "https://h/?access_token=x",
            "htps://app:x@h:99999",
        ] {
            assert!(holds_password(url), "{url}");
        }
        for url in ["postgres://app@h:5432/db?passfile=x", "http://h:80/a:b@c?q=password"] {
            assert!(!holds_password(url), "{url}");
        }
    }
}
