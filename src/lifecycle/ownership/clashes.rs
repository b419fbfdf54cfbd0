//! What a replacement and the old object cannot both have. With `--replace`, Pulumi makes the new one first, and sends
//! no Diff that could ask for the other order.

use anyhow::{Error, Result, anyhow, bail};

use super::store::Address;

/// For a server that would make the replacement, and only then fail to start it or let it do harm.
pub fn refuse_overlap(replaced: &Address, held: &[String], wanted: &[String]) -> Result<()> {
    let Some(both) = wanted.iter().find(|part| held.contains(part)) else { return Ok(()) };
    bail!(
        "{}, which this one replaces, still has {both}. Set the option deleteBeforeReplace, or if retainOnDelete keeps \
         the old one, take that from it yourself",
        replaced.subject
    )
}

/// For a server that refuses the create by itself, with these words.
pub fn advise_on_clash(error: Error, words: &str) -> Error {
    if !format!("{error:#}").contains(words) {
        return error;
    }
    anyhow!(
        "{error:#}.\nIf you have renamed the resource, give it the option aliases with its old name or URN. If it clashes \
         with the object that it replaces, and nothing uses that, set the option deleteBeforeReplace"
    )
}
