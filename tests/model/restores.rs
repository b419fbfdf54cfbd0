//! Histories in which an instance with steps is restored and rebuilt. After each `up` the guest must hold what the
//! steps declare, and exactly those must have run whose last run the guest did not hold.

use anyhow::{Result, ensure};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::harness::{Json, Stack, json, with};
use crate::subjects::Place;

const STEPS: [&str; 4] = ["once", "first", "follower", "last"];

#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// Changes this one of the steps.
    Edit(usize),
    Snapshot,
    /// To the snapshot that is this many before the newest.
    Restore(usize),
    Rebuild,
    Refresh,
    Up,
}

/// Its snapshot has the config from before a rebuild and the files from after it, which few random ones have. A refresh
/// notices a loss and does not mend it.
pub const FIXED_HISTORY: [Move; 12] = {
    use Move::*;
    [Up, Rebuild, Snapshot, Refresh, Restore(0), Up, Restore(0), Up, Restore(0), Refresh, Restore(0), Up]
};

pub fn random_history(seed: u64) -> Vec<Move> {
    use Move::*;
    let changes = vec![Edit(0), Edit(1), Edit(1), Edit(3), Snapshot, Restore(0), Restore(0), Restore(1), Rebuild];
    let rounds = prop::collection::vec(prop::collection::vec(select(changes), 1..=3), 4);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let rounds = rounds.new_tree(&mut runner).unwrap().current();
    [Up, Snapshot].into_iter().chain(rounds.into_iter().flat_map(|changes| changes.into_iter().chain([Up]))).collect()
}

/// For each step, the number of the move in which it ran, and its version then.
type Runs = [Option<(usize, u8)>; STEPS.len()];

fn program(name: &str, versions: [u8; STEPS.len()], are_standalone: bool) -> Json {
    let options = [json!({"once": true}), json!({}), json!({"rerunAfter": ["first"]}), json!({})];
    let steps = STEPS.iter().zip(versions).zip(options).map(|((step, version), options)| {
        with(json!({"name": step, "run": {"script": format!("echo {version} >/{step}; echo {step} >>/log")}}), options)
    });
    let holder = if are_standalone { "steps" } else { "box" };
    let mut resources = json!({
        "box": {"type": "ready:incus:Instance", "properties": {"name": name, "image": "busybox", "stopTimeout": "0"}},
        "steps": {"type": "ready:incus:Steps", "properties": {"instance": "${box.name}"}},
    });
    resources[holder]["properties"]["steps"] = steps.collect();
    resources
}

pub fn run(slot: usize, history: &[Move], are_standalone: bool) -> Result<()> {
    let (place, mut stack) = (Place::new(slot), Stack::new(json!({})));
    let played = play(&place, &mut stack, history, are_standalone);
    let destroyed = stack.destroy();
    played?;
    ensure!(destroyed.succeeded, "the destroy failed:\n{}", destroyed.text);
    Ok(())
}

fn play(place: &Place, stack: &mut Stack, history: &[Move], are_standalone: bool) -> Result<()> {
    let name = format!("{}-box", place.tag);
    let shell = |script: &str| place.shell(script, &name);
    let (mut versions, mut snapshots) = ([0; STEPS.len()], Vec::<Runs>::new());
    let [mut in_guest, mut in_stack] = [Runs::default(); 2];
    for (number, one) in history.iter().enumerate() {
        match *one {
            Move::Edit(step) => versions[step] += 1,
            Move::Snapshot => {
                shell(&format!("incus snapshot create $NAME s{}", snapshots.len()))?;
                snapshots.push(in_guest);
            }
            Move::Restore(back) => {
                let Some(index) = snapshots.len().checked_sub(back + 1) else { continue };
                shell(&format!("incus snapshot restore $NAME s{index}"))?;
                in_guest = snapshots[index];
            }
            Move::Rebuild => {
                for index in 0..std::mem::take(&mut snapshots).len() {
                    shell(&format!("incus snapshot delete $NAME s{index}"))?;
                }
                shell("incus rebuild --force busybox $NAME")?;
                in_guest = Runs::default();
            }
            Move::Refresh => {
                let refresh = stack.refresh();
                ensure!(refresh.succeeded, "move {number} failed:\n{}", refresh.text);
            }
            Move::Up => {
                let is_due = |step: usize| {
                    in_guest[step] != in_stack[step] || in_stack[step].is_none_or(|(_, ran)| ran != versions[step])
                };
                let due = [in_guest[0].is_none(), is_due(1), is_due(1) || is_due(2), is_due(3)];
                stack.program["resources"] = program(&name, versions, are_standalone);
                let up = stack.up();
                ensure!(up.succeeded, "move {number} failed:\n{}", up.text);
                let due = Vec::from_iter((0..STEPS.len()).filter(|step| due[*step]));
                due.iter().for_each(|step| in_guest[*step] = Some((number, versions[*step])));
                in_stack = in_guest;

                let found =
                    shell("incus exec $NAME -- sh -c 'touch /log; cat /log /once /first /follower /last; rm /log'")?;
                let held = in_guest.iter().flatten().map(|(_, version)| version.to_string());
                let expected = Vec::from_iter(due.iter().map(|step| STEPS[*step].to_owned()).chain(held));
                ensure!(found.lines().eq(&expected), "move {number}: {found:?} instead of {expected:?}\n{}", up.text);
            }
        }
    }
    Ok(())
}
