//! Reads an SSH server's banner.

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::answer::Answer;
use crate::web::host::Host;

/// A server may send other lines before its banner.
const MAX_BYTES: u64 = 16 << 10;
const OWN_BANNER: &str = concat!("SSH-2.0-pulumi_ready_", env!("CARGO_PKG_VERSION"), "\r\n");

pub async fn ask(host: &Host) -> Result<Answer> {
    let mut stream = host.connect().await?;
    // Some gateways say nothing before the client has.
    stream.write_all(OWN_BANNER.as_bytes()).await?;
    let (mut lines, mut has_spoken) = (BufReader::new(stream.take(MAX_BYTES)).split(b'\n'), false);
    while let Some(line) = lines.next_segment().await? {
        if line.starts_with(b"SSH-") {
            return Ok(Answer::up(json!({"banner": String::from_utf8_lossy(&line).trim_end()})));
        }
        has_spoken = true;
    }
    Ok(Answer::down(if has_spoken {
        "it answers, but not with an SSH banner"
    } else {
        "the connection was closed without a banner"
    }))
}
