//! Files in a guest.

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::time::{Instant, sleep_until};

use super::handle::Guest;
use crate::incus::client::{ApiError, Body, FILE_HELPER_PAUSE, Url, whole};
use crate::pulumi::blob::Chunks;
use crate::web::root_cause;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
}

/// A file that is being read.
pub struct Download {
    pub headers: HeaderMap,
    body: Incoming,
}

impl Download {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let frame = self.body.frame().await.transpose().map_err(|error| anyhow::anyhow!(root_cause(&error)))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Guest<'_> {
    fn file_url(&self, path: &str) -> Url {
        self.url().child("files").with("path", path)
    }

    /// The requests of all resources take turns, so that they can all keep [`FILE_HELPER_PAUSE`].
    async fn in_turn<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let mut not_before = self.incus.file_turns.of(&self.url().to_string()).lock_owned().await;
        if let Some(end_of_pause) = *not_before {
            sleep_until(end_of_pause).await;
        }
        let answer = request.await;
        *not_before =
            answer.as_ref().is_err_and(ApiError::has_lost_file_helper).then(|| Instant::now() + FILE_HELPER_PAUSE);
        answer
    }

    /// Does not follow a link.
    pub async fn file_kind(&self, path: &str) -> Result<Option<FileKind>, ApiError> {
        self.in_turn(self.ask_for_kind(path)).await
    }

    async fn ask_for_kind(&self, path: &str) -> Result<Option<FileKind>, ApiError> {
        let request = Request::builder().method(Method::HEAD);
        let response = self.incus.in_time(self.incus.send(request, &self.file_url(path), whole(""))).await?;
        match response.headers().get("X-Incus-type").map(|kind| kind.as_bytes()) {
            Some(b"directory") => Ok(Some(FileKind::Directory)),
            Some(b"symlink") => Ok(Some(FileKind::Symlink)),
            Some(_) => Ok(Some(FileKind::File)),
            None if response.status() == StatusCode::NOT_FOUND => Ok(None),
            // An answer to HEAD has no room for the reason.
            None => self.download_from(&self.file_url(path)).await.map(|found| found.map(|_| FileKind::File)),
        }
    }

    pub async fn download(&self, path: &str) -> Result<Option<Download>, ApiError> {
        self.in_turn(self.download_from(&self.file_url(path))).await
    }

    /// Gives a file's contents, a link's target, or a directory's listing. The guest could put anything there, so it
    /// stops soon after `max_bytes`.
    pub async fn read_file(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let Some(mut download) = self.download(path).await? else { return Ok(None) };
        let mut contents = Vec::new();
        while let Some(chunk) = download.chunk().await?.filter(|_| contents.len() < max_bytes) {
            contents.extend(chunk);
        }
        Ok(Some(contents))
    }

    pub(super) async fn download_from(&self, url: &Url) -> Result<Option<Download>, ApiError> {
        let response = self.incus.in_time(self.incus.send(Request::builder(), url, whole(""))).await?;
        if response.status().is_success() {
            let (head, body) = response.into_parts();
            return Ok(Some(Download { headers: head.headers, body }));
        }
        match self.incus.in_time(self.incus.open_envelope(response)).await {
            Err(error) if !error.is(StatusCode::NOT_FOUND) => Err(error),
            _ => Ok(None),
        }
    }

    pub async fn remove_file(&self, path: &str) -> Result<(), ApiError> {
        self.in_turn(self.incus.request(Method::DELETE, &self.file_url(path), None, None)).await.map(drop)
    }

    /// The server applies `access` only to what is new. `content` is a link's target.
    pub async fn make(
        &self,
        path: &str,
        kind: FileKind,
        access: Access,
        content: impl Into<Bytes>,
    ) -> Result<(), ApiError> {
        self.in_turn(self.incus.in_time(self.post_file(path, kind, access, whole(content)))).await
    }

    pub async fn upload(&self, path: &str, access: Access, mut chunks: Chunks) -> Result<(), ApiError> {
        let frames = futures::stream::poll_fn(move |context| chunks.poll_recv(context).map_ok(Frame::data));
        // It may take long, so it only waits for a turn and does not keep it.
        self.in_turn(async { Ok(()) }).await?;
        self.post_file(path, FileKind::File, access, StreamBody::new(frames).boxed_unsync()).await
    }

    async fn post_file(&self, path: &str, kind: FileKind, access: Access, body: Body) -> Result<(), ApiError> {
        let kind = match kind {
            FileKind::File => "file",
            FileKind::Directory => "directory",
            FileKind::Symlink => "symlink",
        };
        // Without its leading zero the mode would be read as decimal.
        let request = Request::builder().method(Method::POST).header("X-Incus-mode", format!("0{:03o}", access.mode));
        let request =
            request.header("X-Incus-type", kind).header("X-Incus-uid", access.uid).header("X-Incus-gid", access.gid);
        self.incus.open_envelope(self.incus.send(request, &self.file_url(path), body).await?).await.map(drop)
    }
}
