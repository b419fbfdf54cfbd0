//! Keeps secrets out of text, and marks their copies among the outputs.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use super::spellings::Spellings;
use super::value::Value;

/// A shorter secret counts only as a whole word: hiding each `e` of a message would garble it and give `e` away.
const DISTINCTIVE_LENGTH: usize = 6;
const ESCAPED_IN_A_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// A still shorter one, such as `1`, counts only where it stands alone, and not in `items[1]` or `192.0.2.1`.
const WORD_LENGTH: usize = 4;
/// The string literals of this program, which `build.rs` collects.
const OWN_PHRASES: &[&str] = include!(concat!(env!("OUT_DIR"), "/phrases.rs"));
/// A phrase shows that a word is ours only if it has this many letters besides.
const LETTERS_OF_CONTEXT: usize = 3;
/// Pulumi takes what follows this for a colour. It panics at one that it does not know, and has no way to escape it.
const COLOUR_DIRECTIVE: &str = "<{%";
/// It looks the same, because the word joiner is invisible.
const INERT_DIRECTIVE: &str = "<\u{2060}{%";

/// A program that puts a secret into a longer text makes all of it secret, and does not tell us which part was.
/// This finds the likely ones: the value after a key such as `PASSWORD`, and the password in a URL.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let after_a_key = r#"(?i:pass|pwd|secret|token|key|credential)[\w.-]*["']?[ \t]*[=:][ \t]*["']?([^\s"']+)"#;
    Regex::new(&format!(r"{after_a_key}|://[^\s:/@]*:([^\s@]+)@")).expect("our own pattern is valid")
});

/// Colours and cursor movements, which a log must not pass on to the user's terminal.
static TERMINAL_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|[\p{Cc}&&[^\n\r\t]]").expect("our own pattern is valid"));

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

    /// Cuts out the middle: a server that quotes a long value gives its verdict after it.
    pub fn with_lines_shortened(&self, max_bytes: usize) -> Self {
        let shorten = |line: &str| match line.len().checked_sub(max_bytes / 2) {
            Some(tail) if line.len() > max_bytes => {
                format!(
                    "{}…{}",
                    &line[..line.floor_char_boundary(max_bytes / 2)],
                    &line[line.ceil_char_boundary(tail)..]
                )
            }
            _ => line.to_owned(),
        };
        Self(self.0.lines().map(shorten).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Which ends of a log may be missing. What is left may begin or end in the middle of a secret there.
#[derive(Clone, Copy, Default)]
pub struct Cut {
    pub start: bool,
    pub end: bool,
}

/// Knows the secrets of one operation, in the spellings in which a server may echo them.
#[derive(Clone, Default)]
pub struct Redactor {
    spellings: Spellings,
    /// Strings that anyone may see, although each holds a secret's spelling.
    public: Vec<String>,
}

impl Redactor {
    pub fn with_secrets_of(self, value: &Value) -> Self {
        self.with_secrets(secret_strings(value))
    }

    pub fn with_secrets(self, secrets: impl IntoIterator<Item = String>) -> Self {
        let more = secrets.into_iter().flat_map(|secret| spellings_of(&secret)).collect();
        Self { spellings: self.spellings.with(more), ..self }
    }

    /// Never hides these strings for holding or equalling one of the secrets that it knows by now.
    pub fn except(mut self, public: impl IntoIterator<Item = String>) -> Self {
        let spellings = &self.spellings;
        self.public.extend(public.into_iter().filter(|string| spellings.find_in(string).next().is_some()));
        self
    }

    /// The same for what a program has written in clear.
    pub fn except_clear_values_of(self, value: &Value) -> Self {
        if !self.knows_secrets() {
            return self;
        }
        let leaves = value.find(&|value| matches!(value, Value::Secret(_)) || spelled(value).is_some());
        self.except(leaves.iter().filter_map(|path| spelled(value.get(path)?)))
    }

    pub fn knows_secrets(&self) -> bool {
        !self.spellings.is_empty()
    }

    pub fn redact(&self, text: impl fmt::Display) -> Reason {
        Reason(inert(&masked(&[self], &text.to_string(), Cut::default())))
    }

    /// The lines of a log that are not blank, without the secrets that this or the other redactor knows. It is split
    /// only after redaction, or a secret of several lines would not be recognised.
    pub fn log_lines(&self, other: &Self, log: &str, cut: Cut) -> Vec<String> {
        let log = masked(&[self, other], &TERMINAL_CODE.replace_all(log, ""), cut);
        log.split(['\n', '\r']).map(str::trim_end).filter(|line| !line.is_empty()).map(inert).collect()
    }

    /// Drops what is left of a secret at each end that was cut, because that could not be recognised later.
    pub fn without_cut_secrets<'a>(&self, text: &'a str, cut: Cut) -> &'a str {
        let hidden = bytes_to_hide(&[self], text, cut);
        let start = hidden.iter().take_while(|is_hidden| cut.start && **is_hidden).count();
        let end = text.len() - hidden[start..].iter().rev().take_while(|is_hidden| cut.end && **is_hidden).count();
        &text[start..end]
    }

    pub fn finds_secret_in(&self, string: &str) -> bool {
        self.occurrences(string).next().is_some()
    }

    /// Marks each string and number in `value` that repeats a secret, and each object that has one as a key.
    pub fn conceal_copies(&self, value: &mut Value) {
        if !self.knows_secrets() {
            return;
        }
        let repeats_secret = |value: &Value| match value {
            Value::String(string) => self.finds_secret_in(string),
            // Counts and generations would otherwise turn secret by chance.
            Value::Number(_) => {
                spelled(value).is_some_and(|number| number.len() >= WORD_LENGTH && self.finds_secret_in(&number))
            }
            Value::Object(fields) => {
                fields.keys().any(|key| key.len() >= DISTINCTIVE_LENGTH && self.finds_secret_in(key))
            }
            _ => false,
        };
        value.find(&repeats_secret).iter().for_each(|path| value.conceal(path));
    }

    fn occurrences<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        self.spellings.find_in(text).filter(move |(at, secret)| {
            stands_out(&text[..*at], secret, &text[at + secret.len()..])
                && !self.public.iter().any(|public| lies_in(public, text, *at, secret))
        })
    }
}

