//! Tells a file that another resource's steps have edited from one that has drifted.
//!
//! The guest holds an entry for each file that a step has written: its fingerprint and its path. Whichever resource
//! runs steps there brings all entries up to date. A guest that cannot keep them costs at worst a file written again.

use anyhow::Result;

use super::file;
use super::scope::TRACES;
use crate::digest::digest;
use crate::incus::api::Envelope;
use crate::incus::guest::Guest;

const LARGEST_READ_BYTES: usize = 1 << 20;

fn entry_name(path: &str) -> String {
    digest(&[path.as_bytes()])
}

fn entry_path(name: &str) -> String {
    format!("{TRACES}/files/{name}")
}

async fn read(guest: &Guest<'_>, name: &str) -> Result<Option<(String, String)>> {
    let entry = guest.read_file(&entry_path(name), LARGEST_READ_BYTES).await?.unwrap_or_default();
    Ok(String::from_utf8(entry)?.split_once(' ').map(|(fingerprint, path)| (fingerprint.to_owned(), path.to_owned())))
}

pub async fn note(guest: &Guest<'_>, path: &str, fingerprint: &str) {
    let entry = entry_path(&entry_name(path));
    if let Err(error) = file::keep(guest, &entry, format!("{fingerprint} {path}").into()).await {
        tracing::debug!("cannot note how the steps left a file: {error:#}");
    }
}

/// The fingerprint that the file had when steps last ran in the guest.
pub async fn as_last_left(guest: &Guest<'_>, path: &str) -> Result<Option<String>> {
    Ok(read(guest, &entry_name(path)).await?.map(|(fingerprint, _)| fingerprint))
}

/// Brings the entries up to date, but for those of `own_paths`.
pub async fn note_others(guest: &Guest<'_>, own_paths: &[&str]) {
    let note_all = async {
        let Some(listing) = guest.read_file(&format!("{TRACES}/files"), LARGEST_READ_BYTES).await? else {
            return anyhow::Ok(());
        };
        let mut names: Vec<String> = serde_json::from_value(serde_json::from_slice::<Envelope>(&listing)?.metadata)?;
        names.retain(|name| !own_paths.iter().any(|path| entry_name(path) == *name));
        for name in names {
            let Some((noted, path)) = read(guest, &name).await? else { continue };
            let now = file::fingerprint(guest, &path).await?;
            if now != noted {
                note(guest, &path, &now).await;
            }
        }
        Ok(())
    };
    if let Err(error) = note_all.await {
        tracing::debug!("cannot note how the steps left the files of other resources: {error:#}");
    }
}

/// Removes a file with its entry, from which its contents could be guessed.
pub async fn remove(guest: &Guest<'_>, path: &str) -> Result<()> {
    file::remove(guest, path).await?;
    file::remove(guest, &entry_path(&entry_name(path))).await
}
