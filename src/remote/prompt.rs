//! Lets a client speak to the user in the name of the operation that it is working for. Pulumi does not show a
//! provider's standard error while it runs.

use std::cell::RefCell;

use crate::pulumi::{Log, Redactor};

tokio::task_local!(static LISTENER: (Log, Redactor, RefCell<String>));

pub fn with_prompts<F: Future>(log: &Log, redactor: &Redactor, work: F) -> impl Future<Output = F::Output> + use<F> {
    LISTENER.scope((log.clone(), redactor.clone(), RefCell::default()), work)
}

/// What has just been said is not said again, since a wait may retry hundreds of times.
pub fn prompt(text: &str) {
    let say = |(log, redactor, last): &(Log, Redactor, RefCell<String>)| {
        if last.replace(text.to_owned()) != text {
            log.warn(&redactor.redact(text));
        }
    };
    LISTENER.try_with(say).unwrap_or_default();
}
