//! Runs a command in a guest, streaming its output, and ends it with all its children if it has to stop.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{SinkExt, StreamExt};
use http::Method;
use serde_json::{Value as Json, json};
use tokio_tungstenite::tungstenite::Message;

use super::handle::Guest;
use crate::digest::random_token;
use crate::incus::api::Task;
use crate::incus::client::{Socket, Url, discard_writes};
use crate::machine::Tail;

const KEPT_BYTES: usize = 64 * 1024;
const STDIN_FRAME_BYTES: usize = 64 * 1024;
const TIME_TO_KILL: Duration = Duration::from_secs(15);

/// Every process of a command inherits this variable, by which they can be found again.
const TAG: &str = "PULUMI_READY_RUN";

/// Incus signals only the one process, which leads no group. This finds the others by the tag in `$1`, or by
/// their parent, and stops each at once so that it can start no more.
const KILL_SCRIPT: &str = r#"
doomed=' '
while :; do
    before=$doomed
    tagged=" $(grep -l "$1" /proc/[0-9]*/environ 2>/dev/null) "
    for directory in /proc/[0-9]*; do
        pid=${directory#/proc/}
        case $doomed in *" $pid "*) continue ;; esac
        read -r stat 2>/dev/null <"$directory/stat" || continue
        parent=${stat##*) ? }
        parent=${parent%% *}
        case $tagged$doomed in *"$directory/environ"* | *" $parent "*)
            kill -STOP "$pid"
            doomed="$doomed$pid " ;;
        esac
    done
    [ "$doomed" = "$before" ] && break
done
kill -KILL $doomed
"#;

#[derive(Clone, Default)]
pub struct Command {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub stdin: String,
    pub cwd: Option<String>,
    pub uid: u32,
    pub gid: u32,
}

impl Command {
    pub fn of(arguments: &[impl ToString]) -> Self {
        Self { arguments: arguments.iter().map(ToString::to_string).collect(), ..Self::default() }
    }
}

#[derive(Default)]
pub struct Output {
    pub stdout: Tail<KEPT_BYTES>,
    pub stderr: Tail<KEPT_BYTES>,
    /// Both streams, in the order in which their data came.
    pub mixed: Tail<KEPT_BYTES>,
}

#[derive(Default)]
pub struct SharedOutput(Mutex<Output>);

impl SharedOutput {
    fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves out a line that is still being written, because half a secret would not be redacted.
    pub fn last_whole_line(&self) -> Option<String> {
        let text = self.lock().mixed.text();
        text.rsplit(['\n', '\r']).skip(1).map(str::trim_end).find(|line| !line.is_empty()).map(str::to_owned)
    }
}

pub struct Exit<Why> {
    /// The exit code, or why the command was stopped.
    pub code: Result<i64, Why>,
    pub output: Output,
}

struct Session {
    id: String,
    stdin: Socket,
    stdout: Socket,
    stderr: Socket,
    /// The server kills the command when this closes, so dropping a run leaves no command behind.
    control: Socket,
}

