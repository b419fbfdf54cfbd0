//! The `file` step: writes a file or an archive into the guest, and can tell later whether a file has changed.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::spec::File;
use crate::incus::Incus;
use crate::incus::client::{Access, FileKind, Url, despite_hiccups};
use crate::incus::instance::view::{self, View};
use crate::lifecycle::digest;
use crate::pulumi::Value;
use crate::pulumi::blob::{self, Content, Entry};

/// A larger file is known by its size and time, so that a refresh need not download it.
const LARGEST_HASHED_BYTES: u64 = 16 << 20;
const PARENTS: Access = Access { mode: 0o755, uid: 0, gid: 0 };

pub async fn write(incus: &Incus, instance: &Url, file: &File, marked: &Value, mode: u32) -> Result<()> {
    despite_hiccups(|| write_once(incus, instance, file, marked, mode)).await
}

async fn write_once(incus: &Incus, instance: &Url, file: &File, marked: &Value, mode: u32) -> Result<()> {
    let contents =
        ["content", "source", "archive"].iter().find_map(|key| marked.field(key)).context("it has no contents")?;
    let access = Access { mode, uid: file.uid.unwrap_or(0), gid: file.gid.unwrap_or(0) };
    let mut writer = Writer::new(incus, instance);
    let root = file.path.trim_end_matches('/');
    writer.make_parents(root).await?;
    if file.archive.is_some() && !root.is_empty() && incus.file_kind(instance, root).await?.is_none() {
        incus.make(instance, root, FileKind::Directory, Access { mode: PARENTS.mode, ..access }, "").await?;
    }

    let mut entries = blob::entries(contents);
    while let Some(Entry { names, content }) = entries.recv().await.transpose()? {
        let path = [&[root.to_owned()], &names[..]].concat().join("/");
        let write = async {
            let depth = names.len().saturating_sub(usize::from(!matches!(content, Content::Directory)));
            for end in 1..=depth {
                writer.make_folder_in_archive(format!("{root}/{}", names[..end].join("/")), access).await?;
            }
            match content {
                Content::Directory => {}
                Content::Symlink(target) => {
                    writer.clear(&path).await?;
                    incus.make(instance, &path, FileKind::Symlink, access, target).await?;
                }
                Content::File { chunks, executable, .. } => {
                    let keeps_x = executable && file.archive.is_some() && file.mode.is_none();
                    let access = Access { mode: mode | if keeps_x { (mode & 0o444) >> 2 } else { 0 }, ..access };
                    writer.prepare_file(&path, access).await?;
                    incus.upload(instance, &path, access, chunks).await?;
                }
            }
            anyhow::Ok(())
        };
        write.await.with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

pub struct Writer<'a> {
    incus: &'a Incus,
    instance: &'a Url,
    /// Known to be real folders.
    folders: HashSet<String>,
}

impl<'a> Writer<'a> {
    pub fn new(incus: &'a Incus, instance: &'a Url) -> Self {
        Self { incus, instance, folders: HashSet::new() }
    }

    /// The program named this path itself, so it may lead through links such as `/bin`.
    pub async fn make_parents(&self, path: &str) -> Result<()> {
        let mut missing = Vec::new();
        for (end, _) in path.rmatch_indices('/').filter(|(end, _)| *end > 0) {
            match self
                .incus
                .file_kind(self.instance, &path[..end])
                .await
                .with_context(|| format!("cannot write {path}"))?
            {
                Some(FileKind::File) => bail!("cannot write {path}: {} is a file", &path[..end]),
                Some(_) => break,
                None => missing.push(&path[..end]),
            }
        }
        for folder in missing.into_iter().rev() {
            self.incus
                .make(self.instance, folder, FileKind::Directory, PARENTS, "")
                .await
                .with_context(|| format!("cannot make {folder}"))?;
        }
        Ok(())
    }

    /// Nothing in an archive is written through a link, whoever made it: that could lead outside its `path`.
    async fn make_folder_in_archive(&mut self, path: String, access: Access) -> Result<()> {
        if !self.folders.contains(&path) {
            match self.incus.file_kind(self.instance, &path).await? {
                Some(FileKind::Directory) => {}
                Some(FileKind::Symlink) => {
                    bail!("{path} is a symbolic link, and an archive is not written through one")
                }
                Some(FileKind::File) => bail!("{path} is a file"),
                None => {
                    self.incus
                        .make(self.instance, &path, FileKind::Directory, Access { mode: PARENTS.mode, ..access }, "")
                        .await?
                }
            }
            self.folders.insert(path);
        }
        Ok(())
    }

    /// The server sets mode and owner only on a new file, writes through links, and cannot write to a program
    /// that is running. So what is there is removed first.
    async fn clear(&self, path: &str) -> Result<()> {
        match self.incus.file_kind(self.instance, path).await? {
            Some(FileKind::Directory) => bail!("it is a folder"),
            Some(_) => match self.incus.remove_file(self.instance, path).await {
                // A file that is mounted into the guest can only be written over, and keeps its mode.
                Err(error) if error.to_string().contains("resource busy") => Ok(()),
                removed => Ok(removed?),
            },
            None => Ok(()),
        }
    }

    /// The server sets the mode after the contents, so a file that not all may read is made empty first.
    pub async fn prepare_file(&self, path: &str, access: Access) -> Result<()> {
        self.clear(path).await?;
        if access.mode & 0o044 != 0o044 {
            self.incus.make(self.instance, path, FileKind::File, access, "").await?;
        }
        Ok(())
    }
}

pub fn can_be_read(view: &View) -> bool {
    view.has_agent || !view::is_virtual_machine(&view.live)
}

pub async fn fingerprint(incus: &Incus, instance: &Url, path: &str) -> Result<String> {
    let found = despite_hiccups(|| async { Ok(incus.download(instance, path).await?) }).await?;
    let Some(mut download) = found else { return Ok("absent".to_owned()) };
    let headers = download.headers.clone();
    let header = |name: &str| headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let size = std::str::from_utf8(header("Content-Length")).ok().and_then(|size| size.parse::<u64>().ok());
    let mut contents = Sha256::new();
    if size.is_some_and(|size| size > LARGEST_HASHED_BYTES) {
        contents.update([header("Content-Length"), header("X-Incus-modified")].concat());
    } else {
        while let Some(chunk) = download.chunk().await? {
            contents.update(chunk);
        }
    }
    Ok(digest(&[
        header("X-Incus-type"),
        header("X-Incus-mode"),
        header("X-Incus-uid"),
        header("X-Incus-gid"),
        &contents.finalize(),
    ]))
}
