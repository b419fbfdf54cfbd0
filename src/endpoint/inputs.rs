//! What an `Endpoint` takes and gives, and the mistakes in it.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::address::{Address, holds_password};
use super::credentials::{certificates, check_key, is_inline};
use super::route::Detour;
use crate::condition::{Criteria, Field};
use crate::lifecycle::{Check, Checkable};
use crate::pulumi::{Input, Problem};
use crate::waiter::{Cadence, Timing, storable};

/// Waits until a URL, a port, a DNS name, an SSH server, PostgreSQL or a gRPC service answers, from where Pulumi runs.
/// It makes nothing, and a preview does not connect. `readyConditions` must hold besides its being up, and
/// `failConditions` see every answer.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// One of `http://…`, `https://…`, `tcp://host:port`, `dns://[server[:port]]/name[?type=TXT]`,
    /// `ssh://host[:port]`, `postgres://[user@]host[:port][/database]`, `grpc://host:port[/service]` and
    /// `grpcs://host:port[/service]`.
    pub url: Input<String>,
    /// Where to connect instead of the URL's host, as `host` or `host:port`. TLS and the `Host` header still use the
    /// URL's host, so a load balancer can be tested before its DNS record exists.
    address: Input<Option<String>>,
    /// Whether to wait until the endpoint is gone: it refuses the connection, its name does not exist, or it answers 404
    /// or 410. One that is merely silent is not gone.
    absent: Input<Option<bool>>,
    /// HTTP only: the request's method. The default is `GET`, or `POST` if there is a `body`. The request is sent again
    /// and again, so it should change nothing.
    method: Input<Option<String>>,
    /// HTTP and gRPC only: the request's headers. A redirect never takes them to another host or port.
    headers: Input<Option<BTreeMap<String, String>>>,
    /// HTTP only: the request's body. A redirect never takes a secret one to another host.
    pub body: Input<Option<String>>,
    /// HTTP only: the status codes that mean up. The default is any from 200 to 299.
    #[schemars(with = "Input<Option<Vec<u16>>>", inner(range(min = 100, max = 599)))]
    pub expect_status: Input<Option<Vec<Option<u16>>>>,
    /// HTTP only: whether to follow redirects, up to ten of them. By default, one to another host is followed only if
    /// there are `readyConditions`, because it usually leads to a login page.
    pub follow_redirects: Input<Option<bool>>,
    /// The authorities to trust instead of the system's: PEM, or the path of a file that holds it.
    pub ca_certificate: Input<Option<String>>,
    /// The certificate to show to the server: PEM or a path. It needs `clientKey`.
    pub client_certificate: Input<Option<String>>,
    /// The key of `clientCertificate`: PEM, which is kept secret, or a path.
    pub client_key: Input<Option<String>>,
    /// Whether to accept any certificate from the server.
    pub insecure: Input<Option<bool>>,
    #[serde(flatten)]
    pub cadence: Cadence,
    #[serde(flatten)]
    pub timing: Timing,
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The answer that passed. For HTTP it has `url`, `code`, `headers`, `body` (at most 64 KiB), `json` (if the body is no
    /// longer than that) and `certificate`; for DNS, `records`; and for SSH, `banner`. It is secret if any input is.
    #[schemars(extend("x-observed" = true, "x-secret-with" = ["*"]))]
    status: Json,
}

impl Default for Outputs {
    fn default() -> Self {
        Self::of(None)
    }
}

impl Outputs {
    pub fn of(status: Option<Json>) -> Self {
        Self { status: storable(status.unwrap_or_else(|| json!({})), "body") }
    }
}

impl Inputs {
    pub fn is_absent(&self) -> bool {
        *self.absent == Some(true)
    }

    pub fn detour(&self) -> Result<Option<Detour>, Problem> {
        let parse = |given: &String| Detour::parse(given).map_err(|error| self.address.problem(error.to_string()));
        self.address.get().map(parse).transpose()
    }

    pub fn has_secret_place(&self) -> bool {
        self.url.marks().holds_secret() || self.address.marks().holds_secret()
    }

    fn check_goal(&self, check: &mut Check) {
        if self.is_absent() {
            check.refuse_ready_conditions("do not go with absent, which waits until there is no answer to test");
            if self.expect_status.marks().is_surely_given() {
                check.refuse(&self.expect_status, "does not go with absent, which expects 404 or 410");
            }
        }
        self.timing.check(check);
    }

