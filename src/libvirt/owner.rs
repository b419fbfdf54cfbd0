//! The element in a domain's or a network's metadata that shows whose it is.

use std::collections::BTreeSet;

use anyhow::Result;
use xmltree::Namespace;

use super::objects::{Calls, Handle, Listing, Object, spell_uuid};
use super::rpc::Libvirt;
use super::xml::{Element, Tree, element};
use crate::lifecycle::{Marked, Signature, Stamp, Uid};

const NAMESPACE: &str = "urn:pulumi-ready";

#[derive(Default, PartialEq)]
pub struct Owner {
    pub token: Option<String>,
    pub mark: Option<String>,
    /// A digest of the `xml` input that is in effect.
    pub xml: Option<String>,
    /// The inputs that the stack has set. Release 0.1.0 did not write them.
    pub keys: Option<BTreeSet<String>>,
}

fn is_ours(element: &Element) -> bool {
    element.namespace.as_deref() == Some(NAMESPACE)
}

impl Owner {
    pub fn of(document: &Element) -> Self {
        let owner = document.all("metadata/owner").into_iter().find(|owner| is_ours(owner));
        let attribute = |key| Some(owner?.attribute(key)?.to_owned());
        let keys = attribute("keys").map(|keys| keys.split_whitespace().map(str::to_owned).collect());
        Self { token: attribute("token"), mark: attribute("creating"), xml: attribute("xml"), keys }
    }

    pub fn write(self, document: &mut Element) {
        let keys = self.keys.map(|keys| Vec::from_iter(keys).join(" "));
        let attributes = [("token", self.token), ("creating", self.mark), ("xml", self.xml), ("keys", keys)];
        let mut owner = Element {
            prefix: Some("ready".to_owned()),
            namespace: Some(NAMESPACE.to_owned()),
            ..element("owner", &[])
        };
        owner.namespaces.get_or_insert_with(Namespace::empty).put("ready", NAMESPACE);
        owner.attributes.extend(attributes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        document.ensure("metadata").replace_where(is_ours, [owner]);
    }
}

pub fn stamp(object: &Object) -> Stamp {
    let Owner { token, mark, .. } = Owner::of(&object.saved);
    Stamp { uid: Uid::Own(spell_uuid(&object.handle.uuid)), signature: Signature { token, mark } }
}

pub async fn list_marked(libvirt: &Libvirt, calls: &Calls) -> Result<Vec<Marked>> {
    let objects = libvirt.list(calls, Listing::Saved).await?.into_iter();
    let marked = objects.filter_map(|(Handle { name, .. }, saved)| {
        Some(Marked { mark: Some(Owner::of(&saved).mark?), id: name.clone(), name })
    });
    Ok(marked.collect())
}
