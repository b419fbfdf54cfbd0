//! `Host`, against the real sshd.

mod conditions;
mod guests;
mod logins;

use crate::harness::*;

fn host(connection: Json, properties: Json) -> Json {
    json!({"type": "ready:index:Host", "properties": with(json!({"connection": connection}), properties)})
}

/// A stack with the key `user`, which its sshd accepts.
fn stack_with_keys() -> Stack {
    let stack = Stack::new(json!({}));
    stack.make_ssh_keys();
    stack
}

impl Stack {
    fn set_host(&mut self, name: &str, connection: Json, properties: Json) {
        self.program["resources"][name] = host(connection, properties);
    }

    fn connection(&self, port: u16) -> Json {
        json!({"host": "127.0.0.1", "port": port, "privateKey": self.read("user")})
    }

    /// Without its comment.
    fn public_key(&self, name: &str) -> String {
        Vec::from_iter(self.read(&format!("{name}.pub")).split_whitespace().take(2)).join(" ")
    }

    /// So that each of several failures is reported.
    fn up_all(&self) -> Run {
        self.pulumi(&["up", "--yes", "--skip-preview", "--continue-on-error", "--parallel=32"])
    }
}
