//! A host and a port, and the connection to them that every protocol makes, as curl would make it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::stream::{FuturesUnordered, StreamExt};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

/// How long an address may be silent before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(200);
/// The system repeats a silent connection's first packet after a second, and then ever more rarely.
const REDIAL: Duration = Duration::from_secs(2);
/// How glibc, macOS and musl say that a name has no address. The standard library keeps only their words.
const NO_SUCH_NAME: [&str; 4] = ["not known", "No address associated", "Name does not resolve", "no usable address"];
/// The same on Windows: `WSAHOST_NOT_FOUND` and `WSANO_DATA`.
const NO_SUCH_NAME_CODES: [i32; 2] = [11001, 11004];

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The error which shows that nothing is there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Gone(pub &'static str);

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    /// It is in ASCII and in lower case, and an IPv6 address has no brackets.
    pub name: String,
    pub port: u16,
}

impl Host {
    pub fn of(url: &Url, usual_port: Option<u16>) -> Result<Self> {
        let name = url.host_str().filter(|name| !name.is_empty()).context("has no host")?;
        let port =
            url.port().or(usual_port).with_context(|| format!("needs a port, as in {}://host:port", url.scheme()))?;
        Ok(Self { name: host_name(&decoded(name)?)?, port })
    }

    /// For `http` and `https`, whose hosts the parser has already put in order.
    pub fn of_site(url: &Url) -> Self {
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        Self { name, port: url.port_or_known_default().unwrap_or_default() }
    }

    pub async fn resolve(&self) -> Result<Vec<SocketAddr>> {
        // RFC 6761 reserves these names for loopback, and not every system's resolver knows that.
        if self.name.trim_end_matches('.').rsplit('.').next() == Some("localhost") {
            return Ok(vec![(Ipv4Addr::LOCALHOST, self.port).into(), (Ipv6Addr::LOCALHOST, self.port).into()]);
        }
        let found = lookup_host((self.name.as_str(), self.port)).await;
        found.map(Vec::from_iter).map_err(|error| why_unresolved(&error))
    }

    /// A machine that boots often drops packets, so it is dialled again and again. The first try stays, for a slow link.
    pub async fn connect(&self) -> Result<TcpStream> {
        let addresses = self.resolve().await?;
        let redialled = async {
            sleep(REDIAL).await;
            loop {
                if let Ok(ended) = timeout(REDIAL, dial(&addresses)).await {
                    return ended;
                }
            }
        };
        tokio::select! {
            ended = dial(&addresses) => ended,
            ended = redialled => ended,
        }
    }
}

fn why_unresolved(error: &io::Error) -> anyhow::Error {
    let does_not_exist = NO_SUCH_NAME.iter().any(|words| error.to_string().contains(words))
        || error.raw_os_error().is_some_and(|code| NO_SUCH_NAME_CODES.contains(&code));
    match does_not_exist {
        true => Gone("the host's name does not resolve").into(),
        false => anyhow!("the host's name does not resolve, because the DNS server fails or is silent"),
    }
}

