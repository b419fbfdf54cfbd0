//! The inputs of every resource that waits.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::condition::{Compiler, Condition, Criteria, InputMarks, Spec, Specs, Vocabulary, parse_duration};
use crate::pulumi::{Declaration, Input, Marks, Path, Problem, Value};
use crate::wait::spelled;

static DECLARATION: LazyLock<Declaration> = LazyLock::new(Declaration::of::<Inputs>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Inputs {
    /// The resource is done once all of these hold at the same time. Without any, a `CustomResource` is not
    /// waited for, a `Wait` waits until its objects exist, a `WaitFor` until its targets are healthy, a machine until it
    /// runs, and any other wait until its attempt succeeds.
    #[schemars(extend("x-waits" = true))]
    ready_conditions: Input<Option<Conditions>>,
    /// If any of these holds, the wait fails at once, even if the resource is ready too.
    #[schemars(extend("x-waits" = true))]
    fail_conditions: Input<Option<Conditions>>,
    /// How long each wait may take: `90s`, `5m`, `1h30m` or plain seconds. The default is the resource's
    /// `customTimeouts` if set, and else the provider's `readyTimeout`.
    #[schemars(extend("x-waits" = true))]
    ready_timeout: Input<Option<String>>,
    /// How long the conditions must hold without a break, such as `10s`. It must be shorter than the timeout.
    #[schemars(extend("x-waits" = true))]
    stable_for: Input<Option<String>>,
    /// Whether the next `up` waits again, before it touches any dependent, after a refresh has found the conditions
    /// unmet. The default is true for instances and domains, and false for the rest.
    #[schemars(extend("x-policy" = true))]
    recheck: Input<Option<bool>>,
}

/// A list of conditions as the program wrote it.
#[derive(Clone, Default, Deserialize)]
pub struct Conditions(pub Json);

impl JsonSchema for Conditions {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Conditions".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<Spec>::json_schema(generator)
    }
}

#[derive(Clone, Default)]
pub struct Waiting {
    pub criteria: Criteria,
    pub timeout: Option<Duration>,
    pub stable_for: Option<Duration>,
    pub recheck: Option<bool>,
    /// False only if the program is known to give none.
    pub(super) may_have_ready_conditions: bool,
    pub(super) is_timeout_known: bool,
    /// Stored inputs have a mistake that the release which wrote them let through, so no snapshot passes.
    pub(super) is_broken: bool,
    /// The conditions as they were written, to tell whether they have changed.
    pub(super) written: [Json; 2],
}

impl Waiting {
    pub fn declaration() -> Declaration {
        DECLARATION.clone()
    }

    /// `inputs` must have been conformed to the declaration.
    pub fn read(inputs: &Value, vocabulary: Vocabulary, problems: &mut Vec<Problem>) -> Self {
        let Ok(inputs) = DECLARATION.decode::<Inputs>(inputs).map_err(|problem| problems.push(problem)) else {
            return Self::default();
        };
        let (ready, fail) = (&inputs.ready_conditions, &inputs.fail_conditions);
        let marks = ListMarks(&[ready.marks(), fail.marks()]);
        let mut compiler = Compiler::new(vocabulary, &marks);
        let criteria = Criteria {
            ready: compiler.ready_conditions(&specs(ready, problems), &ready.path().to_string()),
            fail: compiler.fail_conditions(&specs(fail, problems), &fail.path().to_string()),
        };
        report_mistakes(compiler, problems);
        let written =
            [ready, fail].map(|list| list.get().map_or_else(|| Json::Array(Vec::new()), |list| list.0.clone()));
        let waiting = Self {
            criteria,
            timeout: check_positive_duration(&inputs.ready_timeout, problems),
            stable_for: check_duration(&inputs.stable_for, problems),
            recheck: *inputs.recheck,
            may_have_ready_conditions: !ready.marks().is_known() || written[0] != Json::Array(Vec::new()),
            is_timeout_known: inputs.ready_timeout.marks().is_known(),
            is_broken: false,
            written,
        };
        problems.extend(waiting.timeout.and_then(|timeout| waiting.check_stable_for(timeout)));
        waiting
    }

    pub(super) fn check_stable_for(&self, timeout: Duration) -> Option<Problem> {
        let message = format!("must be shorter than the timeout, which is {}", spelled(timeout));
        (self.stable_for >= Some(timeout)).then(|| Problem::new(Path::of(&["stableFor"]), message))
    }
}

/// Gives the duration, if a valid one is known. Zero is left to the caller.
pub fn check_duration(input: &Input<Option<String>>, problems: &mut Vec<Problem>) -> Option<Duration> {
    parse_duration(input.get()?).map_err(|message| problems.push(input.problem(message))).ok()
}

pub fn check_positive_duration(input: &Input<Option<String>>, problems: &mut Vec<Problem>) -> Option<Duration> {
    let duration = check_duration(input, problems)?;
    if duration.is_zero() {
        problems.push(input.problem("must be longer than zero"));
        return None;
    }
    Some(duration)
}

/// For a list of ready conditions among a resource's own inputs.
pub fn compile_conditions(
    list: &Input<Option<Conditions>>,
    vocabulary: Vocabulary,
    problems: &mut Vec<Problem>,
) -> Vec<Condition> {
    let marks = ListMarks(&[list.marks()]);
    let mut compiler = Compiler::new(vocabulary, &marks);
    let conditions = compiler.ready_conditions(&specs(list, problems), &list.path().to_string());
    report_mistakes(compiler, problems);
    conditions
}

/// A list that cannot be read must not pass for an empty one, which would be ready at once.
fn specs(list: &Input<Option<Conditions>>, problems: &mut Vec<Problem>) -> Specs {
    let decoded = list.get().map(|list| Specs::deserialize(&list.0)).transpose();
    decoded
        .map_err(|error| problems.push(list.problem(format!("cannot be read: {error}"))))
        .ok()
        .flatten()
        .unwrap_or_default()
}

fn report_mistakes(compiler: Compiler, problems: &mut Vec<Problem>) {
    let mistakes = compiler.into_mistakes().into_iter();
    problems.extend(mistakes.map(|mistake| Problem::new(parsed(&mistake.at), mistake.message)));
}

struct ListMarks<'a>(&'a [&'a Marks]);

impl InputMarks for ListMarks<'_> {
    fn is_known(&self, at: &str) -> bool {
        self.0.iter().all(|marks| marks.is_known() || marks.is_known_at(&parsed(at)))
    }

    fn holds_secret(&self, at: &str) -> bool {
        self.0.iter().any(|marks| marks.holds_secret() && marks.holds_secret_at(&parsed(at)))
    }
}

fn parsed(path: &str) -> Path {
    Path::parse(path).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_that_cannot_be_read_are_an_error_and_not_an_empty_list() {
        let mut problems = Vec::new();
        Waiting::read(&json!({"readyConditions": [{"type": []}]}).into(), Vocabulary::OPEN, &mut problems);
        assert!(problems[0].to_string().starts_with("readyConditions: cannot be read"), "{problems:?}");
    }
}
