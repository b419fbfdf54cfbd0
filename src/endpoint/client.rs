//! Makes one attempt, in whichever protocol the URL names.

use std::time::Duration;

use ::http::HeaderMap;
use anyhow::Result;
use tokio::time::timeout;

use super::address::Address;
use super::answer::Answer;
use super::inputs::Inputs;
use super::redirect::Following;
use super::route::{CONNECT_TIMEOUT, Protocol, Route};
use super::{credentials, dns, grpc, http, postgres, ssh};
use crate::condition::{Criteria, spelled_statuses};
use crate::wait::{Extent, Polled, spelled};
use crate::web::host::Host;

pub struct Client {
    address: Address,
    route: Route,
    request: http::Request,
    headers: HeaderMap,
    asks_in_secret: bool,
    /// The proxy on the way to the URL's own host.
    proxy: Option<Host>,
}

impl Client {
    pub fn new(inputs: &Inputs, criteria: &Criteria) -> Result<Self> {
        let identity = inputs.client_certificate.get().zip(inputs.client_key.get());
        let tls = credentials::config(inputs.ca_certificate.get(), *inputs.insecure == Some(true), identity)?;
        let address = Address::parse(&inputs.url)?;
        let route = Route { tls, detour: address.host().zip(inputs.detour()?) };
        let proxy = match &address {
            Address::Http(url) => route.proxy(&Host::of_site(url), Protocol::Http, url.scheme() == "https")?,
            Address::Grpc { host, is_secure, .. } => route.proxy(host, Protocol::Grpc, *is_secure)?,
            _ => None,
        };
        let request = http::Request {
            method: inputs.method()?,
            body: inputs.body.get().cloned(),
            has_secret_body: inputs.body.marks().holds_secret(),
            expected: inputs.expect_status.items().iter().flatten().copied().collect(),
            following: match *inputs.follow_redirects {
                Some(false) => Following::Never,
                None if criteria.ready.is_empty() => Following::OnItsHost,
                _ => Following::Anywhere,
            },
        };
        let (headers, asks_in_secret) = (inputs.headers()?, inputs.asks_in_secret());
        Ok(Self { address, route, request, headers, asks_in_secret, proxy: proxy.map(|proxy| proxy.host) })
    }

    /// What is waited for.
    pub fn wanted(&self, inputs: &Inputs) -> String {
        let name = match self.address.host().filter(|_| self.route.detour.is_some()) {
            _ if inputs.has_secret_place() => "the endpoint".to_owned(),
            Some(host) => format!("{} at {}", self.address, self.route.target(&host)),
            None => self.address.to_string(),
        };
        let goal = match &self.address {
            Address::Dns(question) if inputs.is_absent() => {
                format!("to have no record of type {}", question.spelled_types())
            }
            _ if inputs.is_absent() => "to be gone".to_owned(),
            Address::Http(_) => format!("to answer {}", spelled_statuses(&self.request.expected)),
            Address::Tcp(_) => "to accept a connection".to_owned(),
            Address::Dns(question) => format!("to have a record of type {}", question.spelled_types()),
            Address::Ssh(_) => "to send an SSH banner".to_owned(),
            Address::Postgres(_) => "to accept PostgreSQL connections".to_owned(),
            Address::Grpc { .. } => "to say SERVING in the gRPC health check".to_owned(),
        };
        let through = self.proxy.as_ref().map(|proxy| format!(" through the proxy {}", proxy.name));
        format!("{name} {goal}{}", through.unwrap_or_default())
    }

    async fn ask(&self, time_limit: Duration) -> Result<Answer> {
        let Self { route, headers, .. } = self;
        match &self.address {
            Address::Http(url) => self.request.send(route, url, headers, time_limit).await,
            Address::Tcp(host) => route.target(host).connect().await.map(|_| Answer::up_without_data()),
            Address::Dns(question) => dns::ask(question).await,
            Address::Ssh(host) => ssh::ask(&route.target(host)).await,
            Address::Postgres(login) => Ok(postgres::ask(route, login).await),
            Address::Grpc { host, is_secure, service } => {
                grpc::ask(route, (host, *is_secure, service), headers, self.asks_in_secret).await
            }
        }
    }
}

impl Polled for Client {
    type Answer = Answer;

    async fn attempt(&self, time_limit: Duration) -> Answer {
        // These send at once or never, so more time would only delay the next attempt.
        let is_prompt = matches!(self.address, Address::Tcp(_) | Address::Ssh(_) | Address::Postgres(_));
        let time_limit = if is_prompt { time_limit.min(CONNECT_TIMEOUT) } else { time_limit };
        match timeout(time_limit, self.ask(time_limit)).await {
            Ok(answer) => answer.unwrap_or_else(|error| Answer::failed(&error)),
            Err(_) => Answer::late(format!("there was no answer in {}", spelled(time_limit))),
        }
    }

    fn extent(answer: &Answer) -> Extent {
        match (answer.was_cut_short, &answer.obstacle) {
            (false, _) => Extent::All,
            (true, None) => Extent::Part,
            (true, Some(_)) => Extent::Nothing,
        }
    }
}
