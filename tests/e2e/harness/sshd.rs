//! The real sshd on loopback. Its sessions find their programs in the stack's `bin` first.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::{Process, Stack};

impl Stack {
    /// Makes the keys `host` and `user`, and lists the latter in `authorized`.
    pub fn make_ssh_keys(&self) {
        self.shell("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done; cp user.pub authorized; chmod 755 .");
    }

    /// `settings` come before the usual ones, and so count instead of them.
    pub fn start_sshd(&self, port: u16, settings: &str) -> Process {
        let own = self.directory().display();
        let usual = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {own}/host\nAuthorizedKeysFile {own}/authorized\nStrictModes no\n\
             PidFile none\nPermitRootLogin yes\nPermitUserRC no\nMaxStartups 100\n\
             SetEnv PATH={own}/bin:/usr/bin:/bin HOME={own} STACK={own}"
        );
        self.write(&format!("sshd-{port}"), format!("{settings}\n{usual}\n"));
        let mut sshd = self.start_shell(&format!("exec $(command -v sshd) -D -e -f $PWD/sshd-{port}"));
        sshd.until_it_says("listening");
        sshd
    }

    pub fn install_script(&self, name: &str, script: &str) {
        let next = self.write("bin/next", format!("#!/bin/sh\ncd \"$STACK\"\n{script}"));
        std::fs::set_permissions(&next, PermissionsExt::from_mode(0o755)).unwrap();
        std::fs::rename(&next, next.with_file_name(name)).unwrap();
    }
}

impl Process {
    /// Ends an sshd with its connections, as a reboot does.
    pub fn stop_with_connections(mut self) {
        let connections = self.children("sshd");
        self.signal(Signal::KILL).finish();
        connections.iter().for_each(|connection| connection.signal_with_descendants(Signal::KILL));
    }
}
