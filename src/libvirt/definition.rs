//! Keeps the saved XML of a domain or a network as the inputs say.
//!
//! libvirt fills in and rewrites XML, so no text is compared. Each input is read back from the saved XML, and
//! only where it differs is that part written anew. The rest stays, whoever put it there.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use xmltree::Namespace;

use super::Libvirt;
use super::objects::{Calls, Handle, Listing, Object, parse_uuid, spell_uuid};
use super::rpc::RpcError;
use super::rpc::xdr::Encoder;
use super::xml::{self, Element, Tree, element};
use crate::lifecycle::{AUTO_NAMED, Claim, Marked, Operation, Prior, Resource, digest, name_is_taken, random_token};
use crate::machine::refuse_restart;
use crate::pulumi::{Path, Problem, Value};

const NAMESPACE: &str = "urn:pulumi-ready";
pub const ADVICE: &str = "Point LIBVIRT_DEFAULT_URI back; or, to make it here, set the provider's libvirtUri";

/// How a kind's inputs stand in its XML.
pub trait Dialect {
    const CALLS: &Calls;
    /// The inputs that `xml` stands in for.
    const KEYS: &[&str];

    /// The XML before any input is put in.
    fn template() -> Element;
    /// The inputs as they can be read from the XML.
    fn describe(document: &Element) -> Json;
    /// Writes the part for `key`. Where the inputs lack it, that is its default.
    fn write(document: &mut Element, key: &str, inputs: &Json);
    /// Adds what must be there whatever the inputs are.
    fn complete(_document: &mut Element, _inputs: &Json) {}
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: String,
    /// Its uid is the UUID, which we choose, so it is known before the object exists.
    pub claim: Claim,
    confirmed: bool,
    /// The inputs that the stack has set, and resets if the program drops them.
    owned: BTreeSet<String>,
    /// A digest of the `xml` input that is in effect.
    xml: Option<String>,
    imported: bool,
    /// The saved XML has changed in a way that takes effect only at a start.
    pub restart_due: bool,
}

/// What has to be written, and the inputs that it changes.
pub struct Draft {
    pub document: Element,
    pub changed: Vec<&'static str>,
}

pub fn check<D: Dialect>(inputs: &mut Value) -> Vec<Problem> {
    let in_xml: Vec<_> = D::KEYS.iter().copied().filter(|key| *key != "cloudInit").chain(["name"]).collect();
    let mut problems = xml::check_texts(inputs, &in_xml);
    let mut refuse = |key: &str, message: String| problems.push(Problem::new(Path::of(&[key]), message));
    if let Some(text) = inputs.text_at(&["xml"]) {
        for key in D::KEYS.iter().filter(|key| inputs.field(key).is_some()) {
            refuse(key, "does not go with xml".to_owned());
        }
        match xml::parse_users(text).map(|document| (document.name == D::CALLS.noun, document.value("name"))) {
            Err(error) => refuse("xml", format!("{error:#}")),
            Ok((false, _)) => refuse("xml", format!("must be a <{}> element", D::CALLS.noun)),
            Ok((_, Some(own))) if inputs.remove(&Path::of(&[AUTO_NAMED])).is_some() => {
                let is_secret = inputs.holds_secret(&Path::of(&["xml"]));
                inputs.set(
                    &Path::of(&["name"]),
                    if is_secret { Value::Text(own).into_secret() } else { Value::Text(own) },
                )
            }
            Ok((_, Some(own))) if inputs.text_at(&["name"]).is_some_and(|name| name != own) => {
                refuse("name", "differs from the name in xml".to_owned());
            }
            Ok(_) => {}
        }
    }
    if inputs.text_at(&["name"]).is_some_and(|name| name.is_empty() || name.contains('/')) {
        refuse("name", "must not be empty or contain \"/\"".to_owned());
    }
    problems
}

pub fn items<'a>(inputs: &'a Json, key: &str) -> impl Iterator<Item = &'a Json> {
    inputs[key].as_array().into_iter().flatten()
}

fn mark(document: &Element, key: &str) -> Option<String> {
    document.all("metadata/owner").into_iter().find(|owner| owner.namespace.as_deref() == Some(NAMESPACE))?.value(key)
}

pub async fn marked_objects(libvirt: &Libvirt, calls: &Calls) -> Result<Vec<Marked>> {
    let objects = libvirt.list(calls, Listing::Saved).await?.into_iter();
    let marked = objects.filter_map(|(Handle { name, .. }, saved)| {
        Some(Marked { mark: Some(mark(&saved, "@creating")?), id: name.clone(), name })
    });
    Ok(marked.collect())
}

/// Whether `live` says all that `wanted` does.
fn covers(live: &Json, wanted: &Json) -> bool {
    match (live, wanted) {
        (Json::Array(live), Json::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| covers(a, b))
        }
        (Json::Object(_), Json::Object(wanted)) => wanted.iter().all(|(key, field)| covers(&live[key], field)),
        _ => live == wanted,
    }
}

