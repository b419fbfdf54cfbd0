//! Chooses the lines of a log that matter: the last ones, and the first line of a stack trace that they are part of.

use std::sync::LazyLock;

use regex::Regex;

/// As many as a warning shows.
const MAX_LINES: usize = 10;
/// A frame of Java, JavaScript, .NET, Python, Ruby, Rust, PHP or Go.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let frame = r#"^\s+(at |File "|from \S+:\d|\.\.\. \d+ |\d+: |\S+\.go:\d)|^(#\d+ |goroutine \d+ |created by |[\w./*()-]+\(.*\)$)"#;
    Regex::new(frame).expect("our own pattern is valid")
});
const GAP: &str = " …";

pub fn excerpt(lines: Vec<String>) -> Vec<String> {
    if lines.len() <= MAX_LINES {
        return lines;
    }
    let mut lines = without_most_frames(lines);
    let cut = lines.len().saturating_sub(MAX_LINES);
    let goes_on = |line: &str| line == GAP || FRAME.is_match(line) || line.trim_start().starts_with("Caused by");
    match lines[..=cut].iter().rposition(|line| !goes_on(line)).filter(|start| *start < cut) {
        Some(start) => [lines[start].clone(), GAP.to_owned()].into_iter().chain(lines.split_off(cut + 2)).collect(),
        None => lines.split_off(cut),
    }
}

/// The last line that is more than a place in the code.
pub fn latest_line(excerpt: &[String]) -> Option<&String> {
    excerpt.iter().rfind(|line| *line != GAP && !(line.starts_with(char::is_whitespace) && FRAME.is_match(line)))
}

/// Keeps the innermost frame of each run of frames.
fn without_most_frames(lines: Vec<String>) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), &lines[..]);
    while let [first, others @ ..] = rest {
        // Python prints a line of code under each frame, and the innermost frame last.
        let is_python = first.trim_start().starts_with("File \"");
        let is_in_run = |line: &&String| FRAME.is_match(line) || (is_python && line.starts_with(' '));
        let length = if FRAME.is_match(first) { 1 + others.iter().take_while(is_in_run).count() } else { 1 };
        match rest[..length].iter().rfind(|line| FRAME.is_match(line)) {
            Some(last) if length > 2 && is_python => kept.extend([GAP.to_owned(), last.clone()]),
            _ if length > 2 => kept.extend([first.clone(), GAP.to_owned()]),
            _ => kept.extend_from_slice(&rest[..length]),
        }
        rest = &rest[length..];
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(log: &str) -> Vec<String> {
        excerpt(log.lines().map(str::to_owned).collect())
    }

    #[test]
    fn the_latest_line_of_a_log_that_ends_in_a_trace_is_the_exception() {
        for frames in [1, 50] {
            let lines = of(&format!(
                "starting\nshop.NoDatabase: refused\n{}",
                " at shop.Main.run(Main.java:1)\n".repeat(frames)
            ));
            assert_eq!(latest_line(&lines).unwrap(), "shop.NoDatabase: refused");
        }
    }

    #[test]
    fn a_plain_log_keeps_its_last_ten_lines() {
        let log = String::from_iter((0..30).map(|n| format!("line {n}\n")));
        assert_eq!(of(&log), Vec::from_iter((20..30).map(|n| format!("line {n}"))));
    }

    #[test]
    fn a_trace_keeps_its_first_line_and_its_last_cause() {
        let frames = " at shop.Main.run(Main.java:1)\n".repeat(50);
        let causes = String::from_iter((0..6).map(|n| format!("Caused by: trouble {n}\n{frames} ... 9 more\n")));
        let lines = of(&format!("starting\nException in thread \"main\" shop.Broken\n{frames}{causes}"));
        assert_eq!((lines.len(), lines[0].as_str()), (10, "Exception in thread \"main\" shop.Broken"));
        assert_eq!(lines[7..], ["Caused by: trouble 5", " at shop.Main.run(Main.java:1)", GAP]);

        let frames = "main.(*Shop).run(0x1, {0x2, 0x3})\n /src/main.go:12 +0x1d\n".repeat(20);
        assert_eq!(of(&format!("panic: no db\ngoroutine 1 [running]:\n{frames}"))[0], "panic: no db");

        let frames = String::from_iter((0..20).map(|n| format!("  File \"a.py\", line {n}\n    run()\n")));
        assert_eq!(
            of(&format!("Traceback (most recent call last):\n{frames}KeyError: 'DB'")),
            ["Traceback (most recent call last):", GAP, "  File \"a.py\", line 19", "KeyError: 'DB'"]
        );
    }
}