/// Gives the first connection that any of the addresses accepts.
async fn dial(addresses: &[SocketAddr]) -> Result<TcpStream> {
    let (mut untried, mut under_way, mut failures) = (addresses.iter().copied(), FuturesUnordered::new(), Vec::new());
    loop {
        under_way.extend(untried.next().map(|to| async move { (to, TcpStream::connect(to).await) }));
        tokio::select! {
            ended = under_way.next() => match ended {
                Some((_, Ok(stream))) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
                Some((address, Err(error))) => failures.push((address, error)),
                None => return Err(most_telling(failures)),
            },
            () = sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
}

/// The host is gone only if every address refuses, apart from those of IPv6 where this machine has none.
fn most_telling(failures: Vec<(SocketAddr, io::Error)>) -> anyhow::Error {
    let weight = |(address, error): &(SocketAddr, io::Error)| match error.kind() {
        ErrorKind::ConnectionRefused => 1,
        ErrorKind::TimedOut | ErrorKind::HostUnreachable => 2,
        _ if address.is_ipv6() => 0,
        _ => 2,
    };
    match failures.into_iter().max_by_key(weight) {
        Some((_, error)) if error.kind() == ErrorKind::ConnectionRefused => Gone("the connection was refused").into(),
        Some((_, error)) => error.into(),
        None => anyhow!("the host's name has no address"),
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port } = self;
        if name.contains(':') { write!(out, "[{name}]:{port}") } else { write!(out, "{name}:{port}") }
    }
}

pub fn decoded(part: &str) -> Result<String> {
    let text = percent_decode_str(part).decode_utf8_lossy().into_owned();
    ensure!(!text.contains('\0'), "must not hold %00");
    Ok(text)
}

/// Gives a name or an IP address as [`Host`] keeps it.
pub fn host_name(given: &str) -> Result<String> {
    const INVALID: &str = "has a host that is neither a name nor an IP address";
    let unbracketed = given.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(given);
    if let Ok(address) = unbracketed.parse::<IpAddr>() {
        return Ok(address.to_string());
    }
    ensure!(!given.is_empty(), "has no host");
    let is_allowed = |letter: char| !letter.is_ascii() || letter.is_alphanumeric() || ".-_".contains(letter);
    ensure!(given.chars().all(is_allowed), INVALID);
    if given.is_ascii() {
        return Ok(given.to_lowercase());
    }
    // The parser encodes an international name only for the web's schemes.
    Ok(Host::of_site(&Url::parse(&format!("http://{given}")).ok().context(INVALID)?).name)
}

/// Splits `host:port`, in which the port may be missing or empty.
pub fn split_port(given: &str) -> (&str, &str) {
    let split = given.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    split.unwrap_or((given, ""))
}

pub fn port_number(given: &str) -> Result<u16> {
    given.trim().parse().ok().filter(|port| *port != 0).context("has a port that is not a number from 1 to 65535")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_gone_only_if_no_address_could_still_be_in_use() {
        let is_gone = |other: &str, kind: ErrorKind| {
            let refused = ("192.0.2.1:80".parse().unwrap(), ErrorKind::ConnectionRefused.into());
            most_telling(vec![(other.parse().unwrap(), kind.into()), refused]).is::<Gone>()
        };
        assert!(is_gone("192.0.2.2:80", ErrorKind::ConnectionRefused));
        assert!(is_gone("[2001:db8::1]:80", ErrorKind::NetworkUnreachable));
        assert!(!is_gone("192.0.2.2:80", ErrorKind::NetworkUnreachable));
        assert!(!is_gone("[2001:db8::1]:80", ErrorKind::TimedOut));
    }

    #[test]
    fn a_name_that_has_other_records_but_no_address_is_gone_with_musl_too() {
        let is_gone = |words| why_unresolved(&io::Error::other(words)).is::<Gone>();
        assert!(is_gone("failed to lookup address information: Name has no usable address"));
        assert!(!is_gone("failed to lookup address information: Try again"));
    }

    /// Linux drops packets for a full backlog. The system's own repetition does not follow the paused clock.
    #[cfg(target_os = "linux")]
    #[tokio::test(start_paused = true)]
    async fn a_host_that_has_been_silent_is_dialled_anew() {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let listener = socket.listen(0).unwrap();
        let address = listener.local_addr().unwrap();
        let _fills_backlog = std::net::TcpStream::connect(address).unwrap();
        let host = Host { name: address.ip().to_string(), port: address.port() };
        let mut connecting = std::pin::pin!(host.connect());
        assert!(timeout(Duration::from_secs(45), &mut connecting).await.is_err());
        listener.accept().await.unwrap();
        timeout(REDIAL * 2, connecting).await.unwrap().unwrap();
    }
}