impl Definition {
    pub fn uuid(&self) -> &str {
        self.claim.uid.as_deref().unwrap_or_default()
    }

    pub fn covers(&self, object: &Object) -> bool {
        self.claim.covers(Some(&spell_uuid(&object.handle.uuid)), mark(&object.saved, "@token").as_deref())
    }

    pub async fn find(&self, libvirt: &Libvirt, operation: &Operation, calls: &Calls) -> Result<Option<Object>> {
        Ok(libvirt.read(operation, calls, self.uuid()).await?.filter(|object| self.covers(object)))
    }

    /// Gives our object, or a killed run's leftover, or else the definition of one that is still to be made.
    pub async fn claim<D: Dialect>(
        libvirt: &Libvirt,
        operation: &Operation,
        inputs: &Json,
        old: Option<&Self>,
    ) -> Result<(Self, Option<Object>)> {
        let (name, server) = (inputs["name"].as_str().unwrap_or_default(), libvirt.server()?);
        let subject = format!("the {} {name}", D::CALLS.noun);
        if let Some(old) = old {
            if let Some(object) = old.find(libvirt, operation, D::CALLS).await? {
                let (claim, restart_due) = (Claim { server, ..old.claim.clone() }, old.restart_due && object.is_active);
                let own = Self { claim, restart_due, confirmed: true, ..old.clone() };
                return Ok((own, Some(object)));
            }
            let warning = old.claim.server.allow_making_again(&server, &subject, old.confirmed, Some(ADVICE))?;
            warning.inspect(|warning| operation.warn(warning));
        }
        let in_the_way = libvirt.read(operation, D::CALLS, name).await?;
        if in_the_way.as_ref().is_some_and(|object| mark(&object.saved, "@creating") != Some(operation.creating_mark()))
        {
            return Err(name_is_taken(&subject, name));
        }
        let given = inputs["xml"].as_str().and_then(|text| parse_uuid(&xml::parse(text).ok()?.value("uuid")?));
        if let Some(uuid) = given.filter(|_| in_the_way.is_none())
            && let Some(holder) = libvirt.read(operation, D::CALLS, &spell_uuid(&uuid)).await?
        {
            bail!("xml: the {} {} has that UUID already", D::CALLS.noun, holder.handle.name);
        }
        let mut random = parse_uuid(&random_token()?).unwrap_or_default();
        (random[6], random[8]) = (random[6] & 0x0f | 0x40, random[8] & 0x3f | 0x80);
        let uuid = in_the_way.as_ref().map(|object| object.handle.uuid).or(given).unwrap_or(random);
        let own = Self {
            name: name.to_owned(),
            claim: Claim { uid: Some(spell_uuid(&uuid)), ..Claim::new(server)? },
            confirmed: in_the_way.is_some(),
            owned: BTreeSet::new(),
            xml: in_the_way.as_ref().and_then(|object| mark(&object.saved, "@xml")),
            imported: false,
            restart_due: false,
        };
        Ok((own, in_the_way))
    }

    pub async fn import(libvirt: &Libvirt, operation: &Operation, calls: &Calls, id: &str) -> Result<(Self, Object)> {
        let object =
            libvirt.read(operation, calls, id).await?.with_context(|| format!("there is no {} {id}", calls.noun))?;
        let own = Self {
            name: object.handle.name.clone(),
            claim: Claim {
                server: libvirt.server()?,
                uid: Some(spell_uuid(&object.handle.uuid)),
                token: mark(&object.saved, "@token"),
            },
            confirmed: true,
            owned: BTreeSet::new(),
            xml: None,
            imported: true,
            restart_due: false,
        };
        Ok((own, object))
    }

