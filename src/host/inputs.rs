//! What a `Host` takes and gives, and the mistakes in it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::Connection;
use crate::lifecycle::{Check, Checkable};
use crate::pulumi::Input;
use crate::waiter::{Cadence, Repetition};

/// Waits until it can log in to a machine over SSH, and the `readyConditions` hold there. A refused port, a key that is
/// not installed yet and a reboot all mean "not yet". It makes nothing, and a preview does not connect.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// Where the machine is, and how to log in.
    #[schemars(extend("x-input-only" = true))]
    pub connection: Input<Connection>,
    /// Text files to wait for and to read once the conditions hold, each under a name of your choice. A relative path
    /// starts in the user's home directory. Each may have up to 1 MiB.
    pub read: Input<Option<BTreeMap<String, String>>>,
    /// Whether to run commands and read files as root. The user must be able to use `sudo` without a password.
    pub sudo: Input<Option<bool>>,
    /// Whether to accept any key from a server that has no `hostKey`, and to send it the `password`.
    insecure: Input<Option<bool>>,
    #[serde(flatten)]
    pub cadence: Cadence,
    #[serde(flatten)]
    pub repetition: Repetition,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// The contents of the files in `read`, by their names.
    #[schemars(extend("x-observed" = true, "x-secret" = true))]
    pub files: BTreeMap<String, String>,
    /// The machine's public key, in the form that `connection.hostKey` takes here and in pulumi-command.
    #[schemars(extend("x-observed" = true))]
    pub host_key: String,
}

impl Inputs {
    pub fn is_insecure(&self) -> bool {
        *self.insecure == Some(true)
    }
}

impl Checkable for Inputs {
    fn check(&self, check: &mut Check) {
        let may_be_insecure = self.is_insecure() || !self.insecure.marks().is_known();
        for server in std::iter::once(&self.connection.server).chain(self.connection.proxy.get()) {
            server.check(check, may_be_insecure);
        }
        for (name, path) in self.read.iter().flatten() {
            let at = self.read.path_of_entry(name);
            if path.starts_with("~/") {
                check.refuse_at(at, "no shell expands \"~\" here; leave out \"~/\", as a relative path starts at home");
            } else if path.contains('\0') || (path.is_empty() && self.read.marks().is_known_at(&at)) {
                check.refuse_at(at, "must be the path of a file");
            }
        }
        self.cadence.check(check);
    }
}
