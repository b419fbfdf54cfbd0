//! The ids by which objects are imported.

use anyhow::{Result, anyhow};

/// Splits an import id into its optional project and `count` further parts.
pub fn parse_id<'a>(id: &'a str, count: usize, form: &str) -> Result<(Option<&'a str>, Vec<&'a str>)> {
    let mut parts: Vec<_> = id.split('/').collect();
    let project = (parts.len() == count + 1).then(|| parts.remove(0));
    let is_valid = parts.len() == count && parts.iter().chain(&project).all(|part| !["", ".", ".."].contains(part));
    is_valid.then_some((project, parts)).ok_or_else(|| anyhow!("\"{id}\" is not an id; write it as {form}"))
}
