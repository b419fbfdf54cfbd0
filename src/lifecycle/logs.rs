//! Shows what containers, guests and commands have printed, without the secrets of the run.

use std::fmt::Display;

use super::operation::Operation;

const LOG_LINES: usize = 10;
/// A redactor recognises each line of a secret by itself, unless it is shorter than this.
const RECOGNISED_LINE_BYTES: usize = 6;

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
        let mut lines = self.redactor().log_lines(&self.run_secrets.redactor(), log);
        lines.split_off(lines.len().saturating_sub(count))
    }

    /// For secrets that are none of the run's inputs.
    pub fn hide_in_logs(&self, secrets: impl IntoIterator<Item = String>) {
        self.run_secrets.add(secrets);
    }

    /// Redacts a log. One that has lost its start may begin with the rest of a secret, so its first lines go too.
    pub fn redact_log(&self, log: &str, is_cut: bool) -> String {
        let lines = self.log_lines(log, usize::MAX);
        if !is_cut || !(self.redactor().knows_secrets() || self.run_secrets.redactor().knows_secrets()) {
            return lines.join("\n");
        }
        let may_be_inner = |line: &String| line.trim().len() < RECOGNISED_LINE_BYTES || line.contains("[secret]");
        // That rest is a part of a line, then whole lines, and then the start of one more.
        Vec::from_iter(lines.into_iter().skip(1).skip_while(may_be_inner).skip(1)).join("\n")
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
            }
        }
    }

    #[test]
    fn no_line_goes_from_a_whole_log_or_where_there_is_no_secret() {
        let with_secret = knowing(Redactor::default().with_secrets(["hunter22".to_owned()]));
        assert_eq!(with_secret.redact_log("a hunter22\nb", false), "a [secret]\nb");
        assert_eq!(knowing(Redactor::default()).redact_log("a\nb", true), "a\nb");
    }
}