fn bytes_to_hide(redactors: &[&Redactor], text: &str, cut: Cut) -> Vec<bool> {
    let mut hidden = vec![false; text.len()];
    for Redactor { spellings, .. } in redactors {
        if cut.start {
            hidden[..spellings.overlap_at_start(text)].fill(true);
        }
        if cut.end {
            hidden[text.len() - spellings.overlap_at_end(text)..].fill(true);
        }
    }
    let occurrences = redactors.iter().flat_map(|redactor| redactor.occurrences(text));
    for (at, spelling) in occurrences.filter(|(at, spelling)| !is_in_own_phrase(text, *at, spelling)) {
        hidden[at..at + spelling.len()].fill(true);
    }
    hidden
}

fn masked(redactors: &[&Redactor], text: &str, cut: Cut) -> String {
    let (hidden, mut shown) = (bytes_to_hide(redactors, text, cut), String::with_capacity(text.len()));
    for (at, letter) in text.char_indices() {
        match (hidden[at], at > 0 && hidden[at - 1]) {
            (true, true) => {}
            (true, false) => shown.push_str("[secret]"),
            (false, _) => shown.push(letter),
        }
    }
    shown
}

/// A server's text must not be able to steer the terminal.
fn inert(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ").replace(COLOUR_DIRECTIVE, INERT_DIRECTIVE)
}

/// The strings and numbers inside the secrets of `value`.
pub fn secret_strings(value: &Value) -> Vec<String> {
    let secrets = value.secret_paths().into_iter().filter_map(|path| value.get(&path));
    let leaves = secrets.flat_map(|secret| {
        secret
            .find(&|leaf| spelled(leaf).is_some())
            .into_iter()
            .filter_map(|path| spelled(secret.get(&path)?.revealed()))
    });
    leaves.collect()
}

fn spellings_of(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    // Go's JSON encoder also escapes these.
    let escaped_by_go = escaped.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    let direct = [secret.trim().to_owned(), escaped.to_owned(), escaped_by_go];

    let decoded = STANDARD_NO_PAD.decode(secret.trim_end_matches('=')).ok().and_then(|b| String::from_utf8(b).ok());
    let lines = secret.lines().chain(decoded.iter().flat_map(|it| it.lines())).map(|line| line.trim().to_owned());
    let credentials = CREDENTIAL.captures_iter(secret).map(|found| found.extract::<1>().1[0].to_owned());
    let in_url = utf8_percent_encode(secret, ESCAPED_IN_A_URL).to_string();
    let encoded = [STANDARD_NO_PAD.encode(secret), in_url];
    let derived = lines.chain(credentials).chain(parts_of_url(secret)).chain(encoded).chain(decoded.clone());
    direct.into_iter().chain(derived.filter(|spelling| spelling.len() >= DISTINCTIVE_LENGTH)).collect()
}

