//! Plays one history through the real CLI, and keeps a transcript that a person can repeat.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};

use crate::harness::{Process, Run, Stack, json, with};
use crate::history::{ByHand, Command, Edit, History, Move};
use crate::model::{Model, Update, World};
use crate::program::{Extra, Program};
use crate::subjects::{NEVER, Object, Place, STRANGER, Subject, UNTIL};

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];
const WAITING: &str = "waiting for";

pub struct Failure {
    pub moves_made: usize,
    error: anyhow::Error,
    transcript: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n=> {:#}", self.transcript.join("\n"), self.error)
    }
}

/// How an `up` is meant to end.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Success,
    TimeOut,
    Kill,
    /// With these words in its error.
    Refusal(&'static str),
}

struct Player<'a> {
    subject: &'a Subject,
    place: Place,
    stack: Stack,
    program: Program,
    /// The programs that have run, without those that were refused.
    earlier: Vec<Program>,
    names_used: u8,
    model: Model,
    world: World,
    /// The last `up` succeeded, and nothing has changed since.
    is_settled: bool,
    is_rebooting: bool,
    transcript: Vec<String>,
    commands: usize,
}

/// Gives the number of Pulumi commands that it took.
pub fn run(subject: &Subject, slot: usize, history: &History) -> Result<usize, Failure> {
    let stack = Stack::new(json!({}));
    let mut player = Player {
        subject,
        place: Place::new(slot),
        stack: if subject.token == UNTIL { stack.with_cloud() } else { stack },
        program: Program::first(history.is_auto_named),
        earlier: Vec::new(),
        names_used: 1,
        model: Model::default(),
        world: World::default(),
        is_settled: false,
        is_rebooting: false,
        transcript: Vec::new(),
        commands: 0,
    };
    let mut moves_made = 0;
    let played = catch_unwind(AssertUnwindSafe(|| {
        player.shell(&subject.make_stranger, &(subject.name)(&player.place, STRANGER))?;
        player.model.foreign = player.look()?.objects;
        for one in &history.moves {
            moves_made += 1;
            player.make(*one)?;
        }
        player.destroy()
    }));
    for object in player.objects().unwrap_or_default() {
        subject.delete_by_hand(&player.place, &object.name);
    }
    subject.remove_stranger.map(|script| player.place.shell(script, &(subject.name)(&player.place, STRANGER)));
    match played.unwrap_or_else(|_| Err(anyhow!("the test's own tools failed; see above"))) {
        Ok(()) => Ok(player.commands),
        Err(error) => Err(Failure { moves_made, error, transcript: player.transcript }),
    }
}

