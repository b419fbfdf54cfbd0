//! Breaks the Nth request of each operation of each resource, for every N and in every way, between the real
//! provider and the real servers. After each, one clean `up` must leave exactly the declared object, and a
//! `destroy` none. Run it with `make sweep`.
//!
//! `SWEEP_ONLY` is a pattern for the resources' types. `SWEEP_SHARE=K` runs one in K of each type's faults, and
//! `SWEEP_CLI_SHARE=K` repeats one in K through the real CLI; 0 is none. `SWEEP_SEED` chooses which.

mod cases;
mod cli;
mod grpc;
#[path = "../e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "the end-to-end tests use the rest")]
mod harness;
mod proxy;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use serde_json::Value as Json;

use self::cases::{CHILD, COMPONENT, Case, NOT_SWEPT, Version, step_runs};
use self::harness::{PATIENCE, needs, seed};
use self::proxy::{Fault, Proxy};

/// A trial with a hung request mostly waits.
const AT_ONCE: usize = 10;
/// `customTimeouts` for an operation that meets a hung request, since only that ends it.
const HUNG_SECONDS: f64 = 8.0;
/// How often a trial is run before the failure to meet its fault counts as a failure.
const ATTEMPTS: usize = 4;

/// What keeps the state of one resource, and calls the provider. A timeout of 0 is none.
trait Engine: Sized {
    const NAME: &str;

    async fn new(token: &str, name: &str, config: Json) -> Result<Self>;
    async fn up(&mut self, inputs: &Json, timeout: f64) -> Result<()>;
    async fn destroy(&mut self, timeout: f64) -> Result<()>;
    /// An instance's id, and the `run` steps whose results are in the state.
    async fn finished_steps(&self) -> Result<Option<(String, Vec<String>)>>;
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
enum Verb {
    Create,
    Update,
    Replace,
    Delete,
}

type Injection = (Verb, usize, Fault);

struct Outcome {
    requests: usize,
    /// A run may make fewer requests than the one that was counted.
    met_its_fault: bool,
}

/// A trial that has not met its fault has proved nothing. It is run again, at a request that it did make.
async fn inject<E: Engine>(case: &Case, (verb, mut nth, fault): Injection) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let outcome = trial::<E>(case, verb, Some((nth, fault))).await?;
        if outcome.met_its_fault {
            return Ok(());
        }
        nth = outcome.requests.saturating_sub(1);
    }
    bail!("it never met its fault")
}

async fn trial<E: Engine>(case: &Case, verb: Verb, fault: Option<(usize, Fault)>) -> Result<Outcome> {
    tokio::time::timeout(PATIENCE, run_and_check::<E>(case, verb, fault)).await.context("it got stuck")?
}

async fn run_and_check<E: Engine>(case: &Case, verb: Verb, fault: Option<(usize, Fault)>) -> Result<Outcome> {
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let (tag, proxy) = (format!("s{serial}x"), Proxy::start(case.server)?);
    let mut engine = E::new(case.token, &tag, proxy.config()).await?;
    let inputs = |version| proxy.fill_in(&(case.inputs)(&tag, serial, version));
    if verb != Verb::Create {
        engine.up(&inputs(Version::First), 0.0).await.context("setting up")?;
    }
    let wanted = match verb {
        Verb::Create | Verb::Delete => Version::First,
        Verb::Update => Version::Changed,
        Verb::Replace => Version::Replaced,
    };
    proxy.arm(fault);
    let is_hung = matches!(fault, Some((_, Fault::Hung)));
    let patience = if is_hung { HUNG_SECONDS } else { 0.0 };
    let first =
        if verb == Verb::Delete { engine.destroy(patience).await } else { engine.up(&inputs(wanted), patience).await };
    let requests = proxy.disarm();
    let checks = async {
        ensure!(fault.is_some() || first.is_ok(), "it fails without a fault");
        let timed_out = first.as_ref().is_err_and(|error| format!("{error:#}").contains("timed out after"));
        ensure!(is_hung || !timed_out, "it got stuck");
        if verb != Verb::Delete {
            let finished = engine.finished_steps().await?;
            engine.up(&inputs(wanted), 0.0).await.context("the clean up")?;
            case.expect_one(&tag, wanted).await.context("after the clean up")?;
            let now = engine.finished_steps().await?.map(|(id, _)| id);
            if let Some((id, steps)) = finished.filter(|(id, _)| Some(id) == now.as_ref()) {
                ensure!(step_runs(&id, &steps).await? == steps.len(), "of {steps:?}, a finished step ran again");
            }
        }
        engine.destroy(0.0).await.context("the clean destroy")?;
        case.expect_none(&tag).await.context("after the destroy")?;
        Ok(Outcome { requests, met_its_fault: proxy.broken_request().is_some() })
    };
    checks.await.with_context(|| {
        format!("{:?} gave {:?}", proxy.broken_request(), first.as_ref().map_err(|error| format!("{error:#}")))
    })
}

