mod backend;
mod cloud;
pub mod needs;
mod process;
pub mod relay;
pub mod seed;
mod sshd;
mod stack;
pub mod vault;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub use backend::SELECTED_STACK;
pub use needs::{installed, skip};
pub use process::{Offspring, Process, Run};
pub use relay::{Address, Link, Relay};
pub use serde_json::{Value as Json, json};
pub use stack::{SMALL_HEADERS, Stack};

/// Far longer than any one command or event should take. Reaching it is a hang, not a measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(115);

/// Ends the test unless it has all of these, which `needs.rs` lists. In CI that is a failure.
macro_rules! needs {
    ($($need:literal),+) => {
        if !$crate::harness::needs::can_run(&$crate::harness::needs::this_test(), &[$($need),+]) {
            return;
        }
    };
}

/// Makes three tests of each function, which takes the back end's name.
macro_rules! on_each_back_end {
    ($($(#[$attribute:meta])? $test:ident),*) => {$(
        mod $test {
            on_each_back_end!($test: $(#[$attribute])? kubernetes "kubernetes");
            on_each_back_end!($test: $(#[$attribute])? incus "incus");
            on_each_back_end!($test: $(#[$attribute])? libvirt "libvirt");
        }
    )*};
    ($test:ident: $($(#[$attribute:meta])? $name:ident $server:literal),*) => {$(
        #[test]
        $(#[$attribute])?
        fn $name() {
            needs!($server);
            super::$test($server);
        }
    )*};
}

#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(what, Duration::from_millis(100), PATIENCE, attempt)
}

#[track_caller]
fn poll<T>(what: &str, pause: Duration, patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < patience, "gave up waiting for {what}");
        std::thread::sleep(pause);
    }
}

/// The one that the testbed has installed.
pub fn provider_binary() -> String {
    Process::run("sh", &["-c", "command -v pulumi-resource-ready"]).ok().stdout.trim().to_owned()
}

/// It lies below the ports that the kernel hands out, so that no connection takes it before its server has started.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    // Without root, several test programs share one network.
    let candidate =
        || 20_000 + ((std::process::id() % 12 * 1000 + NEXT.fetch_add(1, Ordering::Relaxed)) % 12_000) as u16;
    std::iter::repeat_with(candidate).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub fn secret(text: &str) -> Json {
    json!({"fn::secret": text})
}

/// `base` with the keys of `more`.
pub fn with(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