impl Guest<'_> {
    /// `output` can be looked at while the command runs.
    pub async fn exec<Why>(
        &self,
        command: &Command,
        stop: impl Future<Output = Why>,
        output: &SharedOutput,
    ) -> Result<Exit<Why>> {
        let tag = random_token()?;
        let mut session = self.open_session(command, &tag).await?;
        let code = tokio::select! {
            code = self.follow(&mut session, &command.stdin, output) => Ok(code?),
            why = stop => Err(why),
        };
        if code.is_err() {
            // A guest without a shell loses only the command itself, when the session is dropped.
            drop(tokio::time::timeout(TIME_TO_KILL, self.kill(&tag)).await);
        }
        let mut output: Output = std::mem::take(&mut output.lock());
        for stream in [&mut output.stdout, &mut output.stderr, &mut output.mixed] {
            stream.is_broken_off = code.is_err();
        }
        Ok(Exit { code, output })
    }

    /// Gives the output of a short command of our own, if that succeeds in time.
    pub async fn output_of(&self, arguments: &[&str], timeout: Duration) -> Option<String> {
        let exit = self.exec(&Command::of(arguments), tokio::time::sleep(timeout), &SharedOutput::default()).await;
        exit.ok().filter(|exit| exit.code == Ok(0)).map(|exit| exit.output.stdout.text())
    }

    /// The kill script is started without websockets, so it runs to its end even if we go away, and leaves no process
    /// stopped.
    async fn kill(&self, tag: &str) -> Result<i64> {
        let request = json!({"command": ["/bin/sh", "-c", KILL_SCRIPT, "kill", format!("{TAG}={tag}")]});
        self.exit_code(&self.start_command(&request).await?.id, true).await
    }

    async fn start_command(&self, request: &Json) -> Result<Task> {
        let reply = self.incus.request(Method::POST, &self.url().child("exec"), Some(request), None).await?;
        reply.task()?.context("Incus started no operation for the command")
    }

    async fn open_session(&self, command: &Command, tag: &str) -> Result<Session> {
        let mut environment = command.environment.clone();
        environment.insert(TAG.to_owned(), tag.to_owned());
        let request = json!({
            "command": command.arguments,
            "environment": environment,
            "cwd": command.cwd,
            "user": command.uid,
            "group": command.gid,
            "wait-for-websocket": true,
        });
        let task = self.start_command(&request).await?;
        let connect = async |name: &str| {
            let secret = task.metadata.fds.get(name).map(String::as_str);
            self.incus.websocket(&Url::to(&["operations", &task.id, "websocket"]).with("secret", secret)).await
        };
        // The command starts once the other three are there, and a short one would be over before this.
        let control = connect("control").await?;
        let (stdin, mut stdout, mut stderr) = tokio::try_join!(connect("0"), connect("1"), connect("2"))?;
        discard_writes(&mut stdout);
        discard_writes(&mut stderr);
        Ok(Session { id: task.id.clone(), stdin, stdout, stderr, control })
    }

    async fn follow(&self, session: &mut Session, input: &str, output: &SharedOutput) -> Result<i64> {
        let Session { id, stdin, stdout, stderr, control } = session;
        let feed = async {
            let frames: Vec<_> =
                input.as_bytes().chunks(STDIN_FRAME_BYTES).map(|chunk| Ok(Message::binary(chunk.to_vec()))).collect();
            // An empty text frame is the end of a stream. A command may well exit without reading to there.
            drop(stdin.send_all(&mut futures::stream::iter(frames.into_iter().chain([Ok(Message::text(""))]))).await);
            tokio::join!(answer_pings(stdin), answer_pings(control));
            std::future::pending().await
        };
        let collect = async |socket: &mut Socket, pick: fn(&mut Output) -> &mut Tail<KEPT_BYTES>| {
            while let Some(Ok(message)) = socket.next().await {
                match message {
                    Message::Binary(data) => {
                        let mut output = output.lock();
                        pick(&mut output).push(&data);
                        output.mixed.push(&data);
                    }
                    Message::Text(_) | Message::Close(_) => return true,
                    _ => {}
                }
            }
            false
        };
        let run = async {
            let ended = tokio::join!(collect(stdout, |all| &mut all.stdout), collect(stderr, |all| &mut all.stderr));
            let code = self.exit_code(id, ended == (true, true)).await?;
            ensure!(ended == (true, true), "the connection to Incus broke while the command ran");
            Ok(code)
        };
        tokio::select! {
            code = run => code,
            never = feed => never,
        }
    }

    /// Exit codes 126 and 127 fail the operation, and are there all the same.
    async fn exit_code(&self, id: &str, may_wait: bool) -> Result<i64> {
        loop {
            let seen = self.incus.look_at_operation(id).await?.context("Incus has lost track of the command")?;
            match (seen.has_ended(), seen.metadata.r#return) {
                (true, Some(code)) if code >= 0 => return Ok(code),
                (true, _) => bail!("Incus says: {}", seen.err),
                (false, _) if may_wait => {}
                (false, _) => bail!("the connection to Incus broke while the command ran"),
            }
        }
    }
}

async fn answer_pings(socket: &mut Socket) {
    while let Some(Ok(_)) = socket.next().await {}
}