impl Player<'_> {
    fn make(&mut self, one: Move) -> Result<()> {
        match one {
            Move::Edit(edit) => self.edit(edit),
            Move::ByHand(change) => self.change_by_hand(change)?,
            Move::Run(command) => self.command(command)?,
        }
        Ok(())
    }

    fn edit(&mut self, edit: Edit) {
        // Only a create adopts a leftover.
        let is_in_state = self.world.resource(&self.program.resource_name(&self.place)).is_some();
        if edit == Edit::GoBack && self.subject.renames_in_place && is_in_state {
            self.forget_programs_of_leftovers();
        }
        let (before, program) = (self.program, &mut self.program);
        match edit {
            Edit::Plain => program.values.plain = program.values.plain % 3 + 1,
            Edit::Optional => {
                program.values.optional = Some(program.values.optional.unwrap_or(0) + 1).filter(|next| *next < 4)
            }
            Edit::CreateOnly => program.values.create_only ^= 1,
            Edit::Name => self.take_new_name(),
            Edit::WaitInput => program.timeout_minutes += 1,
            Edit::IgnoreChanges => program.ignores_plain ^= true,
            Edit::ReplaceOnChanges => program.replaces_on_optional ^= true,
            Edit::DeleteBeforeReplace => program.deletes_before_replace ^= true,
            Edit::Recheck => program.flips_recheck ^= true,
            Edit::GoBack => {
                // A name that the program drops is kept, so there is no way back to an automatic one.
                let is_way_back =
                    |earlier: &&Program| **earlier != before && earlier.name.is_some() == before.name.is_some();
                *program = *self.earlier.iter().rfind(is_way_back).unwrap_or(&before);
            }
        }
        self.model.optional_is_unsettled |= self.program.values.optional != before.values.optional;
        self.is_settled = false;
    }

    fn take_new_name(&mut self) {
        self.names_used += 1;
        self.program.name = Some(self.names_used);
    }

    fn change_by_hand(&mut self, change: ByHand) -> Result<()> {
        let Some(name) = self.target() else { return Ok(()) };
        let script = self.subject.by_hand(change).context("the subject cannot take this move")?;
        // A stopped machine cannot lose its address.
        if change == ByHand::Reboot && self.is_rebooting {
            return Ok(());
        }
        self.shell(script, &name)?;
        self.is_rebooting |= matches!(change, ByHand::Reboot | ByHand::Stop);
        self.model.is_stale |= matches!(change, ByHand::Drift | ByHand::Delete);
        self.is_settled = false;
        self.look().map(drop)
    }

    /// The name of the object that the resource has, or that it waits for.
    fn target(&self) -> Option<String> {
        match self.subject.list {
            Some(_) => self.declared().map(|object| object.name),
            None => Some((self.subject.name)(&self.place, STRANGER)),
        }
    }

    fn declared(&self) -> Option<Object> {
        self.world.object_of(&self.program.resource_name(&self.place)).cloned()
    }

    fn command(&mut self, command: Command) -> Result<()> {
        let never = self.subject.readiness.as_ref().map(|readiness| readiness.never.clone());
        let never_ready = |timeout: &str| Extra {
            inputs: never.map(|never| with(never, json!({"readyTimeout": timeout}))),
            options: None,
        };
        match command {
            Command::Up => self.up(&[], &Extra::default(), Expect::Success),
            Command::UpWithRefresh => self.up(&["--refresh"], &Extra::default(), Expect::Success),
            Command::Refresh => {
                let run = self.start(&["refresh", "--yes", "--skip-preview"], &Extra::default()).finish();
                ensure!(run.succeeded, "the refresh failed:\n{}", run.text);
                self.model.is_stale = false;
                let before = self.world.objects.clone();
                ensure!(self.look()?.objects == before, "the refresh changed an object");
                Ok(())
            }
            Command::TimeOut => self.up(&[], &never_ready("1s"), Expect::TimeOut),
            Command::Kill => self.up(&[], &never_ready("5m"), Expect::Kill),
            _ => {
                self.settle()?;
                self.command_on_settled_stack(command)
            }
        }
    }

    fn settle(&mut self) -> Result<()> {
        // The first may be refused, which takes the program back to one that is not.
        for _ in 0..2 {
            if !self.is_settled {
                self.up(&["--refresh"], &Extra::default(), Expect::Success)?;
            }
        }
        ensure!(self.is_settled, "going back to the last program that ran did not help");
        Ok(())
    }

    fn command_on_settled_stack(&mut self, command: Command) -> Result<()> {
        let (settled, old_name) = (self.program, self.program.resource_name(&self.place));
        let old = self.world.resource(&old_name).context("the resource is not in the state")?.clone();
        let with_options = |options| Extra { inputs: None, options: Some(options) };
        let is_name_fixed = self.program.name.is_some() && self.subject.list.is_some();
        match command {
            Command::Replace => {
                let clashes = (is_name_fixed && !self.subject.shares_objects) || self.subject.has_exclusive_input;
                let is_refused = clashes && !self.program.deletes_before_replace;
                let expect = if is_refused { Expect::Refusal("deleteBeforeReplace") } else { Expect::Success };
                self.up(&["--replace", old["urn"].as_str().unwrap()], &Extra::default(), expect)
            }
            Command::Mistype => {
                let extra =
                    Extra { inputs: self.subject.mistake.clone(), options: Some(json!({"replaceOnChanges": ["*"]})) };
                self.up(&[], &extra, Expect::Refusal(""))
            }
            Command::TakeStrangersName => {
                self.program.name = Some(STRANGER);
                let words = if self.subject.holds_data { "lose its data" } else { "already exists" };
                self.up(&[], &Extra::default(), Expect::Refusal(words))
            }
            Command::RetainOnDelete => {
                self.up(&[], &with_options(json!({"retainOnDelete": true})), Expect::Success)?;
                self.model.foreign.extend(self.declared());
                self.place.retained += 1;
                self.rename();
                if is_name_fixed {
                    self.take_new_name();
                }
                self.earlier.clear();
                self.up(&[], &Extra::default(), Expect::Success)
            }
            Command::RenameWithAlias => {
                self.rename();
                self.up_after_rename(&old_name, &with_options(json!({"aliases": [old["urn"]]})))
            }
            Command::RenameWithoutAlias if is_name_fixed || self.subject.has_exclusive_input => {
                self.program.resource += 1;
                self.up(&[], &Extra::default(), Expect::Refusal("aliases"))?;
                self.program = settled;
                Ok(())
            }
            Command::RenameWithoutAlias => {
                self.rename();
                self.up(&[], &Extra::default(), Expect::Success)
            }
            Command::RenameWithImportOption => {
                self.rename();
                self.up_after_rename(&old_name, &with_options(json!({"import": old["id"]})))
            }
            _ => {
                self.rename();
                let (new_name, id) = (self.program.resource_name(&self.place), old["id"].as_str().unwrap());
                let import = ["import", self.subject.token, &new_name, id, "--yes", "--skip-preview"];
                let import = [&import[..], &["--protect=false", "--generate-code=false"]].concat();
                let run = self.start(&import, &Extra::default()).finish();
                ensure!(run.succeeded, "the import failed:\n{}", run.text);
                self.up_after_rename(&old_name, &Extra::default())
            }
        }
    }

    /// The earlier programs are renamed too, so that going back is no further rename.
    fn rename(&mut self) {
        self.program.resource += 1;
        self.earlier.iter_mut().for_each(|earlier| earlier.resource = self.program.resource);
        // A leftover has the mark of the old resource, so the new one rightly finds its name taken.
        self.forget_programs_of_leftovers();
    }

    fn forget_programs_of_leftovers(&mut self) {
        let leftovers = self.world.objects.iter().filter(|object| self.model.leftovers.contains(&object.uid));
        let names: Vec<_> = leftovers.map(|object| Some(object.name.clone())).collect();
        self.earlier.retain(|earlier| !names.contains(&earlier.object_name(self.subject, &self.place)));
    }

    fn up_after_rename(&mut self, old_name: &str, extra: &Extra) -> Result<()> {
        let declared = self.world.object_of(old_name).cloned();
        // What an import reads differs from the program, so `replaceOnChanges` would ask for a replacement.
        self.program.replaces_on_optional = false;
        self.up_from(declared, &[], extra, Expect::Success)
    }

    fn up(&mut self, flags: &[&str], extra: &Extra, expect: Expect) -> Result<()> {
        self.up_from(self.declared(), flags, extra, expect)
    }

    fn up_from(&mut self, declared: Option<Object>, flags: &[&str], extra: &Extra, expect: Expect) -> Result<()> {
        let (program, before) = (self.program, self.world.clone());
        let (resource, object_name) =
            (program.resource_name(&self.place), program.object_name(self.subject, &self.place));
        let update = Update {
            program: &program,
            resource: &resource,
            object_name: object_name.as_deref(),
            declared: declared.as_ref(),
            forces_replacement: flags.contains(&"--replace") || expect == Expect::Refusal(""),
        };
        let run = self.finish_up(&[&UP, flags].concat(), extra, expect, update.declared)?;
        self.model.is_stale &= !(flags.contains(&"--refresh") || self.subject.detects_drift);
        let after = self.look()?;
        self.model.check_nothing_is_lost(&update, &before, &after)?;
        self.is_settled = false;

        let is_data_at_stake = self.subject.holds_data && run.text.contains("lose its data");
        let may_change_identity = update.changes_create_only_input() || declared.is_none();
        match expect {
            Expect::Refusal(words) => {
                ensure!(
                    !run.succeeded && run.text.contains(words),
                    "it should be refused with {words:?}:\n{}",
                    run.text
                );
                self.go_back_to_last_run();
                return Ok(());
            }
            _ if !run.succeeded && is_data_at_stake && may_change_identity => {
                self.go_back_to_last_run();
                return Ok(());
            }
            Expect::TimeOut => ensure!(self.waited_in_vain(&run), "it should have timed out:\n{}", run.text),
            Expect::Kill => {
                ensure!(self.waited_in_vain(&run), "it should have waited:\n{}", run.text);
                let made =
                    after.objects.iter().filter(|object| !before.objects.iter().any(|old| old.uid == object.uid));
                self.model.leftovers.extend(made.map(|object| object.uid.clone()));
                // It may also have adopted an object that the state was about to delete.
                let named = after.objects.iter().filter(|object| Some(&object.name) == object_name.as_ref());
                self.model.leftovers.extend(
                    named
                        .filter(|object| declared.as_ref().is_none_or(|own| own.uid != object.uid))
                        .map(|object| object.uid.clone()),
                );
                (self.model.is_stale, self.model.may_have_stray_key) = (true, true);
            }
            Expect::Success => {
                ensure!(run.succeeded, "the update failed:\n{}", run.text);
                let was_stale = self.model.is_stale;
                self.model.check_success(self.subject, &update, &after)?;
                self.is_settled = !was_stale;
                let preview = self.start(&["preview", "--diff", "--expect-no-changes"], extra).finish();
                ensure!(preview.succeeded, "the next preview is not empty:\n{}", preview.text);
            }
        }
        self.earlier.push(program);
        Ok(())
    }

    /// New conditions cannot be waited for on an object that was deleted by hand, and the error says so.
    fn waited_in_vain(&self, run: &Run) -> bool {
        !run.succeeded && (run.text.contains(NEVER) || (self.model.is_stale && run.text.contains("no longer exists")))
    }

    fn go_back_to_last_run(&mut self) {
        self.program = *self.earlier.last().unwrap_or(&self.program);
    }

    /// Kills the CLI in its wait, or lets a rebooting object recover there.
    fn finish_up(
        &mut self,
        arguments: &[&str],
        extra: &Extra,
        expect: Expect,
        declared: Option<&Object>,
    ) -> Result<Run> {
        let mut up = self.start(arguments, extra);
        if expect == Expect::Kill && up.says_before_it_ends(NEVER) {
            let run = up.kill_with_plugins();
            self.transcript.push("# kill -9 it once it waits, and run `pulumi cancel`".to_owned());
            self.stack.unlock();
            return Ok(run);
        }
        if self.is_rebooting && expect == Expect::Success && up.says_before_it_ends(WAITING) {
            // After a rename, the state that was last read has the object under the old resource.
            let name = declared.map(|object| object.name.clone()).or_else(|| self.target());
            if let Some((readiness, name)) = self.subject.readiness.as_ref().zip(name) {
                // The update may be replacing or restarting the object, and then this need not work.
                drop(self.shell(readiness.recover, &name));
            }
            self.is_rebooting = false;
        }
        Ok(up.finish())
    }

    fn destroy(&mut self) -> Result<()> {
        let run = self.start(&["destroy", "--yes", "--skip-preview"], &Extra::default()).finish();
        ensure!(run.succeeded, "the destroy failed:\n{}", run.text);
        let after = self.look()?;
        self.model.check_no_others(&after, None)
    }

    fn start(&mut self, arguments: &[&str], extra: &Extra) -> Process {
        let resources = self.program.resources(self.subject, &self.place, extra);
        if std::mem::replace(&mut self.stack.program["resources"], resources) != self.stack.program["resources"] {
            self.transcript.push(format!("cat >Pulumi.yaml <<'END'\n{}\nEND", self.stack.program));
        }
        self.transcript.push(format!("pulumi {}", arguments.join(" ")));
        self.commands += 1;
        self.stack.start(arguments)
    }

    fn shell(&mut self, script: &str, name: &str) -> Result<()> {
        self.transcript.push(format!("TAG={} NAME={name}; {script}", self.place.tag));
        self.place.shell(script, name).map(drop)
    }

    fn objects(&self) -> Result<Vec<Object>> {
        let mut objects = self.subject.list.as_ref().map_or(Ok(Vec::new()), |list| list(&self.place))?;
        // Incus lists forwards in a random order.
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    /// Reads the servers and the state, and checks what must always hold.
    fn look(&mut self) -> Result<World> {
        self.world = World { objects: self.objects()?, state: self.stack.state() };
        self.model.check_always(self.subject, &self.world)?;
        Ok(self.world.clone())
    }
}
