//! Why a PersistentVolumeClaim is not bound.

use crate::kubernetes::survey::{Claim, Event};

/// Gives nothing if it is bound, or may be waiting for its pod to be scheduled.
pub fn why_unbound(claim: &Claim, events: &[Event]) -> Option<String> {
    let text = |key: &str| claim.spec[key].as_str().filter(|text| !text.is_empty());
    Some(
        match (events.first(), &claim.metadata.annotations.provisioner, text("volumeName"), text("storageClassName")) {
            _ if claim.status["phase"] != "Pending" => return None,
            (Some(event), ..) => event.message.replace("storageclass.storage.k8s.io", "storage class"),
            (_, _, Some(volume), _) => format!("its volume \"{volume}\" does not exist, or does not fit it"),
            (_, Some(provisioner), ..) => {
                format!(
                    "the provisioner \"{provisioner}\" has made no volume yet; check that it is installed and running"
                )
            }
            (.., None) => "it has no storage class, and no volume fits it".to_owned(),
            _ => return None,
        },
    )
}