    fn check_scheme(&self, address: &Address, check: &mut Check) {
        let (is_http, is_grpc) = (matches!(address, Address::Http(_)), matches!(address, Address::Grpc { .. }));
        let may_use_tls = is_http || matches!(address, Address::Grpc { is_secure: true, .. });
        let of_http =
            [self.method.marks(), self.body.marks(), self.expect_status.marks(), self.follow_redirects.marks()];
        let of_tls = [
            self.ca_certificate.marks(),
            self.client_certificate.marks(),
            self.client_key.marks(),
            self.insecure.marks(),
        ];
        for (inputs, fits, schemes) in [
            (&of_http[..], is_http, "http and https"),
            (&[self.headers.marks()], is_http || is_grpc, "http, https, grpc and grpcs"),
            (&of_tls, may_use_tls, "http, https and grpcs"),
        ] {
            for input in inputs.iter().filter(|input| !fits && input.is_surely_given()) {
                check.refuse_at(input.path().clone(), format!("goes only with the schemes {schemes}"));
            }
        }
        if address.host().is_none() && self.address.marks().is_surely_given() {
            check.refuse(&self.address, "goes only with a URL that has one host; a DNS server belongs in the URL");
        }
    }

    /// A file is read only at the wait, because the same run may write it.
    fn check_credentials(&self, check: &mut Check) {
        let (certificate, key) = (&self.client_certificate, &self.client_key);
        let inline = |input: &Input<Option<String>>| input.get().filter(|given| is_inline(given)).cloned();
        for input in [&self.ca_certificate, certificate] {
            inline(input)
                .and_then(|pem| certificates(&pem).err())
                .inspect(|error| check.refuse(input, error.to_string()));
        }
        inline(key).and_then(|pem| check_key(&pem).err()).inspect(|error| check.refuse(key, error.to_string()));
        for input in [&self.ca_certificate, certificate, key] {
            if inline(input).is_some_and(|pem| input.path() == key.path() || pem.contains("PRIVATE KEY")) {
                check.conceal(input.path().clone());
            } else if input.get().is_some_and(|given| given.is_empty()) {
                check.refuse(input, "must not be empty");
            }
        }
        for (given, missing) in [(certificate, key), (key, certificate)] {
            if given.is_some() && !missing.marks().is_given() {
                check.refuse(missing, format!("is required with {}", given.path()));
            }
        }
        if self.ca_certificate.is_some() && *self.insecure == Some(true) {
            check.refuse(&self.insecure, "does not go with caCertificate, which it would leave unused");
        }
    }

    pub fn method(&self) -> Result<Method, Problem> {
        match self.method.get() {
            Some(given) => {
                given.to_uppercase().parse().map_err(|_| self.method.problem("must be a method, such as GET"))
            }
            None => Ok(if self.body.is_some() { Method::POST } else { Method::GET }),
        }
    }

    pub fn headers(&self) -> Result<HeaderMap, Problem> {
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().flatten() {
            let path = self.headers.path_of_entry(name);
            let problem = |message| Problem::new(path.clone(), message);
            let name = HeaderName::try_from(name).map_err(|_| problem("is not the name of a header"))?;
            // A token that was read from a file often ends in a line break.
            let value = HeaderValue::try_from(value.trim())
                .map_err(|_| problem("must not hold a line break or a control character"))?;
            headers.append(name, value);
        }
        Ok(headers)
    }

    /// Whether the request holds a secret, so that its answer may too.
    pub fn asks_in_secret(&self) -> bool {
        [self.url.marks(), self.headers.marks(), self.body.marks(), self.client_key.marks()]
            .iter()
            .any(|input| input.holds_secret())
    }
}

/// A fail condition on a field that never comes would never hold, and nobody would notice.
pub fn check_fields(address: &Address, criteria: &Criteria) -> Result<()> {
    let known = address.status_keys();
    for field @ Field { at, keys } in &criteria.needs().fields {
        ensure!(!known.is_empty(), "{at}: with this scheme, the answer has no data to test");
        if let Some(mistake) = field.unknown_status_key(known) {
            bail!("{at}: with this scheme, {mistake}");
        }
        if let [Some("status"), Some("headers"), Some(name), ..] = Vec::from_iter(keys.iter().map(Option::as_deref))[..]
        {
            let lower = name.to_lowercase();
            ensure!(name == lower, "{at}: the names of headers are in lower case here; write \"{lower}\"");
        }
    }
    Ok(())
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        match self.url.known().map(|url| Address::parse(url)) {
            Some(Ok(address)) => self.check_scheme(&address, check),
            Some(Err(error)) => check.refuse(&self.url, error.to_string()),
            None => {}
        }
        if holds_password(&self.url) {
            check.conceal(self.url.path().clone());
        }
        check.problems.extend(self.detour().err());
        check.problems.extend(self.method().err());
        check.problems.extend(self.headers().err());
        if self.expect_status.get().is_some_and(Vec::is_empty) {
            check.refuse(&self.expect_status, "is empty, so no answer could pass");
        }
        self.cadence.check(check);
        self.check_goal(check);
        self.check_credentials(check);
    }
}
