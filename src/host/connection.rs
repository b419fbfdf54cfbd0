//! Where a machine or its bastion is, and how to log in. The keys are pulumi-command's.

use std::fmt;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::keys::{private_key, public_key};
use crate::digest::digest;
use crate::lifecycle::Check;
use crate::pulumi::Input;

/// How to reach a machine over SSH.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(rename = "ready:index:Connection")]
pub struct Connection {
    #[serde(flatten)]
    pub server: Server,
    /// A bastion through which to reach the machine. The conditions `tcpPort` and `http` are then tried from there.
    pub proxy: Input<Option<Server>>,
}

/// An SSH server, and how to log in to it. Without `privateKey`, `password` and `agentSocketPath`, the agent that
/// `SSH_AUTH_SOCK` names is used.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ready:index:ProxyConnection")]
pub struct Server {
    /// The machine's name or address.
    host: Input<String>,
    /// The default is 22.
    #[schemars(range(min = 1))]
    port: Input<Option<u16>>,
    /// The default is `root`.
    user: Input<Option<String>>,
    /// The text of an Ed25519, ECDSA or RSA key, in OpenSSH's format or PEM. It is never written to a file.
    #[schemars(extend("x-secret" = true))]
    pub private_key: Input<Option<String>>,
    /// The passphrase of `privateKey`.
    #[schemars(extend("x-secret" = true))]
    pub private_key_password: Input<Option<String>>,
    /// The user's password. It needs `hostKey` or `insecure`.
    #[schemars(extend("x-secret" = true))]
    pub password: Input<Option<String>>,
    /// The socket of an SSH agent whose keys to try.
    pub agent_socket_path: Input<Option<String>>,
    /// The server's public key, such as `ssh-ed25519 AAAA…`. Without it, the key of the first login is trusted until an
    /// input changes.
    pub host_key: Input<Option<String>>,
}

impl Server {
    /// An IPv6 address has no brackets here.
    pub fn host(&self) -> &str {
        self.host.trim().trim_start_matches('[').trim_end_matches(']')
    }

    pub fn port(&self) -> u16 {
        self.port.unwrap_or(22)
    }

    pub fn user(&self) -> &str {
        self.user.as_deref().unwrap_or("root")
    }

    /// The same for all who would get the same answer from the same server.
    pub fn digest(&self) -> String {
        let others = [&self.private_key, &self.password, &self.agent_socket_path].map(|input| input.as_deref());
        digest(&[format!("{self} {others:?}").as_bytes()])
    }

    pub fn check(&self, check: &mut Check, is_insecure: bool) {
        if let Some(mistake) =
            self.host.known().filter(|_| self.host.marks().is_given()).and_then(|_| self.fault_of_host())
        {
            check.refuse(&self.host, mistake);
        }
        for input in [&self.user, &self.agent_socket_path] {
            if input.get().is_some_and(String::is_empty) {
                check.refuse(input, "must not be empty");
            } else if input.get().is_some_and(|text| text.contains(char::is_control)) {
                check.refuse(input, "must not hold a line break");
            }
        }
        if let Some((text, passphrase)) = self.private_key.get().zip(self.private_key_password.known())
            && let Err(mistake) = private_key(text, passphrase.as_deref())
        {
            check.refuse(&self.private_key, mistake);
        }
        if self.private_key_password.get().is_some_and(|text| !text.is_empty()) && !self.private_key.marks().is_given()
        {
            check.refuse(&self.private_key_password, "goes only with privateKey");
        }
        if let Some(Err(mistake)) = self.host_key.get().map(|text| public_key(text)) {
            check.refuse(&self.host_key, mistake);
        }
        if self.password.is_some() && !self.host_key.marks().is_given() && !is_insecure {
            let advice = "would go to whichever machine answers at that address. Give its hostKey, or set insecure";
            check.refuse(&self.password, advice);
        }
    }

    fn fault_of_host(&self) -> Option<&'static str> {
        let without_zone = self.host().split('%').next().unwrap_or_default();
        match self.host() {
            "" => Some("is empty; the machine may have had no address yet"),
            _ if without_zone.parse::<IpAddr>().is_ok() => None,
            host if host.contains(['@', ':', '/']) || host.contains(char::is_whitespace) => {
                Some("must be a name or an address alone; the user and the port have keys of their own")
            }
            _ => None,
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{}", self.user(), self.host())?;
        self.port.iter().filter(|port| **port != 22).try_for_each(|port| write!(out, " on port {port}"))
    }
}
