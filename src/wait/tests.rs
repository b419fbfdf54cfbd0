//! The loop on a paused clock, so every time here is exact.

use std::collections::VecDeque;
use std::sync::Mutex;

use anyhow::anyhow;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Says(&'static str),
    /// The state changes, and no event tells of it.
    SilentlySays(&'static str),
    SaysAfterGap(&'static str),
    Hiccup,
    Breaks,
}
use Event::*;

/// Plays events at their times, in seconds.
struct Script {
    started: Instant,
    events: VecDeque<(u64, Event)>,
    state: &'static str,
}

impl Source for Script {
    type Seen = &'static str;

    async fn next(&mut self) -> Result<Observation<&'static str>, SourceError> {
        loop {
            let Some(&(second, event)) = self.events.front() else { return std::future::pending().await };
            sleep_until(self.started + Duration::from_secs(second)).await;
            self.events.pop_front();
            match event {
                Hiccup => return Err(SourceError::Transient(anyhow!("connection refused"))),
                Breaks => return Err(SourceError::Fatal(anyhow!("forbidden"))),
                SilentlySays(state) => self.state = state,
                Says(state) | SaysAfterGap(state) => {
                    self.state = state;
                    return Ok(Observation { seen: state, after_gap: event == SaysAfterGap(state) });
                }
            }
        }
    }

    async fn confirm(&mut self) -> Result<&'static str, SourceError> {
        if self.state == "unreachable" { std::future::pending().await } else { Ok(self.state) }
    }
}

struct Run {
    result: Result<&'static str, String>,
    seconds: f64,
    lines: Vec<String>,
}

/// Waits a minute at most for the state "up". Cancel comes after 50 s if the state is then "hopeless".
async fn run(stable_for: u64, events: &[(u64, Event)]) -> Run {
    let (started, lines, cancel) = (Instant::now(), Mutex::new(Vec::new()), CancellationToken::new());
    if events.contains(&(0, Says("hopeless"))) {
        let cancel = cancel.clone();
        tokio::spawn(async move {
            sleep_until(started + Duration::from_secs(50)).await;
            cancel.cancel();
        });
    }
    let wait = Wait {
        started,
        deadline: started + Duration::from_secs(60),
        stable_for: Duration::from_secs(stable_for),
        cancel: &cancel,
        progress: &|line| lines.lock().unwrap().push(line.to_owned()),
    };
    let mut script = Script { started, events: events.iter().copied().collect(), state: "unreachable" };
    let goal = |state: &&str| match *state {
        "up" => Judgement::READY,
        "dead" => Judgement::because(Verdict::Failed, "dead"),
        other => Judgement::pending("up", other),
    };
    let result = wait.until(&mut script, goal).await.map_err(|error| error.to_string());
    Run { result, seconds: started.elapsed().as_secs_f64(), lines: lines.into_inner().unwrap() }
}

async fn ends(stable_for: u64, events: &[(u64, Event)]) -> (Result<&'static str, String>, f64) {
    let run = run(stable_for, events).await;
    (run.result, run.seconds)
}

fn error(text: &str) -> Result<&'static str, String> {
    Err(text.to_owned())
}

#[tokio::test(start_paused = true)]
async fn it_ends_the_moment_the_goal_is_met_and_reports_only_changes() {
    let run = run(0, &[(0, Says("new")), (1, Says("new")), (2, Says("booting")), (7, Says("up"))]).await;
    assert_eq!((run.result, run.seconds), (Ok("up"), 7.0));
    assert_eq!(run.lines, ["new; waiting for up", "booting; waiting for up"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_says_what_was_wanted_and_seen() {
    let expected = error("timed out after 1m\n  booting; the wait is for up");
    assert_eq!(ends(0, &[(0, Says("booting"))]).await, (expected, 60.0));
}

#[tokio::test(start_paused = true)]
async fn a_failure_a_fatal_error_or_cancel_ends_it_at_once() {
    assert_eq!(ends(0, &[(3, Says("dead"))]).await, (error("failed after 3s\n  dead"), 3.0));
    assert_eq!(ends(0, &[(3, Breaks)]).await, (error("forbidden"), 3.0));
    let cancelled = error("cancelled after 50s\n  hopeless; the wait is for up");
    assert_eq!(ends(0, &[(0, Says("hopeless"))]).await, (cancelled, 50.0));
}

#[tokio::test(start_paused = true)]
async fn transient_errors_are_outlasted_and_the_last_is_kept() {
    assert_eq!(ends(0, &[(1, Hiccup), (2, Hiccup), (9, Says("up"))]).await, (Ok("up"), 9.0));
    let expected = error("timed out after 1m\n  the last error: connection refused");
    assert_eq!(ends(0, &[(1, Hiccup)]).await, (expected, 61.0));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_is_noticed_late_names_its_limit() {
    let (started, cancel) = (Instant::now(), CancellationToken::new());
    let deadline = started + Duration::from_secs(8);
    let wait = Wait { started, deadline, stable_for: Duration::ZERO, cancel: &cancel, progress: &|_| {} };
    let mut script = Script { started, events: [].into(), state: "unreachable" };
    let (ended, ()) =
        tokio::join!(wait.until(&mut script, |_| Judgement::READY), tokio::time::advance(Duration::from_secs(9)));
    assert_eq!(ended.unwrap_err().to_string(), "timed out after 8s\n  the server did not answer");
}

#[tokio::test(start_paused = true)]
async fn a_source_that_always_fails_is_asked_with_pauses() {
    let (mut attempts, cancel) = (0, CancellationToken::new());
    let started = Instant::now();
    let deadline = started + Duration::from_secs(60);
    let wait = Wait { started, deadline, stable_for: Duration::ZERO, cancel: &cancel, progress: &|_| {} };
    let mut failing = Attempts(|| {
        attempts += 1;
        async { Err::<(), _>(SourceError::Transient(anyhow!("no"))) }
    });
    assert!(wait.until(&mut failing, |()| Judgement::READY).await.is_err());
    assert!((30..50).contains(&attempts), "{attempts}");
}

#[tokio::test(start_paused = true)]
async fn a_change_that_no_event_told_of_is_found_by_the_last_look() {
    assert_eq!(ends(0, &[(0, Says("booting")), (5, SilentlySays("up"))]).await, (Ok("up"), 60.0));
}

#[tokio::test(start_paused = true)]
async fn stability_counts_from_the_last_break_gap_or_error() {
    assert_eq!(ends(10, &[(2, Says("up")), (5, Says("up"))]).await, (Ok("up"), 12.0));
    assert_eq!(ends(10, &[(2, Says("up")), (5, Says("down")), (6, Says("up"))]).await, (Ok("up"), 16.0));
    assert_eq!(ends(10, &[(2, Says("up")), (7, SaysAfterGap("up"))]).await, (Ok("up"), 17.0));
    assert_eq!(ends(10, &[(2, Says("up")), (7, Hiccup), (8, Says("up"))]).await, (Ok("up"), 18.0));
}

#[tokio::test(start_paused = true)]
async fn stability_needs_a_fresh_read_at_its_end() {
    let expected = error("timed out after 1m\n  down; the wait is for up");
    assert_eq!(ends(10, &[(2, Says("up")), (5, SilentlySays("down"))]).await, (expected, 60.0));
}

#[tokio::test(start_paused = true)]
async fn holding_too_briefly_is_a_timeout_that_says_so() {
    let expected =
        error("timed out after 1m\n  the conditions have held for 5s; stableFor waits for them to hold for 10s");
    assert_eq!(ends(10, &[(55, Says("up"))]).await, (expected, 60.0));
}
