//! `:grep REGEX`

use anyhow::Result;
use memchr::{memchr, memrchr};
use regex::bytes::{Regex, RegexBuilder};

use crate::input::Batch;
use crate::job::Usage;
use crate::program::traits::map_each;
use crate::program::{Mapper, Output};

/// Emits the records in which a regular expression matches.
#[derive(Clone)]
pub struct Grep {
    regex: Regex,
    /// Whether a match in a line is also one in a batch of lines, which `\A` and `\z` prevent.
    searches_batches: bool,
}

impl Grep {
    pub fn new(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).build();
        let regex = regex.map_err(|error| Usage(format!(":grep: {error}")))?;
        let mut parser = regex_syntax::ParserBuilder::new().multi_line(true).utf8(false).build();
        let anchors = parser.parse(pattern)?.properties().look_set();
        Ok(Self {
            regex,
            searches_batches: !anchors.contains_anchor_haystack()
                && !anchors.contains_anchor_crlf(),
        })
    }
}

impl Mapper for Grep {
    fn map(&mut self, record: &[u8], out: &mut Output) -> Result<()> {
        if self.regex.is_match(record) { out.record(record) } else { Ok(()) }
    }

    fn map_batch(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        let text = match batch.bytes {
            [text @ .., b'\n'] if self.searches_batches && batch.ends.is_none() => text,
            _ => return map_each(self, batch, out),
        };
        let (mut from, mut line_by_line) = (0, false);
        while from <= text.len() {
            let found = if line_by_line {
                Some(from..from)
            } else {
                self.regex.find_at(text, from).map(|found| found.range())
            };
            let Some(found) = found else { break };
            let start = memrchr(b'\n', &text[..found.start]).map_or(0, |at| at + 1);
            let end = memchr(b'\n', &text[found.start..]).map_or(text.len(), |at| found.start + at);
            // A pattern that runs on over line ends would search the same bytes again and again.
            line_by_line |= found.end > end;
            out.mark_source(start);
            if line_by_line {
                self.map(&text[start..end], out)
            } else {
                out.record(&text[start..end])
            }?;
            from = end + 1;
        }
        Ok(())
    }
}
