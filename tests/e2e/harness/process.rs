use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use super::{Json, PATIENCE, eventually, poll};

/// A program that a test started. It is killed when the test ends.
pub struct Process {
    child: Child,
    described: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    patience: Duration,
    last_signal: Signal,
}

/// A process that a [`Process`] has started.
pub struct Offspring(i32);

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
        Self { child, described, stdout, stderr, patience: PATIENCE, last_signal: Signal::KILL }
    }

    /// For a command that waits for an emulated machine to boot.
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// For a program that must clean up after itself, also when the test fails.
    pub fn ended_gently(mut self) -> Self {
        self.last_signal = Signal::TERM;
        self
    }

    pub fn run(program: &str, arguments: &[&str]) -> Run {
        Self::start(Command::new(program).args(arguments), "").finish()
    }

    fn printed(&self) -> [String; 2] {
        [&self.stdout, &self.stderr].map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned())
    }

    pub fn count(&self, words: &str) -> usize {
        self.printed().concat().matches(words).count()
    }

    pub fn says_before_it_ends(&mut self, words: &str) -> bool {
        poll(&format!("{} to say {words:?}", self.described), Duration::from_millis(50), self.patience, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let has_said_it = self.printed().concat().contains(words);
            (has_said_it || has_ended).then_some(has_said_it)
        })
    }

    /// Fails if the program ends without printing it.
    #[track_caller]
    pub fn until_it_says(&mut self, words: &str) -> &mut Self {
        assert!(self.says_before_it_ends(words), "it ended without saying {words:?}:\n{}", self.printed().concat());
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// As a terminal does.
    pub fn signal_group(&mut self, signal: Signal) -> &mut Self {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Those whose names start so. A CLI may have started a provider twice, once only for its schema.
    pub fn children(&self, name: &str) -> Vec<Offspring> {
        let children = Offspring::of(&self.child.id().to_string()).children().into_iter();
        let named: Vec<_> =
            children.filter(|child| child.status("Name").is_some_and(|own| own.starts_with(name))).collect();
        assert!(!named.is_empty(), "{} has started no {name}", self.described);
        named
    }

    /// Kills the Pulumi CLI and then its plugins, so that none of them is still at work afterwards.
    pub fn kill_with_plugins(&mut self) -> Run {
        let plugins = self.children("pulumi-");
        let run = self.signal(Signal::KILL).finish();
        plugins.iter().for_each(Offspring::kill);
        plugins.iter().for_each(Offspring::until_it_has_ended);
        run
    }

    pub fn finish(&mut self) -> Run {
        // Asking costs next to nothing, and the tests run thousands of short commands.
        let status = poll(&format!("{} to end", self.described), Duration::from_millis(10), self.patience, || {
            self.child.try_wait().unwrap()
        });
        let [stdout, stderr] = self.printed();
        Run { succeeded: status.success(), text: format!("{stdout}{stderr}"), stdout }
    }
}

impl Offspring {
    pub fn of(id: &str) -> Self {
        Self(id.parse().unwrap())
    }

    fn children(&self) -> Vec<Self> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.0)).into_iter().flatten().flatten();
        let ids: String = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect();
        ids.split_whitespace().map(Self::of).collect()
    }

    pub fn signal_with_descendants(&self, signal: Signal) {
        let children = self.children();
        self.signal(signal);
        children.iter().for_each(|child| child.signal_with_descendants(signal));
    }

    fn status(&self, key: &str) -> Option<String> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub fn signal(&self, signal: Signal) {
        // It may have ended by itself.
        let _ = kill_process(Pid::from_raw(self.0).unwrap(), signal);
    }

    #[track_caller]
    pub fn until_it_has_ended(&self) {
        eventually("a process to end", || {
            self.status("State").is_none_or(|state| state.starts_with('Z')).then_some(())
        });
    }

    /// Without its code, which is 15 MiB in a release and several times that in a debug build.
    pub fn peak_data_mib(&self) -> u64 {
        let kib = |key| self.status(key).unwrap().trim_end_matches(" kB").parse::<u64>().unwrap();
        (kib("VmHWM") - kib("RssFile")) / 1024
    }

    /// Its open TCP connections to this port.
    pub fn connections_to(&self, port: u16) -> usize {
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap();
        let own: Vec<_> = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok()).collect();
        let table = std::fs::read_to_string(format!("/proc/{}/net/tcp", self.0)).unwrap();
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| {
            row[2].ends_with(&format!(":{port:04X}")) && own.contains(&format!("socket:[{}]", row[9]).into())
        })
        .count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            if std::thread::panicking() {
                eprintln!("{} was still running, and had printed:\n{}", self.described, self.printed().concat());
            }
            let _ = kill_process(Pid::from_child(&self.child), self.last_signal);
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
    pub fn says_in_order(self, first: &str, then: &str) -> Self {
        let run = self.says(first).says(then);
        assert!(run.text.find(first) < run.text.find(then), "{then:?} comes before {first:?}:\n{}", run.text);
        run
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
