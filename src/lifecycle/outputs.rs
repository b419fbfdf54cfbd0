//! Puts a resource's outputs together, and marks every secret among them.

use super::{Resource, Waiting, private};
use crate::pulumi::{Declaration, Path, Redactor, Value};

pub struct Composer {
    /// All outputs.
    pub declaration: Declaration,
    /// Those that the resource computes.
    computed: Declaration,
    /// None for a resource that never does.
    pub detects_drift: Option<bool>,
}

impl Composer {
    pub fn of<R: Resource>(detect_drift: bool) -> Self {
        let mut echoed = Declaration::of::<R::Inputs>().without(R::INPUTS_ONLY);
        if let Some(([name], _)) = R::NAME {
            echoed = echoed.requiring(name);
        }
        if R::VOCABULARY.is_some() {
            echoed = echoed.and(Waiting::declaration());
        }
        let computed = Declaration::of::<R::Outputs>();
        Self {
            declaration: echoed.as_outputs().and(computed.clone()),
            computed,
            detects_drift: R::DETECTS_DRIFT.then_some(detect_drift),
        }
    }

    fn echo(&self, inputs: &Value) -> Value {
        let echoed = inputs.entries().filter(|(key, _)| self.declaration.has(key));
        Value::Object(echoed.map(|(key, input)| (key.clone(), input.clone())).collect())
    }

    /// The inputs, with what only the resource computes unknown.
    pub fn unknown(&self, inputs: &Value) -> Value {
        let mut outputs = self.echo(inputs);
        for key in self.computed.keys().filter(|key| inputs.field(key).is_none()) {
            outputs.set(&Path::of(&[key]), Value::Unknown);
        }
        outputs
    }

    /// `computed` may be earlier outputs: only what the resource computes is taken from it.
    pub fn compose<R: Resource>(
        &self,
        inputs: &Value,
        computed: &Value,
        earlier: Option<&Value>,
        state: &R::State,
        unfinished: Option<String>,
        redactor: &Redactor,
    ) -> Value {
        let mut outputs = self.echo(inputs);
        for (key, output) in
            computed.entries().filter(|(key, output)| self.computed.has(key) && **output != Value::Null)
        {
            let mut output = output.clone();
            redactor.conceal_copies(&mut output);
            outputs.set(&Path::of(&[key]), output);
        }
        R::conceal(state, &mut outputs);
        self.mark_secrets::<R>(inputs, &mut outputs);
        // A digest can outlast its secret among the inputs, as that of a `once` step does.
        let has_secrets =
            earlier.is_some_and(private::is_secret) || redactor.knows_secrets() || !outputs.secret_paths().is_empty();
        private::store(&mut outputs, state, unfinished, self.detects_drift, has_secrets);
        outputs
    }

    pub fn mark_secrets<R: Resource>(&self, inputs: &Value, outputs: &mut Value) {
        for path in inputs.secret_paths() {
            outputs.conceal(&path);
            if let Some(copy) = R::copy_of(&path) {
                outputs.conceal(&copy.up_to_first_list());
            }
        }
        self.declaration.secret_paths().iter().for_each(|path| outputs.conceal(path));
    }
}
