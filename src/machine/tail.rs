//! The end of a stream that may be of any length, such as a command's output or a console.

use std::collections::VecDeque;

/// Keeps the last `BYTES` bytes of what it is given.
#[derive(Default)]
pub struct Tail<const BYTES: usize> {
    bytes: VecDeque<u8>,
    pub truncated: bool,
}

impl<const BYTES: usize> Tail<BYTES> {
    pub fn push(&mut self, more: &[u8]) {
        self.bytes.extend(more);
        let excess = self.bytes.len().saturating_sub(BYTES);
        self.truncated |= excess > 0;
        self.bytes.drain(..excess);
    }

    /// Leaves out a UTF-8 character whose start has been cut off.
    pub fn text(&self) -> String {
        let is_cut_off = |byte: &u8| self.truncated && byte & 0xc0 == 0x80;
        String::from_utf8_lossy(&self.bytes.iter().copied().skip_while(is_cut_off).collect::<Vec<_>>()).into_owned()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// At most this many bytes of its end.
    pub fn last_text(&self, bytes: usize) -> String {
        let text = self.text();
        text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..].to_owned()
    }

    /// The last lines that are not blank, oldest first.
    pub fn last_lines(&self, count: usize) -> Vec<String> {
        let text = self.text();
        let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim_end).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].iter().map(ToString::to_string).collect()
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
        tail.push(b"a\r\nb\nc");
        assert_eq!((tail.text().as_str(), tail.truncated), ("\na\r\nb\nc", true));
        assert_eq!(tail.last_lines(2), ["b", "c"]);
    }
}