    /// `creating` is the mark for an object that the engine does not know of yet.
    pub fn draft<D: Dialect>(&self, inputs: &Json, saved: Option<&Element>, creating: Option<String>) -> Result<Draft> {
        let mut changed = Vec::new();
        let mut document = match (inputs["xml"].as_str(), saved) {
            // The first `xml` after an import is taken to describe what is there.
            (Some(_), Some(saved))
                if self.xml == xml_digest(inputs) || (self.imported && self.xml.is_none() && self.owned.is_empty()) =>
            {
                saved.clone()
            }
            (Some(text), _) => {
                changed.push("xml");
                xml::parse(text)?
            }
            (None, saved) => {
                let saved = saved.filter(|_| self.xml.is_none());
                let (live, mut document) = (saved.map(D::describe), saved.cloned().unwrap_or_else(D::template));
                changed.extend(D::KEYS.iter().filter(|key| match (&live, inputs.get(key)) {
                    (None, _) => true,
                    (Some(live), Some(wanted)) => !covers(&live[key], wanted),
                    (Some(_), None) => self.owned.contains(**key),
                }));
                document.replace("uuid", [element("uuid", &[]).with_text(self.uuid())]);
                changed.iter().for_each(|key| D::write(&mut document, key, inputs));
                document
            }
        };
        if changed.is_empty() && creating.is_none() {
            return Ok(Draft { document, changed });
        }
        document.replace("name", [element("name", &[]).with_text(&self.name)]);
        document.replace("uuid", [element("uuid", &[]).with_text(self.uuid())]);
        D::complete(&mut document, inputs);
        let marks = [
            ("token", self.claim.token.clone()),
            ("xml", creating.as_ref().and(xml_digest(inputs))),
            ("creating", creating),
        ];
        let mut owner = Element {
            prefix: Some("ready".to_owned()),
            namespace: Some(NAMESPACE.to_owned()),
            ..element("owner", &[])
        };
        owner.namespaces.get_or_insert_with(Namespace::empty).put("ready", NAMESPACE);
        owner.attributes.extend(marks.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        document.ensure("metadata").replace_where(|own| own.namespace.as_deref() == Some(NAMESPACE), [owner]);
        Ok(Draft { document, changed })
    }

    /// Notes what is about to be written.
    pub fn begin<D: Dialect>(&mut self, inputs: &Json) {
        self.owned.extend(D::KEYS.iter().filter(|key| inputs.get(key).is_some()).map(|key| (*key).to_owned()));
    }

    /// Notes that the saved XML is as the inputs say.
    pub fn end<D: Dialect>(&mut self, inputs: &Json) {
        (self.owned, self.xml, self.confirmed) = (BTreeSet::new(), xml_digest(inputs), true);
        self.begin::<D>(inputs);
    }

    /// The inner error is the daemon's refusal.
    pub async fn define(
        libvirt: &Libvirt,
        operation: &Operation,
        calls: &Calls,
        document: &Element,
    ) -> Result<Result<(), RpcError>> {
        Ok(libvirt.insist(operation, calls.define, Encoder::default().text(&document.to_xml())).await?.map(drop))
    }

    pub async fn unmark(&self, libvirt: &Libvirt, operation: &Operation, calls: &Calls) -> Result<()> {
        let Some(Object { mut saved, .. }) = self.find(libvirt, operation, calls).await? else { return Ok(()) };
        for owner in saved
            .ensure("metadata")
            .each_mut("owner")
            .into_iter()
            .filter(|own| own.namespace.as_deref() == Some(NAMESPACE))
        {
            owner.attributes.retain(|key, _| key == "token");
        }
        Ok(Self::define(libvirt, operation, calls, &saved).await??)
    }
}

fn xml_digest(inputs: &Json) -> Option<String> {
    inputs["xml"].as_str().map(|text| digest(&[text.as_bytes()]))
}

/// The inputs, with the live value of each of `keys` that has drifted. `resolved` is their comparable form.
pub fn live_inputs<D: Dialect>(
    inputs: &Value,
    resolved: &Json,
    object: &Object,
    keys: &[&str],
    active_key: &str,
) -> Value {
    let (mut refreshed, live) = (inputs.clone(), D::describe(&object.saved));
    for key in keys.iter().filter(|key| resolved.get(key).is_some_and(|wanted| !covers(&live[key], wanted))) {
        refreshed.set(&Path::of(&[key]), live[key].clone().into());
    }
    refreshed.set(&Path::of(&[active_key]), Value::Bool(object.is_active));
    if inputs.field("autostart").is_some() {
        refreshed.set(&Path::of(&["autostart"]), Value::Bool(object.autostart));
    }
    refreshed
}

/// For preview: refuses the changes that are sure to need a restart. `keys` are those with one spelling a value.
pub fn foresee_restart<R: Resource>(old: &Prior<R>, inputs: &Value, keys: &[&str], active_key: &str) -> Result<()> {
    let may_need_one = old.unfinished.is_none() && !old.inputs.is_false(active_key) && !inputs.is_false(active_key);
    let is_known = |key: &str| inputs.is_known(&Path::of(&[key]));
    let is_refused =
        may_need_one && is_known("allowRestart") && is_known(active_key) && inputs.to_json()["allowRestart"] != true;
    let differs = |key: &&str| {
        old.inputs.field(key).zip(inputs.field(key)).is_some_and(|(old, new)| old.to_json() != new.to_json())
    };
    refuse_restart(keys.iter().filter(|key| is_refused && is_known(key) && differs(key)), active_key)
}

/// The inputs say nothing of it if they lack it, unless they have just dropped it.
pub async fn set_autostart(
    libvirt: &Libvirt,
    operation: &Operation,
    calls: &Calls,
    object: &Object,
    inputs: &Json,
    old_inputs: Option<&Value>,
) -> Result<()> {
    let dropped = old_inputs.and_then(|old| old.field("autostart")).map(|_| false);
    if let Some(wanted) = inputs["autostart"].as_bool().or(dropped).filter(|wanted| *wanted != object.autostart) {
        libvirt.insist(operation, calls.set_autostart, object.handle.arguments().u32(wanted.into())).await??;
    }
    Ok(())
}
