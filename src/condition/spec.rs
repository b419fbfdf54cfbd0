//! A condition as users write it.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// An item is `None` while it is not known yet.
pub type Specs = Vec<Option<Spec>>;

/// A test of an object's state, as plain data. It takes exactly one form: `type`, `status` alone, `jsonPath`,
/// `cel`, `healthy`, `podsStuckFor`, `command`, `tcpPort`, `http`, `anyOf` or `allOf`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:index:Condition")]
pub struct Spec {
    /// The type of an entry of `status.conditions`, such as `Ready`. Letter case is ignored.
    pub r#type: Option<String>,
    /// With `type`: the status that the entry must have, by default `True`. Alone: the word that the object's
    /// status must be, which is `status.phase` unless `status` is a word itself. Letter case is ignored.
    pub status: Option<String>,
    /// With `type`: the reason that the entry must give. Letter case is ignored.
    pub reason: Option<String>,

    /// A path into the object, by RFC 9535 or as kubectl spells it, such as `.status.readyReplicas`. With no
    /// operator, a value must exist there.
    pub json_path: Option<String>,
    /// With `jsonPath`: the value must equal this. `3` equals `"3"`, `true` equals `"true"`, and two
    /// timestamps are equal if they name the same moment.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schemars(extend("x-csharp-name" = "EqualTo"))]
    pub equals: Option<Json>,
    /// With `jsonPath`: a value must exist, and differ from this.
    #[serde(default, deserialize_with = "even_if_null")]
    pub not_equals: Option<Json>,
    /// With `jsonPath`: the value must equal one of these.
    #[schemars(extend("x-not-null" = true))]
    pub one_of: Option<Vec<Json>>,
    /// With `jsonPath`: a regular expression that the whole value must match.
    #[schemars(extend("x-not-null" = true))]
    pub matches: Option<String>,
    /// With `jsonPath`: the value must be a number no less than this. May be combined with `atMost`.
    #[schemars(extend("x-not-null" = true))]
    pub at_least: Option<f64>,
    /// With `jsonPath`: the value must be a number no greater than this. May be combined with `atLeast`.
    #[schemars(extend("x-not-null" = true))]
    pub at_most: Option<f64>,
    /// With `jsonPath`: whether a value must exist or must not. Null, `""`, `[]` and `{}` do not exist.
    #[schemars(extend("x-not-null" = true))]
    pub exists: Option<bool>,
    /// With a `jsonPath` that has several matches: whether `all` must pass or `any`. The default is `all` in
    /// `readyConditions` and `any` in `failConditions`. With `all`, a member that lacks the field does not pass.
    pub quantifier: Option<Quantifier>,

    /// A CEL expression that must be true. The object's top-level keys, such as `status` and `spec`, are its
    /// variables, and `self` is the whole object. A missing key means "not yet".
    pub cel: Option<String>,
    /// Kubernetes only: `true` to wait until the object is healthy, and to fail if it has failed. It goes by the
    /// kind's rule in `healthRules`, or else the built-in one. A kind with no rule is healthy once it exists if it has
    /// no status, and otherwise once its `Ready` or else its `Available` condition is true.
    pub healthy: Option<bool>,
    /// Kubernetes only, in `failConditions`: holds once all the object's current pods that are not ready have been
    /// unable to pull their image, crash-looping or misconfigured for this long, such as `1m`. Unschedulable and
    /// terminating pods never count.
    pub pods_stuck_for: Option<String>,
    /// Incus and `Host` only: a command, as a list of arguments, that must exit with 0 on the machine. It is run again and
    /// again, so it should change nothing.
    #[schemars(with = "Option<Vec<String>>")]
    pub command: Option<Vec<Option<String>>>,
    /// Machines only: a port of the machine's address that must accept a connection from where Pulumi runs.
    #[schemars(range(min = 1))]
    pub tcp_port: Option<u16>,
    /// A GET request that must succeed: to a machine's address from where Pulumi runs, or to a Service or a Pod through
    /// the API server's proxy.
    pub http: Option<HttpSpec>,

    /// Holds when one of these holds.
    #[schemars(with = "Option<Vec<Spec>>")]
    pub any_of: Option<Specs>,
    /// Holds when all of these hold.
    #[schemars(with = "Option<Vec<Spec>>")]
    pub all_of: Option<Specs>,
}

/// A GET request to a machine, a Service or a Pod. It follows no redirect, and reaches a machine without a proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:index:HttpCondition")]
pub struct HttpSpec {
    /// The port. Of a Service, it is the `port` and not the `targetPort`.
    #[schemars(with = "u16", range(min = 1))]
    pub port: Option<u16>,
    /// The path, with any query. The default is `/`.
    pub path: Option<String>,
    /// Whether to use TLS.
    pub https: Option<bool>,
    /// With `https`: whether to accept any certificate. Without it, the certificate must name the machine's address.
    /// The API server accepts any certificate from a Service or a Pod.
    pub insecure: Option<bool>,
    /// The status codes that pass. The default is any from 200 to 299.
    #[schemars(with = "Option<Vec<u16>>", inner(range(min = 100, max = 599)))]
    pub expect_status: Option<Vec<Option<u16>>>,
    /// A string that the body must hold, within its first 16 MiB.
    #[schemars(extend("x-not-null" = true))]
    pub contains: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Quantifier {
    All,
    Any,
}

impl Quantifier {
    /// Nothing passes on no results.
    pub(super) fn holds(self, results: impl IntoIterator<Item = bool>) -> bool {
        let mut results = results.into_iter().peekable();
        match self {
            Self::All => results.peek().is_some() && results.all(|passed| passed),
            Self::Any => results.any(|passed| passed),
        }
    }
}

/// Dropping `equals: null` would turn the condition into its opposite, `exists: true`.
fn even_if_null<'de, D: Deserializer<'de>>(operand: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(operand).map(Some)
}
