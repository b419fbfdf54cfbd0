//! Chooses what `healthy: true` judges an object by.

mod links;
mod rules;
mod words;

use std::sync::{Arc, LazyLock};

use serde_json::{Value as Json, json};

pub use self::links::Link;
pub use self::rules::{Entry, Rule, RuleFile, Rules, catalogue};
pub(super) use self::words::in_words;
use super::compare::{exists, is_word};
use super::freshness::entries;

static BY_READY: LazyLock<Rule> = LazyLock::new(|| convention("Ready"));
static BY_AVAILABLE: LazyLock<Rule> = LazyLock::new(|| convention("Available"));

/// What the object itself does not tell.
#[derive(Clone, Copy, Default)]
pub struct HealthContext<'a> {
    pub own_rules: Option<&'a Rules>,
    pub kind_has_no_status: bool,
    /// It is a claim that will not be bound before a pod uses it.
    pub awaits_consumer: bool,
    /// Why its pods cannot be trusted to stay up yet.
    pub unproven_pods: Option<&'a str>,
}

pub(super) enum Standard {
    Own(Arc<Rule>),
    BuiltIn(Arc<Rule>),
    FirstConsumer,
    NoStatus,
    Conventions(&'static Rule),
}

impl Standard {
    pub fn of(object: &Json, context: &HealthContext) -> Self {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        if let Some(rule) = context.own_rules.and_then(|rules| rules.find(api_version, kind)) {
            Self::Own(rule)
        } else if context.awaits_consumer {
            Self::FirstConsumer
        } else if let Some(rule) = rules::built_in(api_version, kind) {
            Self::BuiltIn(rule)
        } else if context.kind_has_no_status && !exists(&object["status"]) {
            Self::NoStatus
        } else if has_entry(object, "Available") && !has_entry(object, "Ready") {
            Self::Conventions(&BY_AVAILABLE)
        } else {
            Self::Conventions(&BY_READY)
        }
    }

    /// None if it is enough to exist.
    pub fn rule(&self) -> Option<&Rule> {
        match self {
            Self::Own(rule) | Self::BuiltIn(rule) => Some(rule),
            Self::Conventions(rule) => Some(rule),
            Self::FirstConsumer | Self::NoStatus => None,
        }
    }

    pub fn is_ours(&self) -> bool {
        !matches!(self, Self::Own(_))
    }

    pub fn wanted(&self) -> &'static str {
        match self {
            Self::Own(_) => "the object to be healthy by the rule in healthRules",
            Self::BuiltIn(_) => "the object to be healthy by the built-in rule",
            Self::FirstConsumer => "the object to be healthy as a claim that waits for its first consumer",
            Self::NoStatus => "the object to be healthy by existing, as its kind has no status",
            Self::Conventions(_) => "the object to be healthy by the conventions (Ready, or else Available)",
        }
    }

    /// For an object that gives the conventions nothing to go by.
    pub fn advice(&self, object: &Json) -> Option<&'static str> {
        let is_silent = !has_entry(object, "Ready") && !has_entry(object, "Available");
        (matches!(self, Self::Conventions(_)) && is_silent).then_some(
            "if this kind never reports Ready or Available, give it a rule in healthRules or state its readyConditions",
        )
    }
}

/// Whether the user or we have a rule for the kind.
pub fn has_rule(own_rules: Option<&Rules>, api_version: &str, kind: &str) -> bool {
    own_rules.and_then(|rules| rules.find(api_version, kind)).or_else(|| rules::built_in(api_version, kind)).is_some()
}

/// Whether `healthy` has anything to go by, so that the object can be blamed if it does not pass.
pub fn tells_health(own_rules: Option<&Rules>, object: &Json) -> bool {
    let standard = Standard::of(object, &HealthContext { own_rules, ..HealthContext::default() });
    standard.advice(object).is_none() && standard.rule().is_some_and(|rule| !rule.ready.is_empty())
}

/// What the `explainBy` of its rule names. A user's rule that has none keeps ours.
pub fn links_of(own_rules: Option<&Rules>, object: &Json) -> Vec<Link> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let own = own_rules.and_then(|rules| rules.find(api_version, kind)).filter(|rule| !rule.explain_by.is_empty());
    let rule = own.or_else(|| rules::built_in(api_version, kind));
    rule.as_deref().unwrap_or(&BY_READY).explain_by.iter().flat_map(|entry| entry.links_of(object)).collect()
}

fn has_entry(object: &Json, r#type: &str) -> bool {
    entries(object).any(|entry| is_word(&entry["type"], r#type))
}

fn convention(r#type: &str) -> Rule {
    let is_set = |path: &str| json!({"jsonPath": path, "equals": true});
    Rule::our_own(json!({
        "kinds": ["*"],
        "ready": [{"type": r#type}],
        "unless": [
            {"type": "Reconciling"},
            {"type": "Stalled"},
            {"type": "Degraded"},
            is_set(".spec.suspend"),
            is_set(".spec.paused"),
        ],
        "failed": [{"type": "Stalled"}],
        // Crossplane's claims and composites are in their users' own groups, which have no rules.
        "explainBy": [".spec.resourceRef", ".spec.resourceRefs", ".spec.crossplane.resourceRefs"],
    }))
}
