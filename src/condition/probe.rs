//! The conditions that a snapshot alone cannot answer. The back end tries them, and hands the judge the results.

use std::fmt;

use futures::{Stream, StreamExt};
use http::StatusCode;
use memchr::memmem;

/// A body may have no end.
const MAX_SEARCHED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Command(Vec<String>),
    TcpPort(u16),
    Http(HttpRequest),
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpRequest {
    pub port: u16,
    /// With its query, if it has one.
    pub path: String,
    pub https: bool,
    pub insecure: bool,
    /// Empty if any success will do.
    pub expected: Vec<u16>,
    pub contains: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ProbeResult {
    pub passed: bool,
    pub seen: String,
    /// The last line that a command printed.
    pub output: String,
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(arguments) => write!(out, "`{}` to succeed", arguments.join(" ")),
            Self::TcpPort(port) => write!(out, "port {port} to accept a connection"),
            Self::Http(HttpRequest { port, path, expected, contains, .. }) => {
                write!(out, "GET {path} on port {port} to answer {}", spelled_statuses(expected))?;
                contains.iter().try_for_each(|text| write!(out, " with {text:?} in its body"))
            }
        }
    }
}

impl HttpRequest {
    /// Judges the answer of `server`. It takes no more of the body than it needs, and shows none of it.
    pub async fn result<Chunk: AsRef<[u8]>, E>(
        &self,
        server: impl fmt::Display,
        status: StatusCode,
        body: impl Stream<Item = Result<Chunk, E>>,
    ) -> ProbeResult {
        let is_expected = is_expected(status, &self.expected);
        let (passed, about_body) = match self.contains.as_deref().filter(|_| is_expected) {
            None => (is_expected, ""),
            Some(text) => match search(body, text.as_bytes()).await {
                Ok(true) => (true, " with the text in its body"),
                Ok(false) => (false, ", but its body lacks the text"),
                Err(_) => (false, ", but its body broke off without the text"),
            },
        };
        ProbeResult { passed, seen: format!("{server} answers {status}{about_body}"), output: String::new() }
    }
}

async fn search<Chunk: AsRef<[u8]>, E>(body: impl Stream<Item = Result<Chunk, E>>, text: &[u8]) -> Result<bool, E> {
    let (mut body, mut window, mut searched) = (std::pin::pin!(body), Vec::new(), 0);
    while searched < MAX_SEARCHED_BYTES
        && let Some(chunk) = body.next().await.transpose()?
    {
        searched += chunk.as_ref().len();
        window.extend_from_slice(chunk.as_ref());
        if memmem::find(&window, text).is_some() {
            return Ok(true);
        }
        // The text may begin in one chunk and end in the next.
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}

impl ProbeResult {
    pub fn failed(seen: impl Into<String>) -> Self {
        Self { passed: false, seen: seen.into(), output: String::new() }
    }
}

/// `expected` is empty if any success will do.
pub fn is_expected(status: StatusCode, expected: &[u16]) -> bool {
    if expected.is_empty() { status.is_success() } else { expected.contains(&status.as_u16()) }
}

/// Such as `200 or 401`. An empty list stands for any success.
pub fn spelled_statuses(expected: &[u16]) -> String {
    if expected.is_empty() {
        "2xx".to_owned()
    } else {
        Vec::from_iter(expected.iter().map(u16::to_string)).join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    async fn seen(status: u16, body: impl IntoIterator<Item = Result<String, ()>>) -> (bool, String) {
        let (path, contains) = ("/".to_owned(), Some("all up".to_owned()));
        let request = HttpRequest { port: 80, path, https: false, insecure: false, expected: Vec::new(), contains };
        let result = request.result("it", StatusCode::from_u16(status).unwrap(), stream::iter(body)).await;
        (result.passed, result.seen)
    }

    #[tokio::test]
    async fn the_text_is_found_across_chunks_and_before_the_body_ends() {
        let chunks = || "we are all up".chars().map(|letter| Ok(letter.to_string())).chain([Err(())]);
        assert!(seen(200, chunks()).await.0);
        assert_eq!(seen(503, chunks()).await, (false, "it answers 503 Service Unavailable".to_owned()));
    }

    #[tokio::test]
    async fn a_body_without_the_text_does_not_pass_however_it_ends() {
        let lacking = (false, "it answers 200 OK, but its body lacks the text".to_owned());
        assert_eq!(seen(200, [Ok("all".to_owned())]).await, lacking);
        assert_eq!(seen(200, std::iter::repeat(Ok("x".repeat(1 << 20)))).await, lacking);
        assert!(seen(200, [Err(())]).await.1.ends_with("broke off without the text"));
    }
}
