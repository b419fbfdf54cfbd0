//! Turns conditions as written into ones that can be judged, and finds every mistake in them.

use serde_json::Value as Json;

use super::cel::Expression;
use super::duration::parse_duration;
use super::form::{Condition, Form};
use super::json_path::JsonPath;
use super::operator::Operator;
use super::probe::{HttpRequest, Probe};
use super::spec::{HttpSpec, Quantifier, Spec};
use super::vocabulary::Vocabulary;

const MAX_CONDITIONS: usize = 256;
const MAX_NESTING: usize = 16;
const MAX_TEXT_BYTES: usize = 4096;

/// What is known about the inputs at a property path, beyond their bare data.
pub trait InputMarks {
    fn is_known(&self, _at: &str) -> bool {
        true
    }

    fn holds_secret(&self, _at: &str) -> bool {
        false
    }
}

#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub at: String,
    pub message: String,
}

/// Compiles the lists of one resource. What it gives is whole only if all is known and there are no mistakes.
pub struct Compiler<'a> {
    vocabulary: Vocabulary,
    marks: &'a dyn InputMarks,
    in_failures: bool,
    count: usize,
    mistakes: Vec<Mistake>,
}

impl<'a> Compiler<'a> {
    pub fn new(vocabulary: Vocabulary, marks: &'a dyn InputMarks) -> Self {
        Self { vocabulary, marks, in_failures: false, count: 0, mistakes: Vec::new() }
    }

    pub fn ready_conditions(&mut self, specs: &[Option<Spec>], at: &str) -> Vec<Condition> {
        self.in_failures = false;
        self.list(specs, at, 1)
    }

    pub fn fail_conditions(&mut self, specs: &[Option<Spec>], at: &str) -> Vec<Condition> {
        self.in_failures = true;
        self.list(specs, at, 1)
    }

    pub fn into_mistakes(self) -> Vec<Mistake> {
        self.mistakes
    }

    fn refuse<T>(&mut self, at: impl Into<String>, message: impl Into<String>) -> Option<T> {
        self.mistakes.push(Mistake { at: at.into(), message: message.into() });
        None
    }

    fn list(&mut self, specs: &[Option<Spec>], at: &str, depth: usize) -> Vec<Condition> {
        let compile =
            |(index, spec): (usize, &Option<Spec>)| self.condition(spec.as_ref()?, format!("{at}[{index}]"), depth);
        specs.iter().enumerate().filter_map(compile).collect()
    }

    fn condition(&mut self, spec: &Spec, at: String, depth: usize) -> Option<Condition> {
        self.count += 1;
        if self.count == MAX_CONDITIONS + 1 {
            return self.refuse(at, format!("a resource may have at most {MAX_CONDITIONS} conditions"));
        } else if self.count > MAX_CONDITIONS {
            return None;
        } else if depth > MAX_NESTING {
            return self.refuse(at, format!("conditions may be nested at most {MAX_NESTING} levels deep"));
        }
        let form = match self.form_of(spec, &at)? {
            form @ ("type" | "status") if self.vocabulary.is_plain_data => {
                self.refuse(format!("{at}.{form}"), "there are no conditions and no phase here; use jsonPath or cel")
            }
            "type" => self.entry(spec, &at),
            "status" => self.phase(spec.status.as_deref()?, &at),
            "jsonPath" => self.path(spec, &at),
            form @ ("command" | "tcpPort" | "http" | "healthy" | "podsStuckFor")
                if !self.vocabulary.own_forms.contains(&form) =>
            {
                let users = match form {
                    "command" => "Incus instances and a Host",
                    "tcpPort" => "instances and domains, and on a Host",
                    "http" => "machines, Services and Pods",
                    _ => "Kubernetes objects",
                };
                self.refuse(format!("{at}.{form}"), format!("works only on {users}"))
            }
            "command" if spec.command.as_ref()?.is_empty() => self.refuse(format!("{at}.command"), "must not be empty"),
            "command" => Some(Form::Probe(Probe::Command(spec.command.iter().flatten().flatten().cloned().collect()))),
            "healthy" => self.healthy(spec.healthy?, format!("{at}.healthy")),
            "podsStuckFor" if !self.in_failures => {
                self.refuse(format!("{at}.podsStuckFor"), "belongs in failConditions")
            }
            "podsStuckFor" => self
                .parse(spec.pods_stuck_for.as_deref()?, format!("{at}.podsStuckFor"), parse_duration)
                .map(Form::PodsStuck),
            "cel" => self.expression(spec.cel.as_deref()?, format!("{at}.cel")),
            "tcpPort" => spec.tcp_port.map(Probe::TcpPort).map(Form::Probe),
            "http" => self.request(spec.http.as_ref()?, &format!("{at}.http")),
            "anyOf" => self.group(spec.any_of.as_ref()?, format!("{at}.anyOf"), depth).map(Form::AnyOf),
            "allOf" => self.group(spec.all_of.as_ref()?, format!("{at}.allOf"), depth).map(Form::AllOf),
            form => self.refuse(format!("{at}.{form}"), "is not supported"),
        }?;
        Some(Condition { secret: self.marks.holds_secret(&at), at, form })
    }

