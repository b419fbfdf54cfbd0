//! Virtual machines cannot run in the testbed, so these tests use a mock. It answers about operations as
//! Incus 6.0.5 and later do, which the testbed's older daemon never shows.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use super::*;

#[derive(Default)]
struct Mock {
    instance: Json,
    has_agent: bool,
    file: Option<String>,
    /// What it was asked to do, in order.
    actions: Vec<String>,
    /// How the operation under way will end: its error, if any. It is first reported as still running.
    operation: Option<(String, bool)>,
    listeners: Vec<UnixStream>,
}

impl Mock {
    fn serve(stack: &Stack) -> Arc<Mutex<Self>> {
        let (mock, path) = (Arc::<Mutex<Self>>::default(), stack.folder().join("mock.socket"));
        let (listener, served) = (UnixListener::bind(&path).unwrap(), Arc::clone(&mock));
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| served_by(&served, client).unwrap_or_default())
        });
        stack.configure("incusAddress", &format!("unix://{}", path.display()));
        mock
    }

    fn start_operation(&mut self, action: &str, error: &str) -> Json {
        self.actions.push(action.to_owned());
        self.operation = Some((error.to_owned(), false));
        json!({"type": "async", "metadata": {"id": "op", "status_code": 103}})
    }

    fn set_running(&mut self, is_running: bool) {
        (self.instance["status"], self.instance["status_code"]) =
            if is_running { (json!("Running"), json!(103)) } else { (json!("Stopped"), json!(102)) };
        self.instance["last_used_at"] = json!(self.actions.len().to_string());
    }

    fn answer(&mut self, method: &str, path: &str, body: Json) -> Json {
        let found = |metadata: Json| json!({"type": "sync", "metadata": metadata});
        match (method, path) {
            ("GET", "/1.0") => found(json!({"auth": "trusted", "environment": {"certificate_fingerprint": "mock"}})),
            ("GET", "/1.0/images/aliases/busybox") => found(json!({"target": "abc"})),
            ("GET", "/1.0/operations/op/wait") => found(match self.operation.as_mut().unwrap() {
                (_, was_asked @ false) => {
                    *was_asked = true;
                    json!({"status_code": 103})
                }
                (error, _) => json!({"status_code": if error.is_empty() { 200 } else { 400 }, "err": error}),
            }),
            ("POST", "/1.0/instances") if body["config"]["limits.memory"] == "1EiB" => {
                self.start_operation("fail", "not enough memory")
            }
            ("POST", "/1.0/instances") => {
                self.instance = body;
                self.instance["config"]["volatile.uuid"] = json!("uuid");
                self.set_running(false);
                self.start_operation("create", "")
            }
            ("GET", "/1.0/instances/vm") if self.instance.is_object() => {
                found(with(self.instance.clone(), json!({"state": {"processes": if self.has_agent { 9 } else { -1 }}})))
            }
            ("PUT", "/1.0/instances/vm") if body["devices"] == self.instance["devices"] => {
                self.instance = body;
                found(json!({}))
            }
            ("PUT", "/1.0/instances/vm") if self.instance["status"] == "Running" => {
                self.start_operation("fail", "a TPM cannot be added while it runs")
            }
            ("PUT", "/1.0/instances/vm") => {
                self.instance = body;
                self.start_operation("change devices", "")
            }
            ("PUT", "/1.0/instances/vm/state") => {
                self.set_running(body["action"] == "start");
                self.start_operation(body["action"].as_str().unwrap(), "")
            }
            (_, "/1.0/instances/vm/files") if !self.has_agent => {
                json!({"type": "error", "error_code": 500, "error": "the agent is not running"})
            }
            ("POST", "/1.0/instances/vm/files") => found(json!({})),
            _ => json!({"type": "error", "error_code": 404, "error": "not found"}),
        }
    }
}

fn served_by(mock: &Mutex<Mock>, mut client: UnixStream) -> Option<()> {
    let mut reader = BufReader::new(client.try_clone().ok()?);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter()
            .filter_map(|line| line.split_once(": "))
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
    };
    let mut words = head.first()?.split([' ', '?']);
    let (method, path, mut mock) = (words.next()?, words.next()?, mock.lock().unwrap());
    if let Some(key) = header("Sec-WebSocket-Key") {
        let accept = derive_accept_key(key.as_bytes());
        write!(client, "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {accept}\r\n\r\n").ok()?;
        mock.listeners.push(client);
        return Some(());
    }
    let mut body = String::new();
    reader
        .by_ref()
        .take(header("Content-Length").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut body)
        .ok()?;
    if header("Transfer-Encoding").is_some() {
        // The size of each chunk stands on a line of its own before it.
        let lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        mock.file = Some(lines.skip(1).step_by(2).collect()).filter(|_| mock.has_agent);
    }
    let answer = mock.answer(method, path, serde_json::from_str(&body).unwrap_or_default());
    write!(
        client,
        "HTTP/1.1 {} Mock\r\nConnection: close\r\n\r\n{answer}",
        answer["error_code"].as_u64().unwrap_or(200)
    )
    .ok()
}

fn stack_with_mock(more: Json) -> (Stack, Arc<Mutex<Mock>>) {
    let stack = Stack::new(json!({"vm": instance(with(json!({"name": "vm", "type": "virtual-machine"}), more))}));
    let mock = Mock::serve(&stack);
    (stack, mock)
}

#[test]
fn a_file_for_a_new_virtual_machine_waits_for_the_agent_unasked() {
    needs!("kubernetes");
    let (stack, mock) =
        stack_with_mock(json!({"steps": [{"name": "file", "file": {"path": "/f", "content": "hello"}}]}));
    let mut up = stack.start_up();
    up.until_it_says("waiting for the agent to connect");
    assert_eq!(mock.lock().unwrap().actions, ["create", "start"]);
    mock.lock().unwrap().has_agent = true;
    up.finish().ok();
    assert_eq!(mock.lock().unwrap().file.as_deref(), Some("hello"));
}

#[test]
fn a_cold_device_is_added_before_the_start_and_restarts_only_with_consent() {
    needs!("kubernetes");
    let (mut stack, mock) = stack_with_mock(json!({"running": false}));
    let actions = || std::mem::take(&mut mock.lock().unwrap().actions);
    stack.up().ok();
    (stack.inputs("vm")["running"], stack.inputs("vm")["devices"]) = (json!(true), json!({"tpm": {"type": "tpm"}}));
    stack.up().ok();
    assert_eq!(actions(), ["create", "change devices", "start"]);

    stack.inputs("vm")["devices"] = json!({});
    stack.up().fails().says("devices.tpm: this change needs a restart");
    stack.inputs("vm")["allowRestart"] = json!(true);
    stack.up().ok();
    assert_eq!(actions(), ["stop", "change devices", "start"]);
}

#[test]
fn a_failed_operation_in_the_newer_shape_is_a_failure() {
    needs!("kubernetes");
    let (stack, _mock) = stack_with_mock(json!({"config": {"limits.memory": "1EiB"}}));
    stack.up().fails().says("Incus says: not enough memory");
    assert!(stack.resources().is_empty());
}
