//! What the judge says.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ready,
    Pending,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Met,
    Pending,
    /// A ready condition that will not come to hold, or a fail condition that holds.
    Failed,
    /// A fail condition that does not hold.
    Clear,
}

/// The result for one condition.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The condition's property path.
    pub path: String,
    pub verdict: Outcome,
    pub wanted: String,
    pub seen: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub conditions: Vec<Finding>,
}

impl Judgement {
    pub fn of(conditions: Vec<Finding>) -> Self {
        let has = |outcome| conditions.iter().any(|finding| finding.verdict == outcome);
        let verdict = match (has(Outcome::Failed), has(Outcome::Pending)) {
            (true, _) => Verdict::Failed,
            (false, true) => Verdict::Pending,
            (false, false) => Verdict::Ready,
        };
        Self { verdict, conditions }
    }
}
