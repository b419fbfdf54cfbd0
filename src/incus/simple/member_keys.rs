//! The keys that a pool or a network has on each member of a cluster for itself, such as `source` or `parent`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::json;

use super::kind::{Kind, Parts};
use crate::incus::api::{Config, Document};
use crate::incus::client::Incus;
use crate::incus::marks::OWN_PREFIX;
use crate::incus::shared_keys::{self, Declared, DeclaredKeys, is_among, is_in_effect};
use crate::lifecycle::Check;
use crate::pulumi::{Path, Value};

/// The object as each member sees it, by member.
pub type Views = BTreeMap<String, Document>;

pub fn check<K: Kind>(parts: &Parts, check: &mut Check) {
    let Some((input, members)) = parts.member_config.and_then(|input| Some((input, input.get()?))) else { return };
    let variant = parts.fixed.filter(|variant| !variant.is_empty() && !members.is_empty());
    if let Some(variant) = variant.filter(|_| K::IN_CLUSTER.member_keys(variant).is_none()) {
        check.refuse(input, format!("does not go with {variant}, which has no keys for single members"));
    }
    for (member, config) in members {
        let at = input.path().key(member);
        shared_keys::check_keys(config, &at, check);
        for key in config.keys().filter(|key| key.starts_with("user.") && !key.starts_with(OWN_PREFIX)) {
            check.refuse_at(at.key(key), "is the same on all members, so it belongs in config");
        }
    }
}

pub fn names_members(parts: &Parts) -> bool {
    parts.target().is_some() || !parts.declared.members.is_empty()
}

/// Fails if the inputs name a member that the cluster lacks. A server that is not clustered has no `members`, and calls
/// itself `none`.
pub fn require_named(parts: &Parts, members: &[String]) -> Result<()> {
    let target = parts.target().filter(|member| *member != "none").map(|member| ("target", member));
    for (input, name) in parts.declared.members.keys().map(|member| ("memberConfig", member.as_str())).chain(target) {
        if members.is_empty() {
            bail!("{input}: the server is not part of a cluster");
        } else if !members.iter().any(|member| member == name) {
            bail!("{input}: the cluster has no member {name}, only {}", members.join(", "));
        }
    }
    Ok(())
}

/// The keys that each member has for itself, in one variant of a kind and on one server.
#[derive(Clone, Copy)]
pub struct MemberKeys {
    names: &'static [&'static str],
    has_tunnels: bool,
}

impl MemberKeys {
    /// Gives nothing if the server is not clustered, or the variant has no such keys.
    pub fn of<K: Kind>(incus: &Incus, variant: Option<&str>) -> Option<Self> {
        let names = K::IN_CLUSTER.member_keys(variant).filter(|_| incus.is_clustered())?;
        Some(Self { names, has_tunnels: incus.has_tunnels_by_member() })
    }

    /// `target` is the only member that gets those in `config`. Without one, all do.
    pub fn split(self, target: Option<&str>) -> Split<'_> {
        Split { member_keys: self, target }
    }
}

/// Tells which keys of `config` are for which member.
#[derive(Clone, Copy)]
pub struct Split<'a> {
    member_keys: MemberKeys,
    target: Option<&'a str>,
}

impl Split<'_> {
    fn is_for_members(self, key: &str) -> bool {
        let MemberKeys { names, has_tunnels } = self.member_keys;
        is_among(key, names) && (has_tunnels || !key.starts_with("tunnel."))
    }

    fn gives(self, key: &str, member: &str) -> bool {
        self.is_for_members(key) && self.target.is_none_or(|target| target == member)
    }

    /// Takes out the members' own keys, which Incus refuses in a request without a target.
    pub fn keep_shared(self, document: &mut Document) {
        document.config.retain(|key, _| !self.is_for_members(key));
    }

    /// The keys that the program gives this member.
    pub fn wanted(self, declared: &Declared, member: &str) -> Config {
        let for_all = declared.config.iter().filter(|(key, _)| self.gives(key, member));
        let own = declared.members.get(member).into_iter().flatten();
        for_all.chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The names of the keys that the stack has set on this member.
    pub fn ours(self, keys: &DeclaredKeys, member: &str) -> BTreeSet<String> {
        let for_all = keys.config().iter().filter(|key| self.gives(key, member));
        for_all.chain(keys.members().get(member).into_iter().flatten()).cloned().collect()
    }

    /// As [`Declared::drift`]. A member that could not be asked counts as unchanged.
    pub fn drift(self, declared: &Declared, shared: &Document, views: &Views, inputs: &mut Value) {
        let mut shared_keys = declared.clone();
        shared_keys.config.retain(|key, _| !self.is_for_members(key));
        shared_keys.drift(shared, inputs);
        for (member, view) in views {
            for (key, _) in self.wanted(declared, member).iter().filter(|(key, value)| !is_in_effect(key, value, view))
            {
                let is_own = declared.members.get(member).is_some_and(|own| own.contains_key(key));
                let path = if is_own { Path::of(&["memberConfig", member, key]) } else { Path::of(&["config", key]) };
                match view.setting(key) {
                    Some(value) => inputs.set(&path, json!(value).into()),
                    None => drop(inputs.remove(&path)),
                }
            }
        }
    }
}

/// The `memberConfig` of an object that someone else made.
pub fn describe(shared: &Document, views: &Views) -> BTreeMap<String, Config> {
    let own_keys = |view| {
        let mut config = Declared::describing(view).config;
        config.retain(|key, _| !shared.config.contains_key(key));
        Some(config).filter(|config| !config.is_empty())
    };
    views.iter().filter_map(|(member, view)| Some((member.clone(), own_keys(view)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incus::simple::networks::Network;

    #[test]
    fn a_tunnels_own_end_is_a_members_key_only_on_a_server_that_has_it_so() {
        let keys = ["parent", "tunnel.a.local", "tunnel.a.remote"].map(|key| (key.to_owned(), String::new()));
        let names = Network::IN_CLUSTER.member_keys(Some("bridge")).unwrap();
        for (has_tunnels, shared) in [(true, &["tunnel.a.remote"][..]), (false, &["tunnel.a.local", "tunnel.a.remote"])]
        {
            let mut document = Document { config: keys.clone().into(), ..Document::default() };
            MemberKeys { names, has_tunnels }.split(None).keep_shared(&mut document);
            assert_eq!(Vec::from_iter(document.config.keys()), shared);
        }
    }
}
