//! Calls the function, and tells the errors that may heal from those that cannot.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, OnceCell};

use super::token::Token;
use crate::pulumi::{InvokeError, Invoker, Value};
use crate::wait::{Extent, Polled};

/// How Pulumi's two Terraform bridges say that they have no such function.
const NO_SUCH_FUNCTION: [&str; 2] = ["unknown datasource token", "unrecognized data function"];
/// How the newer one says that an argument has the wrong type.
const WRONG_TYPE: &str = "cannot encode config";

pub enum Answer {
    Result(Value),
    /// The provider's error.
    NotYet(String),
    /// It starts with the input to mend.
    Mistake(String),
    /// The call is still under way.
    Outstanding,
}

pub struct Function<'a> {
    invoker: Invoker,
    token: Token<'a>,
    args: Value,
    /// The provider's error for a function that it does not have, as it would read for this one.
    error_if_unknown: OnceCell<Option<String>>,
}

impl<'a> Function<'a> {
    pub fn new(invoker: Invoker, token: Token<'a>, args: Value) -> Self {
        Self { invoker, token, args, error_if_unknown: OnceCell::new() }
    }

    async fn call(&self) -> Answer {
        match self.invoker.invoke(&self.token.to_string(), &self.args).await {
            Ok(result) => Answer::Result(result),
            Err(InvokeError::Engine(text)) => Answer::Mistake(format!("function: Pulumi cannot call it: {text}")),
            Err(InvokeError::Arguments(failures)) => {
                let named = failures.iter().map(|(key, reason)| match key.is_empty() {
                    true => format!("args: {reason}"),
                    false => format!("args.{key}: {reason}"),
                });
                Answer::Mistake(Vec::from_iter(named).join("; "))
            }
            Err(InvokeError::Provider(text)) if text.contains(WRONG_TYPE) => Answer::Mistake(format!("args: {text}")),
            Err(InvokeError::Provider(text)) if self.says_it_is_unknown(&text).await => {
                let advice = self.token.long_form().map(|long| format!(" Many providers spell it {long}."));
                let advice = advice.unwrap_or_default();
                Answer::Mistake(format!("function: its provider does not have it.{advice} The provider says: {text}"))
            }
            Err(InvokeError::Provider(text)) => Answer::NotYet(text),
        }
    }

    /// Each provider has words of its own for that, so it is asked for a function that it surely does not have.
    async fn says_it_is_unknown(&self, error: &str) -> bool {
        let ask = || async {
            let decoy = self.token.decoy().to_string();
            match self.invoker.invoke(&decoy, &Value::empty_object()).await {
                // An error that does not name the function may be about the login, which can heal.
                Err(InvokeError::Provider(text)) if text.contains(&decoy) => {
                    Some(text.replace(&decoy, &self.token.to_string()))
                }
                _ => None,
            }
        };
        NO_SUCH_FUNCTION.iter().any(|words| error.contains(words))
            || self.error_if_unknown.get_or_init(ask).await.as_deref() == Some(error)
    }
}

/// Dropping a call does not stop it in the provider, so an attempt takes up the one that the last attempt has left.
pub struct Caller<'a> {
    function: &'a Function<'a>,
    under_way: Mutex<Option<BoxFuture<'a, Answer>>>,
}

impl<'a> Caller<'a> {
    pub fn of(function: &'a Function<'a>) -> Self {
        Self { function, under_way: Mutex::default() }
    }
}

impl Polled for Caller<'_> {
    type Answer = Answer;

    const FIRST_INTERVAL: Duration = Duration::from_secs(1);

    async fn attempt(&self, time_limit: Duration) -> Answer {
        let mut under_way = self.under_way.lock().await;
        let call = under_way.get_or_insert_with(|| self.function.call().boxed());
        let Ok(answer) = tokio::time::timeout(time_limit, call).await else { return Answer::Outstanding };
        *under_way = None;
        answer
    }

    fn extent(answer: &Answer) -> Extent {
        if matches!(answer, Answer::Outstanding) { Extent::Nothing } else { Extent::All }
    }
}
