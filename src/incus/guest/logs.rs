//! The console and the start log, which tell why a guest has died or never answers.

use anyhow::Result;

use super::handle::Guest;
use crate::incus::api::Instance;
use crate::incus::client::Url;
use crate::lifecycle::Operation;
use crate::wait::WaitError;

const KEPT_BYTES: usize = 64 << 10;

impl Guest<'_> {
    /// Passes `result` on, and shows the end of the console if it is a wait that has not passed.
    pub async fn show_console_after<T>(&self, operation: &Operation, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.is::<WaitError>()) {
            self.show(operation, "console", &self.url().child("console")).await;
        }
        result
    }

    pub async fn show_start_log(&self, operation: &Operation, live: &Instance) {
        let file = if live.is_virtual_machine() { "qemu.log" } else { "lxc.log" };
        self.show(operation, "start log", &self.url().child("logs").child(file)).await;
    }

    async fn show(&self, operation: &Operation, what: &str, url: &Url) {
        let read = async {
            let (mut download, mut end) = (self.download_from(url).await.ok()??, Vec::new());
            while let Some(chunk) = download.chunk().await.ok()? {
                end.extend(chunk);
                end.drain(..end.len().saturating_sub(KEPT_BYTES));
            }
            Some(end)
        };
        let end = operation.post_mortem(read).await.flatten().unwrap_or_default();
        operation.show_log(format!("the end of the {what} of {}", self.subject()), &String::from_utf8_lossy(&end));
    }
}
