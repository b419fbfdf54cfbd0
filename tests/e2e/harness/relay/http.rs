//! What a hook can do with a connection that speaks HTTP/1.1 in clear.

use std::io::{BufRead, BufReader, ErrorKind, Read, Result, Write};
use std::net::Shutdown;

use super::link::Link;

impl Link<'_> {
    /// Gives the request's first line, without its end. The server will close after its answer, so that no later request
    /// goes unseen.
    pub fn read_request(&mut self) -> Result<String> {
        while self.requests.read_line(&mut self.head)? > "\r\n".len() {}
        if !self.head.to_lowercase().contains("upgrade:") {
            self.head = self.head.replacen("\r\n", "\r\nConnection: close\r\n", 1);
        }
        Ok(self.head.lines().next().ok_or(ErrorKind::UnexpectedEof)?.to_owned())
    }

    /// Gives the request that was read another first line.
    pub fn rewrite(&mut self, line: &str) {
        let end = self.head.find("\r\n").unwrap_or_default();
        self.head.replace_range(..end, line);
    }

    /// Answers in the server's place. Each header is a line without its end.
    pub fn answer(mut self, code: u16, headers: &[&str], body: &str) -> Result<()> {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let head = format!("HTTP/1.1 {code} Relayed\r\n{headers}Connection: close\r\nContent-Length: {}", body.len());
        self.client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        // To close with a part of the request unread would reset the connection.
        self.stall()
    }

    /// Completes a websocket's handshake, and holds back the rest until the server has closed. From then on the
    /// client's writes fail, if this is a Unix socket.
    pub fn pass_on_frames_once_closed(self) -> Result<()> {
        self.pass_on_with(|server, mut client| {
            let (mut server, mut head, mut frames) = (BufReader::new(server), String::new(), Vec::new());
            while server.read_line(&mut head)? > "\r\n".len() {}
            client.write_all(head.as_bytes())?;
            // The server resets a connection on which it has left something unread.
            drop(server.read_to_end(&mut frames));
            client.shutdown(Shutdown::Read)?;
            client.write_all(&frames)
        })
    }

    /// Plays an HTTP proxy, which leads to the server whatever address the CONNECT names.
    pub fn tunnel(mut self) -> Result<()> {
        self.read_request()?;
        self.head.clear();
        self.client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        self.pass_on()
    }
}
