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
use super::dialect::{Dialect, covers};
use super::objects::{Calls, Handle, Listing, Object, parse_uuid, spell_uuid};
use super::rpc::xdr::Encoder;
use super::xml::{self, Element, Tree, element};
use crate::lifecycle::{Claim, Ledger, Marked, Operation, Resource, digest, name_is_taken, random_token};
use crate::pulumi::Value;

const NAMESPACE: &str = "urn:pulumi-ready";
pub const ADVICE: &str = "Point LIBVIRT_DEFAULT_URI back; or, to make it here, set the provider's libvirtUri";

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
    /// The engine does not know of the object yet, so it gets the "creating" mark.
    pub is_marked: bool,
}

impl Draft {
    pub fn is_due(&self, only_waits: bool) -> bool {
        self.is_marked || !(self.changed.is_empty() || only_waits)
    }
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
            old.claim.server.allow_making_again(operation, &server, &subject, old.confirmed, Some(ADVICE))?;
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

    /// `old` is the definition that the engine knows.
    pub fn draft<D: Dialect>(
        &self,
        operation: &Operation,
        inputs: &Json,
        saved: Option<&Element>,
        old: Option<&Self>,
    ) -> Result<Draft> {
        let is_marked = old.is_none_or(|old| old.claim.token != self.claim.token);
        let creating = is_marked.then(|| operation.creating_mark());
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
        if changed.is_empty() && !is_marked {
            return Ok(Draft { document, changed, is_marked });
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
        Ok(Draft { document, changed, is_marked })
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

    /// `state` is the resource's, in which this definition is as it will be.
    pub async fn define<R: Resource>(
        &self,
        libvirt: &Libvirt,
        operation: &Operation,
        calls: &Calls,
        draft: &Draft,
        (ledger, state): (&Ledger<R>, &R::State),
    ) -> Result<()> {
        let receipt = ledger.record(self.uuid(), state);
        if draft.is_marked {
            ledger.note_mark();
        }
        let answer = libvirt.insist(operation, calls.define, Encoder::default().text(&draft.document.to_xml())).await?;
        if answer.is_err() {
            ledger.retract(receipt);
        }
        answer.map(drop).with_context(|| format!("cannot define the {} {}", calls.noun, self.name))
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
        libvirt.insist(operation, calls.define, Encoder::default().text(&saved.to_xml())).await??;
        Ok(())
    }
}

fn xml_digest(inputs: &Json) -> Option<String> {
    inputs["xml"].as_str().map(|text| digest(&[text.as_bytes()]))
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
