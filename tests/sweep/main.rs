//! Breaks the Nth request of each operation of each resource, for every N and in every way, between the real
//! provider and the real servers. After each, one clean `up` must leave exactly the declared object, and a
//! `destroy` none. Run it with `make sweep`.
//!
//! `SWEEP_ONLY` is a pattern for the cases' names, and `SWEEP_SHARE=K` runs a seeded one in K of the faults.

mod cases;
mod engine;
mod proxy;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;

use self::cases::{Case, Version};
use self::engine::Engine;
use self::proxy::{Fault, Proxy};

const AT_ONCE: usize = 4;
/// `customTimeouts` for an operation that meets a fault, since a hung request ends only by it.
const PATIENCE_SECONDS: f64 = 6.0;

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Verb {
    Create,
    Update,
    Replace,
    Delete,
}

/// Gives how many requests the operation made.
async fn trial(case: &Case, verb: Verb, fault: Option<(usize, Fault)>, serial: usize) -> Result<usize> {
    let tag = format!("s{:x}x{serial}", std::process::id() % 4096);
    let proxy = Proxy::start(case.server).await?;
    let mut engine = Engine::new(case.token, &tag, proxy.config());
    let inputs = |version| (case.inputs)(&tag, serial, version);
    if verb != Verb::Create {
        engine.up(&inputs(Version::First), 0.0).await.context("setting up")?;
    }
    let wanted = match verb {
        Verb::Create | Verb::Delete => Version::First,
        Verb::Update => Version::Changed,
        Verb::Replace => Version::Replaced,
    };
    proxy.arm(fault);
    let patience = if fault.is_some() { PATIENCE_SECONDS } else { 0.0 };
    let first =
        if verb == Verb::Delete { engine.destroy(patience).await } else { engine.up(&inputs(wanted), patience).await };
    let requests = proxy.disarm();
    let checks = async {
        ensure!(fault.is_some() || first.is_ok(), "it fails without a fault");
        if verb != Verb::Delete {
            let steps_done = engine.finished_steps();
            let runs_before = case.step_runs(&tag, &steps_done).await?;
            engine.up(&inputs(wanted), 0.0).await.context("the clean up")?;
            let (found, details) = case.find(&tag).await?;
            ensure!(found == 1 && details.contains(wanted.marker()), "after the clean up there are {found}: {details}");
            ensure!(
                verb != Verb::Create || case.step_runs(&tag, &steps_done).await? == runs_before,
                "a finished step ran again"
            );
        }
        engine.destroy(0.0).await.context("the clean destroy")?;
        let (found, details) = case.find(&tag).await?;
        ensure!(found == 0, "after the destroy there are {found}: {details}");
        Ok(requests)
    };
    checks.await.with_context(|| {
        format!("{:?} gave {:?}", proxy.broken_request(), first.as_ref().map_err(|error| format!("{error:#}")))
    })
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    ensure!(std::env::var("READY_TESTBED").is_ok(), "run this with `make sweep`");
    let only = regex::Regex::new(&std::env::var("SWEEP_ONLY").unwrap_or_default())?;
    let share: u64 = std::env::var("SWEEP_SHARE").map_or(Ok(1), |share| share.parse())?;
    let _kubectl_proxy = proxy::start_kubectl_proxy().await?;
    let (mut serial, mut all_failures) = (0, 0);
    for case in cases::ALL.iter().filter(|case| only.is_match(case.token)) {
        let (mut faults, mut failures) = (Vec::new(), 0);
        for verb in [Verb::Create, Verb::Update, Verb::Replace, Verb::Delete]
            .into_iter()
            .filter(|verb| case.replaces || *verb != Verb::Replace)
        {
            serial += 1;
            let requests = trial(case, verb, None, serial).await.with_context(|| format!("{} {verb:?}", case.token))?;
            faults.extend((0..requests).flat_map(|nth| Fault::ALL.map(|fault| (verb, nth, fault))));
        }
        let all = faults.len();
        faults.retain(|fault| {
            let mut hasher = DefaultHasher::new();
            (case.token, fault).hash(&mut hasher);
            hasher.finish().is_multiple_of(share)
        });
        let trials = faults.iter().zip(serial + 1..).map(async |(&(verb, nth, fault), serial)| {
            (verb, nth, fault, trial(case, verb, Some((nth, fault)), serial).await)
        });
        let mut trials = futures::stream::iter(trials).buffer_unordered(AT_ONCE);
        while let Some((verb, nth, fault, result)) = trials.next().await {
            if let Err(error) = result {
                failures += 1;
                eprintln!("FAILED {} {verb:?}, request {nth} {fault:?}: {error:#}", case.token);
            }
        }
        eprintln!("{}: {} of {all} faults tried, {failures} failed", case.token, faults.len());
        (serial, all_failures) = (serial + faults.len(), all_failures + failures);
    }
    Ok(if all_failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
