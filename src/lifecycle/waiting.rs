//! The four inputs of every resource that waits.

use std::time::Duration;

use schemars::JsonSchema;

use super::check_duration;
use crate::condition::{Compiler, Criteria, Source, Spec, Specs, Vocabulary};
use crate::pulumi::{Declaration, Path, Problem, Value};
use crate::wait::spelled;

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "`Waiting::read` takes each by its path, so that one mistake hides no other")]
struct Inputs {
    /// The resource is done once all of these hold at the same time. Without any, a Kubernetes object is not
    /// waited for, and a machine only until it runs.
    ready_conditions: Option<Vec<Spec>>,
    /// If any of these holds, the wait fails at once, even if the resource is ready too.
    fail_conditions: Option<Vec<Spec>>,
    /// How long each wait may take: `90s`, `5m`, `1h30m` or plain seconds. The default is the resource's
    /// `customTimeouts` if set, and else the provider's `readyTimeout`.
    ready_timeout: Option<String>,
    /// How long the conditions must hold without a break, such as `10s`. It must be shorter than the timeout.
    stable_for: Option<String>,
}

#[derive(Clone, Default)]
pub struct Waiting {
    pub criteria: Criteria,
    pub timeout: Option<Duration>,
    pub stable_for: Duration,
}

impl Waiting {
    pub const KEYS: [&str; 4] = ["readyConditions", "failConditions", "readyTimeout", "stableFor"];

    pub fn declaration() -> Declaration {
        Declaration::of::<Inputs>()
    }

    /// `inputs` must have been conformed to the declaration.
    pub fn read(inputs: &Value, vocabulary: Vocabulary, problems: &mut Vec<Problem>) -> Self {
        let criteria = compile_conditions(inputs, vocabulary, problems, |compiler, specs| Criteria {
            ready: compiler.ready_conditions(&specs(&Path::of(&["readyConditions"])), "readyConditions"),
            fail: compiler.fail_conditions(&specs(&Path::of(&["failConditions"])), "failConditions"),
        });
        let timeout = Self::read_timeout(inputs, problems);
        let stable_for = check_duration(inputs, &Path::of(&["stableFor"]), problems).unwrap_or_default();
        let waiting = Self { criteria, timeout, stable_for };
        problems.extend(timeout.and_then(|timeout| waiting.check_stable_for(timeout)));
        waiting
    }

    pub fn read_timeout(inputs: &Value, problems: &mut Vec<Problem>) -> Option<Duration> {
        let path = Path::of(&["readyTimeout"]);
        let timeout = check_duration(inputs, &path, problems)?;
        if timeout.is_zero() {
            problems.push(Problem::new(path, "must be longer than zero"));
            return None;
        }
        Some(timeout)
    }

    pub(super) fn check_stable_for(&self, timeout: Duration) -> Option<Problem> {
        let message = format!("must be shorter than the timeout, which is {}", spelled(timeout));
        (self.stable_for >= timeout).then(|| Problem::new(Path::of(&["stableFor"]), message))
    }
}

/// Gives `compile` a compiler, and a way to read the list of conditions at any path of `inputs`.
pub fn compile_conditions<T>(
    inputs: &Value,
    vocabulary: Vocabulary,
    problems: &mut Vec<Problem>,
    compile: impl FnOnce(&mut Compiler, &dyn Fn(&Path) -> Specs) -> T,
) -> T {
    let marks = Marks(inputs);
    let mut compiler = Compiler::new(vocabulary, &marks);
    let specs =
        |path: &Path| inputs.get(path).and_then(|list| serde_json::from_value(list.to_json()).ok()).unwrap_or_default();
    let compiled = compile(&mut compiler, &specs);
    problems
        .extend(compiler.into_mistakes().into_iter().map(|mistake| Problem::new(parsed(&mistake.at), mistake.message)));
    compiled
}

struct Marks<'a>(&'a Value);

impl Source for Marks<'_> {
    fn is_known(&self, at: &str) -> bool {
        self.0.is_known(&parsed(at))
    }

    fn kind(&self) -> Option<(&str, &str)> {
        self.0.text_at(&["apiVersion"]).zip(self.0.text_at(&["kind"]))
    }

    fn holds_secret(&self, at: &str) -> bool {
        self.0.holds_secret(&parsed(at))
    }
}

fn parsed(path: &str) -> Path {
    Path::parse(path).unwrap_or_default()
}