fn spelled(leaf: &Value) -> Option<String> {
    match leaf {
        Value::String(string) => Some(string.clone()),
        Value::Number(_) => Some(leaf.to_json().to_string()),
        _ => None,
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

fn stands_out(before: &str, secret: &str, after: &str) -> bool {
    const JOINERS: [char; 5] = ['.', '-', '_', '/', ':'];
    let is_word = |before: &str, after: &str| {
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    };
    match secret.len() {
        DISTINCTIVE_LENGTH.. => true,
        WORD_LENGTH.. => is_word(before, after),
        _ => !before.ends_with('[') && is_word(before.trim_end_matches(JOINERS), after.trim_start_matches(JOINERS)),
    }
}

/// Whether the secret at `at` is part of an occurrence of `whole`.
fn lies_in(whole: &str, text: &str, at: usize, secret: &str) -> bool {
    let mut starts = whole.match_indices(secret).filter_map(|(offset, _)| at.checked_sub(offset));
    starts.any(|start| text.as_bytes()[start..].starts_with(whole.as_bytes()))
}

/// Hiding a word of our own would garble the message, and give the secret away to whoever knows the message. A
/// small number that follows a phrase of ours is a count or an exit code.
fn is_in_own_phrase(text: &str, at: usize, secret: &str) -> bool {
    let letters = |string: &str| string.chars().filter(|letter| letter.is_alphabetic()).count();
    let is_small_number = secret.len() < WORD_LENGTH && secret.bytes().all(|digit| digit.is_ascii_digit());
    OWN_PHRASES.iter().any(|phrase| {
        let leads_to_number = is_small_number && phrase.ends_with(' ') && text[..at].ends_with(phrase);
        (leads_to_number && phrase.split_whitespace().filter(|word| letters(word) > 0).count() > 1)
            || (lies_in(phrase, text, at, secret) && letters(phrase) >= letters(secret) + LETTERS_OF_CONTEXT)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::path::Path;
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
    fn our_own_words_and_public_strings_are_not_hidden_for_equalling_a_secret() {
        let line = "readyConditions[1]: timed out after 1.5s at 192.0.2.1, failed with exit code 1";
        for secret in ["1", "timed", "failed", "Conditions"] {
            assert_eq!(knowing(json!(secret)).redact(line).as_str(), line);
        }
        assert_eq!(knowing(json!("timed")).redact("it says timed").as_str(), "it says [secret]");

        let redactor = knowing(json!("postgres")).except_clear_values_of(&json!({"name": "postgres-creds"}).into());
        assert_eq!(redactor.redact("postgres-creds has postgres").as_str(), "postgres-creds has [secret]");
    }

    #[test]
    fn a_copy_is_marked_as_a_number_and_as_a_key_but_a_count_is_not() {
        let mut outputs = Value::from(json!({"pin": 4711, "users": {"hunter22": 1}, "count": 1, "ip": "192.0.2.1"}));
        knowing(json!(["4711", "hunter22", "1"])).conceal_copies(&mut outputs);
        assert_eq!(outputs.secret_paths(), [Path::of(&["pin"]), Path::of(&["users"])]);
    }

    #[test]
    fn a_log_loses_the_secrets_of_both_redactors_whatever_their_lines() {
        let lines = knowing(json!("hunter22")).log_lines(
            &knowing(json!("ab\r\n\r\n\tcd")),
            "hunter22\r1%\nab\r\n\r\n\tcd!",
            Cut::default(),
        );
        assert_eq!(lines, ["[secret]", "1%", "[secret]!"]);
    }

    #[test]
    fn copies_are_marked() {
        let mut outputs = Value::from(json!({"url": "db://app:hunter22@host", "phase": "Up"}));
        knowing(json!("hunter22")).conceal_copies(&mut outputs);
        assert_eq!(outputs.secret_paths(), [Path::of(&["url"])]);
    }
}