    /// A key that is not known yet may still turn out absent, so it counts neither for nor against.
    fn form_of(&mut self, spec: &Spec, at: &str) -> Option<&'static str> {
        let may_have = |key: &str| !self.marks.is_known(&format!("{at}.{key}"));
        let (has_type, has_path) =
            (spec.r#type.is_some() || may_have("type"), spec.json_path.is_some() || may_have("jsonPath"));
        let forms = given(&[
            ("type", spec.r#type.is_some()),
            ("status", spec.status.is_some() && !has_type),
            ("jsonPath", spec.json_path.is_some()),
            ("cel", spec.cel.is_some()),
            ("healthy", spec.healthy.is_some()),
            ("podsStuckFor", spec.pods_stuck_for.is_some()),
            ("command", spec.command.is_some()),
            ("tcpPort", spec.tcp_port.is_some()),
            ("http", spec.http.is_some()),
            ("anyOf", spec.any_of.is_some()),
            ("allOf", spec.all_of.is_some()),
        ]);
        let forms = without_stray_lists(spec, forms, !self.marks.is_known(at));
        let mut path_keys = without_stray_lists(spec, self.operator_keys(spec, at), true);
        path_keys.extend(spec.quantifier.map(|_| "quantifier"));
        let strays = path_keys.iter().filter(|_| !has_path).map(|key| (*key, "jsonPath"));
        let strays: Vec<_> =
            strays.chain(spec.reason.as_ref().filter(|_| !has_type).map(|_| ("reason", "type"))).collect();
        for (key, needed) in &strays {
            self.refuse::<()>(format!("{at}.{key}"), format!("goes only with {needed}, which this condition lacks"));
        }
        match forms[..] {
            [form] => Some(form),
            [] if !strays.is_empty() || !self.marks.is_known(at) => None,
            [] => self.refuse(at, "is empty; give it a form, such as type, status or jsonPath"),
            _ => {
                let forms = forms.join(" and ");
                self.refuse(at, format!("a condition takes exactly one form, but this has {forms}; make each its own"))
            }
        }
    }

    fn default_quantifier(&self) -> Quantifier {
        if self.in_failures { Quantifier::Any } else { Quantifier::All }
    }

    fn entry(&mut self, spec: &Spec, at: &str) -> Option<Form> {
        if spec.r#type.as_deref()?.contains('=') {
            return self.refuse(format!("{at}.type"), "give only the type here, and what follows \"=\" in status");
        }
        let closed = !self.vocabulary.types.is_empty();
        let r#type = self.word(spec.r#type.as_deref()?, self.vocabulary.types, format!("{at}.type"));
        let statuses: &[&str] = if closed { &["True", "False"] } else { &[] };
        let status = self.word(spec.status.as_deref().unwrap_or("True"), statuses, format!("{at}.status"))?;
        let status =
            ["True", "False"].into_iter().find(|w| w.eq_ignore_ascii_case(&status)).map_or(status, str::to_owned);
        Some(Form::Entry {
            r#type: r#type?,
            status,
            reason: spec.reason.clone(),
            quantifier: self.default_quantifier(),
        })
    }

