//! One HTTP request, with its redirects. Each has a connection of its own, so that it meets the address and the
//! certificate of that moment.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, HOST, LOCATION, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use reqwest::Url;
use serde_json::{Value as Json, json};
use tokio::time::Instant;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::answer::Answer;
use super::body::{self, Incomplete, Part};
use super::proxy::Proxy;
use super::redirect::{Following, Redirect};
use super::route::{Protocol, Route, basic_login, exchange};
use crate::condition::is_expected;
use crate::web::host::{Host, decoded};
use crate::web::{OWN_USER_AGENT, why_unanswered};

pub struct Request {
    pub method: Method,
    pub body: Option<String>,
    pub has_secret_body: bool,
    /// Empty if any success will do.
    pub expected: Vec<u16>,
    pub following: Following,
}

/// The request as it stands after some redirects.
struct Hop<'a> {
    url: Url,
    method: Method,
    body: Option<&'a str>,
    redirects: usize,
}

impl Request {
    pub async fn send(&self, route: &Route, first: &Url, headers: &HeaderMap, time_limit: Duration) -> Result<Answer> {
        // A little early, so that a body without end still gives an answer.
        let deadline = Instant::now() + time_limit * 19 / 20;
        let mut hop = Hop { url: first.clone(), method: self.method.clone(), body: self.body.as_deref(), redirects: 0 };
        loop {
            let asked = async {
                let connection =
                    route.open(&Host::of_site(&hop.url), Protocol::Http, hop.url.scheme() == "https").await?;
                let request = hop.request(first, headers, connection.forwarder.as_ref())?;
                anyhow::Ok((exchange(connection.stream, request).await?, connection.certificate))
            };
            let ((response, _connection), certificate) = asked.await.map_err(|error| match hop.redirects {
                0 => error,
                // Only its words are kept: an endpoint that redirects is not gone.
                _ => anyhow!("{}{}", why_unanswered(&*error), hop.whence()),
            })?;
            let code = response.status();
            let redirect = self.location(&hop.url, &response);
            let redirect = redirect.map(|next| Redirect { first, next, code, earlier: hop.redirects });
            let obstacle = match redirect {
                Some(redirect) => match redirect.obstacle(self.following, self.has_secret_body && hop.body.is_some()) {
                    None => {
                        hop.follow(redirect);
                        continue;
                    }
                    obstacle => obstacle,
                },
                None if is_expected(code, &self.expected) => None,
                None => Some(format!("it answers {code}{}", hop.whence())),
            };
            let answer = read(&hop.url, response, certificate.as_deref(), deadline).await;
            let is_gone = matches!(code, StatusCode::NOT_FOUND | StatusCode::GONE);
            return Ok(if answer.status.is_some() { Answer { obstacle, is_gone, ..answer } } else { answer });
        }
    }

    /// A redirect that the user expects is the answer.
    fn location(&self, url: &Url, response: &Response<Incoming>) -> Option<Url> {
        let code = response.status().as_u16();
        let follows = self.following != Following::Never
            && matches!(code, 301..=303 | 307 | 308)
            && !self.expected.contains(&code);
        let location = response.headers().get(LOCATION).filter(|_| follows)?;
        url.join(&String::from_utf8_lossy(location.as_bytes()))
            .ok()
            .filter(|next| ["http", "https"].contains(&next.scheme()))
    }
}

impl Hop<'_> {
    /// The user's headers and login go only to the origin of `first`.
    fn request(&self, first: &Url, own: &HeaderMap, forwarder: Option<&Proxy>) -> Result<http::Request<Full<Bytes>>> {
        let (url, is_at_home) = (without_login(&self.url), self.url.origin() == first.origin());
        let mut headers = HeaderMap::from_iter([
            (HOST, url.authority().parse()?),
            (USER_AGENT, HeaderValue::from_static(OWN_USER_AGENT)),
            (ACCEPT, HeaderValue::from_static("*/*")),
        ]);
        let login = if is_at_home { first } else { &self.url };
        if !login.username().is_empty() || login.password().is_some() {
            let (user, password) = (decoded(login.username())?, decoded(login.password().unwrap_or_default())?);
            headers.insert(AUTHORIZATION, basic_login(&user, &password)?);
        }
        if let Some((user, password)) = forwarder.and_then(|proxy| proxy.login.as_ref()) {
            headers.insert(PROXY_AUTHORIZATION, basic_login(user, password)?);
        }
        if is_at_home {
            headers.extend(own.clone());
        }
        let target = match (forwarder, url.query()) {
            (Some(_), _) => url.to_string(),
            (None, Some(query)) => format!("{}?{query}", url.path()),
            (None, None) => url.path().to_owned(),
        };
        let body = Full::from(self.body.unwrap_or_default().to_owned());
        let mut request = http::Request::builder().method(self.method.clone()).uri(target).body(body)?;
        *request.headers_mut() = headers;
        Ok(request)
    }

    fn follow(&mut self, redirect: Redirect) {
        if !redirect.keeps_request() {
            self.body = None;
            if self.method != Method::HEAD {
                self.method = Method::GET;
            }
        }
        (self.url, self.redirects) = (redirect.next, self.redirects + 1);
    }

    fn whence(&self) -> String {
        match self.redirects {
            0 => String::new(),
            _ => format!(" after a redirect to {}", self.url.origin().ascii_serialization()),
        }
    }
}

fn without_login(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for a URL without a host.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url
}

async fn read(url: &Url, response: Response<Incoming>, certificate: Option<&[u8]>, deadline: Instant) -> Answer {
    let (head, body) = response.into_parts();
    let body = match body::read(&head.headers, body, deadline).await {
        Ok(body) => body,
        Err(Incomplete::Late) => return Answer::late(format!("it answers {}, but the body is late", head.status)),
        Err(Incomplete::Broken) => return Answer::down(format!("it answers {}, but the body breaks off", head.status)),
    };
    let mut headers = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in &head.headers {
        headers.entry(name.as_str()).or_default().push(String::from_utf8_lossy(value.as_bytes()));
    }
    let headers: BTreeMap<_, _> = headers.into_iter().map(|(name, values)| (name, values.join(", "))).collect();
    let mut status = json!({"url": without_login(url).as_str(), "code": head.status.as_u16(), "headers": headers});
    let fields =
        [("body", Some(body.text.into())), ("json", body.json), ("certificate", certificate.and_then(describe))];
    for (key, value) in fields.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        status[key] = value;
    }
    let was_cut_short = body.part == Some(Part::Endless);
    Answer { why_partial: body.part.map(Part::why), was_cut_short, ..Answer::up(status) }
}

fn describe(der: &[u8]) -> Option<Json> {
    let certificate = Certificate::from_der(der).ok()?;
    let fields = certificate.tbs_certificate();
    let names = fields.get_extension::<SubjectAltName>().ok().flatten().map(|(_, names)| names.0).unwrap_or_default();
    let dns_names =
        names.iter().filter_map(|name| if let GeneralName::DnsName(name) = name { Some(name.as_str()) } else { None });
    Some(json!({
        "dnsNames": Vec::from_iter(dns_names),
        "issuer": fields.issuer().to_string(),
        "notAfter": fields.validity().not_after.to_date_time().to_string(),
    }))
}
