//! Seeded random histories of an object, played to the loop and the real judge on a paused clock, and held against
//! a model that knows what was true when.

use std::sync::LazyLock;

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::condition::{Compiler, Criteria, Snapshot, Specs, Vocabulary};

const DEADLINE: u64 = 60;
const OUR_GENERATION: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Truth {
    Reports {
        phase: &'static str,
        generation: i64,
    },
    Deleted,
    /// Made again by someone else, and ready.
    Replaced,
}

/// How the source learns of a change.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Delivery {
    Event,
    AfterGap,
    /// It is told only that the connection broke.
    Error,
    Never,
}

/// Each at an odd second, so that none coincides with the deadline.
type History = Vec<(u64, Truth, Delivery)>;

impl Truth {
    fn is_ready(self) -> bool {
        matches!(self, Self::Reports { phase: "Up", generation } if generation >= OUR_GENERATION)
    }

    fn is_final(self) -> bool {
        !matches!(self, Self::Reports { phase, generation } if phase != "Broken" || generation < OUR_GENERATION)
    }

    fn object(self) -> Json {
        match self {
            Self::Reports { phase, generation } => {
                json!({"uid": "ours", "status": {"phase": phase, "observedGeneration": generation}})
            }
            Self::Deleted => Json::Null,
            Self::Replaced => json!({"uid": "other", "status": {"phase": "Up"}}),
        }
    }
}

fn history() -> impl Strategy<Value = History> {
    let phase = prop_oneof![8 => Just("Up"), 6 => Just("Starting"), 1 => Just("Broken")];
    let truth = prop_oneof![
        30 => (phase, 1..4i64).prop_map(|(phase, generation)| Truth::Reports { phase, generation }),
        1 => Just(Truth::Deleted),
        1 => Just(Truth::Replaced),
    ];
    let delivery = prop_oneof![6 => Just(Delivery::Event), 1 => Just(Delivery::AfterGap), 1 => Just(Delivery::Error), 1 => Just(Delivery::Never)];
    let changes = prop::collection::btree_map(0..20u64, (truth, delivery), 0..12);
    changes.prop_map(|changes| {
        changes.into_iter().map(|(slot, (truth, delivery))| (slot * 4 + 1, truth, delivery)).collect()
    })
}

fn truth_at(history: &History, time: Duration) -> Truth {
    let past = history.iter().rfind(|(second, ..)| Duration::from_secs(*second) <= time);
    past.map_or(Truth::Reports { phase: "Up", generation: 1 }, |(_, truth, _)| *truth)
}

struct Player<'a> {
    history: &'a History,
    played: usize,
    started: Instant,
}

impl Source for Player<'_> {
    type Seen = Json;

    async fn next(&mut self) -> Result<Observation<Json>, SourceError> {
        while let Some(&(second, truth, delivery)) = self.history.get(self.played) {
            sleep_until(self.started + Duration::from_secs(second)).await;
            self.played += 1;
            match delivery {
                Delivery::Never => {}
                Delivery::Error => return Err(SourceError::Transient(anyhow::anyhow!("broken"))),
                _ => return Ok(Observation { seen: truth.object(), after_gap: delivery == Delivery::AfterGap }),
            }
        }
        std::future::pending().await
    }

    async fn confirm(&mut self) -> Result<Json, SourceError> {
        Ok(truth_at(self.history, self.started.elapsed()).object())
    }
}

/// Tells whether the wait succeeded, and when it ended.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play(history: &History, stable_for: Duration) -> (bool, Duration) {
    static CRITERIA: LazyLock<Criteria> = LazyLock::new(|| {
        struct Plain;
        impl crate::condition::InputMarks for Plain {}
        let phase = |word| serde_json::from_value::<Specs>(json!([{"status": word}])).unwrap();
        let mut compiler = Compiler::new(Vocabulary::OPEN, &Plain);
        Criteria {
            ready: compiler.ready_conditions(&phase("Up"), ""),
            fail: compiler.fail_conditions(&phase("Broken"), ""),
        }
    });
    let (started, cancel) = (Instant::now(), CancellationToken::new());
    let wait = Wait {
        started,
        deadline: started + Duration::from_secs(DEADLINE),
        stable_for,
        cancel: &cancel,
        progress: &|_| {},
    };
    let goal = |object: &Json| match object["uid"].as_str() {
        Some("ours") => CRITERIA.judge(&Snapshot { generation: Some(OUR_GENERATION), ..Snapshot::of(object) }),
        _ => Judgement::deleted("ours"),
    };
    (wait.until(&mut Player { history, played: 0, started }, goal).await.is_ok(), started.elapsed())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn it_is_ready_only_when_that_is_true_and_never_outlasts_its_deadline(history in history(), stable_for in prop_oneof![Just(0), Just(6), Just(10)]) {
        let stable_for = Duration::from_secs(stable_for);
        let (is_ready, ended) = play(&history, stable_for);
        prop_assert!(ended <= Duration::from_secs(DEADLINE));
        let told = || history.iter().map(|(second, truth, delivery)| (Duration::from_secs(*second), truth, delivery)).filter(|(.., delivery)| **delivery != Delivery::Never);
        if is_ready {
            prop_assert!(truth_at(&history, ended).is_ready());
            let mut lately = told().filter(|(time, ..)| *time + stable_for > ended && *time <= ended);
            prop_assert!(lately.all(|(_, truth, delivery)| truth.is_ready() && *delivery == Delivery::Event));
        }
        // Nor is it ever late: the first news that decides ends it.
        let mut news = told().filter(|(.., delivery)| **delivery != Delivery::Error);
        if let Some((time, ..)) = news.find(|(_, truth, _)| truth.is_final() || (truth.is_ready() && stable_for.is_zero())) {
            prop_assert!(ended <= time);
        }
    }
}
