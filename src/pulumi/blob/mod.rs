//! The contents of assets and archives, as a stream of entries. Nothing is held in memory whole.

mod formats;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Component, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::Value;
use super::value::Fields;

const CHUNK_BYTES: usize = 256 * 1024;
const CHUNKS_IN_FLIGHT: usize = 4;

pub type Chunks = mpsc::Receiver<std::io::Result<Bytes>>;

pub struct Entry {
    /// The way from the archive's root, without any `..`. It is empty for an asset.
    pub names: Vec<String>,
    pub content: Content,
}

pub enum Content {
    /// `size` is known for a file of its own, and not for one in a tar or a zip.
    File {
        chunks: Chunks,
        executable: bool,
        size: Option<u64>,
    },
    Directory,
    Symlink(String),
}

/// Takes an asset, an archive or text. A file's chunks must be read or dropped before the next entry comes.
pub fn entries(blob: &Value) -> mpsc::Receiver<Result<Entry>> {
    let (sender, receiver) = mpsc::channel(1);
    let (blob, reader) = (blob.revealed().clone(), Reader { sender, runtime: Handle::current() });
    tokio::task::spawn_blocking(move || {
        if let Err(error) = reader.blob(&blob, &[]) {
            drop(reader.sender.blocking_send(Err(error)));
        }
    });
    receiver
}

/// What stays the same exactly while the contents do. Diff gets no more of a blob than its hash.
pub fn fingerprint(blob: &Value) -> serde_json::Value {
    match blob.revealed() {
        Value::Asset(fields) | Value::Archive(fields) => fields.get("hash").unwrap_or(blob).to_json(),
        other => other.to_json(),
    }
}

struct Reader {
    sender: mpsc::Sender<Result<Entry>>,
    runtime: Handle,
}

impl Reader {
    fn blob(&self, blob: &Value, at: &[String]) -> Result<()> {
        match blob.revealed() {
            Value::Text(text) => self.file(at, text.as_bytes(), false, None),
            Value::Asset(fields) => match self.locate(fields)? {
                Some(Place::Path(path)) => self.file_on_disk(at, &path),
                Some(Place::Download(file)) => self.file(at, &file, false, Some(file.metadata()?.len())),
                None => self.file(at, text(fields, "text").unwrap_or_default().as_bytes(), false, None),
            },
            Value::Archive(fields) => match self.locate(fields)? {
                Some(Place::Path(path)) if path.is_dir() => self.folder(at, &path),
                Some(Place::Path(path)) => self.packed(at, open(&path)?),
                Some(Place::Download(file)) => self.packed(at, file),
                None => {
                    let mut members = fields.get("assets").into_iter().flat_map(Value::entries);
                    members.try_for_each(|(name, member)| self.blob(member, &below(at, name)?))
                }
            },
            _ => bail!("an archive may hold only assets and archives"),
        }
    }

    fn locate(&self, fields: &Fields) -> Result<Option<Place>> {
        if let Some(path) = text(fields, "path") {
            return Ok(Some(Place::Path(path.into())));
        }
        let Some(uri) = text(fields, "uri") else { return Ok(None) };
        let url = reqwest::Url::parse(uri).context("the URI of an asset or archive is not valid")?;
        Ok(Some(match url.scheme() {
            "file" => Place::Path(url.to_file_path().map_err(|()| anyhow!("{url} names no file on this machine"))?),
            _ => Place::Download(self.runtime.block_on(self.download(url))?),
        }))
    }

    /// Into a nameless temporary file, because a zip is read from its end.
    async fn download(&self, url: reqwest::Url) -> Result<File> {
        // A URL's query or user part may hold a credential.
        let shown = format!("{}{}", url.host_str().unwrap_or_default(), url.path());
        let failed = |error: reqwest::Error| anyhow!(error.without_url()).context(format!("cannot download {shown}"));
        let mut response = reqwest::get(url).await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
        let mut file = tempfile::tempfile()?;
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            anyhow::ensure!(!self.sender.is_closed(), "cancelled");
            file.write_all(&chunk)?;
        }
        file.rewind()?;
        Ok(file)
    }

    fn send(&self, at: &[String], content: Content) -> Result<()> {
        self.sender.blocking_send(Ok(Entry { names: at.to_vec(), content })).map_err(|_| anyhow!("cancelled"))
    }

    fn file(&self, at: &[String], mut content: impl Read, executable: bool, size: Option<u64>) -> Result<()> {
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        self.send(at, Content::File { chunks, executable, size })?;
        loop {
            let mut chunk = Vec::new();
            match content.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk) {
                Ok(0) => return Ok(()),
                Ok(_) if sender.blocking_send(Ok(chunk.into())).is_ok() => {}
                Ok(_) => return Ok(()),
                // Down the file's own stream, so that half a file is not taken for a whole one.
                Err(error) => return sender.blocking_send(Err(error)).context("cancelled"),
            }
        }
    }

    fn file_on_disk(&self, at: &[String], path: &std::path::Path) -> Result<()> {
        let file = open(path)?;
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o100 != 0;
        #[cfg(not(unix))]
        let executable = false;
        self.file(at, &file, executable, Some(file.metadata()?.len()))
    }

    /// Like the engine, which hashed it, this follows links to files and passes over links to folders.
    fn folder(&self, at: &[String], path: &std::path::Path) -> Result<()> {
        self.send(at, Content::Directory)?;
        let listing = std::fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut members = listing.collect::<Result<Vec<_>, _>>()?;
        members.sort_by_key(std::fs::DirEntry::file_name);
        for member in members.iter().filter(|member| member.file_name() != ".pulumi") {
            let name = member.file_name().into_string().map_err(|name| anyhow!("the name {name:?} is not UTF-8"))?;
            let at = [at, &[name]].concat();
            if member.file_type()?.is_dir() {
                self.folder(&at, &member.path())?;
            } else if member.path().is_file() {
                self.file_on_disk(&at, &member.path())?;
            }
        }
        Ok(())
    }
}

enum Place {
    Path(PathBuf),
    Download(File),
}

fn text<'a>(fields: &'a Fields, key: &str) -> Option<&'a str> {
    fields.get(key)?.as_text().filter(|text| !text.is_empty())
}

fn open(path: &std::path::Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Where an archive's member goes. A name that leads out of the archive is refused.
fn below(at: &[String], name: &str) -> Result<Vec<String>> {
    let mut names = at.to_vec();
    for part in std::path::Path::new(name).components() {
        match part {
            Component::Normal(part) => names.push(part.to_string_lossy().into_owned()),
            Component::CurDir => {}
            _ => bail!("the archive's entry \"{name}\" leads outside the archive"),
        }
    }
    Ok(names)
}
