//! `Endpoint`, against real servers on loopback that start after the wait has begun.

mod absence;
mod answers;
mod as_curl;
mod http;
mod many;
mod mistakes;
mod names;
mod protocols;

use crate::harness::*;

fn stack(properties: Json) -> Stack {
    Stack::new(json!({"it": {"type": "ready:index:Endpoint", "properties": properties}}))
}

impl Stack {
    /// `mode` is empty, `tls` or `mutual`.
    pub fn start_site(&self, port: u16, mode: &[&str]) -> Process {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/endpoint/site.py");
        let mut site = Process::start(self.command("python3", &[script, &port.to_string()]).args(mode), "");
        site.until_it_says("listening");
        site
    }

    /// What the site is to answer from now on: a status code, a space and a body.
    pub fn answer(&self, answer: &str) {
        std::fs::rename(self.write("next-answer", answer), self.directory().join("answer")).unwrap();
    }

    /// Writes `ca`, `server` and `client`, each as `.crt` and `.key`.
    pub fn make_private_authority(&self) {
        let script = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
            $new -subj /CN=private-ca -keyout ca.key -out ca.crt
            for own in server client; do $new -subj /CN=$own -CA ca.crt -CAkey ca.key -keyout $own.key -out $own.crt \
                -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:shop.example; done";
        self.shell(script);
    }

    /// In both spellings, so that the caller's own environment does not count.
    fn set_proxy_variable(&mut self, name: &str, value: &str) {
        self.environment.extend([name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned())));
    }

    /// With secrets in clear.
    fn endpoint_status(&mut self) -> Json {
        self.program["outputs"] = json!({"status": "${it.status}"});
        self.up().ok();
        self.exported()["status"].take()
    }
}
