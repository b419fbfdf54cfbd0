//! Shows what containers, guests and commands have printed, without the secrets of the run.

use std::fmt::Display;

use super::operation::Operation;
use crate::pulumi::Cut;

const LOG_LINES: usize = 10;

impl Operation {
    /// The lines that are not blank, without the secrets of this resource or of any other in the run.
    pub fn redact_log(&self, log: &str, cut: Cut) -> Vec<String> {
        self.redactor().log_lines(&self.run_secrets.redactor(), log, cut)
    }

    /// For secrets that are none of the run's inputs.
    pub fn hide_in_logs(&self, secrets: impl IntoIterator<Item = String>) {
        self.run_secrets.add(secrets);
    }

    /// Shows the end of a log that has been read whole.
    pub fn show_log(&self, title: impl Display, log: &str) {
        self.show_redacted(title, &self.redact_log(log, Cut::default()));
    }

    /// Shows the last of these lines. They are no part of an error, because Pulumi stores those in the state.
    pub fn show_redacted(&self, title: impl Display, lines: &[String]) {
        if !lines.is_empty() {
            self.warn(format!("{title}:\n  {}", lines[lines.len().saturating_sub(LOG_LINES)..].join("\n  ")));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::lifecycle::waiting::Waiting;
    use crate::pulumi::{Call, Redactor, Value};

    const START: Cut = Cut { start: true, end: false };
    const END: Cut = Cut { start: false, end: true };

    fn knowing(redactor: Redactor) -> Operation {
        Operation::new(Call::default(), redactor, Waiting::default(), Duration::ZERO)
    }

    #[test]
    fn no_part_of_a_secret_shows_wherever_the_log_is_cut() {
        for secret in ["QQQQWWWWZZZZ", "QQQQQQQQ\nWW\n\n  ZZZZZZZZ\nQ\nWWW", "QQ\r\nWWWWWWWW\r\nZZ"] {
            let own = knowing(Redactor::default().with_secrets([secret.to_owned()]));
            let anothers = knowing(Redactor::default());
            anothers.run_secrets.note(&Value::String(secret.to_owned()).into_secret());
            let log = format!("bad key {secret} again\nfirst cause\nsecond cause\nthe end\n");
            for (operation, cut) in (0..=log.find("again").unwrap()).flat_map(|cut| [(&own, cut), (&anothers, cut)]) {
                let shown = operation.redact_log(&log[cut..], START).concat();
                assert!(!shown.contains(['Q', 'W', 'Z']) && shown.ends_with("the end"), "{cut}: {shown}");
                assert!(!operation.redact_log(&log[..cut], END).concat().contains(['Q', 'W', 'Z']), "up to {cut}");
            }
        }
    }

    #[test]
    fn only_what_could_be_part_of_a_secret_is_hidden() {
        let with_secret = knowing(Redactor::default().with_secrets(["hunter22".to_owned()]));
        assert_eq!(with_secret.redact_log("a hunter22\nb", Cut::default()), ["a [secret]", "b"]);
        assert_eq!(with_secret.redact_log("r22 a\nb h", START), ["[secret] a", "b h"]);
        assert_eq!(with_secret.redact_log("r22 a\nb h", END), ["r22 a", "b [secret]"]);
        assert_eq!(with_secret.redact_log("r22 a\nb h", Cut::default()), ["r22 a", "b h"]);
    }
}
