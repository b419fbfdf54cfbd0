//! Runs a command on the machine.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::time::timeout;

use super::session::Ssh;
use crate::machine::Tail;

pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// It tells our command's output from what the user's profile prints, and shows that a shell has run at all.
const START: &str = "pulumi-ready: start\n";

/// sshd leaves a command running when its client goes away, and only closes its input. So a guard ends it then, with its
/// process group if this shell leads one.
const GUARDED: &str = r#"exec 3<&0
"$@" </dev/null 3<&- &
command=$!
(read -r _ <&3; kill -KILL -$$ || kill -KILL "$command") >/dev/null 2>&1 &
guard=$!
wait "$command"
code=$?
kill "$guard" 2>/dev/null
exit "$code""#;

#[derive(Clone)]
pub struct Shell {
    pub ssh: Ssh,
    pub sudo: bool,
}

#[derive(Default)]
pub struct Exit {
    /// None if it has not ended in time.
    pub code: Option<i64>,
    /// Its start, and one byte more than the limit if there was more.
    pub stdout: Vec<u8>,
    /// The end of both streams.
    pub mixed: Tail<{ 16 << 10 }>,
    has_started: bool,
}

impl Shell {
    /// An error means that the command could not be run, and says why.
    pub async fn run(&self, arguments: &[impl AsRef<str>], limit: Duration) -> Result<Exit> {
        let arguments =
            shlex::try_join(arguments.iter().map(AsRef::as_ref)).context("an argument holds a NUL character")?;
        // It goes in on the input, so that it does not matter how the user's own shell reads quotes, and no log has it.
        let script = format!("{{ set -- {arguments}\nprintf '{START}'\n{GUARDED}\n}}\n");
        let (mut exit, mut opened) = (Exit::default(), None);
        let ended = timeout(limit, async {
            let channel = opened.insert(self.ssh.channel_open_session().await?);
            channel.exec(true, if self.sudo { "sudo -n sh" } else { "sh" }).await?;
            channel.data(script.as_bytes()).await?;
            exit.receive(channel).await;
            Ok::<_, russh::Error>(())
        });
        let ended = ended.await;
        if let Some(channel) = opened {
            drop(channel.close().await);
        }
        match ended {
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => bail!("it opens no session for a command"),
            Ok(_) if exit.code.is_none() => bail!("the connection has ended"),
            _ if exit.has_started => Ok(exit),
            _ => Err(exit.why_not_started()),
        }
    }

    pub async fn run_script(&self, script: &str, arguments: &[&str], limit: Duration) -> Result<Exit> {
        self.run(&[&["sh", "-c", script, "sh"], arguments].concat(), limit).await
    }
}

impl Exit {
    async fn receive(&mut self, channel: &mut Channel<Msg>) {
        let mut has_all_output = false;
        while !(has_all_output && self.code.is_some()) {
            match channel.wait().await {
                Some(ChannelMsg::Data { data }) => self.note_stdout(&data),
                Some(ChannelMsg::ExtendedData { data, .. }) => self.mixed.push(&data),
                Some(ChannelMsg::Eof) => has_all_output = true,
                Some(ChannelMsg::ExitStatus { exit_status }) => self.code = Some(exit_status.into()),
                Some(ChannelMsg::ExitSignal { .. } | ChannelMsg::Failure) => {
                    (self.code, has_all_output) = (Some(255), true)
                }
                Some(ChannelMsg::Close) => return,
                // Some output may be missing.
                None => return self.code = None,
                Some(_) => {}
            }
        }
    }

    fn note_stdout(&mut self, data: &[u8]) {
        self.stdout.extend(data);
        if self.has_started {
            self.mixed.push(data);
        } else if let Some(at) = memchr::memmem::find(&self.stdout, START.as_bytes()) {
            self.stdout.drain(..at + START.len());
            self.mixed.push(&self.stdout);
            self.has_started = true;
        }
        self.stdout.truncate(MAX_OUTPUT_BYTES + 1);
    }

    fn why_not_started(mut self) -> anyhow::Error {
        self.mixed.push(&self.stdout);
        let said = self.mixed.last_lines(1).pop().map(|line| format!(": {line}")).unwrap_or_default();
        anyhow!("it lets the user in, but runs no shell{said}")
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}
