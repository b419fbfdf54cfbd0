//! Judges PostgreSQL as `pg_isready` does: any reply to a login will do, unless it says "not now".

use anyhow::Result;
use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use futures::stream::{FuturesUnordered, StreamExt};
use postgres_protocol::message::backend::{ErrorResponseBody, Header, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::answer::Answer;
use super::postgres_url::{Login, Server};
use super::route::Route;
use crate::web::host::Stream;

/// The server is starting up, shutting down or recovering.
const CANNOT_CONNECT_NOW: &str = "57P03";
/// The first bytes of another protocol would be read as a huge length.
const LONGEST_MESSAGE: i32 = 30_000;
const HEADER_BYTES: usize = 5;
const NOT_POSTGRES: &str = "it answers, but not as PostgreSQL does";

/// One server that is up will do, and it is gone only if all are.
pub async fn ask(route: &Route, login: &Login) -> Answer {
    let asked = login.servers.iter().map(|server| ask_one(route, server, login));
    let (mut asked, mut most_telling) = (FuturesUnordered::from_iter(asked), Answer::gone(""));
    while let Some(answer) = asked.next().await {
        let answer = answer.unwrap_or_else(|error| Answer::failed(&error));
        if answer.obstacle.is_none() {
            return answer;
        }
        if most_telling.is_gone {
            most_telling = answer;
        }
    }
    most_telling
}

async fn connect(route: &Route, server: &Server) -> Result<Box<dyn Stream>> {
    match server {
        Server::Tcp(host) => Ok(Box::new(route.target(host).connect().await?)),
        #[cfg(unix)]
        Server::Socket(path) => {
            use std::io::ErrorKind::{ConnectionRefused, NotFound};
            match tokio::net::UnixStream::connect(path).await {
                Err(error) if matches!(error.kind(), ConnectionRefused | NotFound) => {
                    Err(crate::web::host::Gone("nothing listens on the socket").into())
                }
                connected => Ok(Box::new(connected?)),
            }
        }
    }
}

async fn ask_one(route: &Route, server: &Server, login: &Login) -> Result<Answer> {
    let (mut stream, mut buffer) = (connect(route, server).await?, BytesMut::new());
    let parameters = [("user", &*login.user), ("database", &login.database), ("application_name", "pulumi-ready")];
    frontend::startup_message(parameters, &mut buffer)?;
    stream.write_all_buf(&mut buffer).await?;

    buffer.resize(HEADER_BYTES, 0);
    stream.read_exact(&mut buffer).await?;
    let is_plausible = |header: &Header| b"RE".contains(&header.tag()) && header.len() <= LONGEST_MESSAGE;
    let Some(header) = Header::parse(&buffer).ok().flatten().filter(is_plausible) else {
        return Ok(Answer::down(NOT_POSTGRES));
    };
    buffer.resize(1 + header.len() as usize, 0);
    stream.read_exact(&mut buffer[HEADER_BYTES..]).await?;
    Ok(match Message::parse(&mut buffer) {
        Ok(Some(Message::ErrorResponse(error))) => match field(&error, b'C').as_deref() {
            Some(CANNOT_CONNECT_NOW) => Answer::down(field(&error, b'M').unwrap_or_default()),
            Some(_) => Answer::up_without_data(),
            None => Answer::down(NOT_POSTGRES),
        },
        Ok(Some(Message::AuthenticationOk)) => {
            // Without this message the server would log a broken connection.
            frontend::terminate(&mut buffer);
            drop(stream.write_all_buf(&mut buffer).await);
            Answer::up_without_data()
        }
        Ok(Some(_)) => Answer::up_without_data(),
        Ok(None) | Err(_) => Answer::down(NOT_POSTGRES),
    })
}

fn field(error: &ErrorResponseBody, tag: u8) -> Option<String> {
    let found = error.fields().find(|field| Ok(field.type_() == tag)).ok()??;
    Some(String::from_utf8_lossy(found.value_bytes()).into_owned())
}
