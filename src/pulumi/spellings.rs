//! Finds any of many strings in a text, at a cost that does not grow with their number.

use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// A longer one would fill the automaton, and few texts are long enough to hold it.
const LONGEST_INDEXED_BYTES: usize = 256;

#[derive(Clone, Default)]
pub struct Spellings {
    /// Shortest first.
    all: Arc<Vec<String>>,
    /// Most operations never search.
    index: Arc<OnceLock<AhoCorasick>>,
}

impl Spellings {
    pub fn with(self, more: Vec<String>) -> Self {
        if more.is_empty() {
            return self;
        }
        let mut all = Arc::unwrap_or_clone(self.all);
        all.extend(more.into_iter().filter(|spelling| !spelling.is_empty()));
        all.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        all.dedup();
        Self { all: all.into(), index: Arc::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// How many bytes at the start of the text are the end of a spelling.
    pub fn overlap_at_start(&self, text: &str) -> usize {
        self.halves().filter(|(_, end)| text.starts_with(end)).map(|(_, end)| end.len()).max().unwrap_or(0)
    }

    /// How many bytes at the end of the text are the start of a spelling.
    pub fn overlap_at_end(&self, text: &str) -> usize {
        self.halves().filter(|(start, _)| text.ends_with(start)).map(|(start, _)| start.len()).max().unwrap_or(0)
    }

    fn halves(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all.iter().flat_map(|it| it.char_indices().skip(1).map(|(at, _)| it.split_at(at)))
    }

    /// Each place in the text, with the spelling that is there.
    pub fn find_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let (short, long) = self.all.split_at(self.all.partition_point(|it| it.len() <= LONGEST_INDEXED_BYTES));
        let index = self.index.get_or_init(|| {
            let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(short);
            built.expect("a request is too small to exceed the automaton's limits")
        });
        let indexed = index.find_overlapping_iter(text).map(|found| (found.start(), &text[found.range()]));
        let fitting = long.iter().take_while(|spelling| spelling.len() <= text.len());
        indexed.chain(fitting.flat_map(|spelling| text.match_indices(spelling.as_str())))
    }
}
