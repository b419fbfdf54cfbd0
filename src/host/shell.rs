//! Runs a command on the machine.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use memchr::memmem;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::time::{sleep, timeout};

use super::session::Ssh;
use crate::digest::random_token;
use crate::lifecycle::Operation;
use crate::pulumi::Cut;

pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// How much of a log to ask for. It is more than is shown, because blank lines are left out.
pub const LOG_LINES: usize = 30;
/// A hardened sshd allows only one or two sessions at a time.
const BETWEEN_REFUSED_SESSIONS: Duration = Duration::from_millis(250);

/// The marks tell our command's output from what the user's profile prints, and show that a shell has run at all.
///
/// sshd leaves a command running when its client goes away, and only closes its input. So a guard ends it then, with its
/// process group if it or this shell leads one.
const GUARDED: &str = r#"exec 3<&0
lead=; command -v setsid >/dev/null 2>&1 && lead=setsid
printf %s "$mark"
$lead "$@" </dev/null 2>&1 3<&- &
command=$!
(read -r _ <&3; kill -KILL "-$command" || kill -KILL -$$ || kill -KILL "$command") >/dev/null 2>&1 &
guard=$!
wait "$command"
code=$?
kill -KILL "$guard" "-$command" 2>/dev/null
printf '%s%03d' "$mark" "$code"
exit"#;
const CODE_DIGITS: usize = 3;

#[derive(Clone)]
pub struct Shell {
    pub ssh: Ssh,
    pub sudo: bool,
}

#[derive(Default)]
pub struct Exit {
    /// None if it has not ended in time.
    pub code: Option<i64>,
    /// Both streams. If they have more than the limit, it is their end, and still has more.
    pub output: Vec<u8>,
    has_started: bool,
}

/// Closes the channel when it is dropped, which sets off the guard.
struct Closer(Option<ChannelWriteHalf<Msg>>);

impl Drop for Closer {
    fn drop(&mut self) {
        if let Some((channel, runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(async move { channel.close().await });
        }
    }
}

impl Shell {
    /// An error means that the command could not be run, and says why.
    pub async fn run(&self, arguments: &[impl AsRef<str>], limit: Duration) -> Result<Exit> {
        let arguments =
            shlex::try_join(arguments.iter().map(AsRef::as_ref)).context("an argument holds a NUL character")?;
        // It goes in on the input, so that it does not matter how the user's own shell reads quotes, and no log has it.
        let mark = random_token()?;
        let script = format!("{{ set -- {arguments}\nmark={mark}\n{GUARDED}\n}}\n");
        let (mut exit, mut closer) = (Exit::default(), Closer(None));
        let ended = timeout(limit, async {
            let (mut incoming, outgoing) = self.open().await?;
            let outgoing = closer.0.insert(outgoing);
            outgoing.exec(true, if self.sudo { "sudo -n sh" } else { "sh" }).await?;
            outgoing.data(script.as_bytes()).await?;
            exit.receive(&mut incoming, mark.as_bytes()).await;
            Ok::<_, russh::Error>(())
        });
        match ended.await {
            _ if exit.code.is_some() => Ok(exit),
            _ if self.ssh.is_closed() => bail!("the connection has ended"),
            Err(_) if closer.0.is_none() => bail!("it opens no session for a command"),
            Err(_) if exit.has_started => Ok(exit),
            Ok(_) if exit.has_started => bail!("the command's shell has been ended"),
            _ => {
                let said = Some(exit.last_line()).filter(|line| !line.is_empty()).map(|line| format!(": {line}"));
                Err(anyhow!("it lets the user in, but runs no shell{}", said.unwrap_or_default()))
            }
        }
    }

    /// What the script writes to its standard error is dropped.
    pub async fn run_script(&self, script: &str, arguments: &[&str], limit: Duration) -> Result<Exit> {
        self.run(&[&["sh", "-c", &format!("exec 2>/dev/null\n{script}"), "sh"], arguments].concat(), limit).await
    }

    async fn open(&self) -> Result<(ChannelReadHalf, ChannelWriteHalf<Msg>), russh::Error> {
        loop {
            match self.ssh.channel_open_session().await {
                Err(russh::Error::ChannelOpenFailure(_)) => sleep(BETWEEN_REFUSED_SESSIONS).await,
                opened => return Ok(opened?.split()),
            }
        }
    }
}

impl Exit {
    async fn receive(&mut self, channel: &mut ChannelReadHalf, mark: &[u8]) {
        while self.code.is_none() {
            match channel.wait().await {
                Some(ChannelMsg::Data { data }) => self.take_in(&data, mark),
                // It may say why no shell runs.
                Some(ChannelMsg::ExtendedData { data, .. }) if !self.has_started => self.take_in(&data, mark),
                Some(ChannelMsg::Close | ChannelMsg::Failure) | None => return,
                Some(_) => {}
            }
        }
    }

    fn take_in(&mut self, data: &[u8], mark: &[u8]) {
        let mut unsearched = self.output.len().saturating_sub(mark.len() + CODE_DIGITS);
        self.output.extend(data);
        while let Some(at) = memmem::find(&self.output[unsearched..], mark).map(|at| unsearched + at) {
            if self.has_started {
                let Some(digits) = self.output[at + mark.len()..].get(..CODE_DIGITS) else { return };
                self.code = Some(String::from_utf8_lossy(digits).parse().unwrap_or(-1));
                return self.output.truncate(at);
            }
            self.output.drain(..at + mark.len());
            (self.has_started, unsearched) = (true, 0);
        }
        if self.output.len() > 3 * MAX_OUTPUT_BYTES {
            self.output.drain(..MAX_OUTPUT_BYTES);
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }

    /// What may be shown of it. `is_cut` is set if the command itself has left out the start.
    pub fn redacted(&self, operation: &Operation, is_cut: bool) -> Vec<String> {
        operation.redact_log(
            &self.text(),
            Cut { start: is_cut || self.output.len() > MAX_OUTPUT_BYTES, end: self.code.is_none() },
        )
    }

    /// For a command that has asked for the last [`LOG_LINES`] lines of a log.
    pub fn show_as_log(&self, operation: &Operation, name: &str) {
        let is_cut = self.text().lines().count() >= LOG_LINES;
        operation.show_redacted(format!("the end of {name}"), &self.redacted(operation, is_cut));
    }

    fn last_line(&self) -> String {
        self.text().trim_end().rsplit(['\n', '\r']).next().unwrap_or_default().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_between_the_marks_is_the_output_however_it_is_cut_up() {
        let stream = b"a greeting<mark>text\n<mark>042a farewell";
        for size in 1..=stream.len() {
            let mut exit = Exit::default();
            for chunk in stream.chunks(size) {
                if exit.code.is_none() {
                    exit.take_in(chunk, b"<mark>");
                }
            }
            assert_eq!((exit.text().as_str(), exit.code), ("text\n", Some(42)));
        }
    }
}
