//! CEL expressions, with the variables and the extensions that Flux's health checks have, and a bounded cost.

mod budget;
mod survey;
mod tree;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use cel::objects::Map;
use cel::{Context, Env, ExecutionError, IdedExpr, Value, extensions};
use serde_json::Value as Json;

use self::survey::Survey;
use super::cost;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    for extension in [extensions::strings, extensions::encoders, extensions::math] {
        environment.add_extension(extension).expect("the library's own extensions fit together");
    }
    Arc::new(environment)
});

#[derive(Clone, Debug)]
pub struct Expression {
    written: String,
    metered: Arc<IdedExpr>,
    pub(super) survey: Survey,
}

impl Expression {
    pub fn parse(written: &str) -> Result<Self, String> {
        let mut expression = ENVIRONMENT.parser().parse(written).map_err(|errors| match errors.errors.first() {
            Some(error) if error.msg.contains("Recursion limit") => "not valid CEL: it is nested too deeply".to_owned(),
            Some(error) => format!("not valid CEL, at line {} and column {}: {}", error.pos.0, error.pos.1, error.msg),
            None => "not valid CEL".to_owned(),
        })?;
        let survey = Survey::of(&mut expression)?;
        budget::meter(&mut expression);
        Ok(Self {
            written: written.split_whitespace().collect::<Vec<_>>().join(" "),
            metered: expression.into(),
            survey,
        })
    }

    /// `generation` is the one that a status must speak for. The built-in rules read it as `_generation`.
    /// An error may come right when the object changes.
    pub(super) fn evaluate(&self, object: &Json, generation: Option<i64>) -> Result<bool, String> {
        let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
        for name in &self.survey.variables {
            match (name.as_str(), object.get(name)) {
                ("self", _) => context.add_variable_from_value(name, value(object)),
                ("_generation", _) => context.add_variable_from_value(name, generation.unwrap_or(0)),
                (_, Some(field)) => context.add_variable_from_value(name, value(field)),
                (_, None) => {}
            }
        }
        budget::install(&mut context, object);
        add_sets(&mut context);
        match context.resolve(&self.metered) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("a result that is neither true nor false".to_owned()),
            Err(ExecutionError::NoSuchKey(key) | ExecutionError::UndeclaredReference(key)) => {
                Err(format!("no key {key}"))
            }
            Err(error) => Err(format!("an error: {error}")),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

/// The library's own conversion would make every positive number unsigned.
fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::from),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(value).collect())),
        Json::Object(fields) => Value::Map(Map::from(
            fields.iter().map(|(key, field)| (key.clone(), value(field))).collect::<HashMap<_, _>>(),
        )),
    }
}

fn add_sets(context: &mut Context) {
    type List = Arc<Vec<Value>>;
    fn contains(all: &List, some: &List) -> bool {
        cost::pay(all.len() * some.len()) && some.iter().all(|item| all.contains(item))
    }
    let added = [
        context.add_function("sets.contains", |all: List, some: List| contains(&all, &some)),
        context.add_function("sets.equivalent", |a: List, b: List| contains(&a, &b) && contains(&b, &a)),
        context.add_function("sets.intersects", |a: List, b: List| {
            cost::pay(a.len() * b.len()) && a.iter().any(|item| b.contains(item))
        }),
    ];
    debug_assert!(added.iter().all(Result::is_ok));
}