/// One in `share`, and at least one, so that no type is left out.
fn sample(all: &[Injection], share: usize, seed: impl Hash) -> Vec<Injection> {
    let mut chosen = all.to_vec();
    chosen.sort_by_cached_key(|injection| {
        let mut hasher = DefaultHasher::new();
        (&seed, injection).hash(&mut hasher);
        hasher.finish()
    });
    chosen.truncate(if share == 0 { 0 } else { all.len().div_ceil(share) });
    chosen
}

/// Says of each trial whether it passed.
async fn sweep<E: Engine>(case: &Case, all: &[Injection], share: usize, seed: u64) -> Vec<bool> {
    let trials = sample(all, share, (seed, E::NAME, case.token)).into_iter().map(async |injection| {
        let (verb, nth, fault) = injection;
        let result = inject::<E>(case, injection).await;
        if let Err(error) = &result {
            eprintln!("FAILED {} {}, {verb:?}, request {nth} {fault:?}: {error:#}", case.token, E::NAME);
        }
        result.is_ok()
    });
    let passed: Vec<_> = futures::stream::iter(trials).buffer_unordered(AT_ONCE).collect().await;
    eprintln!("{} {}: {} of {} faults tried", case.token, E::NAME, passed.len(), all.len());
    passed
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let servers = std::env::var("READY_TESTBED").context("run this with `make sweep`")?;
    let only = regex::Regex::new(&std::env::var("SWEEP_ONLY").unwrap_or_default())?;
    let share = |name, default: usize| std::env::var(name).map_or(Ok(default), |share| share.parse());
    let (share, cli_share) = (share("SWEEP_SHARE", 1)?, share("SWEEP_CLI_SHARE", 40)?);
    let seed = seed::choose("SWEEP_SEED")?;
    let schema: Json = serde_json::from_str(include_str!("../../schema/schema.json"))?;
    for token in schema["resources"].as_object().context("the schema has no resources")?.keys() {
        ensure!(
            cases::all().any(|case| case.token == token) || NOT_SWEPT.contains(&token.as_str()),
            "{token} has no case"
        );
    }
    ensure!(cases::all().any(|case| only.is_match(case.token)), "SWEEP_ONLY matches no resource type");
    let mut _kubectl_proxy = None;
    if servers.contains("kubernetes") {
        _kubectl_proxy = Some(proxy::start_kubectl_proxy().await?);
        cases::store_release().await?;
    }
    if servers.contains("incus") {
        cases::create_zone().await?;
    }
    let mut passed = Vec::new();
    for case in cases::all().filter(|case| only.is_match(case.token)) {
        if !needs::can_run(case.token, &[&format!("{:?}", case.server).to_lowercase()]) {
            continue;
        }
        let mut all = Vec::new();
        let verbs = [Verb::Create, Verb::Update, Verb::Replace, Verb::Delete];
        for verb in verbs.into_iter().filter(|verb| case.replaces || *verb != Verb::Replace) {
            let counted = match case.token {
                COMPONENT => trial::<cli::Cli>(case, verb, None).await,
                _ => trial::<grpc::Grpc>(case, verb, None).await,
            };
            let counted = counted.with_context(|| format!("{} {verb:?}", case.token))?;
            let needs_no_server = case.only_waits() && verb == Verb::Delete;
            ensure!(counted.requests > 0 || needs_no_server, "{} {verb:?} went past the proxy", case.token);
            all.extend((0..counted.requests).flat_map(|nth| Fault::ALL.map(|fault| (verb, nth, fault))));
        }
        if case.token != COMPONENT {
            passed.extend(sweep::<grpc::Grpc>(case, &all, share, seed).await);
        }
        if case.token != CHILD {
            let share = if case.token == COMPONENT { share } else { cli_share };
            passed.extend(sweep::<cli::Cli>(case, &all, share, seed).await);
        }
    }
    let failed = passed.iter().filter(|passed| !**passed).count();
    eprintln!("sweep: {} passed, {failed} failed", passed.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
