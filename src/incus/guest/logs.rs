//! The console and the start log, which tell why a guest has died or never answers.

use anyhow::Result;

use super::handle::Guest;
use crate::incus::api::Instance;
use crate::incus::client::Url;
use crate::lifecycle::Operation;
use crate::machine::Tail;
use crate::wait::WaitError;

const KEPT_BYTES: usize = 64 << 10;
/// LXC names the cause first. With a line that has one of these, it starts to tidy up.
const TIDYING: [&str; 2] = ["An error occurred in another process", "Received container state"];

impl Guest<'_> {
    /// Passes `result` on, and shows the end of the console if it is a wait that has not passed.
    pub async fn show_console_after<T>(&self, operation: &Operation, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.is::<WaitError>()) {
            let log = self.read_log(operation, &self.url().child("console")).await;
            operation.show_redacted(format!("the end of the console of {}", self.subject()), &log);
        }
        result
    }

    pub async fn show_start_log(&self, operation: &Operation, live: &Instance) {
        let file = if live.is_virtual_machine() { "qemu.log" } else { "lxc.log" };
        let log = self.read_log(operation, &self.url().child("logs").child(file)).await;
        let causes = log.into_iter().take_while(|line| !TIDYING.iter().any(|words| line.contains(words)));
        operation.show_redacted(format!("the start log of {}", self.subject()), &Vec::from_iter(causes));
    }

    /// Gives the last lines, or none if it cannot be read.
    async fn read_log(&self, operation: &Operation, url: &Url) -> Vec<String> {
        let read = async {
            let (mut download, mut end) = (self.download_from(url).await.ok()??, Tail::<KEPT_BYTES>::default());
            while let Some(chunk) = download.chunk().await.ok()? {
                end.push(&chunk);
            }
            Some(end.redacted(operation))
        };
        operation.post_mortem(read).await.flatten().unwrap_or_default()
    }
}
