//! Starts a program so that it ends, with all that it has started, when its [`Group`] is dropped.

pub use platform::{Group, shell};

/// Kills a process group when it is dropped. Unlike a [`Group`], it needs no shell, and dies with the provider.
pub struct GroupKiller(#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has groups"))] Option<u32>);

impl GroupKiller {
    pub fn of(leader: &tokio::process::Child) -> Self {
        Self(leader.id())
    }

    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for GroupKiller {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(platform::pid) {
            // They may all have ended.
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::process::{ExitStatus, Stdio};

    use rustix::process::{Pid, Signal, kill_process};
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
    use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

    use super::GroupKiller;

    /// Its input closes however the provider ends, even by `kill -9`. The program may signal its own group.
    const GUARD: &str = "trap '' HUP INT TERM TTIN TTOU; read -r _; kill -KILL 0";

    pub fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-e", "-c", "--", script]);
        command
    }

    pub struct Group {
        /// It comes first, so that it is dropped before the guard is reaped.
        _killer: GroupKiller,
        /// The group's leader. While it is not reaped, no other group can get this one's id.
        _guard: Child,
        program: Child,
    }

    impl Group {
        pub fn start(mut command: Command) -> io::Result<Self> {
            let mut guard = Command::new("/bin/sh");
            guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let guard = guard.process_group(0).spawn()?;
            let id = guard.id().and_then(pid).ok_or(io::ErrorKind::Interrupted)?;
            let program = command.process_group(id.as_raw_pid()).spawn()?;
            Ok(Self { _killer: GroupKiller::of(&guard), _guard: guard, program })
        }

        pub fn take_streams(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
            (self.program.stdin.take(), self.program.stdout.take(), self.program.stderr.take())
        }

        pub async fn wait(&mut self) -> io::Result<ExitStatus> {
            self.program.wait().await
        }
    }

    impl Drop for Group {
        fn drop(&mut self) {
            // These may have left the group, as `timeout` does. Any of them may have ended by now.
            for process in self.program.id().and_then(pid).map(family_of).unwrap_or_default() {
                let _ = kill_process(process, Signal::KILL);
            }
        }
    }

    /// The process and its descendants.
    fn family_of(ancestor: Pid) -> Vec<Pid> {
        let Ok(mut system) = System::new() else { return vec![ancestor] };
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            false,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        let as_ours = |id: sysinfo::Pid| pid(id.as_u32());
        let (mut family, mut searched) = (vec![ancestor], 0);
        while let Some(&parent) = family.get(searched) {
            let children =
                system.processes().values().filter(|process| process.parent().and_then(as_ours) == Some(parent));
            family.extend(children.filter_map(|child| as_ours(child.pid())));
            searched += 1;
        }
        family
    }

    pub fn pid(id: u32) -> Option<Pid> {
        Pid::from_raw(id.try_into().ok()?)
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::process::ExitStatus;

    use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
    use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

    pub fn shell(script: &str) -> Command {
        let mut command = Command::new("cmd");
        command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{script}\""));
        command
    }

    /// Windows ends the processes of this job when its handle closes, however the provider ends.
    pub struct Group(Box<dyn ChildWrapper>);

    impl Group {
        pub fn start(command: Command) -> io::Result<Self> {
            CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
        }

        pub fn take_streams(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
            (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
        }

        /// The job's own `wait` would also wait for what the program has left running.
        pub async fn wait(&mut self) -> io::Result<ExitStatus> {
            self.0.inner_mut().wait().await
        }
    }
}