    fn phase(&mut self, word: &str, at: &str) -> Option<Form> {
        if ["true", "false"].contains(&word.to_lowercase().as_str()) {
            return self
                .refuse(at, "type is missing: True or False is the status of a condition, such as type \"Ready\"");
        }
        let word = self.word(word, self.vocabulary.phases, format!("{at}.status"))?;
        let implying = self.vocabulary.implied_phases.iter().filter(|(_, implied)| *implied == word);
        Some(Form::Phase([word.clone()].into_iter().chain(implying.map(|(phase, _)| (*phase).to_owned())).collect()))
    }

    fn healthy(&mut self, wanted: bool, at: String) -> Option<Form> {
        if self.in_failures {
            self.refuse(at, "belongs in readyConditions, where it brings its own test of failure")
        } else if wanted {
            Some(Form::Healthy)
        } else {
            self.refuse(at, "can only be true")
        }
    }

    fn request(&mut self, spec: &HttpSpec, at: &str) -> Option<Form> {
        let (path, https) = (spec.path.clone().unwrap_or_else(|| "/".to_owned()), spec.https == Some(true));
        if !path.starts_with('/') {
            return self.refuse(format!("{at}.path"), "must start with \"/\"");
        } else if spec.insecure == Some(true) && !https && self.marks.is_known(&format!("{at}.https")) {
            return self.refuse(format!("{at}.insecure"), "goes only with https");
        } else if spec.expect_status.as_ref().is_some_and(Vec::is_empty) {
            return self.refuse(format!("{at}.expectStatus"), "is empty, so it could never hold");
        } else if spec.contains.as_deref() == Some("") {
            return self.refuse(format!("{at}.contains"), "is empty, so any body would pass");
        }
        let expected = spec.expect_status.iter().flatten().flatten().copied().collect();
        let (insecure, contains) = (spec.insecure == Some(true), spec.contains.clone());
        Some(Form::Probe(Probe::Http(HttpRequest { port: spec.port?, path, https, insecure, expected, contains })))
    }

    fn word(&mut self, word: &str, valid: &[&str], at: String) -> Option<String> {
        if word.trim().is_empty() {
            return self.refuse(at, "must not be empty");
        }
        match valid.iter().find(|valid| valid.eq_ignore_ascii_case(word)) {
            Some(spelled) => Some((*spelled).to_owned()),
            None if valid.is_empty() => Some(word.to_owned()),
            None => self.refuse(at, format!("\"{word}\" is not known here; the valid ones are {}", valid.join(", "))),
        }
    }

    fn path(&mut self, spec: &Spec, at: &str) -> Option<Form> {
        let vocabulary = self.vocabulary;
        let parse =
            |text: &str| JsonPath::parse(text).and_then(|path| vocabulary.check_root(path.root_key()).map(|()| path));
        let path = self.parse(spec.json_path.as_deref()?, format!("{at}.jsonPath"), parse);
        let operator = self.operator(spec, at);
        Some(Form::Path {
            path: path?,
            operator: operator?,
            quantifier: spec.quantifier.unwrap_or(self.default_quantifier()),
        })
    }

    fn expression(&mut self, text: &str, at: String) -> Option<Form> {
        let vocabulary = self.vocabulary;
        let parse = |text: &str| {
            let expression = Expression::parse(text)?;
            expression.survey.roots().try_for_each(|root| vocabulary.check_root(Some(root)))?;
            Ok(Form::Cel(expression))
        };
        self.parse(text, at, parse)
    }

