//! A proxy that shows the provider's requests, and can mistreat them.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::harness::*;

pub enum Treatment {
    Pass,
    CloseAfter(Duration),
    /// With another request line.
    Rewrite(String),
    TooManyRequests,
    /// With this text, and without asking the server.
    Answer(String),
    /// It is never answered.
    Stall,
    /// Passes on only as many changes of a watch as this allows.
    Ration(Arc<AtomicUsize>),
}

/// Stands between the provider and the real server. `kubectl proxy` adds TLS, so that requests can be read here.
pub struct Tap {
    pub address: String,
    /// Each request's first line, and when it came.
    pub requests: Arc<Mutex<Vec<(String, Instant)>>>,
    _kubectl: Process,
}

impl Tap {
    /// And has the stack's provider use it.
    pub fn start(stack: &Stack, treat: impl FnMut(&str) -> Treatment + Send + 'static) -> Self {
        let tap = Self::beside(stack, treat);
        stack.use_kubeconfig(|config| config["clusters"][0]["cluster"] = json!({"server": tap.address}));
        tap
    }

    pub fn beside(stack: &Stack, mut treat: impl FnMut(&str) -> Treatment + Send + 'static) -> Self {
        let port = free_port();
        let mut kubectl = Process::start(
            &mut stack.command("kubectl", &["proxy", "--address=127.0.0.1", &format!("--port={port}")]),
            "",
        );
        kubectl.until_it_says("Starting to serve");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());

        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&requests);
        let treat = Arc::new(Mutex::new(move |line: &str| {
            log.lock().unwrap().push((line.to_owned(), Instant::now()));
            treat(line)
        }));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let treat = Arc::clone(&treat);
                std::thread::spawn(move || relay(client, port, |line| treat.lock().unwrap()(line)));
            }
        });
        Self { address, requests, _kubectl: kubectl }
    }

    pub fn times_of(&self, words: &str) -> Vec<Instant> {
        self.requests.lock().unwrap().iter().filter(|(line, _)| line.contains(words)).map(|(_, when)| *when).collect()
    }

    pub fn count(&self, words: &str) -> usize {
        self.times_of(words).len()
    }

    pub fn until_it_has_seen(&self, count: usize, words: &str) {
        eventually(&format!("{count} requests with {words}"), || (self.count(words) >= count).then_some(()));
    }
}

/// One request to a connection, so that each is seen.
fn relay(mut client: TcpStream, port: u16, treat: impl FnOnce(&str) -> Treatment) -> std::io::Result<()> {
    let (mut request, mut line) = (BufReader::new(client.try_clone()?), String::new());
    if request.read_line(&mut line)? == 0 {
        return Ok(());
    }
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let mut ration = None;
    match treat(&line) {
        Treatment::Pass => {}
        Treatment::Stall => return copy(&mut request, &mut std::io::sink()).map(drop),
        Treatment::Ration(allowed) => ration = Some(allowed),
        Treatment::CloseAfter(silence) => server.set_read_timeout(Some(silence))?,
        Treatment::Rewrite(other) => line = other,
        Treatment::Answer(text) => {
            write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}", text.len())?;
            return copy(&mut request, &mut std::io::sink()).map(drop);
        }
        Treatment::TooManyRequests => {
            client
                .write_all(b"HTTP/1.1 429 Busy\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
            return copy(&mut request, &mut std::io::sink()).map(drop);
        }
    }
    write!(server, "{line}Connection: close\r\n")?;
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || (copy(&mut request, &mut to_server), to_server.shutdown(Shutdown::Both)));
    let Some(allowed) = ration else {
        drop(copy(&mut server, &mut client));
        return client.shutdown(Shutdown::Both);
    };
    for line in BufReader::new(server).split(b'\n').map_while(Result::ok) {
        if line.starts_with(br#"{"type":"MODIFIED""#) {
            eventually("leave to go on", || allowed.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok());
        }
        client.write_all(&[&line[..], b"\n"].concat())?;
    }
    client.shutdown(Shutdown::Both)
}
