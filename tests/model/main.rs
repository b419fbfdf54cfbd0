//! The model test of day two. It runs seeded random histories of edits, resource options, failures and changes by
//! hand through the real CLI and servers, and checks each step against a model. Run it with `make model`.
//!
//! `MODEL_HISTORIES` is how many to run, and `MODEL_SEED` the seed of the first. `MODEL_ONLY` is a pattern for the
//! resources' types. A failing history is shrunk unless `CI` is set, and `MODEL_SHRINK` overrides that with 0 or 1.
//! `MODEL_NEIGHBOURS` is how many histories of several resources to run besides, and `MODEL_RESTORES` how many of steps.

#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the end-to-end tests use the rest")]
mod harness;
mod history;
mod model;
mod neighbours;
mod program;
mod restores;
mod run;
mod subjects;

use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value as Json;

use self::harness::{needs, seed};
use self::history::History;
use self::run::{Failure, run};
use self::subjects::Subject;

const AT_ONCE: usize = 5;

/// Drops one move after another for as long as the history still fails.
fn shrink(subject: &Subject, slot: usize, mut history: History, mut failure: Failure) -> (History, Failure) {
    history.moves.truncate(failure.moves_made);
    for index in (0..history.moves.len()).rev() {
        let mut shorter = history.clone();
        shorter.moves.remove(index);
        if let Err(again) = run(subject, slot, &shorter) {
            (history, failure) = (shorter, again);
        }
    }
    (history, failure)
}

/// Does the work for each of the seeds on several threads, which it is told apart by a slot. Gives how many failed.
fn for_each_seed(seeds: Range<usize>, passes: impl Fn(usize, usize) -> bool + Sync) -> usize {
    let [next, failed] = [seeds.start, 0].map(AtomicUsize::new);
    let work = |slot| {
        let own =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| seeds.contains(seed));
        failed.fetch_add(own.filter(|seed| !passes(*seed, slot)).count(), Ordering::Relaxed);
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|slot| drop(scope.spawn(move || work(slot)))));
    failed.into_inner()
}

fn play_neighbours(seeds: Range<usize>, only: &Regex) -> usize {
    let can_run = |server| only.is_match(&format!("ready:{server}:")) && needs::can_run(server, &[server]);
    let scenes: Vec<_> = neighbours::SCENES.iter().filter(|scene| can_run(scene.server)).collect();
    let seeds = if scenes.is_empty() { 0..0 } else { seeds };
    let failed = for_each_seed(seeds.clone(), |seed, slot| {
        let scene = scenes[seed % scenes.len()];
        let history = neighbours::random_history(seed as u64, scene);
        let Err(failure) = neighbours::run(scene, slot, &history) else { return true };
        eprintln!("FAILED seed {seed}, neighbours in {}: {history:?}\n{failure}\n", scene.server);
        false
    });
    eprintln!("neighbours: {} passed, {failed} failed", seeds.len() - failed);
    failed
}

fn play_restores(seeds: Range<usize>, only: &Regex) -> usize {
    let can_run = only.is_match("ready:incus:Steps") && needs::can_run("restores", &["incus"]);
    let (fixed, seeds) = (seeds.end, if can_run { seeds.start..seeds.end + 1 } else { 0..0 });
    let failed = for_each_seed(seeds.clone(), |seed, slot| {
        let history =
            if seed == fixed { restores::FIXED_HISTORY.into() } else { restores::random_history(seed as u64) };
        let Err(error) = restores::run(slot, &history, seed % 2 == 1) else { return true };
        eprintln!("FAILED seed {seed}, restores: {history:?}\n{error:#}\n");
        false
    });
    eprintln!("restores: {} passed, {failed} failed", seeds.len() - failed);
    failed
}

fn number_from_environment(name: &str, default: usize) -> Result<usize> {
    std::env::var(name).map_or(Ok(default), |number| number.parse().context(name.to_owned()))
}

fn main() -> Result<ExitCode> {
    let servers = std::env::var("READY_TESTBED").context("run this with `make model`")?;
    let only = Regex::new(&std::env::var("MODEL_ONLY").unwrap_or_default())?;
    let (first, count) = (seed::choose("MODEL_SEED")? as usize, number_from_environment("MODEL_HISTORIES", 500)?);
    let shrinks = number_from_environment("MODEL_SHRINK", usize::from(std::env::var_os("CI").is_none()))? > 0;

    let all = subjects::all();
    let schema: Json = serde_json::from_str(include_str!("../../schema/schema.json"))?;
    for token in schema["resources"].as_object().context("the schema has no resources")?.keys() {
        ensure!(all.iter().any(|subject| subject.token == token), "{token} has no entry in tests/model/subjects");
    }
    let can_run = |subject: &&Subject| match subject.token.split(':').nth(1) {
        _ if subject.token == subjects::HOST => needs::can_run(subject.token, &["libvirt", "sshd"]),
        Some("index") | None => true,
        Some(server) => needs::can_run(subject.token, &[server]),
    };
    let chosen = all.iter().filter(|subject| only.is_match(subject.token)).filter(can_run);
    let turns: Vec<_> = subjects::in_turns(chosen.collect());
    ensure!(!turns.is_empty(), "MODEL_ONLY matches no resource whose server is running");
    let _site = subjects::prepare_servers(&servers);
    let _sshd = turns.iter().any(|subject| subject.token == subjects::HOST).then(subjects::start_sshd);

    let [moves, commands] = [0, 0].map(AtomicUsize::new);
    let failed = for_each_seed(first..first + count, |seed, slot| {
        let subject = turns[seed % turns.len()];
        let history = History::random(seed as u64, subject);
        moves.fetch_add(history.moves.len(), Ordering::Relaxed);
        let played = run(subject, slot, &history).map(|ran| commands.fetch_add(ran, Ordering::Relaxed));
        let Err(failure) = played else { return true };
        let (history, failure) = if shrinks { shrink(subject, slot, history, failure) } else { (history, failure) };
        eprintln!("FAILED seed {seed}, {}: {:?}\n{failure}\n", subject.token, history.moves);
        false
    });
    let [moves, commands] = [moves, commands].map(AtomicUsize::into_inner);
    eprintln!("{count} histories of {moves} moves; those that passed ran {commands} Pulumi commands");
    eprintln!("model: {} passed, {failed} failed", count - failed);
    let failed = failed + play_neighbours(first..first + number_from_environment("MODEL_NEIGHBOURS", 120)?, &only);
    let failed = failed + play_restores(first..first + number_from_environment("MODEL_RESTORES", 40)?, &only);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