    fn parse<T>(&mut self, text: &str, at: String, parser: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        if text.len() > MAX_TEXT_BYTES {
            return self.refuse(at, format!("is longer than {MAX_TEXT_BYTES} bytes"));
        }
        match parser(text) {
            Ok(parsed) => Some(parsed),
            // A parser quotes parts of its input, which no redaction would recognise.
            Err(_) if self.marks.holds_secret(&at) => {
                self.refuse(at, "is not valid; it is secret, so the cause is not shown")
            }
            Err(cause) => self.refuse(at, cause),
        }
    }

    fn operator_keys(&self, spec: &Spec, at: &str) -> Vec<&'static str> {
        let is_given = |operand: &Option<Json>, key| operand.is_some() && self.marks.is_known(&format!("{at}.{key}"));
        given(&[
            ("equals", is_given(&spec.equals, "equals")),
            ("notEquals", is_given(&spec.not_equals, "notEquals")),
            ("oneOf", spec.one_of.is_some()),
            ("matches", spec.matches.is_some()),
            ("atLeast", spec.at_least.is_some()),
            ("atMost", spec.at_most.is_some()),
            ("exists", spec.exists.is_some()),
        ])
    }

    fn operator(&mut self, spec: &Spec, at: &str) -> Option<Operator> {
        let keys = without_stray_lists(spec, self.operator_keys(spec, at), !self.marks.is_known(at));
        let key_at = format!("{at}.{}", keys.first().unwrap_or(&""));
        match keys[..] {
            [] | ["exists"] => Some(Operator::Exists(spec.exists.unwrap_or(true))),
            ["equals" | "notEquals"] if [&spec.equals, &spec.not_equals].contains(&&Some(Json::Null)) => {
                self.refuse(key_at, "must not be null; use exists to test for a missing value")
            }
            ["equals"] => spec.equals.clone().map(Operator::Equals),
            ["notEquals"] => spec.not_equals.clone().map(Operator::NotEquals),
            ["oneOf"] if spec.one_of.as_ref()?.is_empty() => self.refuse(key_at, "is empty, so it could never hold"),
            ["oneOf"] => spec.one_of.clone().map(Operator::OneOf),
            ["matches"] => self.parse(spec.matches.as_deref()?, key_at, Operator::matching),
            ["atLeast", "atMost"] if spec.at_least > spec.at_most => {
                self.refuse(key_at, "is greater than atMost, so it could never hold")
            }
            ["atLeast"] | ["atMost"] | ["atLeast", "atMost"] => {
                Some(Operator::Within { least: spec.at_least, most: spec.at_most })
            }
            _ => self.refuse(at, format!("a condition takes one operator, but this has {}", keys.join(" and "))),
        }
    }

    fn group(&mut self, specs: &[Option<Spec>], at: String, depth: usize) -> Option<Vec<Condition>> {
        if specs.is_empty() {
            return self.refuse(at, "must hold at least one condition");
        }
        Some(self.list(specs, &at, depth + 1))
    }
}

fn given(keys: &[(&'static str, bool)]) -> Vec<&'static str> {
    keys.iter().filter(|(_, is_given)| *is_given).map(|(key, _)| *key).collect()
}

/// In C#, merely reading a list property makes it an empty list, so an empty list gives way to any other key. Alone it
/// stays, unless it `may_go`: dropping an empty `oneOf` would leave a condition that any value passes.
fn without_stray_lists(spec: &Spec, keys: Vec<&'static str>, may_go: bool) -> Vec<&'static str> {
    let empty = given(&[
        ("oneOf", spec.one_of.as_ref().is_some_and(Vec::is_empty)),
        ("command", spec.command.as_ref().is_some_and(Vec::is_empty)),
        ("anyOf", spec.any_of.as_ref().is_some_and(Vec::is_empty)),
        ("allOf", spec.all_of.as_ref().is_some_and(Vec::is_empty)),
    ]);
    let others: Vec<_> = keys.iter().copied().filter(|key| !empty.contains(key)).collect();
    if others.is_empty() && !may_go { keys } else { others }
}
