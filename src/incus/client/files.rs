//! Files in a guest. `instance` is always the instance's URL.

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};

use super::{ApiError, Body, Incus, Url, whole};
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

fn url(instance: &Url, path: &str) -> Url {
    instance.child("files").with("path", path)
}

impl Incus {
    /// Does not follow a link.
    pub(in crate::incus) async fn file_kind(&self, instance: &Url, path: &str) -> Result<Option<FileKind>, ApiError> {
        let request = Request::builder().method(Method::HEAD);
        let response = self.contact.in_time(self.send(request, &url(instance, path), whole(""))).await?;
        match response.headers().get("X-Incus-type").map(|kind| kind.as_bytes()) {
            Some(b"directory") => Ok(Some(FileKind::Directory)),
            Some(b"symlink") => Ok(Some(FileKind::Symlink)),
            Some(_) => Ok(Some(FileKind::File)),
            None if response.status() == StatusCode::NOT_FOUND => Ok(None),
            // An answer to HEAD has no room for the reason.
            None => self.download(instance, path).await.map(|found| found.map(|_| FileKind::File)),
        }
    }

    pub(in crate::incus) async fn download(&self, instance: &Url, path: &str) -> Result<Option<Download>, ApiError> {
        let response = self.contact.in_time(self.send(Request::builder(), &url(instance, path), whole(""))).await?;
        if response.status().is_success() {
            let (head, body) = response.into_parts();
            return Ok(Some(Download { headers: head.headers, body }));
        }
        match self.contact.in_time(self.open_envelope(response)).await {
            Err(error) if !error.is(StatusCode::NOT_FOUND) => Err(error),
            _ => Ok(None),
        }
    }

    pub(in crate::incus) async fn remove_file(&self, instance: &Url, path: &str) -> Result<(), ApiError> {
        self.request(Method::DELETE, &url(instance, path), None, None).await.map(drop)
    }

    /// The server applies `access` only to what is new. `content` is a link's target.
    pub(in crate::incus) async fn make(
        &self,
        instance: &Url,
        path: &str,
        kind: FileKind,
        access: Access,
        content: impl Into<Bytes>,
    ) -> Result<(), ApiError> {
        self.contact.in_time(self.post_file(instance, path, kind, access, whole(content))).await
    }

    pub(in crate::incus) async fn upload(
        &self,
        instance: &Url,
        path: &str,
        access: Access,
        mut chunks: Chunks,
    ) -> Result<(), ApiError> {
        let frames = futures::stream::poll_fn(move |context| chunks.poll_recv(context).map_ok(Frame::data));
        self.post_file(instance, path, FileKind::File, access, StreamBody::new(frames).boxed_unsync()).await
    }

    async fn post_file(
        &self,
        instance: &Url,
        path: &str,
        kind: FileKind,
        access: Access,
        body: Body,
    ) -> Result<(), ApiError> {
        let kind = match kind {
            FileKind::File => "file",
            FileKind::Directory => "directory",
            FileKind::Symlink => "symlink",
        };
        // Without its leading zero the mode would be read as decimal.
        let request = Request::builder().method(Method::POST).header("X-Incus-mode", format!("0{:03o}", access.mode));
        let request =
            request.header("X-Incus-type", kind).header("X-Incus-uid", access.uid).header("X-Incus-gid", access.gid);
        self.open_envelope(self.send(request, &url(instance, path), body).await?).await.map(drop)
    }
}
