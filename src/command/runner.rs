//! One run of the program.

use std::io::{self, ErrorKind};
use std::path::{Path, absolute};
use std::process::{ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::inputs::Inputs;
use crate::machine::Tail;
use crate::process::{Group, shell};
use crate::wait::{Extent, Polled};

pub const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// What the program has left running may hold its output open for ever.
const LINGERING: Duration = Duration::from_millis(300);

pub type Stream = Tail<MAX_OUTPUT_BYTES>;

pub enum Run {
    Ended { status: ExitStatus, stdout: Stream, stderr: Stream },
    Overdue { stderr: Stream },
    NotStarted { why: String, is_final: bool },
}

pub struct Runner<'a> {
    inputs: &'a Inputs,
    /// That of the run under way. It is kept here to be shown if the wait ends first.
    stderr: Mutex<Stream>,
}

impl<'a> Runner<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Self { inputs, stderr: Mutex::default() }
    }

    pub fn take_unfinished_stderr(&self) -> Stream {
        let mut stderr: Stream = std::mem::take(&mut locked(&self.stderr));
        stderr.is_broken_off = true;
        stderr
    }

    pub async fn run(&self) -> Run {
        let mut group = match self.command().and_then(Group::start) {
            Ok(group) => group,
            Err(error) => return self.not_started(&error),
        };
        let ((input, output, errors), stdout) = (group.take_streams(), Mutex::default());
        let feed = async {
            if let Some((mut input, text)) = input.zip(self.inputs.stdin.get()) {
                // The program need not read it.
                drop(input.write_all(text.as_bytes()).await);
            }
        };
        let mut streams =
            Box::pin(async { tokio::join!(feed, collect(output, &stdout), collect(errors, &self.stderr)) });
        let ended = async {
            tokio::select! {
                _ = &mut streams => group.wait().await,
                status = group.wait() => {
                    drop(timeout(LINGERING, &mut streams).await);
                    status
                }
            }
        };
        match timeout(self.inputs.attempt_timeout(), ended).await {
            Ok(Ok(status)) => {
                let [stdout, stderr] = [&stdout, &self.stderr].map(|stream| std::mem::take(&mut *locked(stream)));
                Run::Ended { status, stdout, stderr }
            }
            Ok(Err(error)) => Run::NotStarted { why: format!("its end cannot be awaited: {error}"), is_final: false },
            Err(_) => Run::Overdue { stderr: self.take_unfinished_stderr() },
        }
    }

    fn command(&self) -> io::Result<Command> {
        let Inputs { command, script, environment, dir, .. } = self.inputs;
        let mut process = match command.items().split_first() {
            Some((program, arguments)) => {
                // Systems differ in the directory from which they follow a relative path.
                let from_dir = dir.get().filter(|_| program.contains(std::path::is_separator));
                let path = from_dir.map(|dir| absolute(Path::new(dir).join(program))).transpose()?;
                let mut process = Command::new(path.unwrap_or_else(|| program.into()));
                process.args(arguments);
                process
            }
            None => shell(script.as_deref().unwrap_or_default()),
        };
        if let Some(dir) = dir.get() {
            process.current_dir(dir);
        }
        process.envs(environment.iter().flatten()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(process)
    }

    fn not_started(&self, error: &io::Error) -> Run {
        let Inputs { command, dir, .. } = self.inputs;
        let why = match (dir.get(), command.items()) {
            (Some(dir), _) if !Path::new(dir).is_dir() => format!("dir: there is no directory \"{dir}\""),
            (_, [line]) if error.kind() == ErrorKind::NotFound && line.contains(' ') => format!(
                "command: there is no program \"{line}\". Give each argument as an item of its own, or use script"
            ),
            (_, [program, ..]) if error.kind() == ErrorKind::NotFound && !program.contains(std::path::is_separator) => {
                let advice = if cfg!(windows) { ". A batch file needs its ending, as in az.cmd" } else { "" };
                format!("command: there is no program \"{program}\" on the PATH{advice}")
            }
            (dir, [program, ..])
                if error.kind() == ErrorKind::NotFound
                    && Path::new(dir.map_or(".", String::as_str)).join(program).is_file() =>
            {
                format!(
                    "command: the first line of \"{program}\" names no interpreter that exists, or ends as on Windows"
                )
            }
            (_, [program, ..]) => format!("command: \"{program}\" cannot be started: {error}"),
            (_, []) => format!("script: its shell cannot be started: {error}"),
        };
        let passing =
            [ErrorKind::WouldBlock, ErrorKind::ExecutableFileBusy, ErrorKind::OutOfMemory, ErrorKind::Interrupted];
        Run::NotStarted { why, is_final: !passing.contains(&error.kind()) }
    }
}

impl Polled for Runner<'_> {
    type Answer = Run;

    const FIRST_INTERVAL: Duration = Duration::from_secs(1);

    /// The limit is `attemptTimeout`: a program cannot be hurried by ending it.
    async fn attempt(&self, _: Duration) -> Run {
        self.run().await
    }

    fn extent(run: &Run) -> Extent {
        if matches!(run, Run::Ended { .. }) { Extent::All } else { Extent::Nothing }
    }
}

async fn collect(stream: Option<impl AsyncRead + Unpin>, kept: &Mutex<Stream>) {
    let (Some(mut stream), mut chunk) = (stream, vec![0; 16 << 10]) else { return };
    while let Ok(count @ 1..) = stream.read(&mut chunk).await {
        locked(kept).push(&chunk[..count]);
    }
}

fn locked(stream: &Mutex<Stream>) -> MutexGuard<'_, Stream> {
    stream.lock().unwrap_or_else(PoisonError::into_inner)
}
