//! The end of a stream that may be of any length, such as a command's output or a console.

use std::collections::VecDeque;

use crate::lifecycle::Operation;
use crate::pulumi::{Cut, Redactor};

/// Keeps the last `BYTES` bytes of what it is given.
#[derive(Default)]
pub struct Tail<const BYTES: usize> {
    bytes: VecDeque<u8>,
    pub truncated: bool,
    /// Its writer had not finished.
    pub is_broken_off: bool,
}

impl<const BYTES: usize> Tail<BYTES> {
    pub fn push(&mut self, more: &[u8]) {
        self.bytes.extend(more);
        let excess = self.bytes.len().saturating_sub(BYTES);
        self.truncated |= excess > 0;
        self.bytes.drain(..excess);
    }

    pub fn text(&self) -> String {
        self.end(BYTES).0
    }

    /// What may be stored of it, once the copies of whole secrets are marked.
    pub fn without_cut_secrets(&self, redactor: &Redactor) -> String {
        redactor.without_cut_secrets(&self.text(), Cut { start: self.truncated, end: self.is_broken_off }).to_owned()
    }

    /// The lines that may be shown of it.
    pub fn redacted(&self, operation: &Operation) -> Vec<String> {
        self.redacted_end(operation, BYTES)
    }

    pub fn redacted_end(&self, operation: &Operation, bytes: usize) -> Vec<String> {
        let (text, is_cut) = self.end(bytes);
        operation.redact_log(&text, Cut { start: is_cut, end: self.is_broken_off })
    }

    /// Also tells whether anything came before. It leaves out a UTF-8 character whose start has been cut off.
    fn end(&self, bytes: usize) -> (String, bool) {
        let start = self.bytes.len().saturating_sub(bytes);
        let is_cut = self.truncated || start > 0;
        let kept = self.bytes.range(start..).copied().skip_while(|byte| is_cut && byte & 0xc0 == 0x80);
        (String::from_utf8_lossy(&Vec::from_iter(kept)).into_owned(), is_cut)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_characters_of_the_end_are_kept() {
        let mut tail = Tail::<8>::default();
        tail.push("né\n".as_bytes());
        assert_eq!((tail.text().as_str(), tail.truncated), ("né\n", false));
        assert_eq!([tail.end(4), tail.end(2)], [("né\n".to_owned(), false), ("\n".to_owned(), true)]);
        tail.push(b"a\r\nb\nc");
        assert_eq!((tail.text().as_str(), tail.truncated), ("\na\r\nb\nc", true));
    }

    #[test]
    fn what_is_left_of_a_secret_at_a_cut_goes_too() {
        let (mut tail, redactor) =
            (Tail::<8>::default(), Redactor::default().with_secrets(["hunter22", "s3cr3ts"].map(str::to_owned)));
        tail.push(b"22 h");
        assert_eq!(tail.without_cut_secrets(&redactor), "22 h");
        tail.push(b"unter22 ok");
        assert_eq!(tail.without_cut_secrets(&redactor), " ok");
        tail.push(b"s3cr3ts!");
        assert_eq!(tail.without_cut_secrets(&redactor), "!");
        tail.push(b"hunter");
        tail.is_broken_off = true;
        assert_eq!(tail.without_cut_secrets(&redactor), "!");
    }
}
