//! Reads the body of an HTTP answer, and tells how much of it that is. Whatever comes, it costs bounded memory.

use std::io::{ErrorKind, Read};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderName, TRANSFER_ENCODING};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use serde_json::Value as Json;
use tokio::time::{Instant, timeout_at};

use crate::web::io_kind;

const MAX_BYTES: usize = 1 << 20;

pub struct Body {
    pub text: String,
    pub json: Option<Json>,
    pub part: Option<Part>,
}

/// Why only the start of a body is known, which is all that such a body can give.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    TooLong,
    Endless,
    Encoded,
}

impl Part {
    pub fn why(self) -> &'static str {
        match self {
            Self::TooLong => "only the first 1 MiB of the body is read",
            Self::Endless => "the body has not ended",
            Self::Encoded => "the body's Content-Encoding is neither gzip nor deflate",
        }
    }
}

/// Why a body is no answer.
pub enum Incomplete {
    Late,
    Broken,
}

pub async fn read(headers: &HeaderMap, mut body: Incoming, mut deadline: Instant) -> Result<Body, Incomplete> {
    let has_length = body.size_hint().exact().is_some();
    let ends_by_closing = !has_length && !header(headers, TRANSFER_ENCODING).ends_with("chunked");
    let is_event_stream = !has_length && header(headers, CONTENT_TYPE).starts_with("text/event-stream");
    if is_event_stream {
        deadline -= deadline.saturating_duration_since(Instant::now()) / 2;
    }
    let mut bytes = Vec::new();
    let part = loop {
        match timeout_at(deadline, body.frame()).await {
            Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Ok(None) => break None,
            // Many servers close a TLS connection without announcing it.
            Ok(Some(Err(error))) if ends_by_closing && io_kind(&error) == Some(ErrorKind::UnexpectedEof) => break None,
            Ok(Some(Err(_))) => return Err(Incomplete::Broken),
            Err(_) if has_length || (bytes.is_empty() && !is_event_stream) => return Err(Incomplete::Late),
            Err(_) => break Some(Part::Endless),
        }
        if bytes.len() > MAX_BYTES {
            break Some(Part::TooLong);
        }
    };
    let (bytes, part) = decompress(&header(headers, CONTENT_ENCODING), bytes, part)?;
    let text = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(MAX_BYTES)]).0.into_owned();
    let json = serde_json::from_str::<Json>(&text);
    // Where HTTP does not say how long a body is, JSON that stops halfway does.
    let stops_halfway = text.trim_start().starts_with(['{', '[']) && json.as_ref().is_err_and(|error| error.is_eof());
    match part {
        Some(Part::Endless) if stops_halfway => Err(Incomplete::Late),
        None if stops_halfway && ends_by_closing => Err(Incomplete::Broken),
        // The start of a number is a number too.
        _ => Ok(Body {
            json: json.ok().filter(|json| part.is_none() || json.is_object() || json.is_array()),
            text,
            part,
        }),
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> String {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().trim().to_lowercase()
}

fn decompress(encoding: &str, bytes: Vec<u8>, part: Option<Part>) -> Result<(Vec<u8>, Option<Part>), Incomplete> {
    let (mut plain, limit) = (Vec::new(), MAX_BYTES as u64 + 1);
    let decoded = match encoding {
        _ if bytes.is_empty() => return Ok((bytes, part)),
        "gzip" | "x-gzip" => MultiGzDecoder::new(&bytes[..]).take(limit).read_to_end(&mut plain),
        "deflate" => ZlibDecoder::new(&bytes[..]).take(limit).read_to_end(&mut plain),
        "br" | "zstd" | "compress" => return Ok((plain, Some(Part::Encoded))),
        several if several.contains(',') => return Ok((plain, Some(Part::Encoded))),
        // Servers also put `identity`, `none` or a character set there.
        _ => return Ok((bytes, part)),
    };
    match decoded {
        _ if plain.len() > MAX_BYTES => Ok((plain, Some(Part::TooLong))),
        Err(_) if part.is_none() => Err(Incomplete::Broken),
        _ if plain.is_empty() && part == Some(Part::Endless) => Err(Incomplete::Late),
        _ => Ok((plain, part)),
    }
}
