//! Shows what containers, guests and commands have printed, without the secrets of the run.

use std::fmt::Display;

use super::operation::Operation;

const LOG_LINES: usize = 10;

impl Operation {
    /// Shows the end of a log. It is no part of an error, because Pulumi stores those in the state.
    pub fn show_log(&self, title: impl Display, log: &str) {
        let lines = self.log_lines(log, LOG_LINES);
        if !lines.is_empty() {
            self.warn(format!("{title}:\n  {}", lines.join("\n  ")));
        }
    }

    /// The end of a log, without the secrets of this resource or of any other in the run.
    pub fn log_lines(&self, log: &str, count: usize) -> Vec<String> {
        let mut lines = self.redactor().log_lines(&self.run_secrets.redactor(), log, false);
        lines.split_off(lines.len().saturating_sub(count))
    }

    /// For secrets that are none of the run's inputs.
    pub fn hide_in_logs(&self, secrets: impl IntoIterator<Item = String>) {
        self.run_secrets.add(secrets);
    }

    /// For a log of which only a part may have been read, as `is_cut` says.
    pub fn redact_log(&self, log: &str, is_cut: bool) -> String {
        self.redactor().log_lines(&self.run_secrets.redactor(), log, is_cut).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::lifecycle::waiting::Waiting;
    use crate::pulumi::{Call, Redactor, Value};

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
                let shown = operation.redact_log(&log[cut..], true);
                assert!(!shown.contains(['Q', 'W', 'Z']) && shown.ends_with("the end"), "{cut}: {shown}");
                assert!(!operation.redact_log(&log[..cut], true).contains(['Q', 'W', 'Z']), "up to {cut}");
            }
        }
    }

    #[test]
    fn only_what_could_be_part_of_a_secret_is_hidden() {
        let with_secret = knowing(Redactor::default().with_secrets(["hunter22".to_owned()]));
        assert_eq!(with_secret.redact_log("a hunter22\nb", false), "a [secret]\nb");
        assert_eq!(with_secret.redact_log("r22 a\nb", true), "[secret] a\nb");
        assert_eq!(with_secret.redact_log("r22 a\nb", false), "r22 a\nb");
    }
}
