//! A TCP relay or an HTTP proxy in front of the real server.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Passes connections on to the real server, until it is told to cut and refuse them.
pub struct Relay {
    pub port: u16,
    /// None while it is down.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    /// As an HTTP proxy, it first answers a CONNECT, whatever address that names.
    pub fn start(server: &str, as_proxy: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), open: Arc::new(Mutex::new(Some(Vec::new()))) };
        let (open, server) = (Arc::clone(&relay.open), server.trim_start_matches("https://").to_owned());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = open.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                if as_proxy {
                    BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                    (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                }
                let server = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || (copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
                open.push(client);
            }
        });
        relay
    }

    /// How many connections it has taken since it was last asked.
    pub fn take_count(&self) -> usize {
        self.open.lock().unwrap().as_mut().map_or(0, |open| open.drain(..).count())
    }

    pub fn set_up(&self, is_up: bool) {
        let cut = std::mem::replace(&mut *self.open.lock().unwrap(), is_up.then(Vec::new));
        cut.into_iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}
