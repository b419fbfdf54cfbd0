//! Many endpoints in one `up`, and the odd servers that they ask.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

static ROUNDS: AtomicUsize = AtomicUsize::new(0);

/// An endpoint's inputs, and what it keeps saying if it must not pass.
pub type Case = (Json, Option<&'static str>);

pub struct Odd {
    pub process: Process,
    ports: Json,
}

impl Odd {
    pub fn port(&self, name: &str) -> u64 {
        self.ports[name].as_u64().unwrap()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port("web"))
    }
}

impl Stack {
    pub fn start_odd(&self, names: &[&str]) -> Odd {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/endpoint/odd.py");
        let mut process = Process::start(self.command("python3", &["-u", script]).args(names), "");
        process.until_it_says("listening");
        Odd { process, ports: serde_json::from_str(&self.read("ports.json")).unwrap() }
    }

    /// Writes the P-521 authority `ca`, and certificates from it: `p521`, `p256` and `client`. `sha512` signs itself.
    pub fn make_odd_certificates(&self) {
        self.shell(
            "new() { name=$1 curve=$2; shift 2; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:$curve -nodes \
                -days 2 -subj /CN=$name -keyout $name.key -out $name.crt \
                -addext subjectAltName=IP:127.0.0.1,DNS:shop.example,DNS:shop.localhost \"$@\"; }
            new ca P-521 -sha512
            new sha512 P-384 -sha512
            issued='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
            new p521 P-521 -sha512 $issued; new p256 P-256 -sha256 $issued; new client P-521 -sha384 $issued
            openssl ec -in client.key -out client-sec1.key",
        );
    }

    /// Whatever the caller's environment has.
    pub fn use_no_proxy(&mut self) {
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
            self.set_proxy_variable(name, "");
        }
    }

    /// Runs until each case has passed or said its words, and gives the `status` of those that have passed.
    pub fn try_all(&mut self, cases: &[Case]) -> (Vec<Json>, Run) {
        self.try_all_after("true", cases)
    }

    /// `prepare` runs first, in a mount namespace unless it is `true`.
    pub fn try_all_after(&mut self, prepare: &str, cases: &[Case]) -> (Vec<Json>, Run) {
        // New names, so that nothing is left from an earlier call.
        let round = ROUNDS.fetch_add(1, Ordering::Relaxed);
        let name = |index: usize| format!("round{round}-case{index}-of-{}", cases.len());
        let endpoint = |inputs: &Json| json!({"type": "ready:index:Endpoint", "properties": inputs});
        self.program["resources"] =
            cases.iter().enumerate().map(|(index, (inputs, _))| (name(index), endpoint(inputs))).collect();
        self.write("Pulumi.yaml", self.program.to_string());
        let log = self.write("up.log", "");
        let script = format!("{prepare}; exec pulumi up --yes --skip-preview --non-interactive --parallel 99 >up.log");
        let shell = if prepare == "true" { &["sh"][..] } else { &["unshare", "--mount", "sh"] };
        let mut up = Process::start(self.command(shell[0], &shell[1..]).args(["-ec", &script]), "");
        let printed = || String::from_utf8_lossy(&std::fs::read(&log).unwrap()).into_owned();
        // A test that fails here shows what each case has said.
        let _shown = ShownAtPanic(&printed);
        let has_said = |index, words| printed().lines().any(|line| line.contains(&name(index)) && line.contains(words));
        for (index, case) in cases.iter().enumerate() {
            eventually(&format!("case {index}: {case:?}"), || {
                assert!(case.1.is_none() || !has_said(index, " created"), "it has passed: {case:?}");
                has_said(index, case.1.unwrap_or(" created")).then_some(())
            });
        }
        let run = match cases.iter().any(|(_, words)| words.is_some()) {
            true => up.signal(rustix::process::Signal::INT).finish().fails(),
            false => up.finish().ok(),
        };
        let run = Run { text: printed() + &run.text, ..run };
        let mut resources = self.resources();
        let status = |index| resources.remove(&name(index)).map_or(Json::Null, |mut it| it["outputs"]["status"].take());
        let statuses = Vec::from_iter((0..cases.len()).map(status));
        for (case, status) in cases.iter().zip(&statuses) {
            assert_eq!(status.is_null(), case.1.is_some(), "{case:?}: {status}");
        }
        (statuses, run)
    }
}

struct ShownAtPanic<'a>(&'a dyn Fn() -> String);

impl Drop for ShownAtPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0());
        }
    }
}
