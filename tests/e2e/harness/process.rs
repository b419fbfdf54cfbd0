use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Json, eventually};

/// A program that a test started. It is killed when the test ends.
pub struct Process {
    child: Child,
    described: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Run {
    pub succeeded: bool,
    pub stdout: String,
    /// Both streams.
    pub text: String,
}

impl Process {
    pub fn start(command: &mut Command, stdin: &str) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let described = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let mut child = command.process_group(0).spawn().unwrap_or_else(|error| panic!("{described}: {error}"));
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        Self { child, described, stdout, stderr }
    }

    pub fn run(program: &str, arguments: &[&str]) -> Run {
        Self::start(Command::new(program).args(arguments), "").finish()
    }

    fn printed(&self) -> [String; 2] {
        [&self.stdout, &self.stderr].map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned())
    }

    /// Fails if the program ends without printing it.
    #[track_caller]
    pub fn until_it_says(&mut self, words: &str) -> &mut Self {
        eventually(&format!("{} to say {words:?}", self.described), || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let printed = self.printed().concat();
            assert!(printed.contains(words) || !has_ended, "it ended without saying {words:?}:\n{printed}");
            printed.contains(words).then_some(())
        });
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn finish(&mut self) -> Run {
        let status = eventually(&format!("{} to end", self.described), || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.printed();
        Run { succeeded: status.success(), text: format!("{stdout}{stderr}"), stdout }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            if std::thread::panicking() {
                eprintln!("{} was still running, and had printed:\n{}", self.described, self.printed().concat());
            }
            drop(self.child.kill());
            drop(self.child.wait());
        }
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.succeeded, "it failed:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(!self.succeeded, "it should have failed:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "it does not say {words:?}:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(!self.text.contains(words), "it says {words:?}:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(self) -> Json {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }
}
