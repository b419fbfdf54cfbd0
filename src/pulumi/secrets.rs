//! Keeps secrets out of text, and marks their copies among the outputs.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::Regex;

use super::Value;

/// A shorter secret counts only as a whole word: hiding each `e` of a message would garble it and give `e` away.
const DISTINCTIVE_LENGTH: usize = 6;

/// A program that puts a secret into a longer text makes all of it secret, and does not tell us which part was.
/// This finds the likely ones: the value after a key such as `PASSWORD`, and the password in a URL.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let after_a_key = r#"(?i:pass|pwd|secret|token|key|credential)[\w.-]*["']?[ \t]*[=:][ \t]*["']?([^\s"']+)"#;
    Regex::new(&format!(r"{after_a_key}|://[^\s:/@]*:([^\s@]+)@")).expect("our own pattern is valid")
});

/// Text that is safe to show and to store. Only a [`Redactor`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Reason(String);

impl Reason {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn shortened(&self, max_bytes: usize) -> Self {
        if self.0.len() <= max_bytes {
            return self.clone();
        }
        Self(format!("{}…", &self.0[..self.0.floor_char_boundary(max_bytes)]))
    }

    pub fn with_lines_shortened(&self, max_bytes: usize) -> Self {
        Self(self.0.lines().map(|line| Self(line.to_owned()).shortened(max_bytes).0).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Knows the secrets of one operation, in the spellings in which a server may echo them.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a secret that holds another is hidden whole.
    spellings: Vec<String>,
}

impl Redactor {
    pub fn with_secrets_of(mut self, value: &Value) -> Self {
        for secret in value.secret_paths().iter().filter_map(|path| value.get(path)) {
            let leaves = secret.find(&|leaf| matches!(leaf, Value::Text(_) | Value::Number(_)));
            for leaf in leaves.iter().filter_map(|path| secret.get(path)) {
                match leaf.as_text() {
                    Some(text) => self.learn(text),
                    None => self.learn(&leaf.to_json().to_string()),
                }
            }
        }
        self.spellings.retain(|spelling| !spelling.is_empty());
        self.spellings.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.spellings.dedup();
        self
    }

    pub fn knows_secrets(&self) -> bool {
        !self.spellings.is_empty()
    }

    fn learn(&mut self, secret: &str) {
        let quoted = serde_json::Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        // Go's JSON encoder also escapes these.
        let escaped_by_go = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
        self.spellings.extend([secret.trim().to_owned(), escaped.to_owned(), escaped_by_go]);

        let decoded = STANDARD_NO_PAD.decode(secret.trim_end_matches('=')).ok().and_then(|b| String::from_utf8(b).ok());
        let lines = secret.lines().map(|line| line.trim().to_owned());
        let credentials = CREDENTIAL.captures_iter(secret).map(|found| found.extract::<1>().1[0].to_owned());
        let derived =
            lines.chain(credentials).chain(parts_of_url(secret)).chain([STANDARD_NO_PAD.encode(secret)]).chain(decoded);
        self.spellings.extend(derived.filter(|spelling| spelling.len() >= DISTINCTIVE_LENGTH));
    }

    pub fn redact(&self, text: impl fmt::Display) -> Reason {
        let text = text.to_string();
        let mut hidden = vec![false; text.len()];
        for spelling in &self.spellings {
            occurrences(&text, spelling).for_each(|at| hidden[at..at + spelling.len()].fill(true));
        }
        let mut shown = String::with_capacity(text.len());
        for (at, letter) in text.char_indices() {
            match (hidden[at], at > 0 && hidden[at - 1]) {
                (true, true) => {}
                (true, false) => shown.push_str("[secret]"),
                // A server's text must not be able to steer the terminal.
                _ if letter.is_control() && letter != '\n' => shown.push(' '),
                _ => shown.push(letter),
            }
        }
        Reason(shown)
    }

    /// Marks each text in `value` that repeats a secret.
    pub fn conceal_copies(&self, value: &mut Value) {
        if !self.knows_secrets() {
            return;
        }
        let repeats_secret = |value: &Value| match value {
            Value::Text(text) => self.spellings.iter().any(|secret| occurrences(text, secret).next().is_some()),
            _ => false,
        };
        value.find(&repeats_secret).iter().for_each(|path| value.conceal(path));
    }
}

/// An error about a URL tends to name only the part that is at fault.
fn parts_of_url(secret: &str) -> Vec<String> {
    let Some(url) = reqwest::Url::parse(secret.trim()).ok().filter(|url| !url.cannot_be_a_base()) else {
        return Vec::new();
    };
    let place = [url.username(), url.host_str().unwrap_or_default(), url.path()].map(str::to_owned);
    url.query_pairs().map(|(_, value)| value.into_owned()).chain(place).collect()
}

fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_word = move |at: usize| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + secret.len()..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(secret).map(|(at, _)| at).filter(move |at| secret.len() >= DISTINCTIVE_LENGTH || is_word(*at))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Path;
    use super::*;

    fn knowing(secret: serde_json::Value) -> Redactor {
        Redactor::default().with_secrets_of(&Value::from(secret).into_secret())
    }

    #[test]
    fn a_secret_is_hidden_as_servers_echo_it() {
        let redactor = knowing(json!({"password": "p\"ss<word", "pin": 4711}));
        for echo in ["p\"ss<word", r#"p\"ss<word"#, r#"p\"ss\u003cword"#, "cCJzczx3b3Jk", "4711"] {
            assert_eq!(redactor.redact(format!("bad value {echo}.")).as_str(), "bad value [secret].");
        }
    }

    #[test]
    fn a_credential_inside_a_longer_secret_is_hidden_on_its_own() {
        let redactor =
            knowing(json!("USER=robert\nDB_PASSWORD=hunter22\nurl: db://app:swordfish@host\n{\"token\": \"abcdef\"}"));
        assert_eq!(redactor.redact("robert hunter22 swordfish abcdef").as_str(), "robert [secret] [secret] [secret]");
    }

    #[test]
    fn each_part_of_a_secret_url_is_hidden_on_its_own() {
        let redactor = knowing(json!("qemu+ssh://robert@vault.example/system?keyfile=%2Fkeys%2Fown"));
        assert_eq!(redactor.redact("robert@vault.example: no /keys/own").as_str(), "[secret]@[secret]: no [secret]");
    }

    #[test]
    fn a_short_secret_is_hidden_only_as_a_word() {
        assert_eq!(knowing(json!("e")).redact("seen: e").as_str(), "seen: [secret]");
    }

    #[test]
    fn copies_are_marked() {
        let mut outputs = Value::from(json!({"url": "db://app:hunter22@host", "phase": "Up"}));
        knowing(json!("hunter22")).conceal_copies(&mut outputs);
        assert_eq!(outputs.secret_paths(), [Path::of(&["url"])]);
    }
}
